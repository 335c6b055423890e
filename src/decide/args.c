#include "decide/args.h"

#include "base/text.h"
#include "crypto/canonical.h"
#include "crypto/sha256.h"
#include "policy/details.h"

#include <errno.h>
#include <string.h>

#define UTF8_BOM "\xef\xbb\xbf"

enum {
    DEPTH_MAX = 32,
    MEMBERS_MAX = 1024,
    DOUBLE_DIGITS = 17,
};

static int check_value(json_t *value, int depth, struct asb_error *error);

static int check_object(json_t *object, int depth, struct asb_error *error)
{
    if (json_object_size(object) > MEMBERS_MAX)
        return asb_fail(error, EINVAL, "an object has more than %d members", MEMBERS_MAX);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        size_t length = strlen(name);

        for (void *next = at; (next = json_object_iter_next(object, next));)
            if (asb_arg_names_collide(json_object_iter_key(next), name, length))
                return asb_fail(error, EINVAL, "'%.60s' is given twice, in another case", name);
        if (check_value(json_object_iter_value(at), depth + 1, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static int check_value(json_t *value, int depth, struct asb_error *error)
{
    double number = json_number_value(value);

    if (depth > DEPTH_MAX)
        return asb_fail(error, EINVAL, "they are nested more than %d deep", DEPTH_MAX);
    if (number > (double)ASB_JSON_MAX_INTEGER || number < -(double)ASB_JSON_MAX_INTEGER)
        return asb_fail(error, EINVAL,
                        "a number is beyond 2^53, and would be rounded; send it as text");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (check_value(json_array_get(value, i), depth + 1, error) < 0)
            return -EINVAL;
    return json_is_object(value) ? check_object(value, depth, error) : 0;
}

/* A tool that reads decimals would see 100.000000000000000001 as more than a rule's 100. */
static bool has_long_number(const char *text, size_t length)
{
    bool quoted = false;
    size_t digits = 0;

    for (size_t i = 0; i < length && digits <= DOUBLE_DIGITS; i++) {
        if (quoted && text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else if (!quoted && text[i] >= '0' && text[i] <= '9')
            digits += digits > 0 || text[i] != '0';
        else if (text[i] != '.')
            digits = 0;
    }
    return digits > DOUBLE_DIGITS;
}

static int parse(struct asb_args *args, const char *text, size_t length, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer canonical = {0};
    json_error_t fault;

    if (length > ASB_ARGS_BYTES_MAX)
        return asb_fail(error, EINVAL, "they are longer than 64 KiB");
    args->value = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!args->value)
        return asb_fail(error, EINVAL, "line %d, column %d: %s", fault.line, fault.column,
                        json_error_code(&fault) == json_error_null_character ? "text holds a NUL"
                                                                             : fault.text);
    if (!json_is_object(args->value))
        return asb_fail(error, EINVAL, "write a JSON object, such as {\"to\": \"a@example.com\"}");
    if (has_long_number(text, length))
        return asb_fail(error, EINVAL,
                        "a number has more than %d digits, and would be rounded; "
                        "send it as text",
                        DOUBLE_DIGITS);
    int result = check_value(args->value, 1, error);
    if (result < 0)
        return result;
    result = asb_canonical_json(&canonical, args->value, ASB_JSON_ANY_NUMBER);
    if (result < 0)
        return asb_fail_system(error, result, "cannot hash them");
    asb_sha256_hex_of(canonical.data, canonical.length, args->sha256);
    return 0;
}

int asb_args_parse(struct asb_args *args, const char *text, size_t length, struct asb_error *error)
{
    size_t mark = strlen(UTF8_BOM);
    size_t start = length >= mark && memcmp(text, UTF8_BOM, mark) == 0 ? mark : 0;
    int result = parse(args, text + start, length - start, error);

    if (result == 0)
        return 0;
    asb_args_release(args);
    return asb_fail_within(error, result, "cannot take the arguments");
}

void asb_args_release(struct asb_args *args)
{
    json_decref(args->value);
    args->value = NULL;
}
