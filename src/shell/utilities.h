/* What well-known programs do with their arguments. */
#pragma once

#include "shell/walk.h"

enum asb_argument_kind {
    /* Options that take a value. */
    ASB_OPTION_VALUE,        /* of no interest */
    ASB_OPTION_READ,         /* a file that is read, and stays on this host */
    ASB_OPTION_WRITE,        /* a file that is written */
    ASB_OPTION_UPLOAD,       /* a file that is sent */
    ASB_OPTION_DATA,         /* text that is sent, or after "@" a file */
    ASB_OPTION_LOGIN,        /* a value in which a credential belongs */
    ASB_OPTION_FOLDER,       /* where the program works */
    ASB_OPTION_TARGET,       /* the folder that receives its files */
    ASB_OPTION_ARCHIVE,      /* read or written, as other options say */
    ASB_OPTION_PATTERN,      /* takes the place of the first operand */
    ASB_OPTION_PATTERN_FILE, /* the same, from a file */
    ASB_OPTION_CODE,         /* a program, in the program's own language or the shell's */
    ASB_OPTION_WORDS,        /* more arguments, to be split */
    ASB_OPTION_MARKER,       /* text that each input takes the place of */
    /* Options whose value, if any, is attached. */
    ASB_OPTION_IN_PLACE,
    ASB_OPTION_DEFAULT_MARKER,
    /* Switches. */
    ASB_SWITCH_RECURSIVE,
    ASB_SWITCH_DECODE,
    ASB_SWITCH_CREATE,
    ASB_SWITCH_EXTRACT,
    ASB_SWITCH_SYMBOLIC,
    ASB_SWITCH_MODE,   /* takes the place of the first operand */
    ASB_SWITCH_QUERY,  /* nothing is run or changed */
    ASB_SWITCH_DIRECT, /* the command is run without a shell */
    ASB_SWITCH_OTHER,  /* also any option that the table does not name */
    ASB_OPERAND,
};

enum asb_utility_trait {
    ASB_UTILITY_ABBREVIATES = 1 << 0, /* --sig may stand for --signal */
    ASB_UTILITY_SINGLE_DASH = 1 << 1, /* -in is one option, not two */
    ASB_UTILITY_NETWORK = 1 << 2,     /* its words and input leave the host */
    ASB_UTILITY_DECODES = 1 << 3,     /* always, not only with a switch */
    ASB_UTILITY_PRINTS_SECRETS = 1 << 4,
    ASB_UTILITY_ASSIGNS = 1 << 5,       /* NAME=VALUE may come before the command */
    ASB_UTILITY_RESETS = 1 << 6,        /* the command may get another environment */
    ASB_UTILITY_STARTS_SHELL = 1 << 7,  /* when it is given no command */
    ASB_UTILITY_JOINS = 1 << 8,         /* its operands are joined into shell text */
    ASB_UTILITY_APPENDS = 1 << 9,       /* its input adds words to the command */
    ASB_UTILITY_PASSES_INPUT = 1 << 10, /* with no arguments, its output is its input */
};

/* What the operands are. */
enum asb_operands {
    ASB_OPERANDS_NONE,
    ASB_OPERANDS_READ,
    ASB_OPERANDS_LIST,
    ASB_OPERANDS_WRITE,
    ASB_OPERANDS_MAKE_FOLDERS,
    ASB_OPERANDS_REMOVE_FOLDERS,
    ASB_OPERANDS_PATTERN_READ, /* a pattern or a script, then files */
    ASB_OPERANDS_MODE_WRITE,   /* a mode or an owner, then files */
    ASB_OPERANDS_READ_WRITE,   /* an input, then an output */
    ASB_OPERANDS_WRITE_READ,   /* an archive, then what goes in it */
    ASB_OPERANDS_READ_FIRST,
    ASB_OPERANDS_COPY,
    ASB_OPERANDS_MOVE,
    ASB_OPERANDS_LINK,
    ASB_OPERANDS_TAR,
    ASB_OPERANDS_DD,
    ASB_OPERANDS_URLS,
    ASB_OPERANDS_SOCAT,
};

struct asb_utility {
    const char *names; /* this and the options are lists for asb_name_among() */
    struct asb_stream (*walk)(struct asb_walk *walk, const struct asb_utility *program,
                              struct asb_call call);
    enum asb_operands operands;
    unsigned traits;
    unsigned leading; /* for a wrapper, how many operands come before the command */
    const char *options[ASB_OPERAND];
};

struct asb_argument {
    enum asb_argument_kind kind;
    struct asb_field value; /* for a switch, its whole word */
    bool loose;             /* a computed part could make it other options or more words */
};

/* Reads a call as getopt_long(3) would. Set the first three members, with `next` at 1. */
struct asb_option_reader {
    const struct asb_utility *program;
    struct asb_call call;
    size_t next;
    size_t letter; /* within a cluster such as -xvf */
    bool ended;    /* by "--" */
};

/* Returns false at the end, leaving `argument` as no operand. */
bool asb_read_argument(struct asb_option_reader *reader, struct asb_argument *argument);

/* By base name, with or without a version such as 3.11. NULL if nothing is known of it. */
const struct asb_utility *asb_utility_find(const char *name);

/* The ways to walk a program. */
struct asb_stream asb_walk_tool(struct asb_walk *walk, const struct asb_utility *program,
                                struct asb_call call);
struct asb_stream asb_walk_interpreter(struct asb_walk *walk, const struct asb_utility *program,
                                       struct asb_call call);
struct asb_stream asb_walk_wrapper(struct asb_walk *walk, const struct asb_utility *program,
                                   struct asb_call call);
struct asb_stream asb_walk_shell(struct asb_walk *walk, const struct asb_utility *program,
                                 struct asb_call call);
struct asb_stream asb_walk_find(struct asb_walk *walk, const struct asb_utility *program,
                                struct asb_call call);

/* False for ./env, which may be anything and so cannot count as a mere wrapper. */
bool asb_is_system_program(struct asb_call call);

void asb_report_loose_wrapper(struct asb_walk *walk, const struct asb_field *argument);
