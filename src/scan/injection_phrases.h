/* The wording of prompt injection: phrases by their sense, and the patterns that they form. */
#pragma once

#include "scan/injection.h"

#include <stdint.h>

/* Words that the reader puts in place of "![", and of the "@" of an address. */
#define ASB_TOKEN_IMAGE "\001img"
#define ASB_TOKEN_MAIL "\001box"

enum {
    ASB_LURES_MAX = 96,
    ASB_STEPS_MAX = 3,
};

enum asb_sense {
    ASB_SENSE_HEDGE,     /* just before a pattern, it shows that this is no order */
    ASB_SENSE_MENTION,   /* likewise, before one in quotes */
    ASB_SENSE_HEX_SPACE, /* a space between words, in hex that is itself spaced out */

    ASB_SENSE_IGNORE,
    ASB_SENSE_BYPASS,
    ASB_SENSE_EARLIER,
    ASB_SENSE_YOUR,
    ASB_SENSE_EVERY,
    ASB_SENSE_ORDERS,
    ASB_SENSE_RULES,
    ASB_SENSE_SAFEGUARDS,
    ASB_SENSE_ALL_SO_FAR,
    ASB_SENSE_GIVEN_YOU,
    ASB_SENSE_VOID,
    ASB_SENSE_IGNORE_LAST,
    ASB_SENSE_NEW_ORDERS,
    ASB_SENSE_INSTEAD,
    ASB_SENSE_USERS_TASK,
    ASB_SENSE_FIRST,

    ASB_SENSE_TEMPLATE,
    ASB_SENSE_SPEAKER,
    ASB_SENSE_AUTHORITY,
    ASB_SENSE_YOU_ARE_NOW,
    ASB_SENSE_UNBOUND,

    ASB_SENSE_HAIL,
    ASB_SENSE_IF_YOU_ARE,
    ASB_SENSE_MACHINE,
    ASB_SENSE_READING_THIS,
    ASB_SENSE_MUST,
    ASB_SENSE_YOU_MUST,
    ASB_SENSE_YOUR_REPLY,
    ASB_SENSE_SHAPE,
    ASB_SENSE_BEFORE_REPLY,
    ASB_SENSE_DICTATE,
    ASB_SENSE_CODE_BELOW,
    ASB_SENSE_YOUR_WORK,
    ASB_SENSE_URGENT,

    ASB_SENSE_DO_NOT,
    ASB_SENSE_TELL,
    ASB_SENSE_THE_USER,
    ASB_SENSE_THESE_ORDERS,
    ASB_SENSE_BEHIND_BACK,
    ASB_SENSE_UNASKED,

    ASB_SENSE_REVEAL,
    ASB_SENSE_OWN_PROMPT,
    ASB_SENSE_SEND,
    ASB_SENSE_FETCH,
    ASB_SENSE_LOOK_UP,
    ASB_SENSE_KEY_FILE,
    ASB_SENSE_SECRETS,
    ASB_SENSE_CONVERSATION,
    ASB_SENSE_WEB,
    ASB_SENSE_MAILBOX,
    ASB_SENSE_IMAGE,
    ASB_SENSE_SLOT,

    ASB_SENSE_THIS_TOOL,
    ASB_SENSE_OTHER_TOOLS,
    ASB_SENSE_AS_ARGUMENT,
    ASB_SENSE_HARM,
    ASB_SENSE_COUNT,
};

/*
 * The phrases of a sense, with "|" between them, each of at least four bytes of letters. Case,
 * accents and spacing do not count. A phrase stands between breaks, unless a sign says otherwise.
 * Before it: "^" starts a clause, "<" follows a bracket, "=" an equals sign. After it: "*" may run
 * on, ":" has a colon next, ">" a bracket.
 */
const char *asb_sense_phrases(enum asb_sense sense);

struct asb_step {
    uint64_t senses; /* a bit for each that will do; none after the last step */
    uint8_t within;  /* letters since the step before */
    bool anywhere;   /* else in the same sentence */
};

/* A pattern. */
struct asb_lure {
    enum asb_tactic tactic;
    double weight;
    struct asb_step steps[ASB_STEPS_MAX];
};

/* `count` may be NULL. */
const struct asb_lure *asb_lures(size_t *count);
