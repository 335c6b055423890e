/* Checks that events follow one another, and works out which one was changed if they do not. */
#pragma once

#include "base/error.h"
#include "crypto/merkle.h"
#include "ledger/line.h"

/* The length of a chain and the leaf hash of its last event; zeros before the first. */
struct asb_hash_chain_end {
    uint64_t count;
    uint8_t head[ASB_SHA256_SIZE];
};

/* A zeroed chain is empty and ready. Its functions fail with -EBADMSG. */
struct asb_hash_chain {
    struct asb_hash_chain_end end;
    struct asb_merkle before_head; /* every leaf but the last */

    /*
     * The last event's `prev` was wrong: either that member or the event before it was changed.
     * Whatever vouches for the last event tells which, by whether it matches `mended`, the hash
     * that the event would have with the right `prev`.
     */
    bool in_doubt;
    uint8_t mended[ASB_SHA256_SIZE];

    bool blamed; /* after a failure: whether one event is at fault */
    uint64_t culprit;
};

/* Adds the next event. While the chain is then in doubt, the event is not to be believed. */
ASB_MUST_CHECK int asb_hash_chain_add(struct asb_hash_chain *chain, const struct asb_line *line,
                                      struct asb_error *error);

/* Fails, as the next event cannot be read for the reason `why`. An earlier fault comes first. */
int asb_hash_chain_reject(struct asb_hash_chain *chain, const char *why, struct asb_error *error);

/* Checks the chain so far against what was signed. */
ASB_MUST_CHECK int asb_hash_chain_match(struct asb_hash_chain *chain,
                                        const struct asb_hash_chain_end *end,
                                        const uint8_t root[ASB_SHA256_SIZE],
                                        struct asb_error *error);

/* Fails if the chain is in doubt. For a chain whose end nobody signed. */
ASB_MUST_CHECK int asb_hash_chain_settle(struct asb_hash_chain *chain, struct asb_error *error);

void asb_hash_chain_root(const struct asb_hash_chain *chain, uint8_t root[ASB_SHA256_SIZE]);
