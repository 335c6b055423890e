/*
 * Matching a tool's arguments, when nothing is known of how the tool will read them. Conditions
 * that restrict hold if any reading matches, and those that permit only if every reading does.
 */
#include "policy/details.h"

#include "base/text.h"
#include "policy/glob.h"
#include "policy/settings.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

/* What may part one value from the next, as in a list of addresses. */
#define SEPARATORS ",; \t\r\n\v\f<>()\"'|&`"
/* What gives an address, a URL or a path its shape. */
#define DELIMITERS "/@:#?\\%!"

struct text {
    const char *start;
    size_t length;
};

/* Go's decoder also takes the long s and the Kelvin sign for s and k. */
static int take_folded(const char **at)
{
    static const struct {
        const char *spelling;
        char letter;
    } twins[] = {{"\u017f", 's'}, {"\u212a", 'k'}};

    for (size_t i = 0; (unsigned char)**at >= 0x80 && i < ASB_COUNT(twins); i++) {
        if (asb_text_starts(*at, twins[i].spelling)) {
            *at += strlen(twins[i].spelling);
            return twins[i].letter;
        }
    }
    return tolower((unsigned char)*(*at)++);
}

bool asb_arg_names_collide(const char *one, const char *other, size_t length)
{
    const char *end = other + length;

    while (*one && other < end)
        if (take_folded(&one) != take_folded(&other))
            return false;
    return *one == '\0' && other == end;
}

static size_t span_until(struct text text, const char *bytes)
{
    size_t length = 0;

    while (length < text.length && !strchr(bytes, text.start[length]))
        length++;
    return length;
}

static struct text skip(struct text text, size_t length)
{
    return (struct text){text.start + length, text.length - length};
}

/* Whether it may name a place above the one that it seems to. */
static bool climbs(const char *value)
{
    for (const char *at = value; (at = strstr(at, "..")); at++)
        if ((at == value || strchr("/\\" SEPARATORS, at[-1])) && strchr("/\\%?#" SEPARATORS, at[2]))
            return true;
    return strcasestr(value, "%2e") || strcasestr(value, "..%");
}

/*
 * Matches field by field, so that only a final star runs past a delimiter: "*@example.com" does not
 * take "a@evil.test@example.com". What follows an "@" is a domain, whose case does not matter.
 */
static bool match_fields(const char *glob, struct text text)
{
    for (bool domain = false;; glob++) {
        char field[ASB_ENTRY_LENGTH_MAX + 1];
        size_t size = asb_glob_span(glob, "/@:#%!");
        bool open = glob[size] == '\0' && size > 0 && glob[size - 1] == '*';
        size_t length = open ? text.length : span_until(text, DELIMITERS);

        if (size >= sizeof field)
            return false;
        *(char *)mempcpy(field, glob, size) = '\0';
        if (!(domain ? asb_glob_match_any_case : asb_glob_match)(field, text.start, length))
            return false;
        glob += size;
        if (*glob == '\0' || length == text.length || *glob != text.start[length])
            return *glob == '\0' && length == text.length;
        domain = *glob == '@';
        text = skip(text, length + 1);
    }
}

static bool match_piece(const struct asb_arg_test *test, struct text piece, bool broad)
{
    for (size_t i = 0; i < test->globs.count; i++) {
        const char *glob = test->globs.items[i];

        if (broad ? asb_glob_match_any_case(glob, piece.start, piece.length)
                  : match_fields(glob, piece))
            return true;
    }
    return false;
}

/* A separator that the globs spell out is part of the values that they expect. */
static void choose_separators(const struct asb_arg_test *test, char *chosen)
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        bool spelled = false;

        for (size_t i = 0; i < test->globs.count; i++)
            spelled |= strchr(test->globs.items[i], *separator) != NULL;
        if (!spelled)
            *chosen++ = *separator;
    }
    *chosen = '\0';
}

static bool match_pieces(const struct asb_arg_test *test, struct text rest, const char *separators,
                         bool broad)
{
    bool some = false;

    while (rest.length > 0) {
        size_t length = rest.start[0] == ' ' ? 0 : span_until(rest, separators);

        if (length > 0 && match_piece(test, (struct text){rest.start, length}, broad) == broad)
            return broad;
        some |= length > 0;
        rest = skip(rest, length + (length < rest.length));
    }
    return !broad && some;
}

static bool match_number(const struct asb_arg_test *test, double number, bool *comparable)
{
    for (size_t i = 0; i < test->globs.count; i++) {
        double wanted;

        if (!asb_number_parse(test->globs.items[i], &wanted))
            continue;
        *comparable = true;
        if (wanted == number)
            return true;
    }
    return false;
}

static bool expects_flag(const struct asb_arg_test *test)
{
    return match_piece(test, (struct text){"true", strlen("true")}, true) ||
           match_piece(test, (struct text){"false", strlen("false")}, true);
}

static bool match_string(const struct asb_arg_test *test, const char *value, bool broad)
{
    struct text whole = {value, strlen(value)};
    char separators[sizeof SEPARATORS];
    bool comparable;
    double number;

    if (asb_list_has(&test->globs, "*") ||
        (asb_list_has(&test->globs, value) && !expects_flag(test)))
        return true;
    /* To many tools the text "false" is true. */
    if (climbs(value) || asb_list_has(&test->globs, "true") || asb_list_has(&test->globs, "false"))
        return broad;
    if (broad && (match_piece(test, whole, true) ||
                  (asb_number_parse(value, &number) && match_number(test, number, &comparable))))
        return true;
    choose_separators(test, separators);
    return match_pieces(test, whole, separators, broad) ||
           (broad && match_pieces(test, whole, SEPARATORS, true));
}

static bool match_scalar(const struct asb_arg_test *test, const json_t *value, bool broad)
{
    double number = json_number_value(value);
    bool comparable = false;

    if (test->ranged)
        return json_is_number(value) ? number >= test->least && number <= test->most : broad;
    if (json_is_string(value))
        return match_string(test, json_string_value(value), broad);
    if (asb_list_has(&test->globs, "*"))
        return true;
    if (json_is_number(value))
        return match_number(test, number, &comparable) || (broad && !comparable);
    if (!json_is_boolean(value) || !expects_flag(test))
        return broad;
    const char *word = json_is_true(value) ? "true" : "false";
    return match_piece(test, (struct text){word, strlen(word)}, true);
}

static bool match_value(const struct asb_arg_test *test, const json_t *value, const char *name,
                        bool broad);

/* `name` is what is left of the test's. */
static bool match_member(const struct asb_arg_test *test, const json_t *object, const char *name,
                         bool broad)
{
    size_t length = strcspn(name, ".");
    const json_t *found = NULL;
    json_t *members = (json_t *)object; /* Jansson's iterators change nothing */

    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        const char *key = json_object_iter_key(at);

        if (strncmp(key, name, length) == 0 && key[length] == '\0')
            found = json_object_iter_value(at);
        else if (asb_arg_names_collide(key, name, length) ||
                 (name[length] && strncasecmp(key, name, length + 1) == 0))
            return broad; /* some tools would read this one, and some would not */
    }
    return match_value(test, found, name[length] ? name + length + 1 : NULL, broad);
}

static bool match_value(const struct asb_arg_test *test, const json_t *value, const char *name,
                        bool broad)
{
    size_t count = json_array_size(value);

    if (!value || json_is_null(value) || (json_is_array(value) && count == 0))
        return test->optional ? !broad : broad;
    for (size_t i = 0; i < count; i++)
        if (match_value(test, json_array_get(value, i), name, broad) == broad)
            return broad;
    if (count > 0)
        return !broad;
    if (!name)
        return match_scalar(test, value, broad);
    return json_is_object(value) ? match_member(test, value, name, broad) : broad;
}

bool asb_details_match_args(const struct asb_details *details, const json_t *args)
{
    json_t *members = details->closed ? (json_t *)args : NULL;

    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        if (!asb_list_has(&details->only, json_object_iter_key(at)))
            return false;
    for (size_t i = 0; i < details->test_count; i++)
        if (!match_value(&details->tests[i], args, details->tests[i].name, details->broad))
            return false;
    return true;
}
