#include "classifier/tokenizer.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    WORD_LIMIT = 100, /* characters; a longer word is unknown */
    LONGEST_DECOMPOSITION = 8,
};

#define CONTINUATION "##"

static int expect_type(json_t *root, const char *part, const char *wanted, struct asb_error *error)
{
    const char *type = json_string_value(json_object_get(json_object_get(root, part), "type"));

    if (type && strcmp(type, wanted) == 0)
        return 0;
    return asb_fail(error, ENOTSUP, "its %s is %s, and only BERT's %s is supported", part,
                    type ? type : "not named", wanted);
}

static int check_kind(json_t *root, struct asb_error *error)
{
    const char *prefix = CONTINUATION;
    int word_limit = WORD_LIMIT;
    int cleans = true;
    size_t i;
    json_t *added;

    if (expect_type(root, "model", "WordPiece", error) < 0 ||
        expect_type(root, "normalizer", "BertNormalizer", error) < 0 ||
        expect_type(root, "pre_tokenizer", "BertPreTokenizer", error) < 0)
        return -ENOTSUP;
    if (json_unpack(root, "{s{s?s s?i} s{s?b}}", "model", "continuing_subword_prefix", &prefix,
                    "max_input_chars_per_word", &word_limit, "normalizer", "clean_text",
                    &cleans) < 0 ||
        strcmp(prefix, CONTINUATION) != 0 || word_limit != WORD_LIMIT || !cleans)
        return asb_fail(error, ENOTSUP,
                        "continuing_subword_prefix, max_input_chars_per_word and clean_text must "
                        "be BERT's: " CONTINUATION ", %d and true",
                        WORD_LIMIT);
    json_array_foreach(json_object_get(root, "added_tokens"), i, added)
    {
        if (!json_is_true(json_object_get(added, "special")))
            return asb_fail(error, ENOTSUP, "it has added tokens that are not special ones");
    }
    return 0;
}

static int read_pieces(struct asb_tokenizer *tokenizer, json_t *vocabulary, struct asb_error *error)
{
    const char *piece;
    json_t *number;

    json_object_foreach(vocabulary, piece, number)
    {
        size_t length = strlen(piece);
        json_int_t value = json_is_integer(number) ? json_integer_value(number) : -1;
        int32_t *id = asb_map_insert(&tokenizer->pieces, piece, length);

        if (!id)
            return asb_fail_system(error, ENOMEM, "cannot keep its vocabulary");
        if (value < 0 || value > INT32_MAX)
            return asb_fail(error, EINVAL, "its vocabulary gives '%s' no valid number", piece);
        *id = (int32_t)value;
        if (length > tokenizer->longest_piece)
            tokenizer->longest_piece = length;
    }
    return 0;
}

static int find_special(const struct asb_tokenizer *tokenizer, const char *name, int32_t *id,
                        struct asb_error *error)
{
    const int32_t *found = asb_map_find(&tokenizer->pieces, name, strlen(name));

    if (!found)
        return asb_fail(error, ENOTSUP, "its vocabulary lacks %s", name);
    *id = *found;
    return 0;
}

static int read_tokenizer(struct asb_tokenizer *tokenizer, json_t *root, struct asb_error *error)
{
    json_t *normalizer = json_object_get(root, "normalizer");
    json_t *strip = json_object_get(normalizer, "strip_accents");
    json_t *vocabulary = json_object_get(json_object_get(root, "model"), "vocab");
    int result = check_kind(root, error);

    tokenizer->lowercase = !json_is_false(json_object_get(normalizer, "lowercase"));
    tokenizer->split_chinese = !json_is_false(json_object_get(normalizer, "handle_chinese_chars"));
    tokenizer->strip_accents = json_is_boolean(strip) ? json_is_true(strip) : tokenizer->lowercase;
    if (result == 0)
        result = read_pieces(tokenizer, vocabulary, error);
    if (result == 0)
        result = find_special(tokenizer, "[UNK]", &tokenizer->unknown, error);
    if (result == 0)
        result = find_special(tokenizer, "[CLS]", &tokenizer->first, error);
    return result < 0 ? result : find_special(tokenizer, "[SEP]", &tokenizer->last, error);
}

int asb_tokenizer_load(struct asb_tokenizer *tokenizer, const char *json, size_t length,
                       struct asb_error *error)
{
    size_t mark = length >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_t *root = json_loadb(json + mark, length - mark, 0, &problem);

    *tokenizer = (struct asb_tokenizer){.pieces.value_size = sizeof(int32_t)};
    if (!root)
        return asb_fail(error, EINVAL, "line %d is not JSON: %s", problem.line, problem.text);
    int result = read_tokenizer(tokenizer, root, error);
    json_decref(root);
    return result;
}

void asb_tokenizer_release(struct asb_tokenizer *tokenizer)
{
    asb_map_release(&tokenizer->pieces);
}

/* The word being gathered, in its normal form. */
struct word {
    const struct asb_tokenizer *tokenizer;
    struct asb_tokens *tokens;
    char bytes[4 * WORD_LIMIT];
    size_t length, characters;
    uint32_t start, end;
    bool lettered;
    int status;
};

static void add_token(struct word *word, int32_t id, bool first)
{
    struct asb_tokens *tokens = word->tokens;

    if (tokens->count == tokens->capacity) {
        size_t capacity = 2 * tokens->capacity + 64;
        struct asb_token *items = reallocarray(tokens->items, capacity, sizeof *items);

        if (!items) {
            word->status = -ENOMEM;
            return;
        }
        tokens->items = items;
        tokens->capacity = capacity;
    }
    tokens->items[tokens->count++] =
        (struct asb_token){id, word->start, word->end, first && word->lettered};
}

/* Adds the longest piece that the word has at `offset`, and returns its size, or 0 for none. */
static size_t add_piece(struct word *word, size_t offset)
{
    char key[sizeof CONTINUATION + sizeof word->bytes] = CONTINUATION;
    size_t prefix = offset > 0 ? strlen(CONTINUATION) : 0;
    size_t size = word->length - offset;

    if (size > word->tokenizer->longest_piece)
        size = word->tokenizer->longest_piece;
    memcpy(key + prefix, word->bytes + offset, size);
    for (; size > 0; size--) {
        const int32_t *id = asb_map_find(&word->tokenizer->pieces, key, prefix + size);

        if (id) {
            add_token(word, *id, offset == 0);
            break;
        }
    }
    return size;
}

static void end_word(struct word *word)
{
    size_t before = word->tokens->count;
    bool known = word->characters <= WORD_LIMIT;

    for (size_t offset = 0; known && offset < word->length;) {
        size_t size = add_piece(word, offset);

        known = size > 0;
        offset += size;
    }
    if (!known) {
        word->tokens->count = before;
        add_token(word, word->tokenizer->unknown, true);
    }
    word->length = word->characters = 0;
}

static bool is_chinese(int32_t character)
{
    static const int32_t blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};

    for (size_t i = 0; i < ASB_COUNT(blocks); i++)
        if (character >= blocks[i][0] && character <= blocks[i][1])
            return true;
    return false;
}

static void add_character(struct word *word, int32_t character, size_t start, size_t end)
{
    utf8proc_category_t category = utf8proc_category(character);
    bool alone = character < 0x80
                     ? ispunct(character)
                     : (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO) ||
                           (word->tokenizer->split_chinese && is_chinese(character));

    if (word->tokenizer->strip_accents && category == UTF8PROC_CATEGORY_MN)
        return;
    if (alone)
        end_word(word);
    if (word->characters == 0) {
        word->start = (uint32_t)start;
        word->lettered = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
    }
    word->end = (uint32_t)end;
    if (word->tokenizer->lowercase)
        character = utf8proc_tolower(character);
    if (++word->characters <= WORD_LIMIT)
        word->length +=
            (size_t)utf8proc_encode_char(character, (uint8_t *)word->bytes + word->length);
    if (alone)
        end_word(word);
}

static void read_character(struct word *word, int32_t character, size_t start, size_t end)
{
    utf8proc_category_t category = utf8proc_category(character);
    int32_t parts[LONGEST_DECOMPOSITION] = {character};
    ssize_t count = 1;

    if (character == '\t' || character == '\n' || character == '\r' ||
        (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
        end_word(word);
        return;
    }
    if (character == 0xfffd ||
        (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO))
        return;
    if (word->tokenizer->strip_accents && character >= 0x80)
        count = utf8proc_decompose_char(character, parts, LONGEST_DECOMPOSITION, UTF8PROC_DECOMPOSE,
                                        NULL);
    for (ssize_t i = 0; i < count && i < LONGEST_DECOMPOSITION; i++)
        add_character(word, parts[i], start, end);
}

int asb_tokenize(const struct asb_tokenizer *tokenizer, const char *text, size_t start, size_t end,
                 struct asb_tokens *tokens)
{
    struct word word = {.tokenizer = tokenizer, .tokens = tokens};

    while (start < end) {
        uint32_t character;
        size_t size = asb_text_decode(text + start, end - start, &character);

        if (size > 0)
            read_character(&word, (int32_t)character, start, start + size);
        start += size > 0 ? size : 1;
    }
    end_word(&word);
    return word.status;
}

void asb_tokens_release(struct asb_tokens *tokens)
{
    free(tokens->items);
    *tokens = (struct asb_tokens){0};
}
