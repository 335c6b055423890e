#include "jail/confine.h"

#include "base/cleanup.h"
#include "base/process.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int keep_file(void *context, const char *name, void *fd)
{
    int **end = context;

    (void)name;
    *(*end)++ = *(const int *)fd;
    return 0;
}

int asb_confine_descriptors(const struct asb_jail_plan *plan, int channel, struct asb_error *error)
{
    const struct asb_broker_setup *broker = &plan->broker;
    const struct asb_app *app = broker->app;
    const int own[] = {channel,
                       plan->streams[0],
                       plan->streams[1],
                       plan->streams[2],
                       broker->terminal,
                       broker->claims,
                       broker->host_root,
                       broker->desk,
                       broker->line.socket,
                       asb_journal_descriptor(broker->journal),
                       asb_journal_lock_descriptor(broker->journal),
                       asb_lock_descriptor(broker->turns),
                       app ? app->porter : -1};
    size_t count = ASB_COUNT(own) + broker->run_count;
    ASB_AUTO_FREE int *kept = calloc(count + (app ? app->files.count : 0), sizeof *kept);

    if (!kept)
        return asb_fail_system(error, ENOMEM, "cannot close inherited descriptors");
    memcpy(kept, own, sizeof own);
    memcpy(kept + ASB_COUNT(own), broker->run_folders, broker->run_count * sizeof *kept);
    int *end = kept + count;
    if (app)
        asb_map_each(&app->files, keep_file, &end);
    int result = asb_close_all_but(kept, (size_t)(end - kept));
    return result < 0 ? asb_fail_system(error, result, "cannot close inherited descriptors") : 0;
}

int asb_confine_privileges(struct asb_error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    /* This takes a capability itself. Without it, no_new_privs alone keeps exec from granting any.
     */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
        continue;
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return asb_fail_system(error, errno, "cannot drop capabilities");
    return 0;
}
