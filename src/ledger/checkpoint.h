/* A checkpoint is a receipt without its events: the facts, the root, and the signature on them. */
#pragma once

#include "crypto/key.h"
#include "ledger/chain.h"
#include "ledger/facts.h"

#define ASB_RECEIPT_FORMAT "agent-sandbox.receipt/1"

/* How a checkpoint starts in RFC 8785 form, and no event does. */
#define ASB_CHECKPOINT_START "{\"changes\":"
#define ASB_CHECKPOINT_MAX_BYTES ((size_t)128 << 20)

/* What the signature says about the events. */
struct asb_claim {
    struct asb_chain_end end;
    uint8_t root[ASB_SHA256_SIZE];
    struct asb_public_key signer;
};

/* Appends a checkpoint in RFC 8785 form. `claim->signer` must be the key's public half. */
ASB_MUST_CHECK int asb_checkpoint_sign(struct asb_buffer *out, const struct asb_run_facts *run,
                                       const struct asb_changes *changes,
                                       const struct asb_claim *claim, const struct asb_key *key);

/* Checks the signature, and that it covers every member. -EBADMSG if something was altered. */
ASB_MUST_CHECK int asb_checkpoint_check(struct json_t *checkpoint, struct asb_claim *claim,
                                        struct asb_error *error);
