/* Moving through the source: blanks, comments, continued lines and fixed words. */
#include "shell/parser.h"

#include <string.h>

enum {
    QUOTED_TOKEN_MAX = 24
};

bool asb_ends_word(char byte)
{
    switch (byte) {
    case '\0':
    case ' ':
    case '\t':
    case '\n':
    case ';':
    case '&':
    case '|':
    case '(':
    case ')':
    case '<':
    case '>':
        return true;
    default:
        return false;
    }
}

static char byte_at(const struct asb_parser *parser, size_t *at)
{
    const char *bytes = parser->source.bytes;
    size_t length = parser->source.length;

    while (*at + 1 < length && bytes[*at] == '\\' && bytes[*at + 1] == '\n')
        *at += 2;
    return *at < length ? bytes[*at] : '\0';
}

char asb_parser_peek(struct asb_parser *parser)
{
    return byte_at(parser, &parser->at);
}

/* Where `text` ends if it is next, else 0. */
static size_t match(struct asb_parser *parser, const char *text)
{
    if (asb_parser_peek(parser) != *text)
        return 0;

    size_t at = parser->at;
    for (; *text; text++, at++)
        if (byte_at(parser, &at) != *text)
            return 0;
    asb_arena_spend(parser->arena, at - parser->at);
    return at;
}

static size_t match_word(struct asb_parser *parser, const char *word)
{
    size_t end = asb_parser_skip_blanks(parser) == *word ? match(parser, word) : 0;
    size_t after = end;

    if (end == 0)
        return 0;

    /* A process substitution continues the word. */
    char next = byte_at(parser, &after);
    after++;
    if ((next == '<' || next == '>') && byte_at(parser, &after) == '(')
        return 0;
    return asb_ends_word(next) ? end : 0;
}

static bool move_to(struct asb_parser *parser, size_t end)
{
    if (end > 0)
        parser->at = end;
    return end > 0;
}

bool asb_parser_sees(struct asb_parser *parser, const char *text)
{
    return match(parser, text) > 0;
}

bool asb_parser_takes(struct asb_parser *parser, const char *text)
{
    return move_to(parser, match(parser, text));
}

bool asb_parser_sees_word(struct asb_parser *parser, const char *word)
{
    return match_word(parser, word) > 0;
}

bool asb_parser_takes_word(struct asb_parser *parser, const char *word)
{
    return move_to(parser, match_word(parser, word));
}

bool asb_parser_sees_bash(struct asb_parser *parser, const char *text)
{
    if (parser->script->posix || !asb_parser_sees(parser, text))
        return false;
    parser->script->divergent = true;
    return true;
}

char asb_parser_skip_blanks(struct asb_parser *parser)
{
    char byte;

    while ((byte = asb_parser_peek(parser)) == ' ' || byte == '\t')
        parser->at++;
    if (byte != '#')
        return byte;
    while (parser->at < parser->source.length && parser->source.bytes[parser->at] != '\n')
        parser->at++;
    return asb_parser_peek(parser);
}

char asb_parser_skip_lines(struct asb_parser *parser)
{
    char byte;

    while ((byte = asb_parser_skip_blanks(parser)) == '\n') {
        parser->at++;
        asb_parse_documents(parser);
    }
    return byte;
}

struct asb_source asb_parser_name(struct asb_parser *parser)
{
    struct asb_source source = parser->source;
    struct asb_draft name = {parser->arena};

    for (;;) {
        char byte = asb_parser_peek(parser);
        size_t start = parser->at;
        bool digit = byte >= '0' && byte <= '9' && name.length > 0;

        parser->at += digit ? 1 : asb_name_length(source.bytes + start, source.length - start);
        struct asb_source piece = asb_source_slice(source, start, parser->at);
        if (name.length == 0 && !asb_parser_sees(parser, "\\") &&
            parser->at == start + piece.length)
            return piece;
        if (piece.length == 0)
            return asb_draft_finish(&name);
        asb_draft_add(&name, piece);
    }
}

struct asb_span asb_parser_span(const struct asb_parser *parser, size_t start)
{
    const char *bytes = parser->source.bytes;
    size_t end = parser->at;

    while (end >= start + 2 && bytes[end - 2] == '\\' && bytes[end - 1] == '\n')
        end -= 2;
    return asb_source_span(parser->source, start, end);
}

/* The word or operator at the cursor, roughly: it is only for messages. */
static size_t token_length(const struct asb_parser *parser)
{
    const char *bytes = parser->source.bytes + parser->at;
    size_t left = parser->source.length - parser->at;
    size_t length = left > 0;

    while (length < left && length < QUOTED_TOKEN_MAX &&
           (asb_ends_word(bytes[0]) ? length < 2 && bytes[1] == bytes[0]
                                    : !asb_ends_word(bytes[length])))
        length++;
    return length;
}

static struct asb_span token_span(const struct asb_parser *parser)
{
    return asb_source_span(parser->source, parser->at, parser->at + token_length(parser));
}

void asb_parser_descend(struct asb_parser *parser)
{
    parser->arena->place = asb_source_span(parser->source, parser->at, parser->at);
    if (++parser->depth > ASB_SHELL_DEPTH_MAX)
        asb_arena_fail(parser->arena, token_span(parser), "it is nested more than %d deep",
                       ASB_SHELL_DEPTH_MAX);
}

struct asb_parser asb_parser_within(struct asb_parser *parser, struct asb_source source)
{
    asb_arena_spend(parser->arena, source.length);
    asb_parser_descend(parser);
    return (struct asb_parser){parser->arena, parser->script, source, .depth = parser->depth--};
}

void asb_parser_expected(struct asb_parser *parser, const char *what)
{
    char byte = asb_parser_skip_blanks(parser);

    if (byte == '\0' || byte == '\n')
        asb_arena_fail(parser->arena, token_span(parser), "expected %s before the end of the %s",
                       what, byte ? "line" : "text");
    asb_arena_fail(parser->arena, token_span(parser), "expected %s, not '%.*s'", what,
                   (int)token_length(parser), parser->source.bytes + parser->at);
}

void asb_parser_unclosed(struct asb_parser *parser, size_t start, const char *opener)
{
    asb_arena_fail(parser->arena, asb_source_span(parser->source, start, start + strlen(opener)),
                   "this %s is never closed", opener);
}
