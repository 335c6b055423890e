#include "mcp/json.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    struct asb_parsed *json;
    size_t at;
    enum asb_json_rigour rigour;
    struct asb_error *error;
};

static int fail(const struct parser *parser, const char *why)
{
    return asb_fail(parser->error, EINVAL, "%s at byte %zu", why, parser->at + 1);
}

static unsigned char peek(const struct parser *parser)
{
    return parser->at < parser->json->length ? (unsigned char)parser->json->text[parser->at] : 0;
}

static bool take(struct parser *parser, const char *word)
{
    size_t length = strlen(word);
    bool found = parser->json->length - parser->at >= length &&
                 memcmp(parser->json->text + parser->at, word, length) == 0;

    parser->at += found ? length : 0;
    return found;
}

/* Not a carriage return: Python's readers end a line there, and would see a second message. */
static void skip_space(struct parser *parser)
{
    while (peek(parser) == ' ' || peek(parser) == '\t')
        parser->at++;
}

static bool take_digits(struct parser *parser)
{
    size_t start = parser->at;

    while (isdigit(peek(parser)))
        parser->at++;
    return parser->at > start;
}

static bool take_number(struct parser *parser)
{
    take(parser, "-");
    if (!take(parser, "0") && !take_digits(parser))
        return false;
    if (take(parser, ".") && !take_digits(parser))
        return false;
    if (!take(parser, "e") && !take(parser, "E"))
        return true;
    if (!take(parser, "+"))
        take(parser, "-");
    return take_digits(parser);
}

static long take_code_unit(struct parser *parser)
{
    char digits[5] = "";

    if (!take(parser, "\\u"))
        return -1;
    for (size_t i = 0; i < 4; i++, parser->at++) {
        if (!isxdigit(peek(parser)))
            return -1;
        digits[i] = (char)peek(parser);
    }
    return strtol(digits, NULL, 16);
}

static int parse_escape(struct parser *parser, bool strict)
{
    const char *next = parser->json->text + parser->at + 1;

    if (parser->at + 1 < parser->json->length && *next && strchr("\"\\/bfnrt", *next)) {
        parser->at += 2;
        return 0;
    }
    long unit = take_code_unit(parser);
    if (unit < 0)
        return fail(parser, "a bad escape");
    if (strict && unit == 0)
        return fail(parser, "a NUL");
    if (strict && unit >> 11 == 0x1b && (unit >= 0xdc00 || take_code_unit(parser) >> 10 != 0x37))
        return fail(parser, "half a surrogate pair");
    return 0;
}

static int parse_string(struct parser *parser, struct asb_value *value)
{
    const struct asb_parsed *json = parser->json;
    uint32_t character;

    for (unsigned char byte; (byte = peek(parser)) != '"';) {
        size_t size = 1;

        if (byte == '\\') {
            value->escaped = true;
            if (parse_escape(parser, value->is_name || parser->rigour == ASB_JSON_STRICT) < 0)
                return -EINVAL;
            continue;
        }
        if (byte >= 0x80)
            size = asb_text_decode(json->text + parser->at, json->length - parser->at, &character);
        if (byte < ' ' || size == 0)
            return fail(parser, size ? "a string is cut short, or holds a control" : "bad UTF-8");
        parser->at += size;
    }
    parser->at++;
    return 0;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static int check_names(const struct parser *parser, const struct asb_value *object, size_t count)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer texts = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer name = {0};
    const struct asb_parsed *json = parser->json;
    int result = 0;

    for (const struct asb_value *each = NULL; (each = asb_parsed_next(json, object, each));) {
        const char *text = asb_parsed_decode(json, each - 1, &name);

        asb_buffer_add(&texts, text, name.length + 1);
    }
    char **names = texts.status == 0 && texts.data ? calloc(count, sizeof *names) : NULL;
    if (!names)
        return fail(parser, "memory ran out");
    for (size_t i = 0; i < count; i++)
        names[i] = i == 0 ? texts.data : names[i - 1] + strlen(names[i - 1]) + 1;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; result == 0 && i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            result = asb_fail(parser->error, EEXIST,
                              "a name is given twice in the object at byte %u", object->start + 1);
    free(names);
    return result;
}

static int parse_value(struct parser *parser, uint32_t parent, bool is_name, int depth);

/* Returns how many elements or members there were. */
static int parse_contents(struct parser *parser, uint32_t parent, const char *closer, int depth)
{
    int count = 0;

    skip_space(parser);
    for (; !take(parser, closer); count++) {
        if (count > 0 && !take(parser, ","))
            return fail(parser, "expected a comma or a closing bracket");
        int result = *closer == '}' ? parse_value(parser, parent, true, depth) : 0;

        if (result == 0 && *closer == '}' && !take(parser, ":"))
            result = fail(parser, "expected a colon");
        if (result == 0)
            result = parse_value(parser, parent, false, depth);
        if (result < 0)
            return result;
    }
    return count;
}

static bool make_room(struct asb_parsed *json)
{
    if (json->count < json->capacity)
        return true;
    size_t capacity = json->capacity ? json->capacity * 2 : 64;
    struct asb_value *values = capacity > ASB_JSON_VALUES_MAX
                                   ? NULL
                                   : reallocarray(json->values, capacity, sizeof *values);

    if (values) {
        json->values = values;
        json->capacity = capacity;
    }
    return values != NULL;
}

static int parse_value(struct parser *parser, uint32_t parent, bool is_name, int depth)
{
    struct asb_parsed *json = parser->json;
    int result = 0;

    skip_space(parser);
    if (depth > ASB_JSON_DEPTH_MAX || !make_room(json))
        return fail(parser, depth > ASB_JSON_DEPTH_MAX ? "nesting too deep" : "too many values");
    uint32_t index = (uint32_t)json->count++;
    bool is_object = peek(parser) == '{';

    json->values[index] = (struct asb_value){(uint32_t)parser->at, .parent = parent, is_name};
    if (take(parser, "\""))
        result = parse_string(parser, &json->values[index]);
    else if (is_name)
        result = fail(parser, "expected a name in quotes");
    else if (take(parser, "{") || take(parser, "["))
        result = parse_contents(parser, index, is_object ? "}" : "]", depth + 1);
    else if (!take(parser, "true") && !take(parser, "false") && !take(parser, "null") &&
             !take_number(parser))
        result = fail(parser, "expected a value");
    if (result < 0)
        return result;
    json->values[index].end = (uint32_t)parser->at;
    json->values[index].size = (uint32_t)json->count - index;
    skip_space(parser);
    return is_object && result > 1 ? check_names(parser, &json->values[index], (size_t)result) : 0;
}

int asb_parsed_parse(struct asb_parsed *json, const char *text, size_t length,
                     enum asb_json_rigour rigour, struct asb_error *error)
{
    struct parser parser = {json, 0, rigour, error};

    json->text = text;
    json->length = length;
    json->count = 0;
    asb_buffer_truncate(&json->edits, 0);
    asb_buffer_truncate(&json->insertions, 0);
    int result = length > INT32_MAX ? fail(&parser, "too long") : parse_value(&parser, 0, false, 1);
    return result == 0 && parser.at < length ? fail(&parser, "more follows the value") : result;
}

void asb_parsed_release(struct asb_parsed *json)
{
    free(json->values);
    asb_buffer_release(&json->edits);
    asb_buffer_release(&json->insertions);
    *json = (struct asb_parsed){0};
}
