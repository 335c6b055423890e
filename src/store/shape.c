#include "store/shape.h"

#include "base/format.h"
#include "base/text.h"
#include "crypto/canonical.h"
#include "policy/keys.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum {
    WORD_MAX = 1024,
    PROSE_MAX = 4096,
    DEPTH_MAX = 12,
    MEMBERS_MAX = 32, /* of a table */
};

struct check {
    enum asb_shape_dialect dialect;
    struct asb_buffer place;
    int depth;
    struct asb_error *error;
};

bool asb_is_visible(const char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer shown = {0};

    asb_text_printable(&shown, text);
    return strcmp(asb_buffer_text(&shown), text) == 0;
}

bool asb_member_is(json_t *record, const char *name, const char *text)
{
    const char *found = asb_member_text(record, name);

    return found && text && strcmp(found, text) == 0;
}

int asb_shape_parse(json_t **object, const char *bytes, size_t length, const char *name,
                    struct asb_error *error)
{
    size_t mark = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t why;

    *object = json_loadb(length ? bytes + mark : "", length - mark, JSON_REJECT_DUPLICATES, &why);
    if (!*object && json_error_code(&why) == json_error_null_character)
        return asb_fail(error, EINVAL, "%s:%d: a text holds a NUL; remove the \\u0000", name,
                        why.line);
    if (!*object)
        return asb_fail(error, EINVAL, "%s:%d: not JSON: %s", name, why.line, why.text);
    return json_is_object(*object) ? 0 : asb_fail(error, EINVAL, "%s:1: expected {...}", name);
}

static int placed(struct check *check, int result)
{
    if (check->place.length == 0)
        return result;
    return asb_fail_within(check->error, result, "%.200s", asb_buffer_text(&check->place));
}

static int expected(struct check *check, const char *what)
{
    return placed(check, asb_fail(check->error, EINVAL, "expected %s", what));
}

static int fail_unknown(struct check *check, const char *what, const char *word,
                        const char *const *known)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer advice = {0};
    const char *nearest = asb_word_nearest(word, known);

    if (nearest)
        asb_buffer_format(&advice, "did you mean '%s'?", nearest);
    for (size_t i = 0; !nearest && known[i]; i++)
        asb_buffer_format(&advice, "%s%s", i ? ", " : "use one of: ", known[i]);
    return placed(check, asb_fail(check->error, EINVAL, "unknown %s '%.60s'; %s", what, word,
                                  asb_buffer_text(&advice)));
}

static const char *respell(const char *word, const char *const *known)
{
    while (*known && strcasecmp(*known, word) != 0)
        known++;
    return *known;
}

static int check_word(struct check *check, json_t *value, const struct asb_shape *shape)
{
    const char *word = json_string_value(value);

    if (!word || !word[0] || strlen(word) > WORD_MAX || !asb_is_visible(word))
        return expected(check, "text in quotes, of 1 to 1,024 visible characters");
    if (shape->valid && !shape->valid(word))
        return placed(check,
                      asb_fail(check->error, EINVAL, "'%.80s' is not %s", word, shape->wanted));
    if (!shape->choices)
        return 0;
    const char *choice = respell(word, shape->choices);
    if (!choice)
        return fail_unknown(check, "value", word, shape->choices);
    return json_string_set(value, choice) < 0 ? asb_fail(check->error, ENOMEM, "out of memory") : 0;
}

static int check_record(struct check *check, json_t *record, const struct asb_shape *members);

static int check_value(struct check *check, json_t *value, const struct asb_shape *shape)
{
    int64_t least = shape->flags & ASB_SHAPE_SIGNED ? -ASB_JSON_MAX_INTEGER : 1;

    switch (shape->type) {
    case ASB_SHAPE_WORD:
        return check_word(check, value, shape);
    case ASB_SHAPE_PROSE:
        if (json_is_string(value) && json_string_length(value) <= PROSE_MAX)
            return 0;
        return expected(check, "text in quotes, of at most 4,096 bytes");
    case ASB_SHAPE_NUMBER:
        if (json_is_integer(value) && json_integer_value(value) >= least &&
            json_integer_value(value) <= ASB_JSON_MAX_INTEGER)
            return 0;
        return expected(check, least > 0 ? "a whole number from 1, without quotes"
                                         : "a whole number, without quotes");
    case ASB_SHAPE_FLAG:
        return json_is_boolean(value) ? 0 : expected(check, "true or false");
    case ASB_SHAPE_RECORD:
        return check_record(check, value, shape->members);
    case ASB_SHAPE_OBJECT:
        return json_is_object(value) ? 0 : expected(check, "{...}");
    default:
        return 0;
    }
}

static int check_member(struct check *check, json_t *value, const struct asb_shape *shape)
{
    bool is_list = shape->flags & ASB_SHAPE_LIST;
    size_t count = is_list ? json_array_size(value) : json_object_size(value);
    size_t start = check->place.length;
    void *at = json_object_iter(value);
    int result = 0;

    if (!(shape->flags & (ASB_SHAPE_LIST | ASB_SHAPE_MAP)))
        return check_value(check, value, shape);
    if (is_list ? !json_is_array(value) : !json_is_object(value))
        return expected(check, is_list ? "a list: [...]" : "{...}");
    if (shape->most && count > shape->most)
        return placed(check, asb_fail(check->error, EINVAL, "%zu entries; the most is %zu", count,
                                      shape->most));
    for (size_t i = 0; result == 0 && i < count; i++, at = json_object_iter_next(value, at)) {
        if (is_list)
            asb_buffer_format(&check->place, "[%zu]", i);
        else
            asb_buffer_format(&check->place, ".%s", json_object_iter_key(at));
        result = check_value(check, is_list ? json_array_get(value, i) : json_object_iter_value(at),
                             shape);
        asb_buffer_truncate(&check->place, start);
    }
    return result;
}

static void enter(struct check *check, const char *key)
{
    asb_buffer_format(&check->place, "%s%s", check->place.length ? "." : "", key);
}

static int respell_keys(struct check *check, json_t *record, const char *const *names)
{
    json_auto_t *given = json_copy(record);

    if (!given || json_object_clear(record) < 0)
        return asb_fail(check->error, ENOMEM, "out of memory");
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const char *key = json_object_iter_key(at);
        const char *name = respell(key, names);

        if (!name && check->dialect == ASB_SHAPE_PILOT)
            continue;
        if (!name || json_object_get(record, name)) {
            enter(check, key);
            return name ? expected(check, "one key of this name, in any letter case")
                        : fail_unknown(check, "key", key, names);
        }
        if (json_object_set(record, name, json_object_iter_value(at)) < 0)
            return asb_fail(check->error, ENOMEM, "out of memory");
    }
    return 0;
}

static int check_record(struct check *check, json_t *record, const struct asb_shape *members)
{
    const char *names[MEMBERS_MAX + 1] = {0};
    size_t start = check->place.length;
    size_t count = 0;

    if (!json_is_object(record))
        return expected(check, "{...}");
    if (check->depth == DEPTH_MAX)
        return expected(check, "no more than 12 levels");
    for (const struct asb_shape *shape = members; shape->name && count < MEMBERS_MAX; shape++)
        if (check->dialect == ASB_SHAPE_STRICT || !(shape->flags & ASB_SHAPE_OURS))
            names[count++] = shape->name;
    int result = respell_keys(check, record, names);

    check->depth++;
    for (const struct asb_shape *shape = members; result == 0 && shape->name; shape++) {
        json_t *value = json_object_get(record, shape->name);

        if (value && !json_is_null(value) && !asb_member_is(record, shape->name, "")) {
            enter(check, shape->name);
            result = check_member(check, value, shape);
            asb_buffer_truncate(&check->place, start);
        } else if ((shape->flags & ASB_SHAPE_REQUIRED) && respell(shape->name, names)) {
            result = placed(check, asb_fail(check->error, EINVAL, "'%s' is missing", shape->name));
        } else {
            json_object_del(record, shape->name);
        }
    }
    check->depth--;
    return result;
}

int asb_shape_check(json_t *record, const struct asb_shape *members, enum asb_shape_dialect dialect,
                    struct asb_error *error)
{
    struct check check = {.dialect = dialect, .error = error};

    if (dialect == ASB_SHAPE_STRICT && strcmp(members->name, "format") == 0 &&
        asb_format_refuse_later(asb_member_text(record, "format"), members->choices[0], error) < 0)
        return -EINVAL;
    int result = check_record(&check, record, members);

    asb_buffer_release(&check.place);
    return result;
}

static bool is_empty(json_t *value, const struct asb_shape *shape)
{
    return json_array_size(value) == 0 && json_object_size(value) == 0 &&
           json_string_length(value) == 0 && json_integer_value(value) == 0 &&
           (!value || shape->type != ASB_SHAPE_RECORD || (shape->flags & ASB_SHAPE_LIST));
}

/* Apart from the order of members and five escapes, Go writes what RFC 8785 does. */
static int add_in_order(struct asb_buffer *out, json_t *value, const struct asb_shape *shape)
{
    const char *comma = "";
    int result = 0;

    if (!value) {
        asb_buffer_add_text(out, "\"\"");
    } else if (shape->type != ASB_SHAPE_RECORD) {
        result = asb_canonical_json(out, value, ASB_JSON_ANY_NUMBER);
    } else if (json_is_array(value)) {
        asb_buffer_add_byte(out, '[');
        for (size_t i = 0; result == 0 && i < json_array_size(value); i++) {
            asb_buffer_add_text(out, i ? "," : "");
            result = add_in_order(out, json_array_get(value, i), shape);
        }
        asb_buffer_add_byte(out, ']');
    } else {
        asb_buffer_add_byte(out, '{');
        for (const struct asb_shape *each = shape->members; result == 0 && each->name; each++) {
            json_t *member = json_object_get(value, each->name);

            if (!(each->flags & ASB_SHAPE_KEPT) && is_empty(member, each))
                continue;
            asb_buffer_format(out, "%s\"%s\":", comma, each->name);
            result = add_in_order(out, member, each);
            comma = ",";
        }
        asb_buffer_add_byte(out, '}');
    }
    return result < 0 ? result : asb_buffer_status(out);
}

int asb_shape_as_go(struct asb_buffer *out, json_t *value, const struct asb_shape *shape)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer plain = {0};
    int result = add_in_order(&plain, value, shape);

    for (size_t at = 0, size; result == 0 && at < plain.length; at += size) {
        uint32_t character;

        size = asb_text_decode(plain.data + at, plain.length - at, &character);
        if (size == 0)
            result = -EILSEQ;
        else if (character == '<' || character == '>' || character == '&' || character == 0x2028 ||
                 character == 0x2029)
            asb_buffer_format(out, "\\u%04x", character);
        else
            asb_buffer_add(out, plain.data + at, size);
    }
    return result < 0 ? result : asb_buffer_status(out);
}

static int add_piece(const char *bytes, size_t length, void *out)
{
    asb_buffer_add(out, bytes, length);
    return 0;
}

int asb_shape_dump(struct asb_buffer *out, json_t *value)
{
    if (json_dump_callback(value, add_piece, out, JSON_INDENT(2) | JSON_SORT_KEYS) < 0)
        return -ENOMEM;
    asb_buffer_add_byte(out, '\n');
    return asb_buffer_status(out);
}
