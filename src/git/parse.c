#include "git/parse.h"

#include "git/config.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Every setting repeats its header's names, so a longer one would make work quadratic. */
enum {
    HEADER_LIMIT = 4096
};

struct parser {
    const char *text;
    size_t length;
    size_t at;
    bool ended;
    struct asb_buffer header; /* the section, then NUL and the subsection if there is one */
    struct asb_buffer name;
    struct asb_buffer value;
};

/* As in git, CRLF reads as LF, and so does the end of the text. */
static int next(struct parser *parser)
{
    if (parser->at == parser->length) {
        parser->ended = true;
        return '\n';
    }
    if (parser->text[parser->at] == '\r' && parser->text[parser->at + 1] == '\n')
        parser->at++;
    return (unsigned char)parser->text[parser->at++];
}

/* Unlike isspace(), git leaves out vertical tab and form feed. */
static bool is_space(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_name(int byte)
{
    return byte < 128 && (isalnum(byte) || byte == '-');
}

static void skip_line(struct parser *parser)
{
    while (next(parser) != '\n')
        continue;
}

static bool parse_subsection(struct parser *parser, int byte)
{
    while (is_space(byte) && byte != '\n')
        byte = next(parser);
    if (byte != '"')
        return false;
    asb_buffer_add_byte(&parser->header, '.');
    while ((byte = next(parser)) != '"') {
        if (byte == '\\')
            byte = next(parser);
        if (byte == '\n')
            return false;
        asb_buffer_add_byte(&parser->header, (char)byte);
    }
    return next(parser) == ']';
}

static bool parse_header(struct parser *parser)
{
    int byte;

    asb_buffer_truncate(&parser->header, 0);
    while (is_name(byte = next(parser)) || byte == '.')
        asb_buffer_add_byte(&parser->header, (char)tolower(byte));
    if (is_space(byte) ? !parse_subsection(parser, byte) : byte != ']')
        return false;
    /* To git a key is one dotted string, so [a.b "c"] and [a "b.c"] are the same section. */
    char *dot = parser->header.length ? strchr(parser->header.data, '.') : NULL;
    if (dot)
        *dot = '\0';
    return parser->header.length > 0 && parser->header.length <= HEADER_LIMIT;
}

static bool parse_escape(struct parser *parser)
{
    static const char written[] = "tbn\\\"";
    static const char meant[] = "\t\b\n\\\"";
    int byte = next(parser);
    const char *found = strchr(written, byte);

    if (found)
        asb_buffer_add_byte(&parser->value, meant[found - written]);
    return found || byte == '\n';
}

static bool parse_value(struct parser *parser)
{
    bool quoted = false;
    size_t spaces = 0;

    asb_buffer_truncate(&parser->value, 0);
    for (int byte; (byte = next(parser)) != '\n';) {
        if (!quoted && is_space(byte)) {
            spaces += parser->value.length > 0;
            continue;
        }
        if (!quoted && (byte == '#' || byte == ';')) {
            skip_line(parser);
            break;
        }
        for (; spaces > 0; spaces--)
            asb_buffer_add_byte(&parser->value, ' ');
        if (byte == '"')
            quoted = !quoted;
        else if (byte != '\\')
            asb_buffer_add_byte(&parser->value, (char)byte);
        else if (!parse_escape(parser))
            return false;
    }
    return !quoted;
}

static bool parse_setting(struct parser *parser, int byte, struct asb_git_item *item)
{
    if (!is_name(byte) || !isalpha(byte))
        return false;
    asb_buffer_truncate(&parser->name, 0);
    for (; is_name(byte); byte = next(parser))
        asb_buffer_add_byte(&parser->name, (char)tolower(byte));
    item->name = asb_buffer_text(&parser->name);
    while (byte == ' ' || byte == '\t')
        byte = next(parser);
    if (byte == '\n')
        return true;
    if (byte != '=' || !parse_value(parser))
        return false;
    item->value = asb_buffer_text(&parser->value);
    return true;
}

static int reject(const struct parser *parser, size_t at, struct asb_error *error)
{
    size_t line = 1;

    for (size_t i = 0; i < at; i++)
        line += parser->text[i] == '\n';
    return asb_fail(error, EINVAL, "line %zu is not valid git configuration", line);
}

static int parse_items(struct parser *parser, asb_git_visitor *visit, void *context,
                       struct asb_error *error)
{
    int result = 0;

    while (result == 0 && !parser->ended) {
        struct asb_git_item item = {.start = parser->at};
        int byte = next(parser);

        if (is_space(byte))
            continue;
        if (byte == '#' || byte == ';') {
            skip_line(parser);
            continue;
        }
        bool valid = byte == '[' ? parse_header(parser) : parse_setting(parser, byte, &item);
        if (parser->header.status < 0 || parser->name.status < 0 || parser->value.status < 0)
            return asb_fail_system(error, ENOMEM, "cannot read git configuration");
        if (!valid)
            return reject(parser, item.start, error);
        item.section = asb_buffer_text(&parser->header);
        if (strlen(item.section) < parser->header.length)
            item.subsection = item.section + strlen(item.section) + 1;
        item.end = parser->at;
        result = visit(context, &item);
    }
    return result;
}

int asb_git_parse(const struct asb_buffer *text, asb_git_visitor *visit, void *context,
                  struct asb_error *error)
{
    struct parser parser = {.text = asb_buffer_text(text), .length = text->length};

    if (text->length > ASB_GIT_CONFIG_LIMIT)
        return asb_fail(error, EFBIG, "git configuration is limited to %zu bytes",
                        ASB_GIT_CONFIG_LIMIT);
    if (strlen(parser.text) < parser.length)
        return reject(&parser, strlen(parser.text), error);
    if (strncmp(parser.text, "\xef\xbb\xbf", 3) == 0)
        parser.at = 3;
    int result = parse_items(&parser, visit, context, error);
    asb_buffer_release(&parser.header);
    asb_buffer_release(&parser.name);
    asb_buffer_release(&parser.value);
    return result;
}

bool asb_git_item_is(const struct asb_git_item *item, const char *section, const char *name)
{
    return item->name && !item->subsection && strcmp(item->section, section) == 0 &&
           strcmp(item->name, name) == 0;
}

bool asb_git_true(const char *value)
{
    return !value || strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
           strcasecmp(value, "on") == 0 || strtol(value, NULL, 0) != 0;
}

static void write_escaped(struct asb_buffer *out, const char *text, bool value)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            asb_buffer_add_byte(out, '\\');
        if (value && (*text == '\n' || *text == '\t'))
            asb_buffer_add_text(out, *text == '\n' ? "\\n" : "\\t");
        else
            asb_buffer_add_byte(out, *text);
    }
}

void asb_git_write(struct asb_buffer *out, const struct asb_git_item *item)
{
    if (!item->name) {
        asb_buffer_format(out, "[%s%s", item->section, item->subsection ? " \"" : "");
        write_escaped(out, item->subsection ? item->subsection : "", false);
        asb_buffer_add_text(out, item->subsection ? "\"]\n" : "]\n");
    } else if (!item->value) {
        asb_buffer_format(out, "\t%s\n", item->name);
    } else {
        const char *value = item->value;
        bool padded = value[0] && (value[0] == ' ' || value[strlen(value) - 1] == ' ');
        const char *quote = padded || strpbrk(value, "#;\r") ? "\"" : "";

        asb_buffer_format(out, "\t%s = %s", item->name, quote);
        write_escaped(out, value, true);
        asb_buffer_format(out, "%s\n", quote);
    }
}
