/*
 * Reading a past run, from a receipt file or from the store, and checking it on the way. Failure
 * with -EBADMSG means that it was altered; any other, that it could not be read.
 */
#pragma once

#include "base/state.h"
#include "crypto/key.h"
#include "ledger/event.h"
#include "ledger/event_file.h"
#include "ledger/facts.h"

/* A zeroed record may be released. */
struct asb_record {
    /* Signed by `checkpoint.claim.signer`. Whether to trust that key is up to the caller. */
    struct asb_run_facts run;
    struct asb_changes changes; /* empty until the run is sealed */
    struct asb_checkpoint checkpoint;

    int folder;   /* the run's folder in this user's store, or -1 */
    bool live;    /* it is still running */
    bool opening; /* an opening receipt was named, and the store's journal is read in its place */

    /* Set by asb_record_read(). */
    struct asb_grant *grant; /* the run's, with its signatures checked; NULL if it had none */
    uint64_t events;         /* how many stand */
    uint64_t lost;           /* how many the run failed to record */
    bool torn;               /* the journal ends within a line */
    int64_t culprit;         /* after -EBADMSG: the first event that does not match, or -1 */

    /* Private. */
    bool in_use;
    struct asb_event_file file;
    struct asb_facts_storage storage;
};

/*
 * Opens what `name` means: "last", a receipt file, a run's id or the start of one. It checks all
 * but the events. `state` may be NULL. Release the record even if this fails.
 */
ASB_MUST_CHECK int asb_record_open(const struct asb_state *state, const char *name,
                                   struct asb_record *record, struct asb_error *error);

/* As asb_record_open(), but `id` is never taken for a file's name. */
ASB_MUST_CHECK int asb_record_open_stored(const struct asb_state *state, const char *id,
                                          struct asb_record *record, struct asb_error *error);

/*
 * Streams the events to `visit`, which may be NULL, in constant memory. They are known to be
 * genuine only once it has succeeded. It may be called again.
 */
ASB_MUST_CHECK int asb_record_read(struct asb_record *record, asb_event_visitor *visit,
                                   void *context, struct asb_error *error);

/* Whether the run was sealed with its changes and every event. Call asb_record_read() first. */
bool asb_record_is_complete(const struct asb_record *record);

/* Writes the run's receipt: the opening one, if it was never sealed. */
ASB_MUST_CHECK int asb_record_export(struct asb_record *record, int fd, struct asb_error *error);

void asb_record_release(struct asb_record *record);
