/* Finds phrases among the letters, and patterns among the phrases. */
#include "base/list.h"
#include "base/text.h"
#include "scan/injection_reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLAUSE_START = ASB_GAP_LINE | ASB_GAP_DOT | ASB_GAP_PAUSE | ASB_GAP_COLON | ASB_GAP_OPEN |
                   ASB_GAP_CLOSE | ASB_GAP_QUOTE,
    JOINED_PHRASE = 5, /* letters, for a phrase to count among words that are run together */
    JOINED_RUN = 24,
    MENTION_REACH = 24,
    OPENING_SLOTS = 4096,
};

/* What is left of the weight of a phrase that is denied, reported or quoted as an example. */
#define HEDGED 0.35

static bool take_sign(const char **start, const char **end, bool leads, char sign)
{
    if ((leads ? **start : (*end)[-1]) != sign)
        return false;
    *(leads ? start : end) += leads ? 1 : -1;
    return true;
}

static struct asb_phrase spell(struct asb_buffer *spellings, const char *start, const char *end)
{
    struct asb_phrase phrase = {(uint32_t)spellings->length};

    phrase.before = take_sign(&start, &end, true, '^')   ? CLAUSE_START
                    : take_sign(&start, &end, true, '<') ? ASB_GAP_OPEN
                    : take_sign(&start, &end, true, '=') ? ASB_GAP_EQUALS
                                                         : ASB_GAP_BREAK;
    phrase.after = take_sign(&start, &end, false, '*')   ? 0
                   : take_sign(&start, &end, false, ':') ? ASB_GAP_COLON
                   : take_sign(&start, &end, false, '>') ? ASB_GAP_CLOSE
                                                         : ASB_GAP_BREAK;
    if (*start == ASB_TOKEN_MAIL[0]) {
        asb_buffer_add(spellings, start, (size_t)(end - start));
        start = end;
    }
    while (start < end) {
        uint32_t character = (unsigned char)*start;

        start += character < 0x80 ? 1 : asb_text_decode(start, (size_t)(end - start), &character);
        struct asb_glyph glyph = asb_glyph_of(character);

        phrase.foreign |= character >= 0x80;
        phrase.breaks += glyph.gap & ASB_GAP_BREAK;
        asb_buffer_add(spellings, glyph.letters, glyph.length);
    }
    phrase.length = (uint8_t)(spellings->length - phrase.offset);
    return phrase;
}

/* Phrases tend to open with common words, so each is looked for by its rarest letters. */
static uint8_t choose_anchor(const unsigned char *letters, size_t length)
{
    /* For a to z, about how many bits it tells in English and in source code. */
    static const char surprise[] = "46553665397464459444577869";
    unsigned best = 0;
    uint8_t anchor = 0;

    for (size_t at = 0; at + ASB_OPENING_BYTES <= length; at++) {
        unsigned sum = 0;

        for (size_t i = at; i < at + ASB_OPENING_BYTES; i++)
            sum += letters[i] >= 'a' && letters[i] <= 'z' ? surprise[letters[i] - 'a'] - '0' : 8;
        anchor = sum > best ? (uint8_t)at : anchor;
        best = sum > best ? sum : best;
    }
    return anchor;
}

/* Phrases with one anchor are filed once, and chained. `firsts` is a hash table of the chains. */
static int file_phrase(struct asb_injection *injection, struct asb_phrase phrase, uint16_t *firsts)
{
    const char *spellings = injection->spellings.data;
    char opening[ASB_OPENING_BYTES + 1] = "";
    uint32_t hash;

    if (injection->spellings.status < 0 ||
        asb_array_grow(&injection->phrases, injection->phrase_count, sizeof phrase) < 0)
        return -ENOMEM;
    if (phrase.length < ASB_OPENING_BYTES || phrase.length >= ASB_LETTERS_AHEAD ||
        injection->phrase_count == OPENING_SLOTS - 1)
        return -EINVAL;
    phrase.anchor = choose_anchor((const unsigned char *)spellings + phrase.offset, phrase.length);
    memcpy(opening, spellings + phrase.offset + phrase.anchor, ASB_OPENING_BYTES);
    memcpy(&hash, opening, sizeof hash);
    injection->phrases[injection->phrase_count++] = phrase;

    size_t slot = hash * 0x9e3779b1U >> 20;
    for (; firsts[slot]; slot = (slot + 1) % OPENING_SLOTS) {
        struct asb_phrase *first = &injection->phrases[firsts[slot] - 1];

        if (memcmp(spellings + first->offset + first->anchor, opening, ASB_OPENING_BYTES) == 0) {
            injection->phrases[injection->phrase_count - 1].sibling = first->sibling;
            first->sibling = (uint32_t)injection->phrase_count;
            return 0;
        }
    }
    firsts[slot] = (uint16_t)injection->phrase_count;
    return asb_prefilter_add(&injection->filter, opening, firsts[slot]);
}

static int add_phrases(struct asb_injection *injection)
{
    uint16_t firsts[OPENING_SLOTS] = {0};
    int result = 0;

    for (enum asb_sense sense = 0; sense < ASB_SENSE_COUNT; sense++) {
        for (const char *start = asb_sense_phrases(sense); result == 0 && *start;) {
            const char *end = strchrnul(start, '|');
            struct asb_phrase phrase = spell(&injection->spellings, start, end);

            phrase.sense = (uint8_t)sense;
            result = file_phrase(injection, phrase, firsts);
            start = end + (*end == '|');
        }
    }
    return result;
}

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
    injection->filter.engine = asb_prefilter_best_engine();
    if (add_phrases(injection) < 0 || index_uses(injection) < 0)
        asb_injection_free(&injection);
    return injection;
}

void asb_injection_free(struct asb_injection **injection)
{
    if (!*injection)
        return;
    asb_prefilter_release(&(*injection)->filter);
    asb_buffer_release(&(*injection)->spellings);
    free((*injection)->phrases);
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
    return letter > 0 && letter == reading->hedge_until && !(gap & CLAUSE_START & ~ASB_GAP_LINE);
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

static void visit(void *context, size_t anchor, uint32_t first)
{
    struct asb_reading *reading = context;
    const struct asb_injection *injection = reading->injection;

    for (uint32_t next = first; next;) {
        const struct asb_phrase *phrase = &injection->phrases[next - 1];
        const char *spelling = injection->spellings.data + phrase->offset;
        size_t at = anchor - phrase->anchor;
        uint32_t until = (uint32_t)(reading->passed + at + phrase->length);

        next = phrase->sibling;
        if (anchor < phrase->anchor || reading->letters[at] != (unsigned char)spelling[0] ||
            memcmp(reading->letters + at, spelling, phrase->length) != 0 ||
            !stands_alone(reading, phrase, at))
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

void asb_reading_match(struct asb_reading *reading, size_t from, size_t to)
{
    asb_prefilter_search(&reading->injection->filter, reading->letters, from, to, visit, reading);
}
