/*
 * A stream keeps a sliding window of its input, and a flag for each byte that some rule has called
 * secret. Rules know nothing of each other, and may be asked twice: flags only ever get set. Bytes
 * leave once no undecided rule could still flag them, each run of flagged ones as one marker.
 */
#include "scan/scrubber.h"

#include "scan/shapes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* What is not needed for looking behind and ahead takes new input. */
    CAPACITY = 4 * ASB_LOOK_AHEAD,
};

/* The latest run of one alphabet that ended a secret. More input may make it longer. */
struct tail {
    size_t start;
    size_t end;
};

/* All but the flags are positions in the window. */
struct progress {
    size_t judged;  /* every rule has decided on every position before this */
    size_t emitted; /* output accounts for everything before this */
    size_t held;    /* the first byte that may yet be flagged */
    size_t shown;   /* the first byte that not even a pause brings out */
    size_t key;     /* where a private key may go on, or 0 */
    bool key_is_new;
    bool after_marker;
    struct tail tails[ASB_ALPHABET_COUNT];
};

struct asb_scrub_stream {
    const struct asb_scrubber *scrubber;
    struct asb_window window;
    bool ended;
    struct progress progress;
    struct asb_pattern_runner runner;
    struct asb_pattern_cursor cursors[ASB_PATTERNS_MOST];
    uint64_t count;
    char warning[160];
    size_t used; /* how much of `bytes` has ever held input */
    /* Not zeroed on opening, so that a short text touches little memory. */
    unsigned char bytes[CAPACITY + ASB_PREFILTER_OVERREAD];
    unsigned char hidden[CAPACITY];
};

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

static void hold(struct progress *progress, size_t start, size_t shown)
{
    progress->held = least(progress->held, start);
    progress->shown = least(progress->shown, shown);
}

static void hide_tail(struct asb_scrub_stream *stream, enum asb_alphabet alphabet, size_t start)
{
    struct tail *known = &stream->progress.tails[alphabet];

    /* Without this, a long word full of prefixes would take quadratic time. */
    if (start >= known->start && start < known->end)
        return;
    size_t length = asb_span(&stream->window, start, alphabet, CAPACITY);

    memset(stream->hidden + start, 1, length);
    if (start + length >= known->end)
        *known = (struct tail){start, start + length};
}

/* Holds the claim if its matcher ran out of input. */
static bool undecided(struct asb_scrub_stream *stream, const struct asb_claim *claim)
{
    if (!stream->window.starved || stream->ended)
        return false;
    hold(&stream->progress, claim->start, claim->shown);
    return true;
}

static void follow_key(struct asb_scrub_stream *stream, size_t at, bool first)
{
    for (;; first = false) {
        struct asb_claim claim = ASB_NO_CLAIM;

        stream->window.starved = false;
        asb_match_key_piece(&stream->window, at, first, &claim);
        if (undecided(stream, &claim))
            break;
        if (!claim.end)
            return;
        memset(stream->hidden + claim.start, 1, claim.end - claim.start);
        at = claim.end;
    }
    /* The next header ends a key, so only one is ever left open. */
    stream->progress.key = at;
    stream->progress.key_is_new = first;
}

static void try_rule(void *context, size_t at, uint32_t rule)
{
    struct asb_scrub_stream *stream = context;
    struct asb_claim claim = ASB_NO_CLAIM;

    stream->window.starved = false;
    if (rule < asb_shape_count)
        asb_shapes[rule].match(&asb_shapes[rule], &stream->window, at, &claim);
    else
        asb_needle_match(&stream->scrubber->needles, rule - asb_shape_count, &stream->window, at,
                         &claim);
    if (undecided(stream, &claim)) {
        stream->progress.judged = least(stream->progress.judged, at);
    } else if (claim.opens_key) {
        follow_key(stream, claim.end, true);
    } else if (claim.end) {
        memset(stream->hidden + claim.start, 1, claim.end - claim.start);
        if (claim.tail)
            hide_tail(stream, claim.tail, claim.end);
    }
}

static void run_rules(struct asb_scrub_stream *stream)
{
    const struct asb_scrubber *scrubber = stream->scrubber;
    size_t length = stream->window.length;
    size_t from = stream->progress.judged;
    size_t to = length - least(length, ASB_OPENING_BYTES - 1);

    stream->progress.judged = to;
    asb_prefilter_search(&scrubber->filter, stream->bytes, from, to, try_rule, stream);
    /* The last bytes are too few for the prefilter. No shape would claim them; a needle might. */
    for (size_t at = to; at < length && !stream->ended; at++)
        for (size_t i = 0; i < scrubber->needles.count; i++)
            if (asb_needle_may_start(&scrubber->needles, i, stream->bytes[at]))
                try_rule(stream, at, asb_shape_count + i);
}

static void run_patterns(struct asb_scrub_stream *stream)
{
    for (size_t i = 0; i < stream->scrubber->pattern_count; i++) {
        struct asb_pattern_cursor *cursor = &stream->cursors[i];

        if (!asb_pattern_advance(stream->scrubber->patterns[i], &stream->runner, cursor,
                                 &stream->window, stream->ended, stream->hidden))
            snprintf(stream->warning, sizeof stream->warning,
                     "entry %zu of redact_patterns took too many steps or matched more than %d "
                     "bytes, so the rest of a line was withheld; make it simpler",
                     i + 1, ASB_PATTERN_MATCH_MOST);
        hold(&stream->progress, cursor->resume, cursor->resume + ASB_IDLE_BYTES);
    }
}

/* Brings the flags up to date with the input from `fresh` on. */
static void judge(struct asb_scrub_stream *stream, size_t fresh)
{
    struct progress *progress = &stream->progress;
    size_t key = progress->key;

    progress->held = progress->shown = stream->window.length;
    progress->key = 0;
    for (int alphabet = 0; fresh > 0 && alphabet < ASB_ALPHABET_COUNT; alphabet++)
        if (progress->tails[alphabet].end == fresh)
            hide_tail(stream, alphabet, fresh);
    if (key)
        follow_key(stream, key, progress->key_is_new);
    run_rules(stream);
    run_patterns(stream);
}

static void emit(struct asb_scrub_stream *stream, size_t end, struct asb_buffer *out)
{
    struct progress *progress = &stream->progress;

    while (progress->emitted < end) {
        size_t start = progress->emitted;
        bool secret = stream->hidden[start];
        const unsigned char *change = memchr(stream->hidden + start, !secret, end - start);

        progress->emitted = change ? (size_t)(change - stream->hidden) : end;
        if (!secret) {
            asb_buffer_add(out, stream->bytes + start, progress->emitted - start);
        } else if (!progress->after_marker) {
            asb_buffer_add_text(out, ASB_SCRUB_MARKER);
            stream->count++;
        }
        progress->after_marker = secret;
    }
}

static void shift(size_t *position, size_t distance)
{
    *position -= least(*position, distance);
}

/* Drops what no rule will look at again. */
static void slide(struct asb_scrub_stream *stream)
{
    struct progress *progress = &stream->progress;
    size_t distance = least(progress->judged, progress->emitted);

    if (progress->key)
        distance = least(distance, progress->key);
    for (size_t i = 0; i < stream->scrubber->pattern_count; i++)
        distance = least(distance, stream->cursors[i].resume);
    shift(&distance, ASB_LOOK_BEHIND);
    /* Only a matcher that broke ASB_LOOK_AHEAD could fill the window. */
    if (distance == 0)
        abort();

    stream->window.length -= distance;
    memmove(stream->bytes, stream->bytes + distance, stream->window.length);
    memmove(stream->hidden, stream->hidden + distance, stream->window.length);
    shift(&progress->judged, distance);
    shift(&progress->emitted, distance);
    shift(&progress->key, distance);
    for (int alphabet = 0; alphabet < ASB_ALPHABET_COUNT; alphabet++) {
        shift(&progress->tails[alphabet].start, distance);
        shift(&progress->tails[alphabet].end, distance);
    }
    for (size_t i = 0; i < stream->scrubber->pattern_count; i++)
        shift(&stream->cursors[i].resume, distance);
}

int asb_scrub_open(const struct asb_scrubber *scrubber, struct asb_scrub_stream **stream)
{
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *made = malloc(sizeof *made);

    if (!made)
        return -ENOMEM;
    memset(made, 0, offsetof(struct asb_scrub_stream, bytes));
    made->scrubber = scrubber;
    made->window.bytes = made->bytes;
    if (scrubber->pattern_count > 0 && asb_pattern_runner_open(&made->runner) < 0)
        return -ENOMEM;
    *stream = made;
    made = NULL;
    return 0;
}

void asb_scrub_feed(struct asb_scrub_stream *stream, const void *bytes, size_t length,
                    struct asb_buffer *out)
{
    for (size_t done = 0; done < length;) {
        if (stream->window.length == CAPACITY)
            slide(stream);
        size_t fresh = stream->window.length;
        size_t taken = least(length - done, CAPACITY - fresh);

        memcpy(stream->bytes + fresh, (const char *)bytes + done, taken);
        memset(stream->bytes + fresh + taken, 0, ASB_PREFILTER_OVERREAD);
        memset(stream->hidden + fresh, 0, taken);
        stream->window.length += taken;
        if (stream->used < stream->window.length)
            stream->used = stream->window.length;
        done += taken;
        judge(stream, fresh);
        emit(stream, stream->progress.held, out);
    }
}

bool asb_scrub_holding(const struct asb_scrub_stream *stream)
{
    return stream->progress.emitted < stream->progress.shown;
}

void asb_scrub_idle(struct asb_scrub_stream *stream, struct asb_buffer *out)
{
    emit(stream, stream->progress.shown, out);
}

void asb_scrub_finish(struct asb_scrub_stream *stream, struct asb_buffer *out)
{
    stream->ended = true;
    judge(stream, stream->window.length);
    emit(stream, stream->window.length, out);
    stream->ended = false;
    stream->window.length = 0;
    stream->progress = (struct progress){0};
    memset(stream->cursors, 0, sizeof stream->cursors);
}

uint64_t asb_scrub_count(const struct asb_scrub_stream *stream)
{
    return stream->count;
}

const char *asb_scrub_warning(const struct asb_scrub_stream *stream)
{
    return stream->warning[0] ? stream->warning : NULL;
}

void asb_scrub_close(struct asb_scrub_stream **stream)
{
    if (!*stream)
        return;
    asb_pattern_runner_release(&(*stream)->runner);
    explicit_bzero((*stream)->bytes, (*stream)->used);
    free(*stream);
    *stream = NULL;
}

size_t asb_scrub_text(const struct asb_scrubber *scrubber, const void *bytes, size_t length,
                      struct asb_buffer *out)
{
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = NULL;
    int result = asb_scrub_open(scrubber, &stream);

    if (result < 0) {
        out->status = result;
        return 0;
    }
    asb_scrub_feed(stream, bytes, length, out);
    asb_scrub_finish(stream, out);
    return stream->count;
}
