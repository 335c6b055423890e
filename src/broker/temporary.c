#include "broker/temporary.h"

#include "base/path.h"
#include "base/text.h"
#include "broker/gate.h"
#include "decide/places.h"

#include <fcntl.h>
#include <string.h>

static bool may_write(const struct asb_broker *broker, const char *path, unsigned facts)
{
    struct asb_action action = {ASB_ACTION_FILE_WRITE, path, NULL, facts};

    return asb_gate_peek(broker, action).verdict != ASB_VERDICT_DENY;
}

static bool has_allowed_stem(const struct asb_broker *broker, const char *folder, const char *name)
{
    char path[PATH_MAX];

    if (name[0] == '\0' || asb_path_join(path, folder, name) < 0)
        return false;
    const char *start = asb_path_name(path);
    for (char *end = path + strlen(path) - 1; end > start; end--) {
        if (!asb_is_temporary_ending(name + (end - start)))
            continue;
        *end = '\0';
        if (may_write(broker, path, 0))
            return true;
    }
    return false;
}

static bool is_like_mkstemp(const char *name, int open_flags, mode_t mode)
{
    /* ln -f makes its new link under such a name, and opens nothing. */
    if (open_flags == 0)
        return asb_text_among(name, (const char *[]){"Cu??????", NULL});
    return (open_flags & O_EXCL) && (open_flags & O_ACCMODE) == O_RDWR &&
           ((mode & 0777) == 0600 || asb_text_starts(name, ".tmp"));
}

unsigned asb_temporary_fact(const struct asb_broker *broker, const struct asb_node *node,
                            int open_flags, mode_t mode)
{
    char folder[PATH_MAX];

    if (node->exists || node->vacant || may_write(broker, node->path, node->facts) ||
        asb_path_join(folder, node->path, "") < 0)
        return 0;
    asb_path_cut(folder);
    if (has_allowed_stem(broker, folder, node->name) ||
        (node->name[0] == '.' && has_allowed_stem(broker, folder, node->name + 1)) ||
        (is_like_mkstemp(node->name, open_flags, mode) &&
         may_write(broker, folder, ASB_FACT_FOLDER)))
        return ASB_FACT_TEMPORARY;
    return 0;
}
