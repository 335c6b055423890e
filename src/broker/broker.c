#include "broker/broker.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "broker/handlers.h"
#include "broker/listener.h"
#include "decide/interest.h"
#include "workspace/originals.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

static int prepare(struct asb_broker *broker, pid_t command)
{
    const struct asb_broker_setup *setup = &broker->setup;

    asb_listener_share_core(broker->listener);
    broker->enforcer = (struct asb_enforcer){
        .context = setup->context, .journal = setup->journal, .account = setup->account};
    for (enum asb_action_kind kind = 0; kind <= ASB_ACTION_HOST_CONTROL; kind++) {
        broker->governed |= asb_context_governs(&setup->context, kind);
        broker->wants_program |= asb_context_wants_program(&setup->context, kind);
    }
    broker->usage.broker = broker;
    broker->usage.policy = setup->context.policy;
    broker->workspace =
        asb_open_no_links(AT_FDCWD, setup->context.layout->workspace, O_PATH | O_DIRECTORY, 0);
    if (broker->workspace < 0)
        return broker->workspace;
    if (fstat(setup->input, &broker->input) < 0)
        return -errno;

    int result = 0;
    for (size_t i = 0; result == 0 && i < setup->run_count; i++)
        result =
            asb_originals_open(setup->run_folders[i], broker->workspace, &broker->originals[i]);
    if (result == 0 && setup->terminal >= 0)
        result = asb_terminals_add(&broker->terminals, setup->terminal);
    if (result == 0 && !setup->namespaces)
        result = asb_groups_arm(&broker->groups, command);
    asb_sockets_start(&broker->sockets);
    return result;
}

int asb_broker_new(const struct asb_broker_setup *setup, int listener, pid_t command,
                   struct asb_broker **broker, struct asb_error *error)
{
    /* Most runs never touch most of its tables, and calloc(3) would. */
    void *memory =
        mmap(NULL, sizeof **broker, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    *broker = memory == MAP_FAILED ? NULL : memory;
    if (!*broker) {
        close(listener);
        return asb_fail_system(error, ENOMEM, "cannot start the broker");
    }
    (*broker)->setup = *setup;
    (*broker)->listener = listener;
    asb_reads_start(&(*broker)->reads, setup->reads);

    (*broker)->server = setup->serves ? command : 0;
    int result = prepare(*broker, command);
    if (result == 0)
        return 0;
    asb_broker_free(broker);
    return asb_fail_system(error, result, "cannot start the broker");
}

void asb_broker_serve(struct asb_broker *broker)
{
    struct seccomp_notif notification = {0};

    /* This fails if a signal has taken the call back in the meantime. */
    if (ioctl(broker->listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) == 0)
        asb_parking_serve(broker, &notification);
}

bool asb_broker_waiting(const struct asb_broker *broker)
{
    return broker->held.count > 0 || broker->parking.count > 0 || broker->sockets.count > 0;
}

void asb_broker_tick(struct asb_broker *broker)
{
    asb_held_tend(&broker->held);
    asb_parking_tend(broker);
    asb_sockets_sweep(&broker->sockets);
}

bool asb_broker_freeze(struct asb_broker *broker)
{
    if (!asb_freezer_sweep(&broker->freezer) && !broker->failed) {
        asb_fail(&broker->failure, EBUSY, "its processes could not be frozen");
        broker->failed = true;
    }
    return broker->freezer.settled;
}

void asb_broker_thaw(struct asb_broker *broker)
{
    struct asb_freezer thawed = broker->freezer;

    broker->freezer = (struct asb_freezer){0};
    for (size_t i = 0; i < thawed.count; i++)
        asb_broker_traced(broker, thawed.stops[i].thread, thawed.stops[i].status);
    asb_freezer_release(&thawed);
}

struct asb_broker_usage asb_broker_measure(struct asb_broker *broker)
{
    asb_usage_sample(&broker->usage);
    if (broker->usage.file_limit_reached)
        asb_broker_record_limit(broker, ASB_LIMIT_FILE_BYTES, "a file could grow no further");
    return broker->usage.total;
}

const struct asb_error *asb_broker_failure(const struct asb_broker *broker)
{
    return broker->failed ? &broker->failure : NULL;
}

void asb_broker_kill_all(struct asb_broker *broker)
{
    if (broker->setup.namespaces && getpid() == 1)
        kill(-1, SIGKILL);
    asb_groups_fire(&broker->groups);
}

void asb_broker_free(struct asb_broker **address)
{
    struct asb_broker *broker = *address;

    if (!broker)
        return;
    asb_groups_fire(&broker->groups);
    asb_held_release(&broker->held);
    asb_parking_release(&broker->parking);
    asb_freezer_release(&broker->freezer);
    asb_sockets_release(&broker->sockets);
    asb_terminals_release(&broker->terminals);
    asb_processes_release(&broker->processes);
    asb_usage_release(&broker->usage);
    for (size_t i = 0; i < broker->setup.run_count; i++)
        asb_originals_release(&broker->originals[i]);
    asb_close(&broker->reads.mounts);
    asb_close(&broker->workspace);
    asb_close(&broker->listener);
    munmap(broker, sizeof *broker);
    *address = NULL;
}
