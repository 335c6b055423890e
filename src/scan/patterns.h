/*
 * The user's own patterns, in PCRE2's syntax, matched against one line at a time. A pattern gets a
 * budget of steps in proportion to the text. If it runs out, the rest of the line counts as secret.
 */
#pragma once

#include "base/error.h"
#include "scan/window.h"

#include <pcre2.h>

enum {
    ASB_PATTERNS_MOST = 64,
    ASB_PATTERN_BYTES_MOST = 1024,
    /* A match of this length is always found whole. */
    ASB_PATTERN_MATCH_MOST = ASB_LOOK_AHEAD / 2,
};

/* One pattern's place in one stream. Positions count from the start of the window. */
struct asb_pattern_cursor {
    size_t resume; /* no match starts before this */
    size_t column; /* of `resume` in its line */
    bool gave_up;  /* on the current line */
};

/* What a stream needs to run patterns. */
struct asb_pattern_runner {
    pcre2_match_data *match;
    pcre2_match_context *context;
    int64_t budget;
    size_t position; /* where the last step left off */
};

ASB_MUST_CHECK int asb_pattern_compile(const char *text, pcre2_code **pattern,
                                       struct asb_error *error);

/* The runner must stay at its address. Release it even if this fails. */
ASB_MUST_CHECK int asb_pattern_runner_open(struct asb_pattern_runner *runner);
void asb_pattern_runner_release(struct asb_pattern_runner *runner);

/*
 * Moves `cursor` as far as the window allows, setting the byte of `hidden` for each byte that is
 * matched. `ended` says that no more will come. Returns false if the pattern passed a limit.
 */
bool asb_pattern_advance(const pcre2_code *pattern, struct asb_pattern_runner *runner,
                         struct asb_pattern_cursor *cursor, const struct asb_window *window,
                         bool ended, unsigned char *hidden);
