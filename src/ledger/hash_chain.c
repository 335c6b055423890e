#include "ledger/hash_chain.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define CHANGED "it was changed"

static bool same(const uint8_t one[ASB_SHA256_SIZE], const uint8_t other[ASB_SHA256_SIZE])
{
    return memcmp(one, other, ASB_SHA256_SIZE) == 0;
}

static int blame(struct asb_hash_chain *chain, uint64_t index, const char *why,
                 struct asb_error *error)
{
    chain->blamed = true;
    chain->culprit = index;
    return asb_fail(error, EBADMSG, "event %" PRIu64 " does not match: %s", index, why);
}

/* `witness` is what the last event's hash should be, or NULL if nothing says. */
static int resolve_doubt(struct asb_hash_chain *chain, const uint8_t *witness,
                         struct asb_error *error)
{
    uint64_t last = chain->end.count - 1;

    if (witness && same(witness, chain->mended))
        return blame(chain, last, "its 'prev' was changed", error);
    return blame(chain, last - 1, CHANGED, error);
}

static int doubt(struct asb_hash_chain *chain, const struct asb_line *line, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer mended = {0};
    char hex[ASB_SHA256_HEX_SIZE];

    if (chain->end.count == 0)
        return blame(chain, 0, "its 'prev' was changed", error);
    asb_buffer_add(&mended, line->bytes, line->length);
    if (mended.status < 0)
        return asb_fail_system(error, mended.status, "cannot check the events");
    asb_sha256_to_hex(chain->end.head, hex);
    memcpy(mended.data + line->prev_at, hex, sizeof hex - 1);
    asb_merkle_leaf(mended.data, mended.length, chain->mended);
    chain->in_doubt = true;
    return 0;
}

int asb_hash_chain_add(struct asb_hash_chain *chain, const struct asb_line *line,
                       struct asb_error *error)
{
    if (chain->in_doubt)
        return resolve_doubt(chain, line->prev, error);
    if (line->event.index != chain->end.count)
        return blame(chain, chain->end.count,
                     "it has another index, so it was changed, removed or moved", error);
    int result = same(line->prev, chain->end.head) ? 0 : doubt(chain, line, error);
    if (result < 0)
        return result;
    if (chain->end.count++ > 0)
        asb_merkle_add(&chain->before_head, chain->end.head);
    asb_merkle_leaf(line->bytes, line->length, chain->end.head);
    return 0;
}

int asb_hash_chain_reject(struct asb_hash_chain *chain, const char *why, struct asb_error *error)
{
    return chain->in_doubt ? resolve_doubt(chain, NULL, error)
                           : blame(chain, chain->end.count, why, error);
}

static void root_with(const struct asb_hash_chain *chain, const uint8_t head[ASB_SHA256_SIZE],
                      uint8_t root[ASB_SHA256_SIZE])
{
    struct asb_merkle tree = chain->before_head;

    if (chain->end.count > 0)
        asb_merkle_add(&tree, head);
    asb_merkle_root(&tree, root);
}

int asb_hash_chain_match(struct asb_hash_chain *chain, const struct asb_hash_chain_end *end,
                         const uint8_t root[ASB_SHA256_SIZE], struct asb_error *error)
{
    uint8_t found[ASB_SHA256_SIZE];

    if (chain->in_doubt)
        return resolve_doubt(chain, end->head, error);
    if (chain->end.count < end->count)
        return blame(chain, chain->end.count, "it is missing", error);
    /* With the signed last leaf, the root is right exactly if all the other events are. */
    root_with(chain, end->head, found);
    if (!same(found, root))
        return asb_fail(error, EBADMSG,
                        "the events do not match the signed root: one was changed, and the "
                        "hashes after it were recomputed");
    return same(chain->end.head, end->head) ? 0
                                            : blame(chain, chain->end.count - 1, CHANGED, error);
}

int asb_hash_chain_settle(struct asb_hash_chain *chain, struct asb_error *error)
{
    return chain->in_doubt ? resolve_doubt(chain, NULL, error) : 0;
}

void asb_hash_chain_root(const struct asb_hash_chain *chain, uint8_t root[ASB_SHA256_SIZE])
{
    root_with(chain, chain->end.head, root);
}
