/*
 * What a matcher sees and says. A matcher reads through asb_peek() as if it had the whole text.
 * If it looks past what has arrived, its answer is set aside and it is asked again later. That is
 * why no split of the input can change the output.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* No matcher looks further behind or ahead of where it starts. */
    ASB_LOOK_BEHIND = 256,
    ASB_LOOK_AHEAD = 8192,
    /* How much of a possible secret a pause in the input may bring out. */
    ASB_IDLE_BYTES = 4,
};

#define ASB_NOWHERE SIZE_MAX

enum asb_alphabet {
    ASB_ALPHABET_NONE,
    ASB_ALPHABET_DIGITS,
    ASB_ALPHABET_HEX,
    ASB_ALPHABET_CAPITALS, /* and digits */
    ASB_ALPHABET_ALNUM,
    ASB_ALPHABET_BASE64,
    ASB_ALPHABET_WORD,     /* letters, digits, "-" and "_": also URL-safe base64 */
    ASB_ALPHABET_DOTTED,   /* words and dots */
    ASB_ALPHABET_PATH,     /* words, "/" and "@" */
    ASB_ALPHABET_USER,     /* of a URL: no ":" or "/" */
    ASB_ALPHABET_BARE,     /* a value without quotes */
    ASB_ALPHABET_PASSWORD, /* the same, and "&" */
    ASB_ALPHABET_QUOTED,   /* visible ASCII but for quotes, "\", "<" and ">" */
    ASB_ALPHABET_COUNT,
};

/* For each ASCII byte, a bit for each alphabet that has it. */
extern const uint16_t asb_alphabets[128];

struct asb_window {
    const unsigned char *bytes;
    size_t length;
    bool starved; /* something past `length` was asked for */
};

/* A matcher sets `start` as soon as it knows where a secret would be, and `end` if there is one. */
struct asb_claim {
    size_t start;
    size_t end;
    size_t shown;           /* while undecided, a pause may bring out the bytes before this */
    enum asb_alphabet tail; /* the secret goes on past `end` for as long as these bytes do */
    bool opens_key;         /* the lines of a private key may follow `end` */
};

#define ASB_NO_CLAIM ((struct asb_claim){.start = ASB_NOWHERE, .shown = ASB_NOWHERE})

static inline void asb_claim_from(struct asb_claim *claim, size_t start)
{
    claim->start = start;
    claim->shown = start + ASB_IDLE_BYTES;
}

/* `byte` may be the -1 of asb_peek(). */
static inline bool asb_is(enum asb_alphabet alphabet, int byte)
{
    return byte >= 0 && byte < 128 && (asb_alphabets[byte] >> alphabet & 1);
}

static inline bool asb_is_lower(int byte)
{
    return byte >= 'a' && byte <= 'z';
}

static inline bool asb_is_upper(int byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static inline int asb_lower(int byte)
{
    return asb_is_upper(byte) ? byte - 'A' + 'a' : byte;
}

/* The byte at `at`, or -1 past the end. */
static inline int asb_peek(struct asb_window *window, size_t at)
{
    if (at < window->length)
        return window->bytes[at];
    window->starved = true;
    return -1;
}

/* The byte `distance` before `at`, or -1 before the text began. */
static inline int asb_behind(const struct asb_window *window, size_t at, size_t distance)
{
    return distance <= at ? window->bytes[at - distance] : -1;
}

/* Whether the byte at `at` is one of `bytes`. */
static inline bool asb_peek_among(struct asb_window *window, size_t at, const char *bytes)
{
    int byte = asb_peek(window, at);

    for (; *bytes; bytes++)
        if (*bytes == byte)
            return true;
    return false;
}

/* If `text` stands at *at, steps over it. */
static inline bool asb_skip(struct asb_window *window, size_t *at, const char *text)
{
    size_t length = 0;

    for (; text[length]; length++)
        if (asb_peek(window, *at + length) != (unsigned char)text[length])
            return false;
    *at += length;
    return true;
}

/* As asb_skip(), whatever the case. `text` is in lower case. */
static inline bool asb_skip_any_case(struct asb_window *window, size_t *at, const char *text)
{
    size_t length = 0;

    for (; text[length]; length++)
        if (asb_lower(asb_peek(window, *at + length)) != (unsigned char)text[length])
            return false;
    *at += length;
    return true;
}

/* How many bytes of `alphabet` stand at `at`, up to `most`. */
static inline size_t asb_span(struct asb_window *window, size_t at, enum asb_alphabet alphabet,
                              size_t most)
{
    size_t arrived = at < window->length ? window->length - at : 0;
    size_t limit = most < arrived ? most : arrived;
    size_t length = 0;

    while (length < limit && asb_is(alphabet, window->bytes[at + length]))
        length++;
    if (length == arrived && length < most)
        window->starved = true;
    return length;
}

/* Whether `at` follows no byte of `alphabet`, not counting the end of \n, %3D or a colour code. */
bool asb_starts_word(const struct asb_window *window, size_t at, enum asb_alphabet alphabet);
