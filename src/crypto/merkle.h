/* The Merkle tree of RFC 6962, built leaf by leaf in constant memory. A zeroed tree is empty. */
#pragma once

#include "crypto/sha256.h"

struct asb_merkle {
    uint64_t count;
    /* For each set bit n of `count`, the root of a full subtree of 2^n leaves. */
    uint8_t subtrees[64][ASB_SHA256_SIZE];
};

void asb_merkle_leaf(const void *bytes, size_t length, uint8_t leaf[ASB_SHA256_SIZE]);
void asb_merkle_add(struct asb_merkle *tree, const uint8_t leaf[ASB_SHA256_SIZE]);
void asb_merkle_root(const struct asb_merkle *tree, uint8_t root[ASB_SHA256_SIZE]);
