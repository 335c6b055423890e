#include "cli/policy_context.h"

#include "base/text.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int asb_policy_context_open(struct asb_policy_context *context, const char *root, const char *file,
                            struct asb_error *error)
{
    struct asb_place *place = &context->place;
    int result = asb_workspace_locate(root, place, error);

    /* Nothing runs, so a named file can be read even from a folder that may not be a workspace. */
    if (result < 0 && file && !root && realpath(".", place->workspace))
        result = asb_home_folder(place->home, error);
    context->request =
        (struct asb_policy_request){file, .workspace = place->workspace, .home = place->home};
    return result;
}

int asb_policy_context_use_state(struct asb_policy_context *context, struct asb_error *error)
{
    int result = asb_state_open(&context->state, error);

    if (result == 0)
        context->request.state = &context->state;
    return result;
}

int asb_policy_context_load(struct asb_policy_context *context, struct asb_error *error)
{
    int result = asb_policy_load(&context->request, &context->policy, error);

    for (size_t i = 0; result == 0 && i < context->policy->notices.count; i++)
        asb_cli_say("%s", context->policy->notices.items[i]);
    return result;
}

int asb_policy_context_survey(struct asb_policy_context *context, struct asb_survey *survey,
                              struct asb_error *error)
{
    int result = asb_policy_context_use_state(context, error);

    if (result == 0)
        result = asb_policy_context_load(context, error);
    return result < 0 ? result
                      : asb_layout_survey(&context->place, &context->state, context->policy, survey,
                                          error);
}

void asb_policy_context_release(struct asb_policy_context *context)
{
    asb_policy_free(&context->policy);
    if (context->request.state)
        asb_state_release(&context->state);
}

int asb_policy_exit_code(int result)
{
    if (result == 0)
        return ASB_EXIT_OK;
    return result == -EINVAL ? ASB_EXIT_REFUSED : ASB_EXIT_USAGE;
}

void asb_policy_json_text(struct asb_buffer *out, const char *key, const char *text)
{
    asb_buffer_format(out, ",\"%s\":", key);
    asb_text_json(out, text, strlen(text));
}

void asb_policy_json_list(struct asb_buffer *out, const char *key, const struct asb_list *list)
{
    asb_buffer_format(out, ",\"%s\":[", key);
    for (size_t i = 0; i < list->count; i++) {
        asb_buffer_add_text(out, i ? "," : "");
        asb_text_json(out, list->items[i], strlen(list->items[i]));
    }
    asb_buffer_add_byte(out, ']');
}
