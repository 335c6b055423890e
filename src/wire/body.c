#include "wire/body.h"

#include "wire/syntax.h"

#include <errno.h>
#include <stdio.h>

/*
 * Where we are in a chunked body. Lines end in CR LF and nothing else, in responses too: this is
 * where parsers have most often been made to disagree.
 */
enum state {
    SIZE_START,
    SIZE,
    AFTER_SIZE,
    EXTENSION,
    SIZE_FEED,
    CONTENT,
    CONTENT_RETURN,
    CONTENT_FEED,
    TRAILER_START,
    TRAILER_NAME,
    TRAILER_VALUE,
    TRAILER_FEED,
    LAST_FEED,
    DONE,
    BROKEN,
};

#define CHUNK_MAX ((uint64_t)1 << 60)

void asb_body_start(struct asb_body *body, const struct asb_http_head *head)
{
    *body = (struct asb_body){.framing = head->framing, .state = CONTENT};
    if (head->framing == ASB_HTTP_CHUNKED)
        body->state = SIZE_START;
    else if (head->framing == ASB_HTTP_UNTIL_CLOSE)
        body->remaining = UINT64_MAX;
    else if (head->framing == ASB_HTTP_LENGTH && head->length > 0)
        body->remaining = head->length;
    else
        body->state = DONE;
    body->complete = body->state == DONE;
}

static enum state after_size(char byte)
{
    if (asb_syntax_blank(byte))
        return AFTER_SIZE;
    if (byte == ';')
        return EXTENSION;
    return byte == '\r' ? SIZE_FEED : BROKEN;
}

static enum state in_size(struct asb_body *body, char byte)
{
    int digit = asb_syntax_hex(byte);

    if (digit < 0)
        return body->state == SIZE ? after_size(byte) : BROKEN;
    body->remaining = body->remaining * 16 + (uint64_t)digit;
    return body->remaining < CHUNK_MAX ? SIZE : BROKEN;
}

static enum state in_text(char byte, enum state same, enum state after_return)
{
    if (byte == '\r')
        return after_return;
    return asb_syntax_value(byte) ? same : BROKEN;
}

static enum state step(struct asb_body *body, char byte)
{
    switch (body->state) {
    case SIZE_START:
    case SIZE:
        return in_size(body, byte);
    case AFTER_SIZE:
        return after_size(byte);
    case EXTENSION:
        return in_text(byte, EXTENSION, SIZE_FEED);
    case SIZE_FEED:
        body->overhead = 0;
        if (byte != '\n')
            return BROKEN;
        return body->remaining > 0 ? CONTENT : TRAILER_START;
    case CONTENT_RETURN:
        return byte == '\r' ? CONTENT_FEED : BROKEN;
    case CONTENT_FEED:
        return byte == '\n' ? SIZE_START : BROKEN;
    case TRAILER_START:
        if (byte == '\r')
            return LAST_FEED;
        return asb_syntax_token(byte) ? TRAILER_NAME : BROKEN;
    case TRAILER_NAME:
        if (byte == ':')
            return TRAILER_VALUE;
        return asb_syntax_token(byte) ? TRAILER_NAME : BROKEN;
    case TRAILER_VALUE:
        return in_text(byte, TRAILER_VALUE, TRAILER_FEED);
    case TRAILER_FEED:
        return byte == '\n' ? TRAILER_START : BROKEN;
    case LAST_FEED:
        return byte == '\n' ? DONE : BROKEN;
    default:
        return BROKEN;
    }
}

static int take_framing(struct asb_body *body, char byte, struct asb_error *error)
{
    bool trailers = body->state >= TRAILER_START && body->state <= LAST_FEED;

    if (++body->overhead > (trailers ? ASB_BODY_TRAILERS_MAX : ASB_BODY_CHUNK_LINE_MAX)) {
        body->state = BROKEN;
        return asb_fail(error, EPROTO, "%s",
                        trailers ? "the trailers are larger than 16 KiB"
                                 : "a chunk's first line is longer than 4 KiB");
    }
    body->state = step(body, byte);
    if (body->state == BROKEN)
        return asb_fail(error, EPROTO, "%s is malformed", trailers ? "a trailer" : "a chunk");
    body->complete = body->state == DONE;
    return 0;
}

ssize_t asb_body_read(struct asb_body *body, const char *bytes, size_t length,
                      struct asb_body_piece *piece, struct asb_error *error)
{
    size_t taken = 0;

    *piece = (struct asb_body_piece){bytes, 0};
    while (taken < length && body->state != CONTENT && !body->complete) {
        int result = take_framing(body, bytes[taken++], error);
        if (result < 0)
            return result;
    }

    uint64_t ahead = asb_body_ahead(body);
    piece->data += taken;
    piece->length = length - taken < ahead ? length - taken : (size_t)ahead;
    asb_body_skip(body, piece->length);
    return (ssize_t)(taken + piece->length);
}

uint64_t asb_body_ahead(const struct asb_body *body)
{
    return body->state == CONTENT ? body->remaining : 0;
}

void asb_body_skip(struct asb_body *body, uint64_t length)
{
    if (length > asb_body_ahead(body)) {
        body->state = BROKEN;
        return;
    }
    body->total += length;
    if (length == 0 || body->framing == ASB_HTTP_UNTIL_CLOSE)
        return;
    body->remaining -= length;
    if (body->remaining == 0)
        body->state = body->framing == ASB_HTTP_CHUNKED ? CONTENT_RETURN : DONE;
    body->complete = body->state == DONE;
}

int asb_body_close(struct asb_body *body, struct asb_error *error)
{
    if (body->framing == ASB_HTTP_UNTIL_CLOSE) {
        body->state = DONE;
        body->complete = true;
    }
    return body->complete ? 0 : asb_fail(error, EPROTO, "the connection closed within a body");
}

size_t asb_body_chunk_start(char line[ASB_BODY_CHUNK_START_SIZE], size_t length)
{
    return (size_t)snprintf(line, ASB_BODY_CHUNK_START_SIZE, "%zx\r\n", length);
}
