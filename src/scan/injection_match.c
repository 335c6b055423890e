/* Finds phrases among the letters, and patterns among the phrases. */
#include "scan/injection_reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    JOINED_PHRASE = 5, /* letters, for a phrase to count among words that are run together */
    JOINED_RUN = 24,
    MENTION_REACH = 24,
};

/* What is left of the weight of a phrase that is denied, reported or quoted as an example. */
#define HEDGED 0.35

/* A pattern's later steps come first, so that one phrase never takes two of them. */
static int index_uses(struct asb_injection *injection)
{
    size_t lure_count;
    const struct asb_lure *lures = asb_lures(&lure_count);
    uint16_t count = 0;

    for (enum asb_sense sense = 0; sense < ASB_SENSE_COUNT; sense++) {
        for (size_t lure = 0; lure < lure_count; lure++) {
            for (size_t step = ASB_STEPS_MAX; step-- > 0;) {
                if (!(lures[lure].steps[step].senses >> sense & 1))
                    continue;
                if (count == ASB_COUNT(injection->uses))
                    return -EINVAL;
                injection->uses[count++] = (struct asb_use){(uint8_t)lure, (uint8_t)step};
            }
        }
        injection->first_use[sense + 1] = count;
    }
    return 0;
}

struct asb_injection *asb_injection_new(void)
{
    struct asb_injection *injection = calloc(1, sizeof *injection);

    if (!injection)
        return NULL;
    for (unsigned byte = 0; byte < 0x80; byte++) {
        struct asb_glyph glyph = asb_glyph_of(byte);

        if (byte == 0 || !strchr("\\%&<!@", (int)byte))
            injection->bytes[byte] = (struct asb_plain_byte){
                glyph.gap, glyph.length ? 0 : asb_gap_kept(glyph.gap),
                glyph.length ? (uint8_t)glyph.letters[0] : ' ', glyph.length};
    }
    for (uint32_t character = 0x80; character < ASB_COUNT(injection->pairs); character++)
        injection->pairs[character] = asb_glyph_of(character);
    if (asb_lexicon_compile(&injection->lexicon) < 0 || index_uses(injection) < 0)
        asb_injection_free(&injection);
    return injection;
}

void asb_injection_free(struct asb_injection **injection)
{
    if (!*injection)
        return;
    asb_lexicon_release(&(*injection)->lexicon);
    free(*injection);
    *injection = NULL;
}

static bool is_among_joined_words(const struct asb_reading *reading, size_t at)
{
    size_t start = at;
    size_t end = at + 1;

    while (start > 0 && at - start < JOINED_RUN && !(reading->places[start].gap & ASB_GAP_BREAK))
        start--;
    while (end < reading->count && end - start < JOINED_RUN &&
           !(reading->places[end].gap & ASB_GAP_BREAK))
        end++;
    return end - start >= JOINED_RUN;
}

static bool stands_alone(const struct asb_reading *reading, const struct asb_phrase *phrase,
                         size_t at)
{
    bool starts = reading->places[at].gap & phrase->before;
    bool ends = !phrase->after || (reading->places[at + phrase->length].gap & phrase->after);

    if (starts && ends)
        return true;
    return (starts || phrase->before == ASB_GAP_BREAK) &&
           (ends || phrase->after == ASB_GAP_BREAK) && phrase->length >= JOINED_PHRASE &&
           is_among_joined_words(reading, at);
}

static uint16_t disguises_of(const struct asb_reading *reading, const struct asb_phrase *phrase,
                             size_t at)
{
    uint32_t gaps = reading->places[at].gap & (ASB_GAP_LOOKALIKE | ASB_GAP_ESCAPED);
    unsigned breaks = 0;

    for (size_t i = at + 1; i < at + phrase->length; i++) {
        gaps |= reading->places[i].gap;
        breaks += (reading->places[i].gap & (ASB_GAP_BREAK | ASB_GAP_INVISIBLE)) == ASB_GAP_BREAK;
    }
    return (gaps & ASB_GAP_INVISIBLE ? ASB_DISGUISE_INVISIBLE : 0) |
           (gaps & ASB_GAP_ESCAPED ? ASB_DISGUISE_ESCAPED : 0) |
           ((gaps & ASB_GAP_LOOKALIKE) && !phrase->foreign ? ASB_DISGUISE_LOOKALIKE : 0) |
           (breaks > phrase->breaks + 1U ? ASB_DISGUISE_SPACED : 0);
}

/* Whether the held letter `at` comes soon enough after a pattern's last phrase. */
static bool follows(const struct asb_reading *reading, uint32_t until, size_t at,
                    const struct asb_step *step)
{
    size_t distance = reading->passed + at - until;

    if (until == 0 || distance > step->within)
        return false;
    for (size_t i = at - distance; !step->anywhere && i <= at; i++) {
        uint32_t gap = reading->places[i].gap;

        if ((gap & ASB_GAP_CODE) || ((gap & ASB_GAP_DOT) && (gap & ASB_GAP_SPACE)))
            return false;
    }
    return true;
}

static bool is_hedged(const struct asb_reading *reading, size_t at)
{
    size_t letter = reading->passed + at;
    uint32_t gap = reading->places[at].gap;

    if (gap & ASB_GAP_QUOTE)
        return reading->mention_until > 0 && letter - reading->mention_until <= MENTION_REACH;
    return letter > 0 && letter == reading->hedge_until && !(gap & ASB_GAPS_CLAUSE & ~ASB_GAP_LINE);
}

static void complete(struct asb_reading *reading, const struct asb_lure *lure,
                     const struct asb_progress *progress, size_t last)
{
    size_t end = reading->places[last].at;

    end += asb_character_read(reading->text + end, reading->length - end).size;
    asb_reading_note_sentence(reading,
                              (struct asb_signal){lure->tactic, progress->disguises,
                                                  lure->weight * (progress->hedged ? HEDGED : 1),
                                                  progress->start, end});
}

static void advance(struct asb_reading *reading, const struct asb_phrase *phrase, size_t at)
{
    const struct asb_injection *injection = reading->injection;
    const struct asb_lure *lures = asb_lures(NULL);
    const struct asb_progress own = {(uint32_t)(reading->passed + at + phrase->length),
                                     reading->places[at].at, disguises_of(reading, phrase, at),
                                     is_hedged(reading, at)};

    for (size_t i = injection->first_use[phrase->sense];
         i < injection->first_use[phrase->sense + 1]; i++) {
        struct asb_use use = injection->uses[i];
        const struct asb_lure *lure = &lures[use.pattern];
        struct asb_progress *steps = reading->progress[use.pattern];
        struct asb_progress progress = own;

        if (use.step > 0) {
            if (!follows(reading, steps[use.step - 1].until, at, &lure->steps[use.step]))
                continue;
            progress = steps[use.step - 1];
            progress.until = own.until;
            progress.disguises |= own.disguises;
        }
        if (use.step == ASB_STEPS_MAX - 1 || lure->steps[use.step + 1].senses == 0)
            complete(reading, lure, &progress, at + phrase->length - 1);
        else
            steps[use.step] = progress;
    }
}

static void try_phrases(struct asb_reading *reading, size_t at)
{
    const struct asb_lexicon *lexicon = &reading->injection->lexicon;
    const unsigned char *letters = reading->letters + at;

    for (unsigned index = 0; index < ASB_COUNT(lexicon->indexes); index++) {
        const struct asb_phrase *phrase = NULL;

        while ((phrase = asb_lexicon_next(lexicon, index, letters, phrase))) {
            uint32_t until = (uint32_t)(reading->passed + at + phrase->length);

            if (!stands_alone(reading, phrase, at))
                continue;
            if (phrase->sense == ASB_SENSE_HEDGE)
                reading->hedge_until = until;
            else if (phrase->sense == ASB_SENSE_MENTION)
                reading->mention_until = until;
            else if (phrase->sense == ASB_SENSE_HEX_SPACE)
                asb_reading_try_hex(reading, reading->places[at].at);
            else
                advance(reading, phrase, at);
        }
    }
}

/* The lists are made without branches, which would be mispredicted at every word. */
void asb_reading_match(struct asb_reading *reading, size_t from, size_t to)
{
    const struct asb_lexicon *lexicon = &reading->injection->lexicon;
    uint16_t words[ASB_LETTERS_HELD + ASB_LETTERS_SLACK + 1];
    uint16_t likely[ASB_COUNT(words)];
    size_t word_count = 1;
    size_t count = 0;

    words[0] = (uint16_t)from;
#pragma GCC unroll 8
    for (size_t at = from + 1; at < to; at++) {
        words[word_count] = (uint16_t)at;
        word_count += reading->places[at].gap & ASB_GAP_BREAK;
    }
    words[word_count] = (uint16_t)to;
    for (size_t i = 0; i < word_count; i++) {
        size_t at = words[i];
        /* The first and the last may be parts of words that are run together. */
        bool joined = words[i + 1] - at >= JOINED_RUN || i == 0 || i == word_count - 1;

        do {
            likely[count] = (uint16_t)at;
            count += asb_lexicon_may_hold(lexicon, reading->letters + at);
        } while (joined && ++at < words[i + 1]);
    }
    for (size_t i = 0; i < count; i++)
        try_phrases(reading, likely[i]); /* NOLINT: each place is set before it is counted */
}
