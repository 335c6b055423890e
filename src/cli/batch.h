/* --batch: a JSON object on each line in, and one for each of them out. */
#pragma once

#include "base/buffer.h"

struct asb_batch {
    const char *member; /* the string that each object has, in any letter case */
    void *context;
    /* Appends a line, and returns an exit code. */
    int (*answer)(void *context, const char *text, size_t length, struct asb_buffer *out);
    /* Opens the object for a line that is wrong. It should say no, for a reader who looks no
     * further. */
    void (*refuse)(const char *message, struct asb_buffer *out);
};

/*
 * Answers are written before each read, so a caller may wait for one before it sends more. Blank
 * lines are passed over. Returns 2 if a line was wrong, else 1 if any answer was 1, else the
 * highest.
 */
int asb_batch_run(const struct asb_batch *batch, int input);
