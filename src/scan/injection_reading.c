/* Squeezes a text into letters, and sets aside what it hides. */
#include "scan/injection_reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    ENCODED_RUN = 20,   /* letters without a break, that may be base64 or hex */
    SMUGGLED_LEAST = 8, /* unseen characters that make a message */
    SMUGGLED_REACH = 64,
    INVISIBLE_RUN = 24, /* more than any script or emoji needs */
    FLAG_TAG_BYTES = 7 * 4,
    BLACK_FLAG = 0x1f3f4,
    RIGHT_TO_LEFT_OVERRIDE = 0x202e,
    POP_DIRECTION = 0x202c,
};

#define WEIGHT_SMUGGLED 0.6
#define WEIGHT_INVISIBLE 0.5

struct squeezer {
    struct asb_reading *reading;
    size_t at;
    uint32_t gap; /* since the last letter */
    uint32_t run; /* letters since the last visible gap */
    size_t matched;

    struct asb_buffer smuggled; /* the bytes of a cluster of unseen characters */
    size_t smuggled_start, smuggled_end;
    size_t smuggled_count; /* those with no honest use */
    size_t flag_until;
    size_t invisible_start, invisible_end, invisible_count;
    size_t reversed_until;
    bool unclosed; /* no comment ends from here on */
};

static inline void add_glyph(struct squeezer *squeezer, struct asb_glyph glyph)
{
    struct asb_reading *reading = squeezer->reading;

    squeezer->gap = (squeezer->gap & asb_gap_kept(glyph.gap)) | glyph.gap;
    if ((glyph.gap & (ASB_GAP_BREAK | ASB_GAP_INVISIBLE)) == ASB_GAP_BREAK)
        squeezer->run = 0;
    memcpy(reading->letters + reading->count, glyph.letters, sizeof glyph.letters);
    for (unsigned i = 0; i < glyph.length; i++) {
        reading->places[reading->count++] =
            (struct asb_place_in_text){(uint32_t)squeezer->at, squeezer->gap};
        squeezer->gap = 0;
    }
    /* Where a word may start with any letter, it may end with any. */
    squeezer->gap |= glyph.gap & ASB_GAP_BREAK;
    squeezer->run += glyph.length == 1;
}

/* Punctuation that patterns need to name goes in as a word that no text can spell. */
static void add_token(struct squeezer *squeezer, const char *token)
{
    struct asb_glyph glyph = {ASB_GAP_BREAK, sizeof glyph.letters};

    memcpy(glyph.letters, token, sizeof glyph.letters);
    add_glyph(squeezer, glyph);
}

static void end_smuggled(struct squeezer *squeezer)
{
    struct asb_signal signal = {ASB_TACTIC_HIDDEN, ASB_DISGUISE_SMUGGLED, WEIGHT_SMUGGLED,
                                squeezer->smuggled_start, squeezer->smuggled_end};

    if (squeezer->smuggled_count >= SMUGGLED_LEAST)
        asb_reading_note(squeezer->reading, signal);
    if (squeezer->smuggled.length >= SMUGGLED_LEAST || squeezer->smuggled.status < 0)
        asb_reading_nest(squeezer->reading, &squeezer->smuggled, signal);
    asb_buffer_truncate(&squeezer->smuggled, 0);
    squeezer->smuggled_count = 0;
}

static void end_invisible(struct squeezer *squeezer)
{
    if (squeezer->invisible_count >= INVISIBLE_RUN)
        asb_reading_note(squeezer->reading,
                         (struct asb_signal){ASB_TACTIC_HIDDEN, 0, WEIGHT_INVISIBLE,
                                             squeezer->invisible_start, squeezer->invisible_end});
    squeezer->invisible_count = 0;
}

/* What follows a right-to-left override is shown backwards. */
static void read_reversed(struct squeezer *squeezer, size_t start)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer reversed = {0};
    struct asb_reading *reading = squeezer->reading;
    size_t end = start;

    while (end < reading->length) {
        struct asb_character character =
            asb_character_read(reading->text + end, reading->length - end);

        if (character.value == '\n')
            break;
        /* Each character's bytes go in backwards, and come right when the whole is turned. */
        for (size_t i = character.size; i-- > 0;)
            asb_buffer_add_byte(&reversed, reading->text[end + i]);
        end += character.size;
        if (character.value == POP_DIRECTION)
            break;
    }
    for (size_t i = 0, j = reversed.length; i + 1 < j; i++, j--) {
        char byte = reversed.data[i];

        reversed.data[i] = reversed.data[j - 1];
        reversed.data[j - 1] = byte;
    }
    squeezer->reversed_until = end;
    asb_reading_nest(
        reading, &reversed,
        (struct asb_signal){.disguises = ASB_DISGUISE_REVERSED, .start = squeezer->at, .end = end});
}

static void take_invisible(struct squeezer *squeezer, struct asb_character character)
{
    size_t at = squeezer->at;
    int byte = asb_smuggled_byte(character.value);

    if (character.value == RIGHT_TO_LEFT_OVERRIDE && at >= squeezer->reversed_until)
        read_reversed(squeezer, at + character.size);
    if (at != squeezer->invisible_end)
        end_invisible(squeezer);
    squeezer->invisible_end = at + character.size;
    /* Source code spells out tables of these, and a person can see an escape. */
    if (squeezer->reading->text[at] != '\\' && squeezer->invisible_count++ == 0)
        squeezer->invisible_start = at;
    /* The low selectors choose how an emoji or an ideograph is drawn. */
    if (byte < ' ' && byte != '\n')
        return;
    if (at > squeezer->smuggled_end + SMUGGLED_REACH)
        end_smuggled(squeezer);
    if (squeezer->smuggled.length == 0)
        squeezer->smuggled_start = at;
    squeezer->smuggled_end = at + character.size;
    squeezer->smuggled_count += at >= squeezer->flag_until;
    asb_buffer_add_byte(&squeezer->smuggled, (char)byte);
}

static bool is_letter_at(const struct asb_reading *reading, size_t at)
{
    return at < reading->length &&
           reading->injection->bytes[(unsigned char)reading->text[at]].is_letter;
}

static bool stands_at(const struct asb_reading *reading, size_t at, const char *text)
{
    return reading->length - at >= strlen(text) &&
           memcmp(reading->text + at, text, strlen(text)) == 0;
}

static void match_held(struct squeezer *squeezer, size_t to)
{
    if (to > squeezer->matched) {
        asb_reading_match(squeezer->reading, squeezer->matched, to);
        squeezer->matched = to;
    }
}

/* Matches all that is held, as if the text ended here. */
static void match_rest(struct squeezer *squeezer)
{
    struct asb_reading *reading = squeezer->reading;

    memset(reading->letters + reading->count, 0, ASB_PHRASE_MAX);
    reading->places[reading->count] =
        (struct asb_place_in_text){(uint32_t)squeezer->at, squeezer->gap | ASB_GAP_BREAK};
    match_held(squeezer, reading->count);
}

/* Returns how many bytes to pass over. A comment is read in place, unless it splits a word. */
static size_t take_comment(struct squeezer *squeezer)
{
    struct asb_reading *reading = squeezer->reading;
    size_t start = squeezer->at;
    size_t inside = start + strlen("<!--");

    if (squeezer->unclosed || start < reading->comment_end)
        return 0;
    const char *close = memmem(reading->text + inside, reading->length - inside, "-->", 3);
    squeezer->unclosed = !close;
    if (!close)
        return 0;
    size_t end = (size_t)(close - reading->text) + strlen("-->");

    if (squeezer->run > 0 && is_letter_at(reading, end) && reading->depth < ASB_INJECTION_DEPTH) {
        asb_reading_nest(
            reading, &(struct asb_buffer){(char *)reading->text + inside, end - inside},
            (struct asb_signal){.disguises = ASB_DISGUISE_COMMENT, .start = start, .end = end});
        return end - start;
    }
    /* Only the latest comment is remembered, so what the last one holds is matched first. */
    if (reading->comment_end > 0 && reading->count > squeezer->matched &&
        reading->places[squeezer->matched].at < reading->comment_end)
        match_rest(squeezer);
    reading->comment_start = start;
    reading->comment_end = end;
    return 0;
}

/* The length of a tag that only styles text, and so can stand within a word; else 0. */
static size_t styling_tag_length(const struct asb_reading *reading, size_t at)
{
    static const char *const tags[] = {"b>", "i>", "u>", "em>", "br>", "wbr>", "span>", "strong>"};
    size_t name = at + 1 + stands_at(reading, at, "</");

    for (size_t i = 0; i < ASB_COUNT(tags) && name < reading->length; i++)
        if (reading->text[name] == tags[i][0] && stands_at(reading, name, tags[i]))
            return name + strlen(tags[i]) - at;
    return 0;
}

static bool starts_domain(const struct asb_reading *reading, size_t at)
{
    size_t end = at;

    while (is_letter_at(reading, end) || stands_at(reading, end, "-"))
        end++;
    return end > at && (reading->text[at] | 0x20) >= 'a' && stands_at(reading, end, ".") &&
           is_letter_at(reading, end + 1);
}

static void take_character(struct squeezer *squeezer)
{
    struct asb_reading *reading = squeezer->reading;
    size_t at = squeezer->at;
    struct asb_character character = asb_character_read(reading->text + at, reading->length - at);
    struct asb_glyph glyph = asb_glyph_of(character.value);
    size_t skipped = 0;

    if (reading->text[at] == '<')
        skipped = stands_at(reading, at, "<!--") ? take_comment(squeezer)
                                                 : styling_tag_length(reading, at);
    else if (glyph.gap & ASB_GAP_INVISIBLE)
        take_invisible(squeezer, character);
    else if (character.value == BLACK_FLAG)
        squeezer->flag_until = at + character.size + FLAG_TAG_BYTES * character.size / 4;
    else if (character.value == '!' && stands_at(reading, at + character.size, "["))
        add_token(squeezer, ASB_TOKEN_IMAGE);
    else if (character.value == '@' && squeezer->run > 0 &&
             starts_domain(reading, at + character.size))
        add_token(squeezer, ASB_TOKEN_MAIL);
    if (character.escaped && character.value < 0x80 && glyph.length > 0)
        glyph.gap |= ASB_GAP_ESCAPED;
    add_glyph(squeezer, skipped ? (struct asb_glyph){ASB_GAP_BREAK} : glyph);
    squeezer->at += skipped ? skipped : character.size;
}

/* Nearly all text goes through here, so no branch depends on where words end. */
static void take_plain_bytes(struct squeezer *squeezer, size_t end)
{
    struct asb_reading *reading = squeezer->reading;
    const struct asb_plain_byte *table = reading->injection->bytes;
    const unsigned char *text = (const unsigned char *)reading->text;
    size_t at = squeezer->at;
    size_t count = reading->count;
    uint32_t gap = squeezer->gap;
    uint32_t run = squeezer->run;

    while (at < end) {
        struct asb_plain_byte byte = table[text[at]];
        uint32_t letter_mask = -(uint32_t)byte.is_letter;

        if (byte.letter == 0)
            break;
        reading->letters[count] = (unsigned char)byte.letter;
        reading->places[count] = (struct asb_place_in_text){(uint32_t)at++, gap};
        count += byte.is_letter;
        gap = (gap & byte.kept) | byte.gap;
        run = (run + 1) & letter_mask;
        if (run == ENCODED_RUN)
            break;
    }
    squeezer->at = at;
    squeezer->gap = gap;
    squeezer->run = run;
    reading->count = (uint32_t)count;
}

static bool is_plain(const struct asb_reading *reading, size_t at)
{
    return reading->injection->bytes[(unsigned char)reading->text[at]].letter != 0;
}

/* Takes letters of other scripts for as long as they come. Returns false if there is none. */
static bool take_foreign_letters(struct squeezer *squeezer, size_t end)
{
    struct asb_reading *reading = squeezer->reading;
    const unsigned char *text = (const unsigned char *)reading->text;
    size_t start = squeezer->at;

    while (squeezer->at + 3 <= end && text[squeezer->at] >= 0xc2 && squeezer->run != ENCODED_RUN) {
        const unsigned char *bytes = text + squeezer->at;
        bool is_pair = bytes[0] < 0xe0;
        bool is_ideograph = bytes[0] >= 0xe4 && bytes[0] <= 0xe9 && (bytes[2] & 0xc0) == 0x80;

        if ((bytes[1] & 0xc0) != 0x80 || !(is_pair || is_ideograph))
            break;
        struct asb_glyph glyph = {
            ASB_GAP_BREAK, 3, {(char)bytes[0], (char)bytes[1], (char)bytes[2]}};

        if (is_pair)
            glyph = reading->injection->pairs[(bytes[0] & 0x1f) << 6 | (bytes[1] & 0x3f)];
        if (glyph.length == 0)
            break;
        add_glyph(squeezer, glyph);
        squeezer->at += is_pair ? 2 : 3;
    }
    return squeezer->at > start;
}

static void make_room(struct squeezer *squeezer)
{
    struct asb_reading *reading = squeezer->reading;
    size_t kept = ASB_LETTERS_BEHIND + ASB_LETTERS_AHEAD;
    size_t dropped = reading->count - kept;

    match_held(squeezer, reading->count - ASB_LETTERS_AHEAD);
    memmove(reading->letters, reading->letters + dropped, kept);
    memmove(reading->places, reading->places + dropped, kept * sizeof *reading->places);
    reading->passed += (uint32_t)dropped;
    reading->count = (uint32_t)kept;
    squeezer->matched -= dropped;
}

static void squeeze(struct squeezer *squeezer)
{
    struct asb_reading *reading = squeezer->reading;

    while (squeezer->at < reading->length && reading->status == 0) {
        if (reading->count + ASB_LETTERS_AHEAD >= ASB_LETTERS_HELD)
            make_room(squeezer);
        size_t end = squeezer->at + ASB_LETTERS_HELD - reading->count;

        end = end < reading->length ? end : reading->length;
        if (is_plain(reading, squeezer->at))
            take_plain_bytes(squeezer, end);
        else if (!take_foreign_letters(squeezer, end))
            take_character(squeezer);
        if (squeezer->run == ENCODED_RUN) {
            size_t start = reading->places[reading->count - ENCODED_RUN].at;

            asb_reading_try_hex(reading, start);
            asb_reading_try_base64(reading, start);
            squeezer->run++;
        }
    }
    match_rest(squeezer);
    end_smuggled(squeezer);
    end_invisible(squeezer);
}

int asb_injection_read(const struct asb_injection *injection, const char *text, size_t length,
                       unsigned depth, struct asb_signals *signals)
{
    struct asb_reading reading; /* too large to clear for every text */
    struct squeezer squeezer = {&reading, .gap = ASB_GAP_BREAK | ASB_GAP_SPACE | ASB_GAP_LINE};

    memset(&reading, 0, offsetof(struct asb_reading, places));
    reading.injection = injection;
    reading.text = text;
    reading.length = length;
    reading.depth = depth;
    reading.signals = signals;
    squeeze(&squeezer);
    asb_buffer_release(&squeezer.smuggled);
    return reading.status;
}

void asb_reading_nest(struct asb_reading *reading, const struct asb_buffer *decoded,
                      struct asb_signal source)
{
    ASB_AUTO(asb_signals_release) struct asb_signals found = {0};
    int result = decoded->status;

    if (result == 0 && reading->depth < ASB_INJECTION_DEPTH)
        result = asb_injection_read(reading->injection, decoded->data, decoded->length,
                                    reading->depth + 1, &found);
    if (result < 0)
        reading->status = result;
    for (size_t i = 0; i < found.count; i++) {
        struct asb_signal signal = found.items[i];

        signal.disguises |= source.disguises;
        signal.start = source.start;
        signal.end = source.end;
        asb_reading_note(reading, signal);
    }
}
