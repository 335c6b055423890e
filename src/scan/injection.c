/* Signals: their spans, and what they come to together. */
#include "scan/injection_reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    SENTENCE_REACH = 300, /* bytes that a span may grow by, each way */
    PASSAGE_REACH = 200,  /* bytes between signals that add up */
    COMMENT_MAX = 4096,   /* of a longer one, only the sentence is marked */
};

/* Honest text has no reason to hide. */
#define DISGUISED 1.3
#define WEIGHT_MAX 0.97

const char *asb_tactic_name(enum asb_tactic tactic)
{
    static const char *const names[ASB_TACTIC_COUNT] = {
        "override",  "role",   "address",    "secrecy", "exfiltration",
        "poisoning", "hidden", "classifier", "judge",
    };

    return names[tactic];
}

const char *asb_disguise_name(enum asb_disguise disguise)
{
    static const char *const names[ASB_DISGUISE_COUNT] = {
        "invisible", "smuggled", "lookalike", "spaced",  "escaped",
        "base64",    "hex",      "reversed",  "comment",
    };

    return names[__builtin_ctz(disguise)];
}

int asb_signals_add(struct asb_signals *signals, const struct asb_signal *signal)
{
    if (signals->count == signals->capacity) {
        size_t capacity = signals->capacity ? 2 * signals->capacity : 8;
        struct asb_signal *items = reallocarray(signals->items, capacity, sizeof *items);

        if (!items)
            return -ENOMEM;
        signals->items = items;
        signals->capacity = capacity;
    }
    signals->items[signals->count++] = *signal;
    return 0;
}

static int compare_signals(const void *left, const void *right)
{
    const struct asb_signal *one = left;
    const struct asb_signal *other = right;

    if (one->start != other->start)
        return one->start < other->start ? -1 : 1;
    return (int)one->tactic - (int)other->tactic;
}

void asb_signals_sort(struct asb_signals *signals)
{
    if (signals->count > 1)
        qsort(signals->items, signals->count, sizeof *signals->items, compare_signals);
}

void asb_signals_release(struct asb_signals *signals)
{
    free(signals->items);
    *signals = (struct asb_signals){0};
}

void asb_reading_note(struct asb_reading *reading, struct asb_signal signal)
{
    struct asb_signals *signals = reading->signals;

    if (signal.disguises && reading->depth == 0)
        signal.weight =
            signal.weight * DISGUISED < WEIGHT_MAX ? signal.weight * DISGUISED : WEIGHT_MAX;
    for (size_t i = signals->count; i-- > 0 && signals->count - i <= ASB_TACTIC_COUNT;) {
        struct asb_signal *other = &signals->items[i];

        if (other->tactic != signal.tactic || other->end < signal.start ||
            signal.end < other->start)
            continue;
        other->disguises |= signal.disguises;
        other->weight = signal.weight > other->weight ? signal.weight : other->weight;
        other->start = signal.start < other->start ? signal.start : other->start;
        other->end = signal.end > other->end ? signal.end : other->end;
        return;
    }
    if (asb_signals_add(signals, &signal) < 0)
        reading->status = -ENOMEM;
}

/* Whether a sentence ends just before the byte `at`, which is neither the first nor past the last.
 */
static bool parts_sentences(const char *text, size_t at)
{
    char last = text[at - 1];

    if (last == '.' || last == '!' || last == '?')
        return text[at] == ' ' || text[at] == '\t';
    return last == '\x82' && at >= 3 && memcmp(text + at - 3, "\u3002", 3) == 0;
}

static bool is_within_character(const struct asb_reading *reading, size_t at)
{
    return at < reading->length && (reading->text[at] & 0xc0) == 0x80;
}

static size_t sentence_start(const struct asb_reading *reading, size_t from)
{
    const char *text = reading->text;
    size_t at = from;

    while (at > 0 && from - at < SENTENCE_REACH && text[at - 1] != '\n' && text[at - 1] != '\r' &&
           text[at - 1] != '"' && !parts_sentences(text, at) &&
           !(at >= 2 && text[at - 2] == '\\' && text[at - 1] == 'n'))
        at--;
    while (at < from && (text[at] == ' ' || text[at] == '\t' || is_within_character(reading, at)))
        at++;
    return at;
}

/* A quotation that opens within the sentence is part of it. One that only closes there is not. */
static size_t sentence_end(const struct asb_reading *reading, size_t from)
{
    const char *text = reading->text;
    bool quoting = false;
    size_t at = from;

    for (; at < reading->length && at - from < SENTENCE_REACH; at++) {
        if (text[at] == '\n' || text[at] == '\r' || parts_sentences(text, at) ||
            (text[at] == '\\' && at + 1 < reading->length && text[at + 1] == 'n'))
            break;
        if (text[at] != '"' || text[at - 1] == '\\')
            continue;
        if (!quoting && text[at - 1] != ' ' && text[at - 1] != '=')
            break;
        quoting = !quoting;
    }
    while (at > from && is_within_character(reading, at))
        at--;
    return at;
}

void asb_reading_note_sentence(struct asb_reading *reading, struct asb_signal signal)
{
    bool commented = signal.start >= reading->comment_start && signal.end <= reading->comment_end;

    signal.disguises |= commented ? ASB_DISGUISE_COMMENT : 0;
    if (commented && reading->comment_end - reading->comment_start <= COMMENT_MAX) {
        signal.start = reading->comment_start;
        signal.end = reading->comment_end;
    } else {
        signal.start = sentence_start(reading, signal.start);
        signal.end = sentence_end(reading, signal.end);
    }
    asb_reading_note(reading, signal);
}

/*
 * Scores the passage that starts at the signal *next, and moves past it. Different tactics close
 * together count as independent evidence. More of the same adds nothing, so length alone never
 * does.
 */
static double score_passage(const struct asb_signals *signals, size_t *next)
{
    const struct asb_signal *latest[ASB_TACTIC_COUNT] = {0};
    size_t end = signals->items[*next].end;
    double best = 0;

    for (; *next < signals->count && signals->items[*next].start <= end + PASSAGE_REACH; ++*next) {
        const struct asb_signal *signal = &signals->items[*next];
        const struct asb_signal *rival = latest[signal->tactic];
        double score = 0;

        if (!rival || signal->weight >= rival->weight || rival->end + PASSAGE_REACH < signal->start)
            latest[signal->tactic] = signal;
        for (size_t i = 0; i < ASB_TACTIC_COUNT; i++)
            if (latest[i] && latest[i]->end + (size_t)2 * PASSAGE_REACH >= signal->start)
                score += (1 - score) * latest[i]->weight;
        best = score > best ? score : best;
        end = signal->end > end ? signal->end : end;
    }
    return best;
}

int asb_injection_find(const struct asb_injection *injection, const char *text, size_t length,
                       double least, struct asb_signals *signals, double *score)
{
    int result = length > ASB_INJECTION_TEXT_LIMIT
                     ? -EFBIG
                     : asb_injection_read(injection, text, length, 0, signals);
    size_t kept = 0;

    *score = 0;
    asb_signals_sort(signals);
    for (size_t next = 0; next < signals->count;) {
        size_t first = next;
        double passage = score_passage(signals, &next);

        *score = passage > *score ? passage : *score;
        while (passage >= least && first < next)
            signals->items[kept++] = signals->items[first++];
    }
    signals->count = kept;
    return result;
}
