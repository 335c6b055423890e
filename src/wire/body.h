/*
 * The body of an HTTP/1.1 message, read from bytes split in any way, with no copy or allocation.
 * Chunk extensions and trailers are checked and dropped: no rule has seen them.
 */
#pragma once

#include "wire/http.h"

enum {
    ASB_BODY_CHUNK_LINE_MAX = 4 << 10,
    ASB_BODY_TRAILERS_MAX = 16 << 10,
    ASB_BODY_CHUNK_START_SIZE = 20,
};

/* To send a chunk: asb_body_chunk_start(), the data, then ASB_BODY_CHUNK_END. */
#define ASB_BODY_CHUNK_END "\r\n"
#define ASB_BODY_LAST_CHUNK "0\r\n\r\n"

struct asb_body {
    bool complete;
    uint64_t total; /* bytes of content so far */

    enum asb_http_framing framing; /* private from here on */
    int state;
    uint64_t remaining;
    size_t overhead;
};

struct asb_body_piece {
    const char *data; /* points into the bytes given */
    size_t length;
};

/* Starts on the body of a complete head. An empty body is complete at once. */
void asb_body_start(struct asb_body *body, const struct asb_http_head *head);

/*
 * Takes bytes up to the end of one piece of content, which may be empty, and returns how many were
 * taken. Call it again while bytes remain and the body is not complete. On a negative errno, answer
 * 400 (or 502) if that is still possible, and close.
 */
ASB_MUST_CHECK ssize_t asb_body_read(struct asb_body *body, const char *bytes, size_t length,
                                     struct asb_body_piece *piece, struct asb_error *error);

/*
 * For moving content without looking at it: how many of the next bytes are certainly content
 * (UINT64_MAX until close), and a note that `length` of them, at most that many, were moved.
 */
uint64_t asb_body_ahead(const struct asb_body *body);
void asb_body_skip(struct asb_body *body, uint64_t length);

/* The sender closed. Completes a body that ends that way; fails if the body was cut short. */
ASB_MUST_CHECK int asb_body_close(struct asb_body *body, struct asb_error *error);

/* Writes the line that starts a chunk of `length` > 0 bytes, and returns its size. */
size_t asb_body_chunk_start(char line[ASB_BODY_CHUNK_START_SIZE], size_t length);
