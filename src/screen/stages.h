/* What the parts of screening share. */
#pragma once

#include "screen/model.h"
#include "screen/screen.h"

#include <pthread.h>

struct asb_screen {
    const struct asb_scan_settings *settings;
    const struct asb_scrubber *scrubber;
    struct asb_injection *injection;
    unsigned stages;
    bool binds;                  /* the policy is not in audit mode */
    struct asb_list environment; /* of the judge */
    const char *distrusted;

    pthread_mutex_t turn; /* for the rest */
    struct asb_model *model;
    int64_t judge_rests_until;
};

/* Each adds its say to a rating whose signals are in order, and keeps them so. */
void asb_screen_classify(struct asb_screen *screen, const char *text, size_t length,
                         struct asb_rating *rating);
void asb_screen_judge(struct asb_screen *screen, const char *text, size_t length,
                      struct asb_rating *rating);

/* Rates the text as malicious, all of it, because it could not be read. */
void asb_rating_give_up(struct asb_rating *rating, int result);

/* As asb_screen_sanitize(), by the patterns alone. It never waits. */
ASB_MUST_CHECK int asb_screen_strip(const struct asb_screen *screen, const char *text,
                                    size_t length, const struct asb_rating *rating,
                                    struct asb_buffer *out);
