/*
 * Takes secrets out of the WebSocket frames that a server sends (RFC 6455, section 5), even one
 * that spans the fragments of a message. A message in one frame stays in one frame.
 */
#pragma once

#include "egress/mask.h"

#include <stdint.h>

/* A zeroed reader is ready. */
struct asb_frames {
    uint8_t header[10];
    size_t header_length;
    bool in_payload;
    uint64_t remaining;
    uint8_t opcode; /* of a message of which nothing has been passed on yet, or 0 */
    struct asb_mask message;
    struct asb_mask control; /* such a frame may come between two fragments */
};

/* Appends what may be passed on. -EPROTO for a frame that is masked, compressed or malformed. */
ASB_MUST_CHECK int asb_frames_feed(struct asb_frames *frames, struct asb_secrets *secrets,
                                   const char *bytes, size_t length, struct asb_buffer *out);
void asb_frames_release(struct asb_frames *frames);
