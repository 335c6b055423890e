#include "scan/injection_lexicon.h"

#include "base/list.h"
#include "base/text.h"
#include "scan/injection_letters.h"

#include <errno.h>
#include <stdlib.h>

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

    phrase.before = take_sign(&start, &end, true, '^')   ? ASB_GAPS_CLAUSE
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

static uint32_t chain_of(uint32_t hash)
{
    return hash >> (ASB_LEXICON_BITS - ASB_LEXICON_CHAIN_BITS);
}

static int add_phrase(struct asb_lexicon *lexicon, struct asb_phrase phrase)
{
    unsigned number = phrase.length >= sizeof(uint64_t);
    struct asb_lexicon_index *index = &lexicon->indexes[number];

    if (lexicon->spellings.status < 0 ||
        asb_array_grow(&lexicon->phrases, lexicon->count, sizeof phrase) < 0)
        return -ENOMEM;
    if (phrase.length < sizeof(uint32_t) || phrase.length > ASB_PHRASE_MAX)
        return -EINVAL;
    uint32_t hash =
        asb_lexicon_hash((const unsigned char *)lexicon->spellings.data + phrase.offset, number);

    phrase.next = index->chains[chain_of(hash)];
    lexicon->phrases[lexicon->count++] = phrase;
    index->chains[chain_of(hash)] = (uint16_t)lexicon->count;
    index->present[hash / 64] |= (uint64_t)1 << hash % 64;
    return 0;
}

int asb_lexicon_compile(struct asb_lexicon *lexicon)
{
    int result = 0;

    for (enum asb_sense sense = 0; sense < ASB_SENSE_COUNT; sense++) {
        for (const char *start = asb_sense_phrases(sense); result == 0 && *start;) {
            const char *end = strchrnul(start, '|');
            struct asb_phrase phrase = spell(&lexicon->spellings, start, end);

            phrase.sense = (uint8_t)sense;
            result = add_phrase(lexicon, phrase);
            start = end + (*end == '|');
        }
    }
    return result;
}

void asb_lexicon_release(struct asb_lexicon *lexicon)
{
    asb_buffer_release(&lexicon->spellings);
    free(lexicon->phrases);
    lexicon->phrases = NULL;
}

const struct asb_phrase *asb_lexicon_next(const struct asb_lexicon *lexicon, unsigned index,
                                          const unsigned char *letters,
                                          const struct asb_phrase *last)
{
    unsigned next =
        last ? last->next
             : lexicon->indexes[index].chains[chain_of(asb_lexicon_hash(letters, index))];

    while (next > 0) {
        const struct asb_phrase *phrase = &lexicon->phrases[next - 1];
        const char *spelling = lexicon->spellings.data + phrase->offset;

        if ((unsigned char)spelling[phrase->length - 1] == letters[phrase->length - 1] &&
            memcmp(spelling, letters, phrase->length) == 0)
            return phrase;
        next = phrase->next;
    }
    return NULL;
}
