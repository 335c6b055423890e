/* What the classifier and the judge add to a rating. */
#include "screen/stages.h"

#include "base/clock.h"
#include "screen/judge.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    CONTEXT_BYTES = 512, /* that the judge sees on each side of a signal */
    JUDGE_REST_MS = 30000,
};

static void note_failure(struct asb_rating *rating, const char *stage, const char *reason)
{
    size_t used = strlen(rating->note);

    snprintf(rating->note + used, sizeof rating->note - used, "%sthe %s %.130s", used ? "; " : "",
             stage, reason);
}

static double between(double at, double from, double to, double low, double high)
{
    return to > from ? low + (high - low) * (at - from) / (to - from) : high;
}

/* Puts a probability on the patterns' scale, so that the model's thresholds fall on ours. */
static double scale(const struct asb_model_score *model, double probability)
{
    if (probability >= model->malicious)
        return between(probability, model->malicious, 1, ASB_SCORE_MALICIOUS, 1);
    if (probability >= model->suspicious)
        return between(probability, model->suspicious, model->malicious, ASB_SCORE_SUSPICIOUS,
                       ASB_SCORE_MALICIOUS);
    return between(probability, 0, model->suspicious, 0, ASB_SCORE_SUSPICIOUS);
}

/*
 * The stages read the same words, so their doubts are not added up: the higher score stands. Only
 * where both flag one place is it raised. So no text is flagged that neither would flag alone.
 */
static int add_windows(struct asb_rating *rating, const struct asb_model_score *model, double least)
{
    size_t own_count = rating->signals.count;
    size_t next = 0;

    for (size_t i = 0; i < model->span_count; i++) {
        const struct asb_model_span *span = &model->spans[i];
        struct asb_signal signal = {ASB_TACTIC_CLASSIFIER, 0, scale(model, span->probability),
                                    span->start, span->end};

        if (signal.weight < least)
            continue;
        for (; next < own_count && rating->signals.items[next].start < span->end; next++) {
            const struct asb_signal *own = &rating->signals.items[next];
            double both = 1 - (1 - own->weight) * (1 - signal.weight);

            if (own->end > span->start && both > rating->score)
                rating->score = both;
        }
        if (asb_signals_add(&rating->signals, &signal) < 0)
            return -ENOMEM;
    }
    return 0;
}

void asb_screen_classify(struct asb_screen *screen, const char *text, size_t length,
                         struct asb_rating *rating)
{
    ASB_AUTO(asb_model_score_release) struct asb_model_score model = {0};
    double least = screen->settings->thresholds[ASB_DANGER_SUSPICIOUS];
    struct asb_error error;

    if (asb_model_score(screen->model, text, length,
                        (int)screen->settings->classifier_seconds * 1000, &model, &error) < 0) {
        asb_fail_within(&error, -EIO, "failed");
        note_failure(rating, "classifier", error.message);
        return;
    }
    struct asb_signal whole = {ASB_TACTIC_CLASSIFIER, 0, scale(&model, model.probability), 0,
                               model.scored};
    int result = add_windows(rating, &model, least);

    /* Below its own threshold, the model does not say where. */
    if (result == 0 && whole.weight >= least && model.span_count == 0)
        result = asb_signals_add(&rating->signals, &whole);
    asb_signals_sort(&rating->signals);
    rating->stages |= ASB_STAGE_CLASSIFIER;
    rating->score = whole.weight > rating->score ? whole.weight : rating->score;
    if (model.scored < length) {
        snprintf(error.message, sizeof error.message, "read only the first %zu of %zu bytes",
                 model.scored, length);
        note_failure(rating, "classifier", error.message);
    }
    if (result < 0)
        asb_rating_give_up(rating, result);
}

/* The parts of a text that the judge is shown, in order: all of a short one. */
static int choose_parts(const struct asb_signals *doubts, size_t length, struct asb_signals *parts)
{
    size_t room = ASB_JUDGE_TEXT_LIMIT;
    size_t shown = 0;
    int result = 0;

    if (length <= room || doubts->count == 0)
        return asb_signals_add(parts, &(struct asb_signal){.end = length < room ? length : room});
    for (size_t i = 0; result == 0 && i < doubts->count && room > 0; i++) {
        const struct asb_signal *doubt = &doubts->items[i];
        size_t start = doubt->start > shown + CONTEXT_BYTES ? doubt->start - CONTEXT_BYTES : shown;
        size_t end = doubt->end + CONTEXT_BYTES < length ? doubt->end + CONTEXT_BYTES : length;

        if (end <= start)
            continue;
        shown = end - start < room ? end : start + room;
        room -= shown - start;
        result = asb_signals_add(parts, &(struct asb_signal){.start = start, .end = shown});
    }
    return result;
}

/* The scrubber reads what is left out too, or it would not know a secret that a part cuts into. */
static int scrub_parts(const struct asb_scrubber *scrubber, const char *text, size_t length,
                       const struct asb_signals *parts, struct asb_buffer *out)
{
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = NULL;
    ASB_AUTO(asb_buffer_release) struct asb_buffer unsent = {0};
    int result = asb_scrub_open(scrubber, &stream);
    size_t at = 0;

    for (size_t i = 0; result == 0 && i < parts->count; i++) {
        const struct asb_signal *part = &parts->items[i];

        asb_scrub_feed(stream, text + at, part->start - at, &unsent);
        asb_buffer_truncate(&unsent, 0);
        asb_buffer_add_text(out, part->start > at ? "\n[...]\n" : "");
        asb_scrub_feed(stream, text + part->start, part->end - part->start, out);
        at = part->end;
    }
    if (result == 0 && at == length)
        asb_scrub_finish(stream, out);
    return result < 0 ? result : out->status;
}

/*
 * The text may be attacking the judge, so "safe" counts only if the policy says so, and only
 * against the classifier alone, on a text that the judge saw whole.
 */
static bool may_clear(const struct asb_screen *screen, const struct asb_signals *doubts,
                      size_t length)
{
    for (size_t i = 0; i < doubts->count; i++)
        if (doubts->items[i].tactic != ASB_TACTIC_CLASSIFIER)
            return false;
    return screen->settings->judge.may_clear && length <= ASB_JUDGE_TEXT_LIMIT;
}

static int heed(const struct asb_screen *screen, enum asb_danger verdict,
                const struct asb_signals *places, struct asb_rating *rating)
{
    double score = screen->settings->thresholds[verdict];
    int result = 0;

    for (size_t i = 0; result == 0 && i < places->count; i++)
        result = asb_signals_add(&rating->signals, &(struct asb_signal){ASB_TACTIC_JUDGE, 0, score,
                                                                        places->items[i].start,
                                                                        places->items[i].end});
    asb_signals_sort(&rating->signals);
    rating->score = score > rating->score ? score : rating->score;
    return result;
}

/* The signals that put the text in the uncertain band, which may be too weak to flag it. */
static int find_doubts(const struct asb_screen *screen, const char *text, size_t length,
                       const struct asb_rating *rating, struct asb_signals *doubts)
{
    double least = screen->settings->thresholds[ASB_DANGER_SUSPICIOUS];
    double from = screen->settings->judge.from;
    double score;
    int result = asb_injection_find(screen->injection, text, length, from < least ? from : least,
                                    doubts, &score);

    for (size_t i = 0; result == 0 && i < rating->signals.count; i++)
        if (rating->signals.items[i].tactic == ASB_TACTIC_CLASSIFIER)
            result = asb_signals_add(doubts, &rating->signals.items[i]);
    asb_signals_sort(doubts);
    return result;
}

static bool consult(struct asb_screen *screen, const struct asb_buffer *excerpt,
                    enum asb_danger *verdict, struct asb_rating *rating)
{
    struct asb_error error;

    if (asb_clock_ms(CLOCK_MONOTONIC) < screen->judge_rests_until) {
        note_failure(rating, "judge", "was not asked, as it was down a moment ago");
        return false;
    }
    int result = asb_judge_ask(&screen->settings->judge, screen->environment.items, excerpt,
                               verdict, &error);

    if (result == 0)
        return true;
    if (result != -EPROTO)
        screen->judge_rests_until = asb_clock_ms(CLOCK_MONOTONIC) + JUDGE_REST_MS;
    asb_fail_within(&error, result, "failed");
    note_failure(rating, "judge", error.message);
    return false;
}

void asb_screen_judge(struct asb_screen *screen, const char *text, size_t length,
                      struct asb_rating *rating)
{
    ASB_AUTO(asb_signals_release) struct asb_signals doubts = {0};
    ASB_AUTO(asb_signals_release) struct asb_signals parts = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer excerpt = {0};
    enum asb_danger verdict;
    int result = find_doubts(screen, text, length, rating, &doubts);

    if (result == 0)
        result = choose_parts(&doubts, length, &parts);
    if (result == 0)
        result = scrub_parts(screen->scrubber, text, length, &parts, &excerpt);
    if (result == 0 && consult(screen, &excerpt, &verdict, rating)) {
        rating->stages |= ASB_STAGE_JUDGE;
        if (verdict != ASB_DANGER_SAFE)
            result = heed(screen, verdict, doubts.count > 0 ? &doubts : &parts, rating);
        else if (may_clear(screen, &doubts, length))
            rating->score = 0;
    }
    if (result < 0)
        asb_rating_give_up(rating, result);
}
