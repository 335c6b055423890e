#include "git/config.h"

#include "base/text.h"
#include "git/credentials.h"
#include "git/settings.h"

#include <string.h>

static const char *const essential_core_names[] = {
    "repositoryformatversion", "bare", "filemode", "worktree", "symlinks", "ignorecase", NULL,
};

static int add_to_view(void *cleaner, const struct asb_git_item *item)
{
    /* Git dies on an include that it may not read, and CI systems keep their tokens in one. */
    if (!asb_git_is_include(item) || (item->value[0] != '/' && item->value[0] != '~'))
        asb_git_clean(cleaner, item);
    return 0;
}

static int add_to_stand_in(void *cleaner, const struct asb_git_item *item)
{
    if (!item->name || strcmp(item->section, "extensions") == 0 ||
        (strcmp(item->section, "core") == 0 && !item->subsection &&
         asb_text_among(item->name, essential_core_names)))
        asb_git_clean(cleaner, item);
    return 0;
}

static int filter(const struct asb_buffer *real, asb_git_visitor *add, struct asb_buffer *out,
                  struct asb_error *error)
{
    ASB_AUTO(asb_git_cleaner_release) struct asb_git_cleaner cleaner = {.out = out};
    int result = asb_git_parse(real, add, &cleaner, error);

    if (result == 0 && asb_buffer_status(out) < 0)
        return asb_fail_system(error, out->status, "cannot copy git configuration");
    return result;
}

int asb_git_config_view(const struct asb_buffer *real, struct asb_buffer *out,
                        struct asb_error *error)
{
    return filter(real, add_to_view, out, error);
}

int asb_git_config_stand_in(const struct asb_buffer *real, struct asb_buffer *out,
                            struct asb_error *error)
{
    return filter(real, add_to_stand_in, out, error);
}
