#include "crypto/canonical.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

enum {
    DOUBLE_DIGITS = 17,
    /* ECMAScript writes an exponent once the point lies outside this range of the first digit. */
    LOWEST_POINT = -5,
    HIGHEST_POINT = 21,
};

/* asb_text_json() would escape U+FFFD, which here is a character like any other. */
static void add_string(struct asb_buffer *out, const char *text, size_t length)
{
    asb_buffer_add_byte(out, '"');
    for (const char *end = text + length; text < end;) {
        const char *found = memmem(text, (size_t)(end - text), REPLACEMENT, strlen(REPLACEMENT));
        size_t start = out->length;

        asb_text_json(out, text, (size_t)((found ? found : end) - text));
        if (out->status < 0)
            return;
        memmove(out->data + start, out->data + start + 1, out->length - start - 2);
        asb_buffer_truncate(out, out->length - 2);
        asb_buffer_add_text(out, found ? REPLACEMENT : "");
        text = found ? found + strlen(REPLACEMENT) : end;
    }
    asb_buffer_add_byte(out, '"');
}

/* Finds the fewest digits that read back as `number` > 0, and returns the place of the point. */
static int shortest_digits(double number, char digits[DOUBLE_DIGITS + 2])
{
    for (int count = 1;; count++) {
        char text[40];
        char *rest;

        snprintf(text, sizeof text, "%.*e", count - 1, number);
        long exponent = strtol(strchr(text, 'e') + 1, NULL, 10) - (count - 1);
        uint64_t nearest = 0;
        for (rest = text; *rest != 'e'; rest++)
            if (*rest >= '0' && *rest <= '9')
                nearest = nearest * 10 + (uint64_t)(*rest - '0');

        /* Doubles lie further apart above a power of two, so there the next one up may serve. */
        for (uint64_t candidate = nearest; candidate <= nearest + 1; candidate++) {
            snprintf(text, sizeof text, "%" PRIu64 "e%ld", candidate, exponent);
            if (strtod(text, NULL) == number || count == DOUBLE_DIGITS)
                return snprintf(digits, DOUBLE_DIGITS + 2, "%" PRIu64, candidate) + (int)exponent;
        }
    }
}

/* As ECMAScript's Number::toString. */
static void add_double(struct asb_buffer *out, double number)
{
    static const char zeros[] = "000000000000000000000";
    char digits[DOUBLE_DIGITS + 2] = "0";
    int point = number == 0 ? 1 : shortest_digits(number < 0 ? -number : number, digits);
    int count = (int)strlen(digits);

    if (number < 0)
        asb_buffer_add_byte(out, '-');
    if (point < LOWEST_POINT || point > HIGHEST_POINT)
        asb_buffer_format(out, "%c%s%se%+d", digits[0], count > 1 ? "." : "", digits + 1,
                          point - 1);
    else if (point >= count)
        asb_buffer_format(out, "%s%.*s", digits, point - count, zeros);
    else if (point > 0)
        asb_buffer_format(out, "%.*s.%s", point, digits, digits + point);
    else
        asb_buffer_format(out, "0.%.*s%s", -point, zeros, digits);
}

static int add_number(struct asb_buffer *out, json_t *value, enum asb_json_numbers numbers)
{
    json_int_t integer = json_integer_value(value);

    if (json_is_integer(value) && integer >= -ASB_JSON_MAX_INTEGER &&
        integer <= ASB_JSON_MAX_INTEGER)
        asb_buffer_format(out, "%" JSON_INTEGER_FORMAT, integer);
    else if (numbers == ASB_JSON_ANY_NUMBER)
        add_double(out, json_number_value(value));
    else
        return -EDOM;
    return 0;
}

/* UTF-16 order is that of UTF-8, except that U+E000 to U+FFFF come last. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

static int compare_names(const void *one, const void *other)
{
    const unsigned char *left = *(const unsigned char *const *)one;
    const unsigned char *right = *(const unsigned char *const *)other;

    while (*left && *left == *right) {
        left++;
        right++;
    }
    return utf16_rank(*left) - utf16_rank(*right);
}

static int add_object(struct asb_buffer *out, json_t *object, enum asb_json_numbers numbers)
{
    ASB_AUTO_FREE const char **names = calloc(json_object_size(object) + 1, sizeof *names);
    size_t count = 0;
    int result = 0;

    if (!names)
        return -ENOMEM;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof *names, compare_names);

    asb_buffer_add_byte(out, '{');
    for (size_t i = 0; i < count && result == 0; i++) {
        asb_buffer_add_text(out, i > 0 ? "," : "");
        add_string(out, names[i], strlen(names[i]));
        asb_buffer_add_byte(out, ':');
        result = asb_canonical_json(out, json_object_get(object, names[i]), numbers);
    }
    asb_buffer_add_byte(out, '}');
    return result;
}

static int add_array(struct asb_buffer *out, json_t *array, enum asb_json_numbers numbers)
{
    int result = 0;

    asb_buffer_add_byte(out, '[');
    for (size_t i = 0; i < json_array_size(array) && result == 0; i++) {
        asb_buffer_add_text(out, i > 0 ? "," : "");
        result = asb_canonical_json(out, json_array_get(array, i), numbers);
    }
    asb_buffer_add_byte(out, ']');
    return result;
}

int asb_canonical_json(struct asb_buffer *out, json_t *value, enum asb_json_numbers numbers)
{
    int result = 0;

    if (!value)
        result = -EINVAL;
    else if (json_is_object(value))
        result = add_object(out, value, numbers);
    else if (json_is_array(value))
        result = add_array(out, value, numbers);
    else if (json_is_number(value))
        result = add_number(out, value, numbers);
    else if (json_is_string(value))
        add_string(out, json_string_value(value), json_string_length(value));
    else
        asb_buffer_add_text(out, json_is_null(value)   ? "null"
                                 : json_is_true(value) ? "true"
                                                       : "false");
    return result < 0 ? result : asb_buffer_status(out);
}
