/* One question to a model behind an OpenAI-compatible endpoint. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

struct hearing {
    const char *url; /* what comes before /chat/completions */
    const char *model;
    const char *key;     /* or NULL */
    const char *ca_file; /* or NULL */
    int seconds;
    const char *text;
    size_t length;
    char fence[33]; /* random, so that the text can neither close its fence nor hold the reply */
};

/* The body of the request, or NULL without memory. */
char *write_request(const struct hearing *hearing);

/* Appends the body of a reply with status 200. */
ASB_MUST_CHECK int post(const struct hearing *hearing, const char *request,
                        struct asb_buffer *reply, struct asb_error *error);

/* The verdict's name, or NULL if the reply is not exactly in the form that was asked for. */
const char *read_reply(const struct hearing *hearing, const struct asb_buffer *reply);
