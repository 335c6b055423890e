/* SHA-256, and the hex form in which hashes are stored. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASB_SHA256_SIZE 32
#define ASB_SHA256_HEX_SIZE 65 /* with its NUL */

/* Plain data: it may be copied, and needs no release. */
struct asb_sha256 {
    struct sha256_ctx context;
};

void asb_sha256_start(struct asb_sha256 *hash);
void asb_sha256_add(struct asb_sha256 *hash, const void *bytes, size_t length);
/* Both leave `hash` as if just started. */
void asb_sha256_finish(struct asb_sha256 *hash, uint8_t digest[ASB_SHA256_SIZE]);
void asb_sha256_finish_hex(struct asb_sha256 *hash, char hex[ASB_SHA256_HEX_SIZE]);

/* The same in one step. */
void asb_sha256_of(const void *bytes, size_t length, uint8_t digest[ASB_SHA256_SIZE]);
void asb_sha256_hex_of(const void *bytes, size_t length, char hex[ASB_SHA256_HEX_SIZE]);

/* Lower-case hex. */
void asb_sha256_to_hex(const uint8_t digest[ASB_SHA256_SIZE], char hex[ASB_SHA256_HEX_SIZE]);
/* False unless `hex` is exactly 64 lower-case hex digits. */
bool asb_sha256_from_hex(const char *hex, uint8_t digest[ASB_SHA256_SIZE]);
