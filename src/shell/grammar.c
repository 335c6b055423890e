/* Commands, by recursive descent. */
#include "shell/parser.h"

#include <string.h>

/* Builtins whose arguments may be assignments, arrays included. */
#define DECLARING_BUILTINS "declare export local readonly typeset"

static struct asb_node *parse_command(struct asb_parser *parser);
static struct asb_node *parse_compound(struct asb_parser *parser);

static struct asb_node *new_node(struct asb_parser *parser, enum asb_node_kind kind)
{
    struct asb_node *node = asb_arena_take(parser->arena, sizeof *node);

    node->kind = kind;
    return node;
}

static void expect_word(struct asb_parser *parser, const char *word)
{
    if (!asb_parser_takes_word(parser, word))
        asb_parser_expected(parser, word);
}

static void expect(struct asb_parser *parser, const char *text)
{
    asb_parser_skip_blanks(parser);
    if (!asb_parser_takes(parser, text))
        asb_parser_expected(parser, text);
}

static struct asb_word *expect_operand(struct asb_parser *parser, const char *what)
{
    struct asb_word *word = asb_parse_word(parser);

    if (!word)
        asb_parser_expected(parser, what);
    return word;
}

static const char *name_of(struct asb_parser *parser, const struct asb_word *word)
{
    bool quoted = false;
    const char *name = asb_word_text(parser->arena, word, &quoted);

    if (!name || quoted)
        asb_arena_fail(parser->arena, word->span, "a name must be plain text");
    return name;
}

static bool sees_closer(struct asb_parser *parser)
{
    static const char *const closers[] = {"then", "else", "elif", "fi", "do", "done", "esac", "}"};
    char byte = asb_parser_skip_blanks(parser);

    if (byte == '\0' || byte == ')' || byte == ';')
        return true;
    for (size_t i = 0; i < ASB_COUNT(closers); i++)
        if (byte == closers[i][0] && asb_parser_sees_word(parser, closers[i]))
            return true;
    return false;
}

/* A list that must hold a command. */
static struct asb_node *parse_body(struct asb_parser *parser)
{
    struct asb_node *list = asb_parse_list(parser);

    if (!list->children)
        asb_parser_expected(parser, "a command");
    return list;
}

static void parse_group(struct asb_parser *parser, struct asb_node *node)
{
    node->children = parse_body(parser);
    expect_word(parser, "}");
}

static void parse_if(struct asb_parser *parser, struct asb_node *node)
{
    struct asb_node **tail = &node->children;

    do {
        *tail = parse_body(parser);
        expect_word(parser, "then");
        (*tail)->next = parse_body(parser);
        tail = &(*tail)->next->next;
    } while (asb_parser_takes_word(parser, "elif"));
    if (asb_parser_takes_word(parser, "else"))
        *tail = parse_body(parser);
    expect_word(parser, "fi");
}

static struct asb_node *parse_do(struct asb_parser *parser)
{
    expect_word(parser, "do");

    struct asb_node *body = parse_body(parser);
    expect_word(parser, "done");
    return body;
}

static void parse_while(struct asb_parser *parser, struct asb_node *node)
{
    node->children = parse_body(parser);
    node->children->next = parse_do(parser);
}

static void parse_for(struct asb_parser *parser, struct asb_node *node)
{
    asb_parser_skip_blanks(parser);
    if ((node->words = asb_parse_arithmetic(parser))) {
        node->kind = ASB_NODE_LOOP;
    } else {
        node->name = name_of(parser, expect_operand(parser, "a variable's name"));
        asb_parser_skip_lines(parser);
        node->listed = asb_parser_takes_word(parser, "in");
    }
    for (struct asb_word **tail = &node->words; node->listed && (*tail = asb_parse_word(parser));)
        tail = &(*tail)->next;
    if (asb_parser_skip_blanks(parser) == ';')
        parser->at++;
    asb_parser_skip_lines(parser);
    if (asb_parser_takes_word(parser, "{"))
        parse_group(parser, node);
    else
        node->children = parse_do(parser);
}

static void parse_select(struct asb_parser *parser, struct asb_node *node)
{
    node->chooses = true;
    parse_for(parser, node);
}

static void parse_case(struct asb_parser *parser, struct asb_node *node)
{
    struct asb_node **branches = &node->children;
    struct asb_word *last = expect_operand(parser, "a word");

    node->words = last;
    asb_parser_skip_lines(parser);
    expect_word(parser, "in");
    do {
        asb_parser_skip_lines(parser);
        if (asb_parser_sees_word(parser, "esac"))
            break;
        asb_parser_takes(parser, "(");
        do {
            last->next = expect_operand(parser, "a pattern");
            last = last->next;
            asb_parser_skip_blanks(parser);
        } while (asb_parser_takes(parser, "|"));
        expect(parser, ")");
        *branches = asb_parse_list(parser);
        branches = &(*branches)->next;
    } while (asb_parser_takes(parser, ";;&") || asb_parser_takes(parser, ";;") ||
             asb_parser_takes(parser, ";&"));
    expect_word(parser, "esac");
}

static void parse_function_body(struct asb_parser *parser, struct asb_node *node)
{
    asb_parser_skip_lines(parser);
    node->kind = ASB_NODE_FUNCTION;
    node->children = parse_compound(parser);
    if (!node->children)
        asb_parser_expected(parser, "the function's body");
}

static struct asb_node *parse_function(struct asb_parser *parser)
{
    struct asb_node *node = new_node(parser, ASB_NODE_FUNCTION);
    struct asb_word *name = expect_operand(parser, "the function's name");

    node->name = name_of(parser, name);
    node->span = name->span;
    asb_parser_skip_blanks(parser);

    /* A bracket starts either "()" or a body that is a subshell. */
    size_t bracket = parser->at;
    if (asb_parser_takes(parser, "("))
        parser->at = asb_parser_skip_blanks(parser) == ')' ? parser->at + 1 : bracket;
    parse_function_body(parser, node);
    return node;
}

static struct asb_node *parse_coprocess(struct asb_parser *parser)
{
    struct asb_node *node = new_node(parser, ASB_NODE_SUBSHELL);

    node->children = parse_compound(parser);

    /* A first word is the coprocess's name only if a compound command follows. */
    size_t start = parser->at;
    if (!node->children && asb_parser_name(parser).length > 0 &&
        asb_ends_word(asb_parser_peek(parser)))
        node->children = parse_compound(parser);
    if (!node->children) {
        parser->at = start;
        asb_parser_descend(parser);
        node->children = parse_command(parser);
        parser->depth--;
    }
    node->span = node->children->span;
    return node;
}

static struct asb_node *parse_bracketed(struct asb_parser *parser)
{
    struct asb_node *node = new_node(parser, ASB_NODE_ARITHMETIC);

    if (asb_parser_sees_bash(parser, "((") && (node->words = asb_parse_arithmetic(parser)))
        return node;
    parser->at++;
    node->kind = ASB_NODE_SUBSHELL;
    node->children = parse_body(parser);
    expect(parser, ")");
    return node;
}

/* NULL if no compound command is next. */
static struct asb_node *parse_compound(struct asb_parser *parser)
{
    static const struct {
        const char *word;
        enum asb_node_kind kind;
        void (*parse)(struct asb_parser *parser, struct asb_node *node);
    } compounds[] = {
        {"{", ASB_NODE_LIST, parse_group},     {"if", ASB_NODE_IF, parse_if},
        {"while", ASB_NODE_LOOP, parse_while}, {"until", ASB_NODE_LOOP, parse_while},
        {"for", ASB_NODE_FOR, parse_for},      {"select", ASB_NODE_FOR, parse_select},
        {"case", ASB_NODE_CASE, parse_case},
    };
    char byte = asb_parser_skip_blanks(parser);
    size_t start = parser->at;
    struct asb_node *node = byte == '(' ? parse_bracketed(parser) : NULL;

    if (!node && asb_parser_sees_bash(parser, "[[") && asb_parser_takes_word(parser, "[[")) {
        node = new_node(parser, ASB_NODE_TEST);
        node->words = asb_parse_condition(parser);
    }
    for (size_t i = 0; !node && i < ASB_COUNT(compounds); i++) {
        if (byte == compounds[i].word[0] && asb_parser_takes_word(parser, compounds[i].word)) {
            node = new_node(parser, compounds[i].kind);
            compounds[i].parse(parser, node);
        }
    }
    if (!node)
        return NULL;
    node->span = asb_parser_span(parser, start);
    for (struct asb_redirect **tail = &node->redirects; (*tail = asb_parse_redirect(parser));)
        tail = &(*tail)->next;
    return node;
}

static bool declares(struct asb_parser *parser, const struct asb_word *word)
{
    bool quoted = false;
    const char *name = asb_word_text(parser->arena, word, &quoted);

    return name && !quoted && asb_name_among(name, DECLARING_BUILTINS);
}

static struct asb_node *parse_simple(struct asb_parser *parser)
{
    struct asb_node *node = new_node(parser, ASB_NODE_SIMPLE);
    struct asb_word **assignments = &node->assignments;
    struct asb_word **words = &node->words;
    struct asb_redirect **redirects = &node->redirects;
    size_t start = parser->at;
    bool assigning = true;

    for (;; node->span = asb_parser_span(parser, start)) {
        if ((*redirects = asb_parse_redirect(parser))) {
            redirects = &(*redirects)->next;
            continue;
        }

        struct asb_word *word =
            assigning ? asb_parse_assignment_or_word(parser, !node->words) : asb_parse_word(parser);
        if (!word)
            break;
        if (!node->words && word->name) {
            *assignments = word;
            assignments = &word->next;
            continue;
        }
        if (!node->words)
            assigning = declares(parser, word);
        *words = word;
        words = &word->next;
    }

    bool bare = !node->assignments && !node->redirects;
    if (bare && !node->words)
        asb_parser_expected(parser, "a command");
    if (bare && !node->words->next && asb_parser_takes(parser, "(")) {
        expect(parser, ")");
        node->name = name_of(parser, node->words);
        node->words = NULL;
        parse_function_body(parser, node);
    }
    return node;
}

static struct asb_node *parse_command(struct asb_parser *parser)
{
    struct asb_node *node = parse_compound(parser);

    if (node)
        return node;
    if (asb_parser_takes_word(parser, "function"))
        return parse_function(parser);
    if (asb_parser_takes_word(parser, "coproc"))
        return parse_coprocess(parser);
    if (sees_closer(parser) || asb_parser_sees_word(parser, "in") ||
        asb_parser_sees_word(parser, "!") ||
        (!parser->script->posix && asb_parser_sees_word(parser, "]]")))
        asb_parser_expected(parser, "a command");
    return parse_simple(parser);
}

/* Takes the keyword "time". With other options than its own, the program is meant. */
static bool take_time(struct asb_parser *parser)
{
    size_t start = parser->at;

    if (!asb_parser_takes_word(parser, "time"))
        return false;
    asb_parser_takes_word(parser, "-p");
    if (asb_parser_takes_word(parser, "--") || asb_parser_skip_blanks(parser) != '-')
        return true;
    parser->at = start;
    return false;
}

/* Makes a node of `kind` out of `first` and its successors, unless it has none. */
static struct asb_node *gather(struct asb_parser *parser, enum asb_node_kind kind,
                               struct asb_node *first, const struct asb_node *last)
{
    if (first == last)
        return first;

    struct asb_node *node = new_node(parser, kind);
    node->children = first;
    node->span = asb_span_join(first->span, last->span);
    return node;
}

static struct asb_node *parse_pipeline(struct asb_parser *parser)
{
    bool prefixed = false;

    while (asb_parser_takes_word(parser, "!") || take_time(parser))
        prefixed = true;

    char byte = asb_parser_skip_blanks(parser);
    if (prefixed && (byte == '\0' || byte == '\n' || byte == ';'))
        return new_node(parser, ASB_NODE_LIST);

    struct asb_node *first = parse_command(parser);
    struct asb_node *last = first;
    while (asb_parser_skip_blanks(parser) == '|' && !asb_parser_sees(parser, "||")) {
        parser->at++;
        asb_parser_takes(parser, "&");
        asb_parser_skip_lines(parser);
        last->next = parse_command(parser);
        last = last->next;
    }
    return gather(parser, ASB_NODE_PIPELINE, first, last);
}

static struct asb_node *parse_chain(struct asb_parser *parser)
{
    struct asb_node *first = parse_pipeline(parser);
    struct asb_node *last = first;

    for (;;) {
        bool after_or = asb_parser_takes(parser, "||");

        if (!after_or && !asb_parser_takes(parser, "&&"))
            return gather(parser, ASB_NODE_CHAIN, first, last);
        asb_parser_skip_lines(parser);
        last->next = parse_pipeline(parser);
        last = last->next;
        last->after_or = after_or;
    }
}

struct asb_node *asb_parse_list(struct asb_parser *parser)
{
    struct asb_node *list = new_node(parser, ASB_NODE_LIST);
    struct asb_node **tail = &list->children;

    asb_parser_descend(parser);
    for (asb_parser_skip_lines(parser); !sees_closer(parser); asb_parser_skip_lines(parser)) {
        struct asb_node *node = parse_chain(parser);

        list->span = list->children ? asb_span_join(list->span, node->span) : node->span;
        *tail = node;
        tail = &node->next;
        if (asb_parser_sees(parser, ";;") || asb_parser_sees(parser, ";&"))
            break;
        node->background = asb_parser_takes(parser, "&");
        if (!node->background && !asb_parser_takes(parser, ";") && !asb_parser_sees(parser, "\n"))
            break;
    }
    parser->depth--;
    return list;
}

struct asb_node *asb_parse_all(struct asb_parser *parser)
{
    struct asb_node *list = asb_parse_list(parser);

    if (asb_parser_peek(parser) != '\0')
        asb_parser_expected(parser, sees_closer(parser) ? "a command" : "the command to end");
    asb_parse_documents(parser);
    return list;
}

static void parse_script(void *context)
{
    struct asb_parser *parser = context;

    asb_arena_spend(parser->arena, parser->source.length);
    parser->script->tree = asb_parse_all(parser);
}

int asb_shell_parse(struct asb_arena *arena, struct asb_script *script)
{
    return asb_arena_try(arena, parse_script, &(struct asb_parser){arena, script, script->source});
}

struct asb_source asb_shell_source(struct asb_arena *arena, const char *text, size_t length)
{
    if (length > ASB_SHELL_LENGTH_MAX)
        asb_arena_fail(arena, (struct asb_span){ASB_SHELL_LENGTH_MAX, ASB_SHELL_LENGTH_MAX + 1},
                       "it is longer than %zu bytes", ASB_SHELL_LENGTH_MAX);
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0' || text[i] == ASB_UNKNOWN || text[i] == ASB_HOME)
            asb_arena_fail(arena, (struct asb_span){i, i + 1}, "it holds the control byte 0x%02x",
                           text[i]);
    return asb_source_at(arena, text, length, 0);
}
