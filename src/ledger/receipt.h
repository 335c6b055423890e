/*
 * Opening and sealing a run. The keeper calls, in order: asb_key_load(), asb_store_create(),
 * asb_journal_create(), asb_receipt_sign_opening(), asb_journal_publish(), then lets events be
 * appended, and once every other writer is gone, asb_receipt_seal() and asb_store_prune().
 */
#pragma once

#include "crypto/key.h"
#include "ledger/destination.h"
#include "ledger/facts.h"
#include "ledger/journal.h"

/* Zero it, then set the first five members. It owns only what the ledger sets. */
struct asb_receipt {
    struct asb_journal *journal;
    const struct asb_key *key;
    struct asb_destination place; /* no name if the receipt is only kept in the store */
    struct asb_run_facts run;
    const struct asb_context *context; /* what replay needs of it goes into `run`; may be NULL */

    /* Set by the ledger. */
    char root[ASB_SHA256_HEX_SIZE];
    struct asb_list run_later; /* changes that are routine, but run later on the host */
    struct asb_list approved_by;
    struct asb_facts_storage storage;
};

/* Records and signs run.start. Once published, the journal verifies as incomplete. */
ASB_MUST_CHECK int asb_receipt_sign_opening(struct asb_receipt *receipt, struct asb_error *error);

/*
 * Records run.end, checks the whole journal, signs it and writes the receipt. `run` may have been
 * changed since the beginning. `visit`, unless NULL, sees each event on the way.
 */
ASB_MUST_CHECK int asb_receipt_seal(struct asb_receipt *receipt, const struct asb_changes *changes,
                                    asb_event_visitor *visit, void *context,
                                    struct asb_error *error);

void asb_receipt_release(struct asb_receipt *receipt);
