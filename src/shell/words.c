/* Words: quoting, and the substitutions inside them. */
#include "shell/parser.h"

#include <string.h>

enum single_quotes {
    SINGLE_PLAIN, /* just a letter */
    SINGLE_QUOTES,
    SINGLE_PAIRS, /* they hide a closing bracket, but what they hold is still expanded */
};

/* How bytes are read in one kind of place. */
struct setting {
    const char *stops;
    const char *brackets;  /* an opening and a closing one; no stop counts between them */
    const char *escapable; /* what a backslash quotes; NULL for everything */
    enum single_quotes single;
    bool quoted;
    bool double_quotes;
    bool processes;
    bool patterns; /* the opening bracket counts only as in @(a|b) */
};

static const struct setting in_word = {
    " \t\n;&|()<>",  "()", NULL, SINGLE_QUOTES, .double_quotes = true, .processes = true,
    .patterns = true};
static const struct setting in_regex = {
    " \t\n;&)<>", "()", NULL, SINGLE_QUOTES, .double_quotes = true, .processes = true};
static const struct setting in_operand = {
    "}", NULL, NULL, SINGLE_QUOTES, .double_quotes = true, .processes = true};
static const struct setting in_quoted_operand = {
    "}", NULL, NULL, SINGLE_PAIRS, .quoted = true, .double_quotes = true};
static const struct setting in_arithmetic = {")",          "()",           NULL,
                                             SINGLE_PAIRS, .quoted = true, .double_quotes = true};
static const struct setting in_subscript = {"]",          "[]",           NULL,
                                            SINGLE_PAIRS, .quoted = true, .double_quotes = true};
static const struct setting in_braced_subscript = {
    "]}", "[]", NULL, SINGLE_PAIRS, .quoted = true, .double_quotes = true};
static const struct setting in_quotes = {"\"", NULL, "$`\"\\", SINGLE_PLAIN, .quoted = true};
static const struct setting in_document = {"", NULL, "$`\\", SINGLE_PLAIN, .quoted = true};

struct builder {
    struct asb_word *word;
    struct asb_part *last;
};

static void scan(struct asb_parser *parser, struct builder *builder, const struct setting *setting);

static struct builder begin(struct asb_parser *parser)
{
    return (struct builder){asb_arena_take(parser->arena, sizeof(struct asb_word))};
}

static struct asb_part *add_part(struct asb_parser *parser, struct builder *builder,
                                 enum asb_part_kind kind, bool quoted)
{
    struct asb_part *part = asb_arena_take(parser->arena, sizeof *part);

    part->kind = kind;
    part->quoted = quoted;
    part->text.bytes = "";
    *(builder->last ? &builder->last->next : &builder->word->parts) = part;
    builder->last = part;
    return part;
}

static void add_text(struct asb_parser *parser, struct builder *builder, struct asb_source text,
                     bool quoted)
{
    struct asb_part *last = builder->last;

    if (last && last->kind == ASB_PART_TEXT && last->quoted == quoted && last->text.length == 0)
        last->text = text;
    else if (last && last->kind == ASB_PART_TEXT && last->quoted == quoted &&
             last->text.places + last->text.length == text.places)
        last->text.length += text.length;
    else
        add_part(parser, builder, ASB_PART_TEXT, quoted)->text = text;
}

static struct asb_source take_bytes(struct asb_parser *parser, size_t count)
{
    parser->at += count;
    return asb_source_slice(parser->source, parser->at - count, parser->at);
}

static struct asb_word *scan_word(struct asb_parser *parser, const struct setting *setting)
{
    struct builder builder = begin(parser);
    size_t start = parser->at;

    scan(parser, &builder, setting);
    builder.word->span = asb_parser_span(parser, start);
    return builder.word;
}

static void close_with(struct asb_parser *parser, const char *closer, size_t start,
                       const char *opener)
{
    if (asb_parser_takes(parser, closer))
        return;
    if (asb_parser_peek(parser) == '\0')
        asb_parser_unclosed(parser, start, opener);
    asb_parser_expected(parser, closer);
}

/* Takes a pair of the quotes at the cursor, and returns what lies between them. */
static struct asb_source take_quoted(struct asb_parser *parser, const char *quote, bool escapes)
{
    struct asb_source source = parser->source;
    size_t start = parser->at;
    size_t end = start + 1;

    while (end < source.length && source.bytes[end] != *quote)
        end += escapes && source.bytes[end] == '\\' ? 2 : 1;
    if (end >= source.length)
        asb_parser_unclosed(parser, start, quote);
    parser->at = end + 1;
    return asb_source_slice(source, start + 1, end);
}

static void scan_single_quotes(struct asb_parser *parser, struct builder *builder,
                               const struct setting *setting)
{
    struct asb_source text = take_quoted(parser, "'", false);

    if (setting->single == SINGLE_QUOTES) {
        add_text(parser, builder, text, true);
        return;
    }

    struct asb_parser inner = asb_parser_within(parser, text);
    scan(&inner, builder, &in_document);
}

static void scan_double_quotes(struct asb_parser *parser, struct builder *builder)
{
    size_t start = parser->at++;

    if (asb_parser_peek(parser) == '"')
        add_text(parser, builder, take_bytes(parser, 0), true);
    scan(parser, builder, &in_quotes);
    close_with(parser, "\"", start, "\"");
}

static void scan_backslash(struct asb_parser *parser, struct builder *builder,
                           const struct setting *setting)
{
    size_t next = parser->at + 1;

    if (next < parser->source.length &&
        (!setting->escapable || strchr(setting->escapable, parser->source.bytes[next])))
        parser->at++;
    add_text(parser, builder, take_bytes(parser, 1), true);
}

static void scan_backquotes(struct asb_parser *parser, struct builder *builder,
                            const struct setting *setting)
{
    struct asb_part *part = add_part(parser, builder, ASB_PART_COMMAND, setting->quoted);
    const char *escapable = setting == &in_quotes ? in_quotes.escapable : in_document.escapable;
    size_t start = parser->at;
    struct asb_source raw = take_quoted(parser, "`", true);
    struct asb_draft text = {parser->arena};

    for (size_t at = 0; at < raw.length; at++) {
        size_t first = at;

        if (raw.bytes[at] == '\\' && raw.bytes[at + 1] == '\n') {
            at++;
            continue;
        }
        if (raw.bytes[at] == '\\' && strchr(escapable, raw.bytes[at + 1]))
            at++;
        asb_draft_add_byte(&text, raw.bytes[at], asb_source_span(raw, first, at + 1));
    }

    struct asb_parser inner = asb_parser_within(parser, asb_draft_finish(&text));
    part->body = asb_parse_all(&inner);
    part->span = asb_parser_span(parser, start);
}

/* The commands after an opener that began at `start`. They have here-documents of their own. */
static struct asb_node *parse_substitution(struct asb_parser *parser, size_t start,
                                           const char *opener, const char *closer)
{
    struct asb_document *documents = parser->documents;
    bool in_substitution = parser->in_substitution;

    parser->documents = NULL;
    parser->in_substitution = true;

    struct asb_node *body = asb_parse_list(parser);
    if (parser->documents)
        asb_parser_expected(parser, "the here-document's text");
    close_with(parser, closer, start, opener);
    parser->documents = documents;
    parser->in_substitution = in_substitution;
    return body;
}

static void scan_process(struct asb_parser *parser, struct builder *builder)
{
    size_t start = parser->at;
    bool in = asb_parser_takes(parser, "<(") || !asb_parser_takes(parser, ">(");
    struct asb_part *part =
        add_part(parser, builder, in ? ASB_PART_PROCESS_IN : ASB_PART_PROCESS_OUT, true);

    part->body = parse_substitution(parser, start, in ? "<(" : ">(", ")");
    part->span = asb_parser_span(parser, start);
}

/* Tells ((1 + 2)) from ((a); b) as bash does: by what follows the first unmatched bracket. */
static bool closes_twice(struct asb_parser *parser)
{
    size_t start = parser->at;
    size_t open = 0;
    char quote = '\0';
    char byte;

    while ((byte = asb_parser_peek(parser)) && (quote || open > 0 || byte != ')')) {
        parser->at++;
        if (byte == '\\' && quote != '\'' && parser->at < parser->source.length)
            parser->at++;
        else if (quote)
            quote = byte == quote ? '\0' : quote;
        else if (byte == '\'' || byte == '"' || byte == '`')
            quote = byte;
        else
            open += (byte == '(') - (byte == ')');
    }

    bool twice = asb_parser_sees(parser, "))");
    asb_arena_spend(parser->arena, parser->at - start);
    parser->at = start;
    return twice;
}

struct asb_word *asb_parse_arithmetic(struct asb_parser *parser)
{
    size_t start = parser->at;

    if (!asb_parser_takes(parser, "((") || !closes_twice(parser)) {
        parser->at = start;
        return NULL;
    }

    struct asb_word *expression = scan_word(parser, &in_arithmetic);
    close_with(parser, "))", start, "((");
    return expression;
}

static struct asb_source take_parameter_name(struct asb_parser *parser, bool braced)
{
    char byte = asb_parser_peek(parser);
    size_t digits = 0;

    while (parser->at + digits < parser->source.length && (braced || digits == 0) &&
           parser->source.bytes[parser->at + digits] >= '0' &&
           parser->source.bytes[parser->at + digits] <= '9')
        digits++;
    if (digits > 0)
        return take_bytes(parser, digits);

    /* In ${$(command)}, the second dollar starts a substitution. */
    bool nested = braced && (asb_parser_sees(parser, "$(") || asb_parser_sees(parser, "${"));
    if (byte && strchr("@*#?-$!", byte) && !nested)
        return take_bytes(parser, 1);
    return asb_parser_name(parser);
}

static void parse_braced(struct asb_parser *parser, struct asb_part *part, size_t start)
{
    char byte = asb_parser_peek(parser);

    /* Since bash 5.3, ${ command; } and ${| command; } are substitutions. */
    if (byte == ' ' || byte == '\t' || byte == '\n' || asb_parser_takes(parser, "|")) {
        part->kind = ASB_PART_COMMAND;
        part->braced = true;
        part->body = parse_substitution(parser, start, "${", "}");
        return;
    }
    part->braced = true;
    part->indirect = asb_parser_takes(parser, "!") || asb_parser_takes(parser, "#");
    part->text = take_parameter_name(parser, true);
    if (asb_parser_takes(parser, "[")) {
        part->subscript = scan_word(parser, &in_braced_subscript);
        asb_parser_takes(parser, "]");
    }
    if (asb_parser_peek(parser) != '}')
        part->words = scan_word(parser, part->quoted ? &in_quoted_operand : &in_operand);
    close_with(parser, "}", start, "${");
}

/* Returns false if the dollar before the cursor, at `start`, is only a letter. */
static bool parse_expansion(struct asb_parser *parser, struct asb_part *part, size_t start)
{
    if ((part->words = asb_parse_arithmetic(parser))) {
        part->kind = ASB_PART_ARITHMETIC;
    } else if (asb_parser_takes(parser, "(")) {
        part->kind = ASB_PART_COMMAND;
        part->body = parse_substitution(parser, start, "$(", ")");
    } else if (asb_parser_sees_bash(parser, "[")) {
        parser->at++;
        part->kind = ASB_PART_ARITHMETIC;
        part->words = scan_word(parser, &in_subscript);
        close_with(parser, "]", start, "$[");
    } else if (asb_parser_takes(parser, "{")) {
        parse_braced(parser, part, start);
    } else {
        part->text = take_parameter_name(parser, false);
        return part->text.length > 0;
    }
    return true;
}

static void scan_dollar(struct asb_parser *parser, struct builder *builder,
                        const struct setting *setting)
{
    struct asb_part part = {.kind = ASB_PART_PARAMETER, .quoted = setting->quoted};
    size_t start = parser->at;
    struct asb_source dollar = take_bytes(parser, 1);

    if (setting->single != SINGLE_PLAIN && asb_parser_sees_bash(parser, "'")) {
        struct asb_source text = asb_source_unescape(parser->arena, take_quoted(parser, "'", true));
        struct asb_parser inner = asb_parser_within(parser, text);

        if (setting->single == SINGLE_PAIRS)
            scan(&inner, builder, &in_document);
        else
            add_text(parser, builder, text, true);
    } else if (setting->double_quotes && asb_parser_sees_bash(parser, "\"")) {
        scan_double_quotes(parser, builder);
    } else if (parse_expansion(parser, &part, start)) {
        part.span = asb_parser_span(parser, start);
        *add_part(parser, builder, part.kind, part.quoted) = part;
    } else {
        add_text(parser, builder, dollar, setting->quoted);
    }
}

/* Takes the quoting or substitution that `byte` starts, if it starts one. */
static bool scan_special(struct asb_parser *parser, struct builder *builder,
                         const struct setting *setting, char byte)
{
    if (byte == '\\')
        scan_backslash(parser, builder, setting);
    else if (byte == '$')
        scan_dollar(parser, builder, setting);
    else if (byte == '`')
        scan_backquotes(parser, builder, setting);
    else if (byte == '\'' && setting->single != SINGLE_PLAIN)
        scan_single_quotes(parser, builder, setting);
    else if (byte == '"' && setting->double_quotes)
        scan_double_quotes(parser, builder);
    else if (setting->processes && asb_parser_sees(parser, byte == '<' ? "<(" : ">("))
        scan_process(parser, builder);
    else
        return false;
    return true;
}

static bool follows_pattern_operator(const struct builder *builder)
{
    const struct asb_part *last = builder->last;

    return last && last->kind == ASB_PART_TEXT && !last->quoted &&
           strchr("?*+@!", last->text.bytes[last->text.length - 1]);
}

/* How many bytes at the cursor mean nothing in any setting. */
static size_t plain_length(const struct asb_parser *parser)
{
    size_t at = parser->at;

    for (; at < parser->source.length; at++) {
        unsigned char byte = (unsigned char)parser->source.bytes[at];

        if (!(byte >= '*' && byte <= ':') && !((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'))
            break;
    }
    return at - parser->at;
}

static void scan(struct asb_parser *parser, struct builder *builder, const struct setting *setting)
{
    const char *brackets = setting->brackets ? setting->brackets : "\0";
    size_t open = 0;
    char byte;

    asb_parser_descend(parser);
    while ((byte = asb_parser_peek(parser))) {
        size_t plain = plain_length(parser);

        if (plain == 0 && scan_special(parser, builder, setting, byte))
            continue;
        if (byte == brackets[0] &&
            (!setting->patterns || open > 0 || follows_pattern_operator(builder)))
            open++;
        else if (byte == brackets[1] && open > 0)
            open--;
        else if (plain == 0 && open == 0 && strchr(setting->stops, byte))
            break;
        add_text(parser, builder, take_bytes(parser, plain ? plain : 1), setting->quoted);
    }
    if (open > 0)
        asb_parser_expected(parser, brackets + 1);
    parser->depth--;
}

static bool starts_word(struct asb_parser *parser)
{
    return !asb_ends_word(asb_parser_skip_blanks(parser)) || asb_parser_sees(parser, "<(") ||
           asb_parser_sees(parser, ">(");
}

struct asb_word *asb_parse_word(struct asb_parser *parser)
{
    return starts_word(parser) ? scan_word(parser, &in_word) : NULL;
}

struct asb_word *asb_parse_regex(struct asb_parser *parser)
{
    if (starts_word(parser) || asb_parser_sees(parser, "(") || asb_parser_sees(parser, "|"))
        return scan_word(parser, &in_regex);
    return NULL;
}

static void scan_array(struct asb_parser *parser, struct builder *builder)
{
    struct asb_part *part = add_part(parser, builder, ASB_PART_ARRAY, false);
    size_t start = parser->at++;

    asb_parser_skip_lines(parser);
    for (struct asb_word **tail = &part->words; (*tail = asb_parse_word(parser));
         tail = &(*tail)->next)
        asb_parser_skip_lines(parser);
    close_with(parser, ")", start, "(");
    part->span = asb_parser_span(parser, start);
}

struct asb_word *asb_parse_assignment_or_word(struct asb_parser *parser, bool starts_command)
{
    if (!starts_word(parser))
        return NULL;

    struct builder builder = begin(parser);
    struct asb_word *word = builder.word;
    size_t start = parser->at;
    struct asb_source name = asb_parser_name(parser);
    size_t bracket = parser->at;

    if (name.length > 0 && starts_command && asb_parser_sees_bash(parser, "[")) {
        parser->at++;
        word->subscript = scan_word(parser, &in_subscript);
        close_with(parser, "]", bracket, "[");
    }
    word->appends = name.length > 0 && asb_parser_takes(parser, "+=");
    if (word->appends || (name.length > 0 && asb_parser_takes(parser, "="))) {
        word->name = asb_arena_copy(parser->arena, name.bytes, name.length);
        if (asb_parser_peek(parser) == '(')
            scan_array(parser, &builder);
    } else if (word->subscript) {
        /* Bash keeps the brackets and all between them in one word, which is then a pattern. */
        add_text(parser, &builder, name, false);
        add_part(parser, &builder, ASB_PART_ARITHMETIC, false)->words = word->subscript;
        builder.last->span = asb_parser_span(parser, bracket);
        word->subscript = NULL;
    } else {
        parser->at = start;
    }
    scan(parser, &builder, &in_word);
    word->span = asb_parser_span(parser, start);
    return word;
}

struct asb_word *asb_parse_document_text(struct asb_parser *parser, bool quoted)
{
    if (!quoted)
        return scan_word(parser, &in_document);

    struct builder builder = begin(parser);
    add_text(parser, &builder, take_bytes(parser, parser->source.length), true);
    builder.word->span = asb_parser_span(parser, 0);
    return builder.word;
}

const char *asb_word_text(struct asb_arena *arena, const struct asb_word *word, bool *quoted)
{
    struct asb_draft text = {arena};

    for (const struct asb_part *part = word->parts; part; part = part->next) {
        if (part->kind != ASB_PART_TEXT)
            return NULL;
        *quoted |= part->quoted;
        asb_draft_add(&text, part->text);
    }
    return asb_draft_finish(&text).bytes;
}
