/* Redirections, and the here-documents whose text comes after the line that names them. */
#include "shell/parser.h"

#include <string.h>

struct asb_document {
    struct asb_document *next;
    struct asb_redirect *redirect;
    const char *delimiter;
    bool quoted;
    bool strips_tabs;
};

/* Longest first. */
static const struct redirect_operator {
    const char *text;
    enum asb_redirect_kind kind;
    bool document;
} operators[] = {
    {"<<<", ASB_REDIRECT_TEXT},   {"<<-", ASB_REDIRECT_TEXT, true}, {"<<", ASB_REDIRECT_TEXT, true},
    {"<&", ASB_REDIRECT_COPY_IN}, {"<>", ASB_REDIRECT_UPDATE},      {"<", ASB_REDIRECT_READ},
    {">>", ASB_REDIRECT_WRITE},   {">&", ASB_REDIRECT_COPY_OUT},    {">|", ASB_REDIRECT_WRITE},
    {">", ASB_REDIRECT_WRITE},    {"&>>", ASB_REDIRECT_WRITE},      {"&>", ASB_REDIRECT_WRITE},
};

/* Takes the 2 of 2> or the {name} of {name}>. Returns whether it names standard input. */
static bool take_descriptor(struct asb_parser *parser)
{
    size_t start = parser->at;
    bool zero = true;
    char byte;

    if (asb_parser_takes(parser, "{")) {
        if (asb_parser_name(parser).length == 0 || !asb_parser_takes(parser, "}"))
            parser->at = start;
        return false;
    }
    for (; (byte = asb_parser_peek(parser)) >= '0' && byte <= '9'; parser->at++)
        zero &= byte == '0';
    return zero;
}

static const struct redirect_operator *take_operator(struct asb_parser *parser, bool numbered)
{
    char byte = asb_parser_peek(parser);

    if (byte == '&' ? numbered || !asb_parser_sees_bash(parser, "&>") : byte != '<' && byte != '>')
        return NULL;
    if (asb_parser_sees(parser, "<(") || asb_parser_sees(parser, ">("))
        return NULL;
    for (size_t i = 0; i < ASB_COUNT(operators); i++)
        if (asb_parser_takes(parser, operators[i].text))
            return &operators[i];
    return NULL;
}

static void await_document(struct asb_parser *parser, struct asb_redirect *redirect,
                           bool strips_tabs)
{
    struct asb_document *document = asb_arena_take(parser->arena, sizeof *document);

    document->delimiter = asb_word_text(parser->arena, redirect->word, &document->quoted);
    if (!document->delimiter || strpbrk(document->delimiter, ASB_UNKNOWN_TEXT ASB_HOME_TEXT))
        asb_arena_fail(parser->arena, redirect->word->span,
                       "a here-document's delimiter must be plain text");
    document->redirect = redirect;
    document->strips_tabs = strips_tabs;
    document->next = parser->documents;
    parser->documents = document;
}

struct asb_redirect *asb_parse_redirect(struct asb_parser *parser)
{
    asb_parser_skip_blanks(parser);

    size_t start = parser->at;
    bool zero = take_descriptor(parser);
    bool numbered = parser->at > start;
    const struct redirect_operator *found = take_operator(parser, numbered);

    if (!found) {
        parser->at = start;
        return NULL;
    }

    struct asb_redirect *redirect = asb_arena_take(parser->arena, sizeof *redirect);
    redirect->kind = found->kind;
    redirect->standard_input = zero && (numbered || found->text[0] == '<');
    redirect->word = asb_parse_word(parser);
    if (!redirect->word)
        asb_parser_expected(parser, found->document ? "a delimiter" : "a file name");
    redirect->span = asb_parser_span(parser, start);
    if (found->document)
        await_document(parser, redirect, found->text[2] == '-');
    return redirect;
}

/* Adds the next line to `text`, with its newline. Unless quoted, it may be continued. */
static void take_line(struct asb_parser *parser, const struct asb_document *document,
                      struct asb_draft *text)
{
    struct asb_source source = parser->source;

    while (document->strips_tabs && parser->at < source.length && source.bytes[parser->at] == '\t')
        parser->at++;

    size_t start = parser->at;
    while (parser->at < source.length) {
        char byte = source.bytes[parser->at++];

        if (byte == '\n')
            break;
        if (byte != '\\' || document->quoted || parser->at == source.length)
            continue;
        if (source.bytes[parser->at++] == '\n') {
            asb_draft_add(text, asb_source_slice(source, start, parser->at - 2));
            start = parser->at;
        }
    }
    asb_draft_add(text, asb_source_slice(source, start, parser->at));
}

/* As in bash, the end of the source also ends a document. */
static struct asb_source take_text(struct asb_parser *parser, const struct asb_document *document)
{
    struct asb_draft text = {parser->arena};
    size_t size = strlen(document->delimiter);

    while (parser->at < parser->source.length) {
        size_t kept = text.length;

        take_line(parser, document, &text);

        struct asb_source line = asb_source_slice(asb_draft_finish(&text), kept, text.length);
        if (line.length < size || memcmp(line.bytes, document->delimiter, size) != 0)
            continue;

        size_t rest = line.length - size;
        bool alone = rest == 0 || line.bytes[size] == '\n';
        /* Inside $(...), bash lets the closing bracket share the delimiter's line. */
        if (!alone && !(parser->in_substitution && memchr(line.bytes + size, ')', rest)))
            continue;
        if (!alone &&
            memcmp(parser->source.bytes + parser->at - rest, line.bytes + size, rest) != 0)
            asb_arena_fail(parser->arena, asb_source_span(line, 0, line.length),
                           "a here-document's last line must not be continued");
        parser->at -= alone ? 0 : rest;
        text.length = kept;
        break;
    }
    return asb_draft_finish(&text);
}

void asb_parse_documents(struct asb_parser *parser)
{
    struct asb_document *oldest = NULL;

    while (parser->documents) {
        struct asb_document *document = parser->documents;

        parser->documents = document->next;
        document->next = oldest;
        oldest = document;
    }
    for (const struct asb_document *document = oldest; document; document = document->next) {
        struct asb_parser inner = asb_parser_within(parser, take_text(parser, document));

        document->redirect->word = asb_parse_document_text(&inner, document->quoted);
    }
}
