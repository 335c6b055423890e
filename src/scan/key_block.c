/*
 * Private keys in PEM, OpenSSH and OpenPGP armour. They reach logs indented, escaped, quoted and
 * behind timestamps, and often cut short. So the body is followed one run of base64 at a time, and
 * is over as soon as none comes: nothing waits for the END line.
 */
#include "scan/shapes.h"

#include <string.h>

enum {
    LABEL_MOST = 32,
    GAP_MOST = 320,   /* between two pieces */
    PIECE_MOST = 256, /* a longer line is taken in several pieces */
    /* A run this long is key material: with only line breaks before it, and after other text. */
    ADJACENT_LEAST = 20,
    DISTANT_LEAST = 40,
    HEADER_LINES_MOST = 5, /* such as Proc-Type and DEK-Info */
    PREFIX_SLACK = 8,
};

void asb_match_key_header(const struct asb_shape *shape, struct asb_window *window, size_t at,
                          struct asb_claim *claim)
{
    int before = asb_behind(window, at, 1);

    if ((before != '-' && before != ' ') || asb_behind(window, at, 2) != '-' ||
        !asb_skip(window, &at, shape->prefix))
        return;
    for (size_t most = at + LABEL_MOST; !asb_skip(window, &at, "PRIVATE KEY"); at++) {
        int byte = asb_peek(window, at);

        if (at == most || (byte != ' ' && !asb_is(ASB_ALPHABET_CAPITALS, byte)))
            return;
    }
    asb_skip(window, &at, " BLOCK");
    if (asb_skip(window, &at, "-----") || asb_skip(window, &at, " ----")) {
        claim->start = claim->end = at;
        claim->opens_key = true;
    }
}

/* Steps over one line break or blank, be it plain or escaped once or twice. */
static bool skip_space(struct asb_window *window, size_t *at)
{
    size_t letter = *at;

    if (asb_peek_among(window, *at, " \t\r\n")) {
        ++*at;
        return true;
    }
    while (letter < *at + 2 && asb_peek(window, letter) == '\\')
        letter++;
    if (letter == *at || !asb_peek_among(window, letter, "nr"))
        return false;
    *at = letter + 1;
    return true;
}

/* Some JSON writers escape the slash. */
static size_t end_of_base64(struct asb_window *window, size_t at)
{
    size_t most = at + PIECE_MOST;

    while (at < most) {
        if (asb_is(ASB_ALPHABET_BASE64, asb_peek(window, at)))
            at++;
        else if (!asb_skip(window, &at, "\\/"))
            break;
    }
    return at;
}

static bool is_hash(struct asb_window *window, size_t start, size_t end)
{
    size_t length = end - start;

    return asb_span(window, start, ASB_ALPHABET_HEX, length) == length &&
           memcmp(window->bytes + start, window->bytes + start + 1, length - 1) != 0;
}

/* Whether the END line, or OpenPGP's checksum, comes next. A diff puts "+" before it. */
static bool trailer_is_next(struct asb_window *window, size_t at)
{
    size_t most = at + GAP_MOST;

    while (at < most && skip_space(window, &at))
        continue;
    asb_skip(window, &at, "+");
    return asb_skip(window, &at, "----") || asb_skip(window, &at, "=");
}

/* Whether the line ends at `at`, and the END line follows a prefix about as long as the last. */
static bool trailer_is_near(struct asb_window *window, size_t at, size_t last_gap)
{
    if (!asb_peek_among(window, at, "\r\n\\\"'"))
        return false;
    for (size_t most = at + last_gap + PREFIX_SLACK; at < most && !asb_skip(window, &at, "BEGIN ");
         at++)
        if (asb_skip(window, &at, "-----END"))
            return true;
    return false;
}

/* Whether the run [start, end) belongs to a key whose last piece or header ended at `last`. */
static bool is_piece(struct asb_window *window, size_t last, size_t start, size_t end, bool first,
                     bool adjacent)
{
    if (start == last && !first)
        return true;
    if (end - start >= (adjacent ? ADJACENT_LEAST : DISTANT_LEAST) && !is_hash(window, start, end))
        return true;
    if (adjacent)
        return trailer_is_next(window, end);
    return !first && (end - start) % 4 == 0 && trailer_is_near(window, end, start - last);
}

void asb_match_key_piece(struct asb_window *window, size_t at, bool first, struct asb_claim *claim)
{
    const size_t last = at;
    bool adjacent = true;
    unsigned lines = 0;

    while (at < last + GAP_MOST && lines <= (first ? HEADER_LINES_MOST : 1)) {
        /* What first runs out of input is the earliest thing that may yet be a piece. */
        if (!window->starved) {
            claim->start = adjacent && !first ? last : at;
            claim->shown = first ? at + ASB_IDLE_BYTES : at;
        }
        if (skip_space(window, &at)) {
            lines += window->bytes[at - 1] == '\n' && !adjacent;
            continue;
        }
        if (asb_peek(window, at) < 0 || asb_skip(window, &at, "-----") ||
            asb_skip(window, &at, "BEGIN "))
            return;
        size_t end = end_of_base64(window, at);

        if (end > at && is_piece(window, last, at, end, first, adjacent)) {
            claim->end = end;
            return;
        }
        /* The breaks so far count as one, so that blank lines cannot end a key. */
        if (adjacent && memchr(window->bytes + last, '\n', at - last))
            lines++;
        adjacent = false;
        at = end > at ? end : at + 1;
    }
}
