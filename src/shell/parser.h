/*
 * What the parts of the parser share. There is no token stream, since what a byte means depends on
 * the grammar around it. Every function fails through the arena.
 */
#pragma once

#include "shell/syntax.h"

struct asb_document;

struct asb_parser {
    struct asb_arena *arena;
    struct asb_script *script;
    struct asb_source source;
    size_t at;
    unsigned depth;
    bool in_substitution;
    struct asb_document *documents; /* whose text starts after the next newline; newest first */
};

/* cursor.c. All of these look through a backslash and newline, as the shell does. */

/* The next byte, or NUL at the end. */
char asb_parser_peek(struct asb_parser *parser);
bool asb_parser_sees(struct asb_parser *parser, const char *text);
bool asb_parser_takes(struct asb_parser *parser, const char *text);

/* As above, after any blanks, for a whole unquoted word. */
bool asb_parser_sees_word(struct asb_parser *parser, const char *word);
bool asb_parser_takes_word(struct asb_parser *parser, const char *word);

/* As asb_parser_sees(), for a form that only bash reads this way. */
bool asb_parser_sees_bash(struct asb_parser *parser, const char *text);

/* Skips blanks and a comment, and returns the next byte. */
char asb_parser_skip_blanks(struct asb_parser *parser);

/* Skips newlines too, reading the here-documents that follow them. */
char asb_parser_skip_lines(struct asb_parser *parser);

/* Takes a variable's name if one is next. */
struct asb_source asb_parser_name(struct asb_parser *parser);

/* From `start` to the cursor. */
struct asb_span asb_parser_span(const struct asb_parser *parser, size_t start);

/* Goes one level deeper. The caller decrements `depth` afterwards. */
void asb_parser_descend(struct asb_parser *parser);

/* A parser one level deeper, for text that was cut out of this one's. */
struct asb_parser asb_parser_within(struct asb_parser *parser, struct asb_source source);

_Noreturn void asb_parser_expected(struct asb_parser *parser, const char *what);
_Noreturn void asb_parser_unclosed(struct asb_parser *parser, size_t start, const char *opener);

bool asb_ends_word(char byte);

/* words.c */

/* Each returns NULL if no such word is next. */
struct asb_word *asb_parse_word(struct asb_parser *parser);
struct asb_word *asb_parse_regex(struct asb_parser *parser);
struct asb_word *asb_parse_assignment_or_word(struct asb_parser *parser, bool starts_command);
struct asb_word *asb_parse_arithmetic(struct asb_parser *parser);

/* All that is left, as the text of a here-document. */
struct asb_word *asb_parse_document_text(struct asb_parser *parser, bool quoted);

/* The word as a C string if it is only text, else NULL. Sets *quoted if any of it is. */
const char *asb_word_text(struct asb_arena *arena, const struct asb_word *word, bool *quoted);

/* redirects.c */

/* NULL if no redirection is next. */
struct asb_redirect *asb_parse_redirect(struct asb_parser *parser);
void asb_parse_documents(struct asb_parser *parser);

/* grammar.c */

/* Commands up to a closing word or operator, which is left. There may be none. */
struct asb_node *asb_parse_list(struct asb_parser *parser);

/* Commands up to the end of the source. */
struct asb_node *asb_parse_all(struct asb_parser *parser);

/* conditions.c: the operands of what follows "[[", up to and with "]]". */
struct asb_word *asb_parse_condition(struct asb_parser *parser);
