#include "jail/confine.h"

#include "base/process.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int asb_confine_descriptors(const struct asb_jail_plan *plan, int channel, struct asb_error *error)
{
    const struct asb_broker_setup *broker = &plan->broker;
    int kept[11 + ASB_ANCESTORS_MAX] = {channel,
                                        plan->streams[0],
                                        plan->streams[1],
                                        plan->streams[2],
                                        broker->terminal,
                                        broker->claims,
                                        broker->host_root,
                                        broker->desk,
                                        broker->line.socket,
                                        asb_journal_descriptor(broker->journal)};

    memcpy(kept + 10, broker->run_folders, broker->run_count * sizeof *kept);
    int result = asb_close_all_but(kept, ASB_COUNT(kept));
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
