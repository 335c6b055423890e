#include "egress/frames.h"

#include <errno.h>

enum {
    /* In the first byte. */
    FINAL = 0x80,
    EXTENSIONS = 0x70,
    OPCODE = 0x0f,
    CONTROL = 0x08,
    /* In the second. */
    MASKED = 0x80,
    TWO_BYTES = 126,
    EIGHT_BYTES = 127,
};

static size_t header_size(uint8_t second)
{
    if (second == EIGHT_BYTES)
        return 10;
    return second == TWO_BYTES ? 4 : 2;
}

static void write_header(struct asb_buffer *out, uint8_t first, uint64_t length)
{
    uint8_t second = length > UINT16_MAX ? EIGHT_BYTES : TWO_BYTES;

    if (length < TWO_BYTES)
        second = (uint8_t)length;
    asb_buffer_add_byte(out, (char)first);
    asb_buffer_add_byte(out, (char)second);
    for (size_t left = header_size(second) - 2; left > 0; left--)
        asb_buffer_add_byte(out, (char)(length >> 8 * (left - 1)));
}

static int begin_payload(struct asb_frames *frames, struct asb_buffer *out)
{
    uint8_t first = frames->header[0];

    frames->remaining = frames->header_length == 2 ? frames->header[1] : 0;
    for (size_t i = 2; i < frames->header_length; i++)
        frames->remaining = frames->remaining << 8 | frames->header[i];
    if (first & EXTENSIONS || frames->header[1] & MASKED || frames->remaining > INT64_MAX)
        return -EPROTO;
    frames->in_payload = true;
    frames->header_length = 0;
    if (first & CONTROL) {
        write_header(out, first, frames->remaining);
        return first & FINAL ? 0 : -EPROTO;
    }
    if (first & OPCODE)
        frames->opcode = first & OPCODE;
    if (first & FINAL) {
        /* Nothing is held past a message's end, so this frame's length is known already. */
        write_header(out, FINAL | frames->opcode, frames->message.held.length + frames->remaining);
        frames->opcode = 0;
    }
    return 0;
}

/* What is safe of an unfinished message goes on as a fragment of its own. */
static void pass_fragment(struct asb_frames *frames, struct asb_secrets *secrets, const char *bytes,
                          size_t length, struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer safe = {0};

    asb_mask_feed(&frames->message, secrets, bytes, length, false, &safe);
    if (asb_buffer_status(&safe) < 0)
        out->status = safe.status;
    if (safe.length == 0)
        return;
    write_header(out, frames->opcode, safe.length);
    asb_buffer_add(out, safe.data, safe.length);
    frames->opcode = 0;
}

static size_t pass_payload(struct asb_frames *frames, struct asb_secrets *secrets,
                           const char *bytes, size_t length, struct asb_buffer *out)
{
    uint8_t first = frames->header[0];

    if (length > frames->remaining)
        length = (size_t)frames->remaining;
    frames->remaining -= length;
    frames->in_payload = frames->remaining > 0;
    if (first & FINAL)
        asb_mask_feed(first & CONTROL ? &frames->control : &frames->message, secrets, bytes, length,
                      !frames->in_payload, out);
    else
        pass_fragment(frames, secrets, bytes, length, out);
    return length;
}

int asb_frames_feed(struct asb_frames *frames, struct asb_secrets *secrets, const char *bytes,
                    size_t length, struct asb_buffer *out)
{
    for (size_t at = 0; at < length;) {
        if (!frames->in_payload) {
            frames->header[frames->header_length++] = (uint8_t)bytes[at++];
            if (frames->header_length < 2 || frames->header_length < header_size(frames->header[1]))
                continue;
            if (begin_payload(frames, out) < 0)
                return -EPROTO;
        }
        at += pass_payload(frames, secrets, bytes + at, length - at, out);
    }
    return asb_buffer_status(out);
}

void asb_frames_release(struct asb_frames *frames)
{
    asb_mask_release(&frames->message);
    asb_mask_release(&frames->control);
}
