/*
 * Screens text that a model is about to read: patterns, then the classifier, then the judge.
 *
 *     struct asb_rating rating;
 *     asb_screen_begin(screen, text, length, &rating);       quick, on any thread
 *     if (rating.pending)
 *         asb_screen_finish(screen, text, length, &rating);  may block for seconds
 *     asb_screen_respond(screen, enforcer, source, text, length, &rating, &delivery, &error);
 *     asb_rating_release(&rating);
 *
 * An event loop holds back a text whose rating is pending, calls asb_screen_finish() on a worker
 * thread, and responds when that returns. Without a classifier or judge nothing is ever pending.
 */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"
#include "ledger/enforce.h"
#include "policy/scan.h"
#include "scan/injection.h"
#include "scan/scrub.h"

struct asb_rating {
    enum asb_danger verdict;
    double score;               /* from 0 to 1 */
    struct asb_signals signals; /* by their start; they may overlap. None if it is safe. */
    unsigned stages;            /* those that ran */
    bool pending;               /* a slower stage has yet to have its say */
    bool unread;                /* too large, or no memory: so it is malicious, all of it */
    char note[200];             /* why a stage that was due did not read it all; else empty */

    bool has_stripped; /* asb_screen_finish() makes this if the policy will want it */
    struct asb_buffer stripped;
};

struct asb_screen;

/*
 * Takes under a millisecond, and starts nothing: helpers start with the first text that needs them.
 * `scrubber` cleans what goes to the judge. It and the policy must outlast the screen. It fails if
 * the policy names a classifier that is not installed, or a judge whose key is not set. The
 * context's layout, if it has one, tells which variables the judge may trust.
 */
ASB_MUST_CHECK int asb_screen_open(const struct asb_context *context,
                                   const struct asb_scrubber *scrubber, struct asb_screen **screen,
                                   struct asb_error *error);

/* Ends the helpers, frees *screen, which may be NULL, and clears it. */
void asb_screen_close(struct asb_screen **screen);

/* The stages that may run. With only the patterns, no rating is ever pending. */
unsigned asb_screen_stages(const struct asb_screen *screen);

/* A variable of authorities that the judge is not given, since a sandbox could bend it; or NULL. */
const char *asb_screen_distrusted(const struct asb_screen *screen);

/*
 * Rates any bytes by the patterns. It makes no system call and takes no lock. JSON may be given as
 * it is, since escapes are undone; but only a string's own text can be stripped safely.
 */
void asb_screen_begin(const struct asb_screen *screen, const char *text, size_t length,
                      struct asb_rating *rating);

/*
 * Runs the slower stages, each within its deadline. Threads take turns. A stage that fails leaves
 * the rating as it was, with a note.
 */
void asb_screen_finish(struct asb_screen *screen, const char *text, size_t length,
                       struct asb_rating *rating);

/* Both of those. */
void asb_screen_rate(struct asb_screen *screen, const char *text, size_t length,
                     struct asb_rating *rating);

/*
 * Appends the text without its signals' spans, and goes on removing until what is left is rated
 * safe, even if that is nothing. It blocks as asb_screen_finish() does.
 */
ASB_MUST_CHECK int asb_screen_sanitize(struct asb_screen *screen, const char *text, size_t length,
                                       const struct asb_rating *rating, struct asb_buffer *out);

void asb_rating_release(struct asb_rating *rating);

/* For a result whose strings are an injection only together. */
#define ASB_NOTICE_UNSTRIPPED                                                                      \
    "[agent-sandbox withheld this result: it holds instructions that could not be taken out]"

struct asb_delivery {
    enum asb_treatment treatment; /* in audit mode, always PASS */
    /* One line of ASCII for the model, to go before the text or in its place. Empty for PASS. */
    char notice[256];
    /* What to hand on: the caller's own text, the rating's stripped one, or nothing. */
    const char *text;
    size_t length;
    struct asb_decision alarm; /* containment that is due, as in struct asb_ruling */
};

/*
 * Applies the policy's response. Unless the text is safe it records a signal, which tightens the
 * run as the policy says; do that before the text is handed on. `source` names where the text came
 * from, such as a tool. It never waits for a helper, and a safe text costs nothing.
 *
 * On failure the treatment is BLOCK and the run must stop, as for asb_enforce().
 */
ASB_MUST_CHECK int asb_screen_respond(const struct asb_screen *screen,
                                      const struct asb_enforcer *enforcer, const char *source,
                                      const char *text, size_t length, struct asb_rating *rating,
                                      struct asb_delivery *delivery, struct asb_error *error);
