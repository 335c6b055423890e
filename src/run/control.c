#include "run/control.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "base/shared.h"
#include "broker/claims.h"
#include "run/contact.h"
#include "run/control_client.h"
#include "run/run.h"

#include <fcntl.h>
#include <signal.h>

static void contain_on_request(struct asb_run *run, struct asb_caller *caller,
                               enum asb_response response)
{
    struct asb_decision alarm = {.contain = response,
                                 .rule = asb_caller_text(caller, "rule"),
                                 .pattern = asb_caller_text(caller, "pattern")};

    asb_contain_passed_on(run, &alarm, asb_caller_text(caller, "by"),
                          asb_caller_text(caller, "person"));
    asb_caller_answer(caller);
}

static void serve_stop(struct asb_run *run, struct asb_caller *caller)
{
    contain_on_request(run, caller, ASB_RESPOND_STOP);
}

static void serve_sever(struct asb_run *run, struct asb_caller *caller)
{
    contain_on_request(run, caller, ASB_RESPOND_SEVER);
}

static void serve_review(struct asb_run *run, struct asb_caller *caller)
{
    const struct asb_restraint *restraint = &run->restraint;
    bool stopped = restraint->stopped;
    bool frozen = restraint->frozen;

    asb_contain_review(run, asb_caller_text(caller, "person"));
    /* A parent that heard of the same revocation first has stopped this run already. */
    asb_json_flag(&caller->reply, "affected",
                  stopped != restraint->stopped || frozen != restraint->frozen ||
                      (run->mandate.account && asb_account_revoked(run->mandate.account)));
    asb_caller_answer(caller);
}

static const struct asb_request_row host_requests[] = {
    {"stop", serve_stop},
    {"sever", serve_sever},
    {"review", serve_review},
    {"pending", asb_approval_serve_pending},
    {"describe", asb_approval_serve_describe},
    {"answer", asb_approval_serve_answer},
    {0},
};

static bool is_user(const struct asb_run *run, const struct ucred *peer)
{
    (void)run;
    return peer->uid == geteuid() || peer->uid == 0;
}

/* The broker makes every connection of the sandbox's, so no other sandbox can pass for it. An app
 * has no request to make here. */
static bool is_warden(const struct asb_run *run, const struct ucred *peer)
{
    return !run->app && peer->pid == run->jail.warden_pid;
}

static void on_petition(struct asb_run *run, void *owner)
{
    ASB_AUTO_FREE struct asb_petition *petition = malloc(sizeof *petition);
    ASB_AUTO_CLOSE int answer = -1;
    const struct asb_watch *watch = owner;
    struct asb_petition_parts parts = {0};
    int result = petition ? asb_petition_receive(watch->fd, petition, &parts, &answer) : -ENOMEM;

    if (result == 0 && petition->response != ASB_RESPOND_REPORT)
        asb_contain(run, &parts.decision, petition->cause, NULL);
    else if (result == 0 && answer >= 0)
        asb_approval_hold(run, &petition, &parts, &answer);
    if (run->line.alarms->unheard || (result < 0 && result != -EAGAIN))
        asb_contain(run,
                    &(struct asb_decision){.contain = ASB_RESPOND_STOP, .rule = "a lost alarm"}, 0,
                    NULL);
    asb_list_release(&parts.particulars);
}

/* A warden may not signal us, and a user's process may not know our pid. The kernel does both. */
int asb_control_wake_on(int fd)
{
    if (fcntl(fd, F_SETOWN, getpid()) < 0 || fcntl(fd, F_SETSIG, SIGCONT) < 0 ||
        fcntl(fd, F_SETFL, O_ASYNC | O_NONBLOCK) < 0)
        return -errno;
    return 0;
}

bool asb_control_sent(int code)
{
    return (code >= POLL_IN && code <= POLL_HUP) || code == SI_SIGIO || code == SI_TIMER;
}

static int open_line(struct asb_run *run)
{
    struct asb_watch *watch = &run->control.petitions;
    struct asb_alarms *shared = asb_shared_new(sizeof *shared);
    int ends[2];

    if (!shared || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        asb_shared_free(&shared, sizeof *shared);
        return -errno;
    }
    shared->parent = run->parent ? run->parent->line.alarms : NULL;
    run->line = (struct asb_hotline){ends[0], shared};
    *watch = (struct asb_watch){ends[1], 0, on_petition, watch};
    int result = asb_watch_add(&run->watches, watch);
    return result < 0 ? result : asb_control_wake_on(ends[1]);
}

int asb_control_open(struct asb_run *run, struct asb_error *error)
{
    struct asb_switchboard *control = &run->control;
    int result = open_line(run);

    control->host = (struct asb_counter){host_requests, is_user};
    control->inner = (struct asb_counter){asb_inner_requests(), is_warden};
    if (result == 0)
        result = asb_contain_open(run);
    return result < 0 ? asb_fail_system(error, result, "cannot make the run's sockets")
                      : asb_app_desk_open(run, &control->apps, error);
}

int asb_control_listen(struct asb_run *run, struct asb_error *error)
{
    struct asb_switchboard *control = &run->control;
    int scratch = run->scratch.claims;
    int result = asb_counter_open(run, &control->host, run->folder, ASB_CONTROL_SOCKET);

    if (result == 0)
        result = asb_control_wake_on(control->host.listener);
    if (result == 0)
        result = asb_counter_open(run, &control->inner, scratch, ASB_INNER_SOCKET);
    if (result == 0)
        result = asb_claim_add(scratch, ASB_CLAIM_SOCKET,
                               asb_claim_key_of_file(scratch, ASB_INNER_SOCKET).text);
    return result < 0 ? asb_fail_system(error, result, "cannot make the run's sockets") : 0;
}

void asb_control_flush(struct asb_run *run)
{
    if (!asb_contain_is_settled(run))
        return;
    asb_counter_flush(run, &run->control.host);
    asb_counter_flush(run, &run->control.inner);
    if (run->control.library)
        asb_counter_flush(run, run->control.library);
}

bool asb_control_is_idle(const struct asb_run *run)
{
    struct pollfd sources[] = {{run->control.host.listener, POLLIN},
                               {run->control.petitions.fd, POLLIN}};

    return run->control.host.count == 0 && asb_contain_is_settled(run) &&
           asb_contact_is_idle(run) && poll(sources, ASB_COUNT(sources), 0) == 0;
}

void asb_control_drain(struct asb_run *run)
{
    struct asb_watch *petitions = &run->control.petitions;

    while (poll(&(struct pollfd){petitions->fd, POLLIN}, 1, 0) > 0)
        on_petition(run, petitions);
}

void asb_control_close(struct asb_run *run)
{
    struct asb_switchboard *control = &run->control;

    if (!run->line.alarms)
        return;
    asb_counter_close(run, &control->inner);
    asb_tool_requests_close(run);
    asb_approval_close(run);
    if (control->host.watch.ready)
        unlinkat(run->folder, ASB_CONTROL_SOCKET, 0);
    asb_counter_close(run, &control->host);
    asb_contain_close(run);
    asb_watch_remove(&run->watches, &control->petitions);
    asb_close(&control->petitions.fd);
    asb_close(&run->line.socket);
    asb_shared_free(&run->line.alarms, sizeof *run->line.alarms);
}
