#include "jail/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int compare_descriptors(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int asb_confine_descriptors(const struct asb_jail_plan *plan, int channel, struct asb_error *error)
{
    const struct asb_broker_setup *broker = &plan->broker;
    int kept[] = {channel,
                  plan->streams[0],
                  plan->streams[1],
                  plan->streams[2],
                  broker->terminal,
                  broker->claims,
                  broker->host_root,
                  broker->run_folder,
                  broker->desk,
                  broker->line.socket,
                  asb_journal_descriptor(broker->journal)};
    int next = STDERR_FILENO + 1;
    int result = 0;

    qsort(kept, ASB_COUNT(kept), sizeof *kept, compare_descriptors);
    for (size_t i = 0; i < ASB_COUNT(kept); i++) {
        if (kept[i] > next)
            result |= close_range((unsigned)next, (unsigned)kept[i] - 1, 0);
        if (kept[i] >= next)
            next = kept[i] + 1;
    }
    if ((result | close_range((unsigned)next, ~0U, 0)) < 0)
        return asb_fail_system(error, errno, "cannot close inherited descriptors");
    return 0;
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
