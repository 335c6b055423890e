/* The expressions of [[ ... ]]. Only their operands are kept. */
#include "shell/parser.h"

#include <string.h>

#define UNARY_LETTERS "abcdefghknoprstuvwxzGLNORS"
#define BINARY_OPERATORS "= == != =~ -eq -ne -lt -le -gt -ge -nt -ot -ef"

static struct asb_word **parse_expression(struct asb_parser *parser, struct asb_word **tail);

static struct asb_word **parse_operand(struct asb_parser *parser, struct asb_word **tail,
                                       bool regex)
{
    if (!asb_parser_sees_word(parser, "]]"))
        *tail = regex ? asb_parse_regex(parser) : asb_parse_word(parser);
    if (!*tail)
        asb_parser_expected(parser, "an operand");
    return &(*tail)->next;
}

/* The word's text if it could be an operator, else "". */
static const char *operator_text(struct asb_parser *parser, const struct asb_word *word)
{
    bool quoted = false;
    const char *text = word ? asb_word_text(parser->arena, word, &quoted) : NULL;

    return text && !quoted ? text : "";
}

static struct asb_word **parse_comparison(struct asb_parser *parser, struct asb_word **tail)
{
    struct asb_word **rest = parse_operand(parser, tail, false);
    const char *first = operator_text(parser, *tail);

    if (strlen(first) == 2 && first[0] == '-' && strchr(UNARY_LETTERS, first[1]))
        return parse_operand(parser, rest, false);
    if (asb_parser_sees_word(parser, "]]") || asb_parser_sees(parser, "&&") ||
        asb_parser_sees(parser, "||") || asb_parser_sees(parser, ")"))
        return rest;
    if (asb_parser_takes(parser, "<") || asb_parser_takes(parser, ">"))
        return parse_operand(parser, rest, false);

    size_t start = parser->at;
    const char *second = operator_text(parser, asb_parse_word(parser));
    if (!asb_name_among(second, BINARY_OPERATORS)) {
        parser->at = start;
        asb_parser_expected(parser, "an operator or ]]");
    }
    return parse_operand(parser, rest, strcmp(second, "=~") == 0);
}

static struct asb_word **parse_term(struct asb_parser *parser, struct asb_word **tail)
{
    do
        asb_parser_skip_lines(parser);
    while (asb_parser_takes_word(parser, "!"));
    if (!asb_parser_takes(parser, "("))
        return parse_comparison(parser, tail);
    tail = parse_expression(parser, tail);
    if (!asb_parser_takes(parser, ")"))
        asb_parser_expected(parser, ")");
    return tail;
}

static struct asb_word **parse_expression(struct asb_parser *parser, struct asb_word **tail)
{
    asb_parser_descend(parser);
    do {
        tail = parse_term(parser, tail);
        asb_parser_skip_lines(parser);
    } while (asb_parser_takes(parser, "&&") || asb_parser_takes(parser, "||"));
    parser->depth--;
    return tail;
}

struct asb_word *asb_parse_condition(struct asb_parser *parser)
{
    struct asb_word *operands = NULL;

    parse_expression(parser, &operands);
    if (!asb_parser_takes_word(parser, "]]"))
        asb_parser_expected(parser, "]]");
    return operands;
}
