/* Walks a call's arguments, and takes each value for what its name says. */
#include "base/text.h"
#include "decide/tool_call_reader.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_MAX = 64,
    EDITS = ASB_HABIT_READS | ASB_HABIT_WRITES,
};

/* The text of a value that something is about to be done with, or NULL. */
static const char *text_of(struct asb_tool_reader *reader, const json_t *value)
{
    const char *text = json_string_value(value);

    if (!text || strlen(text) == json_string_length(value))
        return text;
    asb_reader_refuse(reader, "a command, path or URL holds a NUL");
    return NULL;
}

/* Python's servers take a list or an object that is spelled out in a string. NULL for any other. */
static json_t *unwrap(struct asb_tool_reader *reader, const json_t *value)
{
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);

    if (!text || !strchr("[{", text[strspn(text, " \t\r\n")]))
        return NULL;
    bool large = asb_reader_has_too_many_values(text, length);
    json_t *inner =
        large ? NULL : json_loadb(text, length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

    /* They read half a surrogate pair, and Jansson does not. */
    if (large || (!inner && strcasestr(text, "\\ud")))
        asb_reader_refuse(reader, "an argument holds JSON that cannot be read");
    return inner;
}

static void add_quoted(struct asb_buffer *out, const char *word)
{
    asb_buffer_add_text(out, " '");
    for (; *word; word++)
        asb_buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    asb_buffer_add_byte(out, '\'');
}

static void gather_words(struct asb_tool_reader *reader, const json_t *words, struct asb_list *list)
{
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        const char *text = text_of(reader, word);
        int result = text ? asb_list_add(list, text)
                     : json_is_number(word)
                         ? asb_list_format(list, "%.17g", json_number_value(word))
                         : -EINVAL;

        if (result < 0)
            asb_reader_refuse(reader, "the words of a command must be text");
    }
}

static void take_command(struct asb_tool_reader *reader, const json_t *value,
                         const json_t *operands)
{
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};
    const char *text = text_of(reader, value);
    const char *more = text_of(reader, operands);

    gather_words(reader, value, &words);
    gather_words(reader, operands, &words);
    if (!text) {
        if (words.count > 0)
            asb_reader_command(reader, (const char *const *)words.items);
        return;
    }
    asb_buffer_format(&line, "%s%s%s", text, more ? " " : "", more ? more : "");
    for (size_t i = 0; i < words.count; i++)
        add_quoted(&line, words.items[i]);
    if (line.status < 0)
        asb_reader_refuse(reader, "there is no memory to judge it");
    asb_reader_shell_text(reader, asb_buffer_text(&line));
}

static void take_path(struct asb_tool_reader *reader, const char *text, unsigned habits)
{
    bool known = reader->kind.habits & ASB_HABIT_KNOWN;
    bool uri = asb_reader_uri(reader, text, habits, 0);

    /* To most tools "a://../../x" is a path all the same. */
    if (!uri || strstr(text, ".."))
        asb_reader_file(reader, text, habits, known ? 0 : ASB_DEED_INFERRED);
}

/* A "destination" may be Paris, and a "source" a whole program. */
static void take_vague(struct asb_tool_reader *reader, const char *text, unsigned habits)
{
    static const char *const pathlike[] = {"/[!/*]*", "~/*", "./*", "../*", "*/../*", NULL};
    bool plain = strnlen(text, PATH_MAX / 2) < PATH_MAX / 2 && !strchr(text, '\n');

    if (plain ? (reader->kind.habits & ASB_HABIT_FILES) || asb_text_among(text, pathlike)
              : (reader->kind.habits & (ASB_HABIT_FILES | ASB_HABIT_DISPLACES)) ==
                    (ASB_HABIT_FILES | ASB_HABIT_DISPLACES))
        take_path(reader, text, habits);
    else if (plain && !asb_reader_uri(reader, text, habits, 0) && text[0] != '/')
        asb_reader_file(reader, text, habits & EDITS, ASB_DEED_GUESSED);
}

/* Names are listed from the folder before the first wildcard. */
static void take_listing(struct asb_tool_reader *reader, const char *glob)
{
    const char *end = memrchr(glob, '/', strcspn(glob, "*?[{"));
    char folder[PATH_MAX];

    if (!end || (!strchr("/~", glob[0]) && !strstr(glob, "..")))
        return;
    snprintf(folder, sizeof folder, "%.*s", (int)(end + 1 - glob), glob);
    asb_reader_file(reader, folder, ASB_HABIT_READS, ASB_DEED_FOLDER);
}

static void take_prose(struct asb_tool_reader *reader, const char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};

    while (reader->status == 0 && (text = strcasestr(text, "http"))) {
        size_t scheme = strlen("http") + (tolower((unsigned char)text[4]) == 's');
        size_t length = text[scheme] == ':' ? strcspn(text, " \t\r\n\f\v") : scheme;
        size_t kept = length;

        while (kept > scheme && strchr(".,;:!?)]>\"'`", text[kept - 1]))
            kept--;
        asb_buffer_truncate(&url, 0);
        asb_buffer_add(&url, text, kept);
        if (kept > scheme)
            asb_reader_url(reader, asb_buffer_text(&url), "https", 0);
        text += length;
    }
}

static void take_text(struct asb_tool_reader *reader, enum asb_meaning meaning, const char *text)
{
    unsigned habits = reader->kind.habits;
    unsigned moves = habits & ASB_HABIT_DISPLACES;

    switch (meaning) {
    case ASB_MEANS_COMMANDS:
        asb_reader_shell_text(reader, text);
        break;
    case ASB_MEANS_READ:
        take_path(reader, text, ASB_HABIT_READS);
        break;
    case ASB_MEANS_WRITE:
        take_path(reader, text, ASB_HABIT_WRITES | moves);
        break;
    case ASB_MEANS_PATH:
        take_path(reader, text, habits);
        break;
    case ASB_MEANS_SOURCE:
        take_vague(reader, text, moves ? habits : ASB_HABIT_READS);
        break;
    case ASB_MEANS_SINK:
        take_vague(reader, text, ASB_HABIT_WRITES | moves);
        break;
    case ASB_MEANS_OBJECT:
        take_vague(reader, text, habits);
        break;
    case ASB_MEANS_URL:
        asb_reader_url(reader, text, "https", 0);
        break;
    case ASB_MEANS_PATCH:
        asb_reader_patch(reader, text);
        break;
    case ASB_MEANS_GLOB:
        asb_reader_file(reader, text, ASB_HABIT_READS, ASB_DEED_PATTERN);
        break;
    case ASB_MEANS_LISTING:
        take_listing(reader, text);
        break;
    case ASB_MEANS_FILTER:
        asb_reader_file(reader, text, ASB_HABIT_READS, ASB_DEED_GUESSED);
        break;
    case ASB_MEANS_PROSE:
        take_prose(reader, text);
        break;
    default:
        break;
    }
}

/* Decoders that ignore case, such as Go's and Java's, take these for plain letters. */
static const char *fold_name(const char *name, struct asb_buffer *out)
{
    static const struct {
        const char *spelling;
        char letter;
    } twins[] = {{"\u017f", 's'}, {"\u212a", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}};

    if (!strpbrk(name, "\xc4\xc5\xe2"))
        return name;
    while (*name) {
        size_t i = 0;

        while (i < ASB_COUNT(twins) && !asb_text_starts(name, twins[i].spelling))
            i++;
        asb_buffer_add(out, i < ASB_COUNT(twins) ? &twins[i].letter : name, 1);
        name += i < ASB_COUNT(twins) ? strlen(twins[i].spelling) : 1;
    }
    return asb_buffer_text(out);
}

static enum asb_meaning mapped_meaning(const struct asb_tool_reader *reader, const char *argument)
{
    const struct asb_setting *mapped =
        &reader->context->policy->settings->of[ASB_KEY_TOOL_ARGUMENTS];
    const char *tool = reader->call->name;
    enum asb_meaning meaning = asb_tool_arguments_find(mapped, tool, argument);

    return meaning != ASB_MEANS_UNKNOWN
               ? meaning
               : asb_tool_arguments_find(mapped, asb_tool_own_name(tool), argument);
}

static enum asb_meaning meaning_of(const struct asb_tool_reader *reader, const char *argument)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer folded = {0};
    const char *plain = fold_name(argument, &folded);
    enum asb_meaning meaning = mapped_meaning(reader, argument);

    if (meaning == ASB_MEANS_UNKNOWN && plain != argument)
        meaning = mapped_meaning(reader, plain);
    if (meaning == ASB_MEANS_UNKNOWN)
        meaning = asb_tool_meaning(&reader->kind, plain);
    if (meaning == ASB_MEANS_SCRIPT)
        return reader->kind.habits & ASB_HABIT_SHELL ? ASB_MEANS_COMMAND : ASB_MEANS_UNKNOWN;
    return meaning;
}

/* The members of an object that say how to take the others. */
struct setting {
    char *folder;
    char method[sizeof((struct asb_deed){0}).method];
    const json_t *operands;
};

static void take_folder(struct asb_tool_reader *reader, const char *text, struct setting *setting)
{
    char folder[PATH_MAX];

    if (!text || !text[0] || !asb_reader_locate(reader, text, folder))
        return;
    if (setting->folder && strcmp(folder, setting->folder) != 0)
        asb_reader_refuse(reader, "it names two working folders");
    asb_reader_file(reader, text, ASB_HABIT_READS, ASB_DEED_FOLDER | ASB_DEED_INFERRED);
    if (!setting->folder && !(setting->folder = strdup(folder)))
        asb_reader_refuse(reader, "there is no memory to judge it");
}

static bool names_method(const char *name)
{
    static const char *const names[] = {"method", "http_method", "request_method", "http_verb"};

    for (size_t i = 0; i < ASB_COUNT(names); i++)
        if (asb_names_alike(name, strlen(name), names[i]))
            return true;
    return false;
}

static void take_method(struct asb_tool_reader *reader, const char *text, struct setting *setting)
{
    char method[sizeof setting->method] = "";

    while (*text && !isalpha((unsigned char)*text))
        text++;
    for (size_t i = 0; i < sizeof method - 1 && isalpha((unsigned char)text[i]); i++)
        method[i] = (char)toupper((unsigned char)text[i]);
    if (!setting->method[0])
        stpcpy(setting->method, method);
    else if (strcmp(method, setting->method) != 0)
        asb_reader_refuse(reader, "it names two methods");
}

static void take_operands(struct asb_tool_reader *reader, const json_t *value,
                          struct setting *setting)
{
    if (!json_is_array(value) && !json_is_string(value))
        return;
    if (setting->operands)
        asb_reader_refuse(reader, "it has two lists of arguments");
    setting->operands = value;
}

static void read_setting(struct asb_tool_reader *reader, json_t *object, struct setting *setting)
{
    const char *name;
    json_t *value;

    json_object_foreach(object, name, value)
    {
        const char *text = json_string_value(value);
        enum asb_meaning meaning = meaning_of(reader, name);

        if (meaning == ASB_MEANS_FOLDER)
            take_folder(reader, text_of(reader, value), setting);
        else if (meaning == ASB_MEANS_OPERANDS)
            take_operands(reader, value, setting);
        else if (text && names_method(name))
            take_method(reader, text, setting);
    }
}

/* Both as it stands, and as a tool would have it that unwraps its arguments. */
static void take_either_command(struct asb_tool_reader *reader, const json_t *value,
                                const json_t *operands)
{
    json_auto_t *words = unwrap(reader, value);
    json_auto_t *more = unwrap(reader, operands);

    take_command(reader, value, operands);
    if (words || more)
        take_command(reader, words ? words : value, more ? more : operands);
}

static void take_value(struct asb_tool_reader *reader, enum asb_meaning meaning, json_t *value,
                       int depth);

static void take_object(struct asb_tool_reader *reader, json_t *object, int depth)
{
    const char *outer_folder = reader->folder;
    const char *outer_method = reader->method;
    struct setting setting = {0};
    const char *name;
    json_t *value;

    read_setting(reader, object, &setting);
    reader->folder = setting.folder ? setting.folder : outer_folder;
    reader->method = setting.method[0] ? setting.method : outer_method;
    json_object_foreach(object, name, value)
    {
        enum asb_meaning meaning = meaning_of(reader, name);

        if (meaning == ASB_MEANS_COMMAND &&
            (json_is_string(value) || json_is_string(json_array_get(value, 0))))
            take_either_command(reader, value, setting.operands);
        else if (meaning != ASB_MEANS_NOTHING)
            take_value(reader, meaning == ASB_MEANS_COMMAND ? ASB_MEANS_COMMANDS : meaning, value,
                       depth + 1);
    }
    reader->folder = outer_folder;
    reader->method = outer_method;
    free(setting.folder);
}

static void take_value(struct asb_tool_reader *reader, enum asb_meaning meaning, json_t *value,
                       int depth)
{
    const char *text = json_string_value(value);
    bool idle = meaning == ASB_MEANS_UNKNOWN || meaning == ASB_MEANS_OPERANDS;
    bool vague = meaning >= ASB_MEANS_SOURCE && meaning <= ASB_MEANS_OBJECT;

    if (depth > DEPTH_MAX)
        asb_reader_refuse(reader, "its arguments are nested more than %d deep", DEPTH_MAX);
    if (reader->status < 0)
        return;
    /* A vague name may hold a whole document, whose members are no arguments. */
    json_auto_t *inner = idle || vague ? NULL : unwrap(reader, value);
    if (inner)
        take_value(reader, meaning, inner, depth + 1);
    if (json_is_object(value))
        take_object(reader, value, depth);
    else if (meaning == ASB_MEANS_COMMANDS && json_is_array(json_array_get(value, 0)))
        for (size_t i = 0; i < json_array_size(value); i++)
            take_command(reader, json_array_get(value, i), NULL);
    else if (json_is_array(value))
        for (size_t i = 0; i < json_array_size(value); i++)
            take_value(reader, meaning, json_array_get(value, i), depth + 1);
    else if (text && !idle && (vague || text_of(reader, value)))
        take_text(reader, meaning, text);
    /* Under any name, an unknown tool can want nothing else with a file's URI. */
    else if (text && !(reader->kind.habits & ASB_HABIT_KNOWN) &&
             strncasecmp(text, "file:/", strlen("file:/")) == 0 && !strpbrk(text, " \n"))
        asb_reader_uri(reader, text, ASB_HABIT_READS, 0);
}

void asb_reader_arguments(struct asb_tool_reader *reader, json_t *arguments)
{
    take_object(reader, arguments, 1);
}
