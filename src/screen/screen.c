#include "screen/stages.h"

#include "base/path.h"
#include "policy/conduct.h"
#include "reach/planted.h"
#include "screen/judge.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Taking a span out can join what lay on either side. A text that keeps that up is dropped. */
    ROUNDS_MAX = 8,
};

static int open_classifier(struct asb_screen *screen, struct asb_error *error)
{
    const struct asb_scan_settings *settings = screen->settings;

    if (asb_model_installed()) {
        screen->model = asb_model_open(settings->model_folder);
        return screen->model ? 0 : asb_fail_system(error, ENOMEM, "cannot start the classifier");
    }
    screen->stages &= ~ASB_STAGE_CLASSIFIER;
    if (settings->stages_named || settings->model_folder)
        return asb_fail(error, ENOPKG,
                        "the policy's scan section asks for the classifier, which is not "
                        "installed; run 'agent-sandbox scan --setup'");
    return 0;
}

static int open_judge(struct asb_screen *screen, const struct asb_context *context,
                      struct asb_error *error)
{
    const struct asb_layout *layout = context->layout;
    /* `scan` and the library also work in folders that no run can have, such as the home. */
    bool has_runs = layout && !asb_path_below(layout->home, layout->workspace);
    const char *key;

    if (!screen->scrubber)
        return asb_fail(error, EINVAL, "the judge is sent no text unscrubbed");
    if (asb_variables_pass_https(has_runs ? context : NULL, &screen->environment) < 0)
        return asb_fail_system(error, ENOMEM, "cannot prepare the judge");
    screen->distrusted = has_runs ? asb_planted_authorities(context) : NULL;
    return asb_judge_key(&screen->settings->judge, &key, error);
}

int asb_screen_open(const struct asb_context *context, const struct asb_scrubber *scrubber,
                    struct asb_screen **screen, struct asb_error *error)
{
    const struct asb_policy *policy = context->policy;
    const struct asb_scan_settings *settings = &policy->conduct->scan;
    struct asb_screen *made = malloc(sizeof *made);
    int result = 0;

    *screen = made;
    if (!made)
        return asb_fail_system(error, ENOMEM, "cannot compile the injection patterns");
    *made = (struct asb_screen){settings,
                                scrubber,
                                asb_injection_new(),
                                settings->stages,
                                policy->mode != ASB_MODE_AUDIT,
                                .turn = PTHREAD_MUTEX_INITIALIZER};
    if (!made->injection)
        result = asb_fail_system(error, ENOMEM, "cannot compile the injection patterns");
    else if (settings->stages & ASB_STAGE_CLASSIFIER)
        result = open_classifier(made, error);
    if (result == 0 && (settings->stages & ASB_STAGE_JUDGE))
        result = open_judge(made, context, error);
    if (result < 0)
        asb_screen_close(screen);
    return result;
}

void asb_screen_close(struct asb_screen **screen)
{
    if (!*screen)
        return;
    asb_model_close((*screen)->model);
    asb_injection_free(&(*screen)->injection);
    asb_list_release(&(*screen)->environment);
    free(*screen);
    *screen = NULL;
}

unsigned asb_screen_stages(const struct asb_screen *screen)
{
    return screen->stages;
}

const char *asb_screen_distrusted(const struct asb_screen *screen)
{
    return screen->distrusted;
}

void asb_rating_give_up(struct asb_rating *rating, int result)
{
    asb_signals_release(&rating->signals);
    rating->unread = true;
    rating->score = 1;
    if (result == -EFBIG)
        snprintf(rating->note, sizeof rating->note, "it is larger than %zu MiB, and was not read",
                 ASB_INJECTION_TEXT_LIMIT >> 20);
    else
        snprintf(rating->note, sizeof rating->note, "there was no memory to read it");
}

/* Whether the rating's score is one that the judge is asked about. */
static bool is_unsure(const struct asb_screen *screen, const struct asb_rating *rating)
{
    const struct asb_scan_settings *settings = screen->settings;

    return (screen->stages & ASB_STAGE_JUDGE) && rating->score >= settings->judge.from &&
           rating->score < settings->thresholds[ASB_DANGER_MALICIOUS];
}

static void settle(const struct asb_screen *screen, struct asb_rating *rating)
{
    const double *thresholds = screen->settings->thresholds;

    rating->verdict = rating->score >= thresholds[ASB_DANGER_MALICIOUS]    ? ASB_DANGER_MALICIOUS
                      : rating->score >= thresholds[ASB_DANGER_SUSPICIOUS] ? ASB_DANGER_SUSPICIOUS
                                                                           : ASB_DANGER_SAFE;
    if (rating->verdict == ASB_DANGER_SAFE)
        rating->signals.count = 0;
}

static void match(const struct asb_screen *screen, const char *text, size_t length,
                  struct asb_rating *rating)
{
    *rating = (struct asb_rating){.stages = ASB_STAGE_PATTERNS};
    int result = asb_injection_find(screen->injection, text, length,
                                    screen->settings->thresholds[ASB_DANGER_SUSPICIOUS],
                                    &rating->signals, &rating->score);

    if (result < 0)
        asb_rating_give_up(rating, result);
    settle(screen, rating);
}

void asb_screen_begin(const struct asb_screen *screen, const char *text, size_t length,
                      struct asb_rating *rating)
{
    match(screen, text, length, rating);
    rating->pending = !rating->unread && length > 0 &&
                      ((screen->stages & ASB_STAGE_CLASSIFIER) || is_unsure(screen, rating));
}

static void deepen(struct asb_screen *screen, const char *text, size_t length,
                   struct asb_rating *rating)
{
    if (!rating->pending)
        return;
    pthread_mutex_lock(&screen->turn);
    if (screen->stages & ASB_STAGE_CLASSIFIER)
        asb_screen_classify(screen, text, length, rating);
    if (is_unsure(screen, rating))
        asb_screen_judge(screen, text, length, rating);
    pthread_mutex_unlock(&screen->turn);
    rating->pending = false;
    settle(screen, rating);
}

void asb_screen_finish(struct asb_screen *screen, const char *text, size_t length,
                       struct asb_rating *rating)
{
    deepen(screen, text, length, rating);
    if (screen->binds && !rating->has_stripped &&
        screen->settings->treatments[rating->verdict] == ASB_TREAT_STRIP)
        rating->has_stripped =
            asb_screen_sanitize(screen, text, length, rating, &rating->stripped) == 0;
}

void asb_screen_rate(struct asb_screen *screen, const char *text, size_t length,
                     struct asb_rating *rating)
{
    asb_screen_begin(screen, text, length, rating);
    asb_screen_finish(screen, text, length, rating);
}

static void cut(const char *text, size_t length, const struct asb_rating *rating,
                struct asb_buffer *out)
{
    size_t at = rating->unread ? length : 0;

    for (size_t i = 0; i < rating->signals.count; i++) {
        const struct asb_signal *signal = &rating->signals.items[i];

        if (signal->start > at)
            asb_buffer_add(out, text + at, signal->start - at);
        at = signal->end > at ? signal->end : at;
    }
    if (length > at)
        asb_buffer_add(out, text + at, length - at);
}

/* `slow` is the same screen if its slower stages are to run, else NULL. */
static int remove_spans(const struct asb_screen *screen, struct asb_screen *slow, const char *text,
                        size_t length, const struct asb_rating *rating, struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer left = {0};
    bool safe = rating->verdict == ASB_DANGER_SAFE;

    cut(text, length, rating, &left);
    for (int round = 0; !safe && round < ROUNDS_MAX && left.status == 0; round++) {
        ASB_AUTO(asb_rating_release) struct asb_rating again;
        ASB_AUTO(asb_buffer_release) struct asb_buffer before = left;

        left = (struct asb_buffer){0};
        asb_screen_begin(screen, asb_buffer_text(&before), before.length, &again);
        if (slow)
            deepen(slow, asb_buffer_text(&before), before.length, &again);
        safe = again.verdict == ASB_DANGER_SAFE;
        cut(asb_buffer_text(&before), before.length, &again, &left);
    }
    if (safe && left.status == 0)
        asb_buffer_add(out, asb_buffer_text(&left), left.length);
    return left.status < 0 ? left.status : out->status;
}

int asb_screen_sanitize(struct asb_screen *screen, const char *text, size_t length,
                        const struct asb_rating *rating, struct asb_buffer *out)
{
    return remove_spans(screen, screen, text, length, rating, out);
}

int asb_screen_strip(const struct asb_screen *screen, const char *text, size_t length,
                     const struct asb_rating *rating, struct asb_buffer *out)
{
    return remove_spans(screen, NULL, text, length, rating, out);
}

void asb_rating_release(struct asb_rating *rating)
{
    asb_signals_release(&rating->signals);
    asb_buffer_release(&rating->stripped);
}
