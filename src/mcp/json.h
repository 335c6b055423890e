/*
 * Strict JSON, read in place. Jansson forgets where a value stood and how it was spelled, and a
 * proxy must pass on untouched whatever it does not change.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "crypto/sha256.h"

#define ASB_JSON_DEPTH_MAX 200
#define ASB_JSON_VALUES_MAX (1 << 20)

/* Values lie in the order of the text. A member is its name, followed by its value. */
struct asb_value {
    uint32_t start; /* its first byte tells its type */
    uint32_t end;
    uint32_t size; /* how many values it takes up, with all that it holds */
    uint32_t parent;
    bool is_name;
    bool escaped;
};

/* A zeroed one is ready, and reusing it spares allocations. */
struct asb_parsed {
    const char *text; /* borrowed */
    size_t length;
    struct asb_value *values;
    size_t count;
    size_t capacity;
    struct asb_buffer edits;
    struct asb_buffer insertions;
};

enum asb_json_rigour {
    ASB_JSON_LENIENT, /* a string value may hold an escaped NUL, or half a surrogate pair */
    ASB_JSON_STRICT,
};

/* -EINVAL for bad JSON or UTF-8, a line break or a limit; -EEXIST for a name that is repeated. */
ASB_MUST_CHECK int asb_parsed_parse(struct asb_parsed *json, const char *text, size_t length,
                                    enum asb_json_rigour rigour, struct asb_error *error);
void asb_parsed_release(struct asb_parsed *json);

/* Below, any value may be NULL. */

/* Its first byte, such as '{' or '"'; or 0. */
static inline char asb_parsed_type(const struct asb_parsed *json, const struct asb_value *value)
{
    return (char)(value ? json->text[value->start] : '\0');
}

/* What follows `child` in `parent`: an element, or a member's value. NULL stands before the first.
 */
const struct asb_value *asb_parsed_next(const struct asb_parsed *json,
                                        const struct asb_value *parent,
                                        const struct asb_value *child);
const struct asb_value *asb_parsed_get(const struct asb_parsed *json,
                                       const struct asb_value *object, const char *name);
bool asb_parsed_equals(const struct asb_parsed *json, const struct asb_value *value,
                       const char *text);

/* Sets `out` to a string's text, or to nothing for any other value, and returns it. */
const char *asb_parsed_decode(const struct asb_parsed *json, const struct asb_value *value,
                              struct asb_buffer *out);

/* Adds a value to a hash, in a form that does not depend on its spelling. */
void asb_parsed_hash(const struct asb_parsed *json, const struct asb_value *value,
                     struct asb_sha256 *hash);

/* Appends a quoted string. Bytes that are not UTF-8 become U+FFFD. */
void asb_json_quote(struct asb_buffer *out, const char *text, size_t length);

/* Notes that bytes [start, end) are to be replaced. An edit within another is lost with it. */
void asb_parsed_edit(struct asb_parsed *json, size_t start, size_t end,
                     const struct asb_buffer *text);

/* Notes that each element of `array` is to go unless `keep` says otherwise. */
void asb_parsed_sift(struct asb_parsed *json, const struct asb_value *array,
                     bool (*keep)(void *context, const struct asb_value *element), void *context);

/* Appends the text as edited. */
ASB_MUST_CHECK int asb_parsed_write(struct asb_parsed *json, struct asb_buffer *out);
