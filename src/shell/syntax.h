/* The syntax tree of bash and POSIX sh, and the parser that makes it. */
#pragma once

#include "shell/source.h"

#define ASB_SHELL_LENGTH_MAX ((size_t)1 << 20)
/* Of compound commands, quotes and substitutions within one another. */
#define ASB_SHELL_DEPTH_MAX 100

enum asb_part_kind {
    ASB_PART_TEXT,
    ASB_PART_PARAMETER,   /* `text` is its name; `words` are its subscript and its operand */
    ASB_PART_ARITHMETIC,  /* `words` is the expression */
    ASB_PART_COMMAND,     /* $(body) or `body` */
    ASB_PART_PROCESS_IN,  /* <(body) */
    ASB_PART_PROCESS_OUT, /* >(body) */
    ASB_PART_ARRAY,       /* the (words) of an assignment */
};

struct asb_part {
    struct asb_part *next;
    enum asb_part_kind kind;
    bool quoted;
    bool braced;   /* ${name} */
    bool indirect; /* ${!name} or ${#name} */
    struct asb_span span;
    struct asb_source text;
    struct asb_word *subscript;
    struct asb_word *words;
    struct asb_node *body;
};

struct asb_word {
    struct asb_word *next;
    struct asb_part *parts;
    struct asb_span span;
    /* In an assignment, `parts` is only the value. */
    const char *name;
    struct asb_word *subscript;
    bool appends;
};

enum asb_redirect_kind {
    ASB_REDIRECT_READ,
    ASB_REDIRECT_WRITE,
    ASB_REDIRECT_UPDATE,   /* <> */
    ASB_REDIRECT_COPY_IN,  /* <& */
    ASB_REDIRECT_COPY_OUT, /* >&, which may also name a file */
    ASB_REDIRECT_TEXT,     /* a here-document or here-string; `word` is the text */
};

struct asb_redirect {
    struct asb_redirect *next;
    enum asb_redirect_kind kind;
    bool standard_input;
    struct asb_span span;
    struct asb_word *word;
};

enum asb_node_kind {
    ASB_NODE_SIMPLE,     /* assignments and words */
    ASB_NODE_LIST,       /* children, one after another; also { ...; } */
    ASB_NODE_CHAIN,      /* children joined by && and || */
    ASB_NODE_PIPELINE,   /* children */
    ASB_NODE_SUBSHELL,   /* one child; also a coprocess */
    ASB_NODE_IF,         /* children: a condition, then branches and further conditions */
    ASB_NODE_LOOP,       /* while, until or for ((words)); all children repeat */
    ASB_NODE_FOR,        /* for or select: name, words and one child */
    ASB_NODE_CASE,       /* words: the subject and every pattern; children: the branches */
    ASB_NODE_FUNCTION,   /* name and one child */
    ASB_NODE_TEST,       /* [[ words ]] */
    ASB_NODE_ARITHMETIC, /* ((words)) */
};

struct asb_node {
    struct asb_node *next;
    enum asb_node_kind kind;
    bool background;
    bool after_or; /* in a chain, it follows || */
    bool listed;   /* a for loop with "in" */
    bool chooses;  /* select, whose user picks the values */
    struct asb_span span;
    const char *name;
    struct asb_word *assignments;
    struct asb_word *words;
    struct asb_redirect *redirects;
    struct asb_node *children;
};

struct asb_script {
    struct asb_source source;
    /* Read $'...', ((...)), [[...]], name[...] and &> as dash does: as something else. */
    bool posix;

    struct asb_node *tree;
    bool divergent; /* it holds one of those forms */
};

/* Fills in the tree, or returns -EINVAL with the arena's fault set. It never runs anything. */
ASB_MUST_CHECK int asb_shell_parse(struct asb_arena *arena, struct asb_script *script);

/* Makes the outermost source, within asb_arena_try(). Fails on bytes that it cannot hold. */
struct asb_source asb_shell_source(struct asb_arena *arena, const char *text, size_t length);
