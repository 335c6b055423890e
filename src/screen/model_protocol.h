/*
 * The packets between the client and agent-sandbox-classifier. The first is an order. After LOAD
 * is DONE, each request comes with a descriptor that holds the text, and gets any number of SPAN
 * and then DONE or FAILED. SET_UP gets any number of STEP and then DONE or FAILED.
 */
#pragma once

#include "screen/model.h"

#include <stdint.h>

#define ASB_MODEL_PROTOCOL 1

/* Below the model folder. Its name changes with the pins, so that two versions can share that. */
#define ASB_MODEL_BUNDLE "v1"

struct asb_model_order {
    uint32_t protocol;
    enum {
        ASB_MODEL_LOAD,
        ASB_MODEL_SET_UP
    } kind;
    char folder[PATH_MAX];
    char other[PATH_MAX]; /* the user's own classifier, or what to set up from; or empty */
};

struct asb_model_request {
    int64_t deadline; /* milliseconds on CLOCK_MONOTONIC, or 0 */
};

struct asb_model_reply {
    enum {
        ASB_MODEL_DONE,
        ASB_MODEL_FAILED,
        ASB_MODEL_SPAN,
        ASB_MODEL_STEP
    } kind;
    int32_t number;      /* FAILED: an errno. DONE of SET_UP: whether anything changed */
    uint64_t start, end; /* DONE of a text: `end` is how far it was read */
    double probability, suspicious, malicious;
    char text[sizeof(struct asb_error)]; /* the model's name, the step, or what failed */
};
