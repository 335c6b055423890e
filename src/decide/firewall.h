/*
 * The shell firewall: an early, readable answer about a command that has not run. It opens no
 * file, and asks whether one exists only to withdraw a refusal. It is a guard rail; the kernel is
 * the boundary. It reads no history and no clock, and leaves what turns on those to the run.
 */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"

#include <limits.h>

#define ASB_FIREWALL_RECALLED_SIZE 256

struct asb_firewall_answer {
    /*
     * The worst finding, and the first of equals. A refusal with no finding denies nothing. APPROVE
     * foretells a hold: the action itself is held when it comes.
     */
    struct asb_decision decision;
    bool parsed; /* the outermost text is valid shell within the limits; always so for an argv */
    /* For each time that it asked about a file, "1" if that withdrew a refusal, else "0". */
    char recalled[ASB_FIREWALL_RECALLED_SIZE];

    /* The rest is empty if the verdict is ASB_VERDICT_ALLOW. Strings may hold hostile bytes. */
    enum asb_action_kind kind;
    char target[PATH_MAX]; /* an absolute path, or a command with its arguments; may be cut short */
    char reason[512];      /* a sentence with no full stop */
    size_t start;          /* the offending words are bytes [start, end) of the outermost text */
    size_t end;
};

/* Judges `length` bytes of bash or POSIX sh that would start in the absolute path `folder`. */
void asb_firewall_text(const struct asb_context *context, const char *folder, const char *text,
                       size_t length, struct asb_firewall_answer *answer);

/*
 * Judges a command given as words, which end with NULL. A wrapper such as `sh -c` is judged by what
 * it holds, while `bash script.sh` is judged as the command it is. The outermost text is the words
 * joined by single spaces.
 */
void asb_firewall_argv(const struct asb_context *context, const char *folder,
                       const char *const *argv, struct asb_firewall_answer *answer);

/* As asb_firewall_argv(), with an earlier answer's `recalled` (or NULL) in place of the files. */
void asb_firewall_replay(const struct asb_context *context, const char *folder,
                         const char *const *argv, const char *recalled,
                         struct asb_firewall_answer *answer);

/*
 * Appends two lines, each starting with `indent`: the part of `text` around the offending words,
 * made harmless for a terminal, and carets under those words.
 */
void asb_firewall_point(struct asb_buffer *out, const char *indent, const char *text, size_t length,
                        const struct asb_firewall_answer *answer);
