#include "cli/filter.h"

#include "scan/environment.h"

#include <string.h>
#include <unistd.h>

int asb_filter_open(struct asb_policy_context *context, const char *file,
                    struct asb_scrubber **scrubber, struct asb_error *error)
{
    struct asb_place *place = &context->place;
    struct asb_error ignored;

    if (asb_policy_context_open(context, NULL, file, &ignored) < 0) {
        if (!getcwd(place->workspace, sizeof place->workspace))
            memcpy(place->workspace, "/", sizeof "/");
        if (asb_home_folder(place->home, &ignored) < 0)
            memcpy(place->home, "/", sizeof "/");
    }
    /* Without a state folder nothing is pinned, and the notices say what that leaves out. */
    if (!file && asb_policy_context_use_state(context, &ignored) < 0)
        context->request.state = NULL;
    int result = asb_policy_context_load(context, error);

    if (result < 0)
        return result;
    return asb_scrubber_for_environment(environ, &context->policy->redact_patterns, scrubber,
                                        error);
}
