#include "crypto/merkle.h"

#include <string.h>

enum {
    LEAF_PREFIX = 0,
    NODE_PREFIX = 1,
};

void asb_merkle_leaf(const void *bytes, size_t length, uint8_t leaf[ASB_SHA256_SIZE])
{
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, &(uint8_t){LEAF_PREFIX}, 1);
    asb_sha256_add(&hash, bytes, length);
    asb_sha256_finish(&hash, leaf);
}

/* Replaces `right` with its parent. */
static void join(const uint8_t left[ASB_SHA256_SIZE], uint8_t right[ASB_SHA256_SIZE])
{
    uint8_t node[1 + 2 * ASB_SHA256_SIZE] = {NODE_PREFIX};

    memcpy(node + 1, left, ASB_SHA256_SIZE);
    memcpy(node + 1 + ASB_SHA256_SIZE, right, ASB_SHA256_SIZE);
    asb_sha256_of(node, sizeof node, right);
}

void asb_merkle_add(struct asb_merkle *tree, const uint8_t leaf[ASB_SHA256_SIZE])
{
    uint8_t carry[ASB_SHA256_SIZE];
    size_t level = 0;

    memcpy(carry, leaf, sizeof carry);
    for (; tree->count >> level & 1; level++)
        join(tree->subtrees[level], carry);
    memcpy(tree->subtrees[level], carry, sizeof carry);
    tree->count++;
}

void asb_merkle_root(const struct asb_merkle *tree, uint8_t root[ASB_SHA256_SIZE])
{
    if (tree->count == 0) {
        asb_sha256_of("", 0, root);
        return;
    }
    size_t level = (size_t)__builtin_ctzll(tree->count);
    memcpy(root, tree->subtrees[level], ASB_SHA256_SIZE);
    while (++level < 64)
        if (tree->count >> level & 1)
            join(tree->subtrees[level], root);
}
