#include "run/app_desk.h"

#include "base/cleanup.h"
#include "base/thread.h"
#include "broker/claims.h"
#include "policy/conduct.h"
#include "run/app_client.h"
#include "run/app_visit.h"
#include "run/run.h"

#include <sys/prctl.h>

enum {
    VISITS_MAX = 32,
};

struct seat {
    struct asb_app_visit visit; /* its run is NULL while the seat is free */
    pthread_t thread;
};

struct asb_app_desk {
    struct asb_run *run;
    struct asb_screen *screen;
    struct asb_app_line line;
    int listener;
    struct asb_watch watch;
    struct seat seats[VISITS_MAX];
};

static void *attend(void *context)
{
    const struct asb_app_visit *visit = context;

    asb_app_visit_serve(visit);
    shutdown(visit->connection, SHUT_RDWR);
    return NULL;
}

static void vacate(struct seat *seat)
{
    asb_close(&seat->visit.connection);
    seat->visit.run = NULL;
}

static struct seat *find_seat(struct asb_app_desk *desk)
{
    for (struct seat *seat = desk->seats; seat < desk->seats + VISITS_MAX; seat++) {
        if (seat->visit.run && pthread_tryjoin_np(seat->thread, NULL) == 0)
            vacate(seat);
        if (!seat->visit.run)
            return seat;
    }
    return NULL;
}

static int welcome(struct asb_app_desk *desk, int connection, struct asb_error *error)
{
    struct asb_run *run = desk->run;
    struct seat *seat = find_seat(desk);
    struct ucred peer;

    /* The broker makes every connection of the sandbox's, so nobody else can pass for it. */
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.pid != run->jail.warden_pid)
        return asb_fail(error, EACCES, "this socket is not yours to use");
    if (!seat)
        return asb_fail(error, EAGAIN, "a run may have %d connections to apps", VISITS_MAX);
    if (!run->app && !desk->screen &&
        asb_screen_open(&run->context, run->scrubber, &desk->screen, error) < 0)
        return -EIO;
    seat->visit = (struct asb_app_visit){run, desk->screen, &desk->line, connection};
    int result = asb_thread_start(&seat->thread, attend, &seat->visit);

    if (result == 0)
        return 0;
    seat->visit.run = NULL;
    return asb_fail_system(error, result, "cannot take the call");
}

static void on_listener(struct asb_run *run, void *owner)
{
    ASB_AUTO(asb_frame_release) struct asb_frame refusal = {0};
    struct asb_app_desk *desk = owner;
    int connection = asb_listener_accept(desk->listener, &desk->watch);
    struct asb_error error;

    (void)run;
    int result = connection < 0 ? 0 : welcome(desk, connection, &error);
    if (result < 0) {
        asb_frame_refuse(&refusal, NULL, result == -EACCES ? "refused" : "busy", error.message);
        (void)!asb_frame_send(&refusal, connection);
        close(connection);
    }
}

/*
 * The daemon must not become this keeper's child, which would end with the run; so it is started
 * now, while there is no jail to keep. If it cannot be, each call says so.
 */
static int summon_daemon(const struct asb_run *run)
{
    struct asb_error ignored;

    if (prctl(PR_SET_CHILD_SUBREAPER, 0) < 0)
        return -errno;
    int connection = asb_daemon_summon(&run->state, &run->context, &ignored);

    asb_close(&connection);
    return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? -errno : 0;
}

int asb_app_desk_open(struct asb_run *run, struct asb_app_desk **opened, struct asb_error *error)
{
    const struct asb_conduct *conduct = run->policy->conduct;
    int scratch = run->scratch.claims;

    if (run->unconfined || run->barred ||
        (conduct->allowed_apps->count == 0 && !(conduct->rules.allow_kinds & ASB_KIND(APP_CALL))))
        return 0;
    struct asb_app_desk *desk = *opened = calloc(1, sizeof *desk);

    if (!desk)
        return asb_fail_system(error, ENOMEM, "cannot make the socket for apps");
    desk->run = run;
    asb_app_line_open(&desk->line, &run->state);
    desk->listener = asb_socket_listen(scratch, ASB_APPS_SOCKET, SOCK_STREAM);
    desk->watch = (struct asb_watch){desk->listener, 0, on_listener, desk};
    int result = desk->listener < 0 ? desk->listener : asb_watch_add(&run->watches, &desk->watch);

    if (result == 0)
        result = asb_claim_add(scratch, ASB_CLAIM_SOCKET,
                               asb_claim_key_of_file(scratch, ASB_APPS_SOCKET).text);
    if (result == 0 && !run->parent && !run->app)
        result = summon_daemon(run);
    return result < 0 ? asb_fail_system(error, result, "cannot make the socket for apps") : 0;
}

void asb_app_desk_close(struct asb_app_desk **address)
{
    struct asb_app_desk *desk = *address;

    if (!desk)
        return;
    for (struct seat *seat = desk->seats; seat < desk->seats + VISITS_MAX; seat++) {
        if (!seat->visit.run)
            continue;
        shutdown(seat->visit.connection, SHUT_RDWR);
        pthread_join(seat->thread, NULL);
        vacate(seat);
    }
    asb_watch_remove(&desk->run->watches, &desk->watch);
    asb_close(&desk->listener);
    asb_app_line_close(&desk->line);
    asb_screen_close(&desk->screen);
    free(desk);
    *address = NULL;
}
