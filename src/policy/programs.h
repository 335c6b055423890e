/* The global options of common programs: those that may come before the subcommand. */
#pragma once

struct asb_program;

/* What a word before the subcommand may be. */
enum asb_word_kind {
    ASB_WORD_OPERAND, /* no option */
    ASB_WORD_ALONE,   /* an option that is complete in itself */
    ASB_WORD_VALUED,  /* an option whose value is the next word */
    ASB_WORD_UNKNOWN, /* an option that could be either */
};

/* The program of that base name, or NULL. */
const struct asb_program *asb_program_find(const char *name);

/* Classifies words[0]; the array ends with NULL. With no `program`, every option is unknown. */
enum asb_word_kind asb_program_word(const struct asb_program *program, const char *const *words);
