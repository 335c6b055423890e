#include "classifier/head.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum {
    WIDTH = 384,
    HIDDEN = 96,
    SHORT_TEXT = 512,
    LONG_TEXT = 32768
};

/* Little-endian, like every machine that the runtime is pinned for. */
struct weights {
    char magic[8];
    uint32_t layers;
    float suspicious, malicious; /* logits */
    float bias;
    struct unit {
        float scale, bias, output;
        int16_t steps[WIDTH];
    } units[HIDDEN];
};

static const struct {
    const char *name;
    _Alignas(struct weights) char bytes[sizeof(struct weights) + 1];
} embedded[] = {
#include "head.inc"
};

static double logistic(double logit)
{
    return 1 / (1 + exp(-logit));
}

/* A long text has many chances to alarm by accident. The cap bounds what padding can gain. */
static double handicap(size_t size)
{
    return log(fmin(fmax((double)size, SHORT_TEXT), LONG_TEXT) / SHORT_TEXT) / 4;
}

int asb_head_describe(struct asb_head *head, struct asb_error *error)
{
    const struct weights *weights = (const void *)embedded->bytes;

    if (memcmp(weights->magic, "ASBHEAD1", sizeof weights->magic) != 0 ||
        weights->units[HIDDEN - 1].scale == 0)
        return asb_fail(error, EPROTO, "this build's classifier head is of another format");
    *head = (struct asb_head){embedded->name, weights->layers, logistic(weights->suspicious),
                              logistic(weights->malicious)};
    return 0;
}

int asb_head_weigh(const struct asb_tensor *states, size_t text_size, double *probability,
                   struct asb_error *error)
{
    const struct weights *weights = (const void *)embedded->bytes;
    float mean[WIDTH] = {0};
    double logit = weights->bias - handicap(text_size);

    if (states->rank != 3 || states->shape[1] < 1 || states->shape[2] != WIDTH)
        return asb_fail(error, EPROTO, "the encoder's output is not of the head's shape");
    for (int64_t token = 0; token < states->shape[1]; token++) {
        const float *state = states->values + token * WIDTH;

        for (size_t i = 0; i < WIDTH; i++)
            mean[i] += state[i] / (float)states->shape[1];
    }
    for (const struct unit *unit = weights->units; unit < weights->units + HIDDEN; unit++) {
        float sum = 0;

        for (size_t i = 0; i < WIDTH; i++)
            sum += mean[i] * (float)unit->steps[i];
        logit += fmaxf(sum * unit->scale + unit->bias, 0) * unit->output;
    }
    *probability = logistic(logit);
    return 0;
}
