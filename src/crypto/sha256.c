#include "crypto/sha256.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

void asb_sha256_start(struct asb_sha256 *hash)
{
    sha256_init(&hash->context);
}

void asb_sha256_add(struct asb_sha256 *hash, const void *bytes, size_t length)
{
    if (length > 0)
        sha256_update(&hash->context, length, bytes);
}

void asb_sha256_finish(struct asb_sha256 *hash, uint8_t digest[ASB_SHA256_SIZE])
{
    sha256_digest(&hash->context, ASB_SHA256_SIZE, digest);
}

void asb_sha256_finish_hex(struct asb_sha256 *hash, char hex[ASB_SHA256_HEX_SIZE])
{
    uint8_t digest[ASB_SHA256_SIZE];

    asb_sha256_finish(hash, digest);
    asb_sha256_to_hex(digest, hex);
}

void asb_sha256_of(const void *bytes, size_t length, uint8_t digest[ASB_SHA256_SIZE])
{
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, bytes, length);
    asb_sha256_finish(&hash, digest);
}

void asb_sha256_hex_of(const void *bytes, size_t length, char hex[ASB_SHA256_HEX_SIZE])
{
    uint8_t digest[ASB_SHA256_SIZE];

    asb_sha256_of(bytes, length, digest);
    asb_sha256_to_hex(digest, hex);
}

void asb_sha256_to_hex(const uint8_t digest[ASB_SHA256_SIZE], char hex[ASB_SHA256_HEX_SIZE])
{
    for (size_t i = 0; i < ASB_SHA256_SIZE; i++) {
        *hex++ = HEX_DIGITS[digest[i] >> 4];
        *hex++ = HEX_DIGITS[digest[i] & 15];
    }
    *hex = '\0';
}

static int digit_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool asb_sha256_from_hex(const char *hex, uint8_t digest[ASB_SHA256_SIZE])
{
    size_t length = strspn(hex, HEX_DIGITS);

    if (length != ASB_SHA256_HEX_SIZE - 1 || hex[length] != '\0')
        return false;
    for (size_t i = 0; i < ASB_SHA256_SIZE; i++)
        digest[i] = (uint8_t)(digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]));
    return true;
}
