#include "policy/values.h"

#include "base/text.h"
#include "policy/glob.h"
#include "scan/patterns.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The greatest integer that a receipt may hold. */
#define BYTES_MAX (((uint64_t)1 << 53) - 1)

enum {
    LABEL_MAX = 128,
    FRACTION_SCALE_MAX = 1000000,
};

static const struct {
    enum asb_key_type type;
    const char *const names[7];
    uint64_t factor;
} units[] = {
    {ASB_TYPE_COUNT, {""}, 1},
    {ASB_TYPE_SECONDS, {"", "s", "sec", "second", "seconds"}, 1},
    {ASB_TYPE_SECONDS, {"m", "min", "minute", "minutes"}, 60},
    {ASB_TYPE_SECONDS, {"h", "hour", "hours"}, 3600},
    {ASB_TYPE_BYTES, {"", "b", "byte", "bytes"}, 1},
    {ASB_TYPE_BYTES, {"k", "kb", "ki", "kib"}, (uint64_t)1 << 10},
    {ASB_TYPE_BYTES, {"m", "mb", "mi", "mib"}, (uint64_t)1 << 20},
    {ASB_TYPE_BYTES, {"g", "gb", "gi", "gib"}, (uint64_t)1 << 30},
    {ASB_TYPE_BYTES, {"t", "tb", "ti", "tib"}, (uint64_t)1 << 40},
};

static const char *const synonyms[][2] = {
    {"yes", "true"}, {"on", "true"}, {"no", "false"}, {"off", "false"}, {"low", "any"},
};

void asb_value_describe(struct asb_buffer *out, const struct asb_key *key)
{
    static const char *const descriptions[] = {
        [ASB_TYPE_SECTION] = "keys and values, such as {processes: 64}",
        [ASB_TYPE_SOURCE] = "the name of a profile or file, or a list of them",
        [ASB_TYPE_LABEL] = "a short text",
        [ASB_TYPE_COUNT] = "a whole number, or none",
        [ASB_TYPE_SECONDS] = "whole seconds, such as 120 or 2m, or none",
        [ASB_TYPE_BYTES] = "a size, such as 512MB, or none",
        [ASB_TYPE_PATHS] = "a list, such as [\"src/**\", \"*.md\"]",
        [ASB_TYPE_COMMANDS] = "a list, such as [\"git status*\", \"make\"]",
        [ASB_TYPE_VARIABLES] = "a list, such as [NPM_TOKEN]",
        [ASB_TYPE_EXPRESSIONS] = "a list, such as ['ACME-[0-9]+']",
        [ASB_TYPE_TEXT] = "one value",
        [ASB_TYPE_WORDS] = "a list",
        [ASB_TYPE_RECORDS] = "a list",
        [ASB_TYPE_MAPPING] = "keys and values",
    };

    if (key->example) {
        asb_buffer_format(out, "%s such as %s",
                          key->type == ASB_TYPE_MAPPING || key->type == ASB_TYPE_SECTION
                              ? "keys and values,"
                          : asb_key_lists(key) ? "a list,"
                                               : "one value,",
                          key->example);
        return;
    }
    if (key->type != ASB_TYPE_CHOICE) {
        asb_buffer_add_text(out, descriptions[key->type]);
        return;
    }
    const char *separator = "";
    for (const struct asb_choice *choice = key->choices; choice->word; choice++) {
        asb_buffer_format(out, "%s%s", separator, choice->word);
        separator = choice[1].word && choice[2].word ? ", " : " or ";
    }
}

static int fail_value(const struct asb_key *key, const char *text, const char *cause,
                      struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer wanted = {0};

    asb_value_describe(&wanted, key);
    return asb_fail(error, EINVAL, "'%.60s' %s for %s; write %s", text, cause, key->name,
                    asb_buffer_text(&wanted));
}

static int parse_choice(const struct asb_key *key, const char *text, struct asb_setting *setting,
                        struct asb_error *error)
{
    const struct asb_choice *choice = key->choices;
    const char *word = text;

    for (size_t i = 0; i < ASB_COUNT(synonyms); i++)
        if (strcasecmp(text, synonyms[i][0]) == 0)
            word = synonyms[i][1];
    while (choice->word && strcasecmp(word, choice->word) != 0)
        choice++;
    if (!choice->word)
        return fail_value(key, text, "is not a value", error);
    setting->choice = choice;
    return 0;
}

/* 0 if the type has no such unit. */
static uint64_t unit_factor(enum asb_key_type type, const char *name)
{
    for (size_t i = 0; i < ASB_COUNT(units); i++)
        for (const char *const *known = units[i].names; units[i].type == type && *known; known++)
            if (strcasecmp(name, *known) == 0)
                return units[i].factor;
    return 0;
}

static int parse_limit(const struct asb_key *key, const char *text, struct asb_setting *setting,
                       struct asb_error *error)
{
    uint64_t most = key->type == ASB_TYPE_BYTES ? BYTES_MAX : INT32_MAX;
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t scale = 1;
    const char *at = text;

    if (strcasecmp(text, "none") == 0 || strcasecmp(text, "unlimited") == 0)
        return 0;
    for (; isdigit((unsigned char)*at) || (*at == '_' && at > text); at++)
        if (*at != '_' && whole <= most)
            whole = whole * 10 + (uint64_t)(*at - '0');
    if (at > text && at[0] == '.' && isdigit((unsigned char)at[1]))
        for (at++; isdigit((unsigned char)*at) && scale < FRACTION_SCALE_MAX; at++, scale *= 10)
            fraction = fraction * 10 + (uint64_t)(*at - '0');

    uint64_t factor = unit_factor(key->type, at + strspn(at, " "));
    /* A size with a unit is rounded down. "1.500" alone may be meant as 1500, so it is refused. */
    bool rounds = key->type == ASB_TYPE_BYTES && factor > 1;
    if (at == text || factor == 0 || (!rounds && fraction * factor % scale != 0) ||
        (factor == 1 && scale == 1000))
        return fail_value(key, text, "is not a value", error);
    if (whole > most / factor || whole * factor + fraction * factor / scale > most)
        return fail_value(key, text, "is too large", error);
    setting->number = whole * factor + fraction * factor / scale;
    return setting->number > 0 ? 0 : fail_value(key, text, "would allow nothing", error);
}

/* What the author cannot see would make a pattern match nothing, in silence. */
static int check_visible(const char *text, struct asb_error *error)
{
    uint32_t character;

    if (!asb_text_hides(text, &character))
        return 0;
    return asb_fail(error, EINVAL,
                    "it holds a line break or an invisible character, U+%04X; remove that, "
                    "and use single quotes around text that holds a backslash",
                    character);
}

static int parse_text(const struct asb_key *key, const char *text, struct asb_setting *setting,
                      struct asb_error *error)
{
    size_t most = key->type == ASB_TYPE_LABEL ? LABEL_MAX : ASB_ENTRY_LENGTH_MAX;

    if (text[0] == '\0')
        return asb_fail(error, EINVAL, "%s is empty; give it a value, or remove it", key->name);
    if (strlen(text) > most)
        return asb_fail(error, EINVAL, "%s is longer than %zu bytes", key->name, most);
    if (check_visible(text, error) < 0)
        return asb_fail_within(error, -EINVAL, "%s", key->name);
    setting->text = strdup(text);
    return setting->text ? 0 : asb_fail_system(error, ENOMEM, "cannot keep %s", key->name);
}

int asb_value_parse(const struct asb_key *key, const char *text, struct asb_setting *setting,
                    struct asb_error *error)
{
    char word[LABEL_MAX] = {0};

    if (key->type == ASB_TYPE_LABEL || key->type == ASB_TYPE_TEXT)
        return parse_text(key, text, setting, error);
    text += strspn(text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    if (length >= sizeof word)
        return fail_value(key, text, "is not a value", error);
    snprintf(word, sizeof word, "%.*s", (int)length, text);
    if (key->type == ASB_TYPE_CHOICE)
        return parse_choice(key, word, setting, error);
    return parse_limit(key, word, setting, error);
}

static int check_variable(const char *text, struct asb_error *error)
{
    if (text[0] == '!' || strpbrk(text, "=$, "))
        return asb_fail(error, EINVAL, "write one variable's name alone, or a glob such as NPM_*");
    return asb_glob_check(text, error);
}

static int check_expression(const char *text, struct asb_error *error)
{
    pcre2_code *compiled = NULL;
    int result = asb_pattern_compile(text, &compiled, error);

    pcre2_code_free(compiled);
    return result < 0 ? asb_fail_within(error, -EINVAL, "write a PCRE2 regular expression") : 0;
}

int asb_value_check_text(const char *text, struct asb_error *error)
{
    static const char *const curly[] = {"\u2018*", "\u201c*", "\u201d*", "\u201e*", NULL};

    if (strlen(text) > ASB_ENTRY_LENGTH_MAX)
        return asb_fail(error, EINVAL, "it is longer than %d bytes", ASB_ENTRY_LENGTH_MAX);
    if (check_visible(text, error) < 0)
        return -EINVAL;
    if ((unsigned char)text[0] >= 0x80 && asb_text_among(text, curly))
        return asb_fail(error, EINVAL, "it starts with a curly quote; write straight ones");
    return 0;
}

int asb_value_check_entry(const struct asb_key *key, const char *text, struct asb_error *error)
{
    if (text[0] == '\0')
        return asb_fail(error, EINVAL, "the entry is empty; remove it");
    if (asb_value_check_text(text, error) < 0)
        return -EINVAL;
    if (key->type == ASB_TYPE_VARIABLES)
        return check_variable(text, error);
    /* Paths and commands are checked as they are compiled. */
    return key->type == ASB_TYPE_EXPRESSIONS ? check_expression(text, error) : 0;
}
