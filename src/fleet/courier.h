/* A courier as its keeper, or `sync`, sees it: the helper's process, and the spool that it serves.
 */
#pragma once

#include "crypto/key.h"
#include "decide/decide.h"
#include "fleet/spool.h"

/* Every text in it may quote hostile bytes. */
struct asb_courier {
    const struct asb_state *state;
    struct asb_recipient to;
    int spool;
    int process; /* a pidfd, or -1 */
    int lanes[ASB_LANE_COUNT];
    int patience_ms; /* for one request, before the size of its body is allowed for */

    /* Only for a server. */
    struct asb_state memory; /* see pin.h */
    struct asb_public_key key;
    bool key_known;
    struct asb_list environment; /* of its process */

    /* The round of the backlog. */
    bool insistent; /* it also tries what was refused before */
    struct asb_list backlog;
    size_t next;
    struct asb_shipment shipment; /* the one that is on its way */
    bool stalled;                 /* the round was cut short, since the recipient is out */
    size_t delivered;
    size_t kept;
    size_t busy;
    struct asb_error trouble; /* why the first was kept */
};

/*
 * Prepares a courier for `to`, and starts its process. `server_key` is as the user gave it, or
 * NULL, as is `context` outside a run. Close it even on failure.
 */
ASB_MUST_CHECK int asb_courier_open(struct asb_courier *courier, const struct asb_context *context,
                                    const struct asb_state *state, const struct asb_recipient *to,
                                    const char *server_key, struct asb_error *error);

/* Ends its process, its lanes and any round. */
void asb_courier_stop(struct asb_courier *courier);

/* Starts another process, with new lanes. */
ASB_MUST_CHECK int asb_courier_start(struct asb_courier *courier, struct asb_error *error);

/* How long the last try for this shipment may take. */
int asb_courier_patience(const struct asb_courier *courier, const struct asb_shipment *shipment);

/* Hands a shipment over. If the process has gone, the lane shows that as it would an outcome. */
void asb_courier_hand(const struct asb_courier *courier, enum asb_lane lane,
                      const struct asb_shipment *shipment, bool live);

/*
 * Takes the outcome that waits on a lane, and notes the progress. A receipt counts as delivered
 * only with a proof by the server's key, which is then stored. -EPIPE if the process has gone.
 */
ASB_MUST_CHECK int asb_courier_hear(struct asb_courier *courier, enum asb_lane lane,
                                    struct asb_shipment *shipment, struct asb_outcome *outcome);

/* Starts a round, which lasts for as long as `shipment` is held. */
void asb_courier_start_round(struct asb_courier *courier);

/* Call it whenever the backlog's lane is readable. -EPIPE if the process has gone. */
ASB_MUST_CHECK int asb_courier_serve_round(struct asb_courier *courier);

void asb_courier_close(struct asb_courier *courier);
