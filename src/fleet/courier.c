#include "fleet/courier.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/packet.h"
#include "base/process.h"
#include "base/text.h"
#include "fleet/pin.h"
#include "fleet/proof.h"
#include "reach/planted.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    PATIENCE_MS = 3000,
    PATIENCE_MS_PER_MIB = 1000,
    PATIENCE_MAX_MS = 30000,
    SMALL_JOURNAL = 1 << 20,
};

static int make_pair(int *near, int *far)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *near = ends[0];
    *far = ends[1];
    return 0;
}

/* The message waits in the channel, so nobody waits for libcurl to load. */
static int prepare_channel(struct asb_courier *courier)
{
    ASB_AUTO_CLOSE int near = -1;
    ASB_AUTO_CLOSE int far = -1;
    int lanes[ASB_LANE_COUNT] = {-1, -1, -1};
    int result = make_pair(&near, &far);

    for (size_t i = 0; result == 0 && i < ASB_LANE_COUNT; i++)
        result = make_pair(&courier->lanes[i], &lanes[i]);
    if (result == 0)
        result = asb_packet_send(near, &courier->to, sizeof courier->to, lanes, ASB_LANE_COUNT, 0);
    for (size_t i = 0; i < ASB_LANE_COUNT; i++)
        asb_close(&lanes[i]);
    return result < 0 ? result : asb_take_fd(&far);
}

void asb_courier_stop(struct asb_courier *courier)
{
    asb_shipment_release(&courier->shipment);
    for (size_t i = 0; i < ASB_LANE_COUNT; i++)
        asb_close(&courier->lanes[i]);
    if (courier->process < 0)
        return;
    asb_process_await(courier->process, 0);
    asb_process_collect(courier->process);
    asb_close(&courier->process);
}

int asb_courier_start(struct asb_courier *courier, struct asb_error *error)
{
    ASB_AUTO_CLOSE int channel = prepare_channel(courier);
    pid_t pid = channel < 0
                    ? asb_fail_system(error, channel, "cannot start the courier")
                    : asb_helper_start("courier", channel, courier->environment.items, error);

    if (pid >= 0 && (courier->process = asb_process_hold(pid)) >= 0)
        return 0;
    asb_courier_stop(courier);
    return pid < 0 ? pid : asb_fail_system(error, courier->process, "cannot start the courier");
}

static int learn_key(struct asb_courier *courier, const char *given, struct asb_error *error)
{
    int result = asb_server_state_open(courier->state, &courier->to, &courier->memory, error);

    if (result == 0 && given)
        result = asb_server_key_give(&courier->memory, given, &courier->key, error) ?: 1;
    else if (result == 0)
        result = asb_server_key_read(&courier->memory, &courier->key, error);
    courier->key_known = result > 0;
    return result < 0 ? result : 0;
}

int asb_courier_open(struct asb_courier *courier, const struct asb_context *context,
                     const struct asb_state *state, const struct asb_recipient *to,
                     const char *server_key, struct asb_error *error)
{
    *courier = (struct asb_courier){
        state,          *to, asb_spool_open(state, to, error), -1, {-1, -1, -1}, PATIENCE_MS,
        .memory.fd = -1};
    int result = courier->spool < 0                 ? courier->spool
                 : to->kind == ASB_RECIPIENT_SERVER ? learn_key(courier, server_key, error)
                                                    : 0;

    if (result == 0 && asb_variables_pass_https(context, &courier->environment) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start the courier");
    return result < 0 ? result : asb_courier_start(courier, error);
}

static off_t journal_size(const struct asb_shipment *shipment)
{
    struct stat status;

    return fstat(shipment->journal, &status) < 0 ? 0 : status.st_size;
}

int asb_courier_patience(const struct asb_courier *courier, const struct asb_shipment *shipment)
{
    off_t more = (journal_size(shipment) >> 20) * PATIENCE_MS_PER_MIB;

    if (more > PATIENCE_MAX_MS - PATIENCE_MS && !courier->insistent)
        more = PATIENCE_MAX_MS - PATIENCE_MS;
    return courier->patience_ms + (int)more;
}

/* A small receipt is put together in memory, so that a full disk does not hold it back. */
static int open_workings(const struct asb_courier *courier, const struct asb_shipment *shipment)
{
    /* Opened afresh, since a lock belongs to an open file. */
    if (courier->to.kind == ASB_RECIPIENT_WEBHOOK)
        return asb_open_no_links(courier->spool, "notes", O_RDWR | O_CREAT, 0600);
    int file = journal_size(shipment) <= SMALL_JOURNAL
                   ? -1
                   : openat(courier->spool, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    return file < 0 ? memfd_create("receipt", MFD_CLOEXEC) : file;
}

void asb_courier_hand(const struct asb_courier *courier, enum asb_lane lane,
                      const struct asb_shipment *shipment, bool live)
{
    struct asb_job job = {shipment->label, shipment->progress, live,
                          asb_courier_patience(courier, shipment)};
    ASB_AUTO_CLOSE int workings = open_workings(courier, shipment);
    int files[] = {shipment->journal, workings};

    if (asb_packet_send(courier->lanes[lane], &job, sizeof job, files, workings < 0 ? 1 : 2,
                        MSG_DONTWAIT) < 0)
        shutdown(courier->lanes[lane], SHUT_RDWR);
}

int asb_courier_hear(struct asb_courier *courier, enum asb_lane lane, struct asb_shipment *shipment,
                     struct asb_outcome *outcome)
{
    ssize_t size =
        asb_packet_receive(courier->lanes[lane], outcome, sizeof *outcome, NULL, 0, MSG_DONTWAIT);

    if (size != sizeof *outcome || !shipment->held || outcome->fate > ASB_FATE_REFUSED)
        return -EPIPE;
    outcome->reason.message[sizeof outcome->reason.message - 1] = '\0';
    outcome->proof[sizeof outcome->proof - 1] = '\0';
    if (outcome->fate == ASB_FATE_DELIVERED && courier->to.kind == ASB_RECIPIENT_SERVER &&
        asb_proof_accept(courier->state, shipment, outcome->proof,
                         courier->key_known ? &courier->key : NULL, &outcome->reason) < 0)
        outcome->fate = ASB_FATE_DELAYED;
    if (outcome->fate != ASB_FATE_DELIVERED)
        asb_shipment_advance(shipment, outcome->progress);
    return 0;
}

static void note_kept(struct asb_courier *courier, const char *run, const struct asb_error *reason)
{
    if (courier->kept++ > 0)
        return;
    courier->trouble = *reason;
    asb_fail_within(&courier->trouble, 0, "run %s", run);
}

static int take_shipment(struct asb_courier *courier, const char *run, struct asb_error *error)
{
    struct asb_shipment *shipment = &courier->shipment;
    int result = asb_shipment_take(courier->state, courier->spool, run, shipment, error);

    if (result < 0)
        return result;
    if (!asb_recipient_equal(&shipment->label.to, &courier->to))
        return asb_fail(error, EINVAL, "its label in the spool names another recipient");
    if (shipment->refused && !courier->insistent)
        return asb_fail(error, EINVAL, "it was refused before");
    return 0;
}

static void hand_next(struct asb_courier *courier)
{
    while (courier->next < courier->backlog.count) {
        const char *run = courier->backlog.items[courier->next++];
        struct asb_error reason;
        int result = take_shipment(courier, run, &reason);

        if (result == 0 && !courier->stalled) {
            asb_courier_hand(courier, ASB_LANE_BACKLOG, &courier->shipment, false);
            return;
        }
        asb_shipment_release(&courier->shipment);
        if (result == -EBUSY)
            courier->busy++;
        else if (result == 0)
            courier->kept++;
        else if (result != -ENOENT)
            note_kept(courier, run, &reason);
    }
}

void asb_courier_start_round(struct asb_courier *courier)
{
    if (courier->shipment.held)
        return;
    asb_list_release(&courier->backlog);
    courier->next = courier->kept = courier->busy = 0;
    courier->stalled = false;
    int result = asb_spool_list(courier->spool, &courier->backlog);

    if (result < 0) {
        courier->kept++;
        asb_fail_system(&courier->trouble, result, "cannot read the spool");
    }
    hand_next(courier);
}

int asb_courier_serve_round(struct asb_courier *courier)
{
    struct asb_shipment *shipment = &courier->shipment;
    struct asb_recipient *to = &shipment->label.to;
    struct asb_outcome outcome;
    int result = asb_courier_hear(courier, ASB_LANE_BACKLOG, shipment, &outcome);

    if (result < 0 || outcome.fate == ASB_FATE_PROGRESS)
        return result;
    /* The key that it was spooled with may have been replaced since. */
    if (outcome.fate == ASB_FATE_UNAUTHORISED && courier->to.secret[0] &&
        strcmp(to->secret, courier->to.secret) != 0) {
        stpcpy(to->secret, courier->to.secret);
        asb_courier_hand(courier, ASB_LANE_BACKLOG, shipment, false);
        return 0;
    }
    if (outcome.fate == ASB_FATE_DELIVERED) {
        courier->delivered++;
        asb_shipment_remove(courier->spool, shipment);
    } else {
        courier->stalled = outcome.fate == ASB_FATE_DELAYED;
        result = asb_shipment_keep(courier->spool, shipment, outcome.fate == ASB_FATE_REFUSED);
        if (result < 0)
            asb_fail_system(&outcome.reason, result, "cannot write in the spool");
        note_kept(courier, shipment->label.run, &outcome.reason);
    }
    hand_next(courier);
    return 0;
}

void asb_courier_close(struct asb_courier *courier)
{
    asb_list_release(&courier->environment);
    asb_courier_stop(courier);
    asb_list_release(&courier->backlog);
    asb_state_release(&courier->memory);
    asb_close(&courier->spool);
    explicit_bzero(courier->to.secret, sizeof courier->to.secret);
}
