#include "egress/mask.h"

#include <ctype.h>
#include <errno.h>
#include <sodium.h>
#include <stdint.h>
#include <string.h>

enum {
    LONGEST_ESCAPE = 6, /* \u00XX */
    /*
     * Whether a word is held back depends on only this much of a secret. If it depended on all of
     * it, whoever can have text echoed could guess it a byte at a time, by seeing what waits.
     */
    OPENING = 2,
};

static int add_spelling(struct asb_secrets *secrets, const char *spelling)
{
    size_t length = strlen(spelling);

    if (asb_list_has(&secrets->spellings, spelling))
        return 0;
    if (length < secrets->shortest || secrets->shortest == 0)
        secrets->shortest = length;
    if (length > secrets->longest)
        secrets->longest = length;
    secrets->starts[(unsigned char)spelling[0]] = true;
    secrets->starts['+'] |= spelling[0] == ' ';
    secrets->seconds[(unsigned char)spelling[1]] = true;
    for (size_t i = 0; i < length; i++)
        secrets->within[(unsigned char)spelling[i]] = true;
    return asb_list_add(&secrets->spellings, spelling);
}

/* The digits that depend on `value` alone, when `offset` other bytes come before it. */
static int add_base64(struct asb_secrets *secrets, const char *value, size_t offset, int variant)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer shifted = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer encoded = {0};

    asb_buffer_add(&shifted, "  ", offset);
    asb_buffer_add_text(&shifted, value);

    size_t size = sodium_base64_encoded_len(shifted.length, variant);
    char *digits = asb_buffer_reserve(&encoded, size);

    if (!digits || asb_buffer_status(&shifted) < 0)
        return -ENOMEM;
    sodium_bin2base64(digits, size, (const unsigned char *)shifted.data, shifted.length, variant);
    asb_buffer_commit(&encoded, shifted.length * 8 / 6);
    return add_spelling(secrets, digits + (offset * 8 + 5) / 6);
}

int asb_secrets_add(struct asb_secrets *secrets, const char *value)
{
    int result = add_spelling(secrets, value);

    secrets->starts['%'] = secrets->starts['\\'] = true;
    secrets->seconds['%'] = secrets->seconds['\\'] = secrets->seconds['+'] = true;
    for (int byte = 1; byte < 128; byte++)
        secrets->within[byte] |= isalnum(byte) || strchr("%\\+/-_", byte);
    for (size_t offset = 0; offset < 3 && result == 0; offset++)
        result = add_base64(secrets, value, offset, sodium_base64_VARIANT_ORIGINAL)
                     ?: add_base64(secrets, value, offset, sodium_base64_VARIANT_URLSAFE);
    return result;
}

void asb_secrets_release(struct asb_secrets *secrets)
{
    asb_list_release(&secrets->spellings);
    *secrets = (struct asb_secrets){0};
}

/* How many bytes at `text` spell `byte` as an escape: 0 if none do, over `length` if some may. */
static size_t escaped(const char *text, size_t length, unsigned char byte)
{
    static const char digits[] = "0123456789abcdef";
    const char url[] = {'%', digits[byte >> 4], digits[byte & 15]};
    const char json[] = {'\\', 'u', '0', '0', digits[byte >> 4], digits[byte & 15]};

    if (text[0] == '%')
        return strncasecmp(text, url, length < sizeof url ? length : sizeof url) ? 0 : sizeof url;
    if (text[0] != '\\')
        return text[0] == '+' && byte == ' ';
    if (length > 1 && text[1] == (char)byte && strchr("\"/\\", byte))
        return 2;
    return strncasecmp(text, json, length < sizeof json ? length : sizeof json) ? 0 : sizeof json;
}

/*
 * How many bytes at `text` spell the first `most` of `spelling`: 0 if none do, over `length` if
 * more text is needed to tell. A "%" or "\" of the secret's own may stand for itself or begin its
 * escape; `plain` has those that are taken to stand for themselves.
 */
static size_t spelled_with(const char *plain, const char *text, size_t length, const char *spelling,
                           size_t most)
{
    size_t at = 0;

    for (size_t i = 0; i < most && spelling[i]; i++) {
        if (at >= length)
            return length + 1;

        bool same = text[at] == spelling[i];
        bool escapes = text[at] == '%' || text[at] == '\\';
        size_t size = same && (!escapes || strchr(plain, text[at]))
                          ? 1
                          : escaped(text + at, length - at, (unsigned char)spelling[i]);

        if (size == 0)
            return 0;
        at += size;
    }
    return at;
}

/* The longest match within the text; and in `*open`, whether another may run past its end. */
static size_t spelled(const char *text, size_t length, const char *spelling, size_t most,
                      bool *open)
{
    static const char *const readings[] = {"%\\", "%", "\\", ""};
    size_t longest = 0;

    if (text[0] != spelling[0] && !escaped(text, length, (unsigned char)spelling[0]))
        return 0;
    for (size_t i = 0; i < (strpbrk(spelling, "%\\") ? ASB_COUNT(readings) : 1); i++) {
        size_t size = spelled_with(readings[i], text, length, spelling, most);

        if (size > length)
            *open = true;
        else if (size > longest)
            longest = size;
    }
    return longest;
}

static size_t match(const struct asb_secrets *secrets, const char *text, size_t length, size_t most,
                    bool *open)
{
    size_t longest = 0;

    for (size_t i = 0; i < secrets->spellings.count; i++) {
        size_t size = spelled(text, length, secrets->spellings.items[i], most, open);

        if (size > longest)
            longest = size;
    }
    return longest;
}

/* The first place from `at` on that is worth a closer look, or `end`. */
static size_t next_candidate(const struct asb_secrets *secrets, const unsigned char *text,
                             size_t length, size_t at, size_t end)
{
    size_t span = secrets->shortest;

    while (at < end && span > 0 && at + span <= length) {
        /* A byte that is in no secret rules out every place from which one would reach it. */
        if (!secrets->within[text[at + span - 1]])
            at += span;
        else if (secrets->starts[text[at]] &&
                 (text[at] == '%' || text[at] == '\\' || secrets->seconds[text[at + 1]]))
            return at;
        else
            at++;
    }
    return end;
}

/* Overwrites within the first `settled` bytes. Returns how far a secret reaches past them. */
static size_t overwrite(struct asb_secrets *secrets, char *text, size_t length, size_t settled,
                        size_t covered)
{
    bool open = false;

    for (size_t at = 0; at < settled; at++) {
        if (covered == 0)
            at = next_candidate(secrets, (const unsigned char *)text, length, at, settled);
        if (at == settled)
            break;

        size_t size = match(secrets, text + at, length - at, SIZE_MAX, &open);

        if (size > covered)
            covered = size;
        if (covered > 0) {
            text[at] = '*';
            covered--;
            secrets->seen = true;
        }
    }
    return covered;
}

void asb_mask_whole(struct asb_secrets *secrets, char *text, size_t length)
{
    overwrite(secrets, text, length, length, 0);
}

/* The first place at which a secret may have begun and not yet ended. */
static size_t first_unsettled(const struct asb_secrets *secrets, const char *text, size_t length)
{
    size_t at = length;

    while (at > 0 && length - at < secrets->longest * LONGEST_ESCAPE &&
           secrets->within[(unsigned char)text[at - 1]])
        at--;
    for (bool open = false; at < length; at++)
        if (match(secrets, text + at, length - at, OPENING, &open) > 0 || open)
            break;
    return at;
}

void asb_mask_feed(struct asb_mask *mask, struct asb_secrets *secrets, const char *bytes,
                   size_t length, bool last, struct asb_buffer *out)
{
    struct asb_buffer *held = &mask->held;
    size_t start = out->length;

    asb_buffer_add(out, held->data, held->length);
    asb_buffer_add(out, bytes, length);
    if (asb_buffer_status(out) < 0)
        return;

    char *text = out->data + start;
    size_t size = out->length - start;
    size_t settled = last ? size : first_unsettled(secrets, text, size);

    mask->covered = overwrite(secrets, text, size, settled, mask->covered);
    asb_buffer_truncate(held, 0);
    asb_buffer_add(held, text + settled, size - settled);
    asb_buffer_truncate(out, start + settled);
    if (asb_buffer_status(held) < 0)
        out->status = held->status;
}

void asb_mask_release(struct asb_mask *mask)
{
    asb_buffer_release(&mask->held);
    mask->covered = 0;
}
