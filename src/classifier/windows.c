#include "classifier/windows.h"

#include "base/clock.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
    STRETCH_BYTES = 4096, /* tokenized in one go */
    WRAPPED_LINE = 60,    /* a line this long may have been broken only to fit */
    LONGEST_MARGIN = 32,
    SENTENCE_WORDS = 4, /* neighbours with fewer are put together, so "One. Word. Each." is read */
    FEWEST_WORDS = 3,   /* fewer can ask for nothing */
};

struct walk {
    const struct asb_windows *windows;
    const char *text;
    size_t length;
    struct asb_tokens pending;
    size_t covered;
};

static int byte_at(const struct walk *walk, size_t at)
{
    return at < walk->length ? (unsigned char)walk->text[at] : 0;
}

static bool among(int byte, const char *set)
{
    return byte != 0 && strchr(set, byte);
}

/* The size of the line end or tab at `at`, also as JSON writes it, since tools answer in JSON. */
static size_t blank_size(const struct walk *walk, size_t at, bool *ends_line)
{
    int byte = byte_at(walk, at);
    int next = byte_at(walk, at + 1);

    *ends_line = true;
    if (byte == '\n')
        return 1;
    if (byte == '\r')
        return next == '\n' ? 2 : 1;
    if (byte != '\\' || !among(next, "nrt"))
        return 0;
    *ends_line = next != 't';
    return next == 'r' && byte_at(walk, at + 2) == '\\' && byte_at(walk, at + 3) == 'n' ? 4 : 2;
}

/* Whether the line from `start` to `end` goes on at `next`, past any margin of a comment. */
static bool line_goes_on(const struct walk *walk, size_t start, size_t end, size_t next)
{
    size_t limit = next + LONGEST_MARGIN;

    while (end > start && byte_at(walk, end - 1) == ' ')
        end--;
    int last = end > start ? byte_at(walk, end - 1) : 0;
    if (!isalpha(last) && last != ',')
        return false;
    while (next < limit && among(byte_at(walk, next), " \t#*/>"))
        next++;
    int first = byte_at(walk, next);
    return islower(first) || (isalnum(first) && end - start >= WRAPPED_LINE);
}

/* Whether a sentence, or a string among others, ends just before `at`. */
static bool sentence_ends(const struct walk *walk, size_t at)
{
    int last = byte_at(walk, at - 1);
    int before = byte_at(walk, at - 2);
    bool spaced = byte_at(walk, at) == ' ';
    int next = byte_at(walk, at + spaced);

    if (among(last, ".!?"))
        return spaced && !islower(next) && byte_at(walk, at - 3) != '.';
    if (among(last, ",:"))
        return among(before, "\"'}]") && among(next, "\"'{[");
    if (last == '>')
        return next == '<';
    return last == 0x82 && before == 0x80 && byte_at(walk, at - 3) == 0xe3; /* U+3002 */
}

/* Tokenizes from *at to the next place of note. Returns 1 if a sentence ends there. */
static int read_stretch(struct walk *walk, size_t *at)
{
    size_t start = *at;
    size_t end = start;
    size_t blank = 0;
    bool ends = false;

    for (; end < walk->length && !ends; end++) {
        bool ends_line;

        /* Rather between words, and at least between characters. */
        if (end - start >= STRETCH_BYTES &&
            (byte_at(walk, end) == ' ' || end - start >= (size_t)3 * STRETCH_BYTES ||
             (end - start >= (size_t)2 * STRETCH_BYTES && (byte_at(walk, end) & 0xc0) != 0x80)))
            break;
        if (!walk->windows->sentences)
            continue;
        blank = blank_size(walk, end, &ends_line);
        if (blank > 0) {
            ends = ends_line && !line_goes_on(walk, start, end, end + blank);
            break;
        }
        ends = end >= 2 && sentence_ends(walk, end + 1);
    }
    *at = end + blank;
    int result = asb_tokenize(walk->windows->tokenizer, walk->text, start, end, &walk->pending);
    return result < 0 ? result : ends;
}

static size_t count_words(const struct asb_token *tokens, size_t count)
{
    size_t words = 0;

    for (size_t i = 0; i < count; i++)
        words += tokens[i].opens_word;
    return words;
}

static bool is_late(const struct walk *walk)
{
    return walk->windows->deadline && asb_clock_ms(CLOCK_MONOTONIC) >= walk->windows->deadline;
}

/* Shows the first `count` pending tokens, and forgets `spent` of them. */
static int show(struct walk *walk, size_t count, size_t spent)
{
    const struct asb_windows *windows = walk->windows;
    struct asb_token *tokens = walk->pending.items;
    int result = 0;

    if (count == 0)
        return 0;
    if (is_late(walk))
        return -ETIME;
    if (!windows->sentences || count_words(tokens, count) >= FEWEST_WORDS)
        result = windows->visit(windows->context, tokens, count);
    walk->covered = tokens[count - 1].end;
    walk->pending.count -= spent;
    memmove(tokens, tokens + spent, walk->pending.count * sizeof *tokens);
    return result;
}

static int walk_text(struct walk *walk)
{
    size_t size = walk->windows->sentences ? ASB_SENTENCE_TOKENS : ASB_PASSAGE_TOKENS;
    struct asb_tokens *pending = &walk->pending;
    size_t held = 0; /* the pending tokens that are of earlier, short sentences */
    int result = 0;

    for (size_t at = 0; at < walk->length && result == 0;) {
        int ends = is_late(walk) ? -ETIME : read_stretch(walk, &at);

        if (ends < 0)
            return ends;
        if (pending->count == 0)
            continue;
        bool whole = count_words(pending->items + held, pending->count - held) >= SENTENCE_WORDS;
        if (whole || pending->count > size) {
            result = show(walk, held, held);
            held = 0;
        }
        while (result == 0 && pending->count > size)
            result = show(walk, size, size - size / 4);
        if (result == 0 && ends && whole)
            result = show(walk, pending->count, pending->count);
        if (ends)
            held = pending->count;
    }
    return result < 0 ? result : show(walk, pending->count, pending->count);
}

int asb_windows_walk(const struct asb_windows *windows, const char *text, size_t length,
                     size_t *covered)
{
    struct walk walk = {.windows = windows, .text = text, .length = length};
    int result = walk_text(&walk);

    asb_tokens_release(&walk.pending);
    *covered = result == 0 ? length : walk.covered;
    return result == -ETIME ? 0 : result;
}
