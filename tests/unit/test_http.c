/* Heads and bodies. Every case is read whole, byte by byte and in random pieces, which must agree.
 */
#include "wire/body.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define BYTES(text) text, sizeof(text) - 1
#define TEXT ASB_AUTO(asb_buffer_release) struct asb_buffer

struct message {
    const char *bytes;
    size_t length;
    const char *expected; /* the transcript, or for a refusal some of it */
    const char *answered; /* NULL for a request */
};

struct reader {
    const char *answered;
    struct asb_http_head head;
    struct asb_body body;
    struct asb_error error;
    struct asb_buffer *out;
};

static ssize_t read_head(struct reader *reader, const char *bytes, size_t length)
{
    struct asb_http_head *head = &reader->head;
    ssize_t taken = reader->answered ? asb_http_read_response(head, reader->answered, bytes, length,
                                                              &reader->error)
                                     : asb_http_read_request(head, bytes, length, &reader->error);

    if (!head->complete)
        return taken;
    if (reader->answered)
        asb_http_write_response(reader->out, head);
    else
        asb_http_write_request(reader->out, head, head->target, "a");
    asb_http_write_end(reader->out, head, head->framing);
    asb_body_start(&reader->body, head);
    return taken;
}

static ssize_t read_some(struct reader *reader, const char *bytes, size_t length)
{
    struct asb_body_piece piece;

    if (!reader->head.complete)
        return read_head(reader, bytes, length);
    ssize_t taken = asb_body_read(&reader->body, bytes, length, &piece, &reader->error);
    asb_buffer_add(reader->out, piece.data, piece.length);
    return taken;
}

/* Writes the head again, the content, "|", and then the bytes left over or the refusal. */
static void transcribe(struct asb_buffer *out, const struct message *message, size_t most,
                       unsigned *seed)
{
    struct reader reader = {.answered = message->answered, .out = out};
    size_t at = 0;
    ssize_t taken = 0;

    asb_buffer_truncate(out, 0);
    for (; taken >= 0 && at < message->length && !reader.body.complete; at += (size_t)taken) {
        size_t size = seed ? 1 + (size_t)rand_r(seed) % most : most;

        taken = read_some(&reader, message->bytes + at,
                          size < message->length - at ? size : message->length - at);
        assert_int_not_equal(taken, 0);
    }
    if (taken >= 0 && reader.head.complete)
        taken = asb_body_close(&reader.body, &reader.error);
    if (taken < 0)
        asb_buffer_format(out, "|%d %s", reader.head.refusal, reader.error.message);
    else if (!reader.head.complete)
        asb_buffer_add_text(out, "|unfinished");
    else
        asb_buffer_format(out, "|%s%s", reader.head.keep_alive ? "" : "close", message->bytes + at);
    asb_http_release(&reader.head);
}

static void transcribe_every_way(struct asb_buffer *whole, const struct message *message,
                                 unsigned *seed)
{
    TEXT split = {0};

    transcribe(whole, message, SIZE_MAX, NULL);
    for (size_t most = 1; most < 100; most *= 3) {
        transcribe(&split, message, most, seed);
        assert_string_equal(asb_buffer_text(&split), asb_buffer_text(whole));
    }
}

static void check(const struct message *messages, size_t count, bool exactly)
{
    TEXT out = {0};
    unsigned seed = 1;

    for (size_t i = 0; i < count; i++) {
        transcribe_every_way(&out, &messages[i], &seed);
        if (exactly)
            assert_string_equal(out.data, messages[i].expected);
        else if (!strstr(out.data, messages[i].expected))
            fail_msg("case %zu: wanted '%s' in '%.300s'", i, messages[i].expected, out.data);
    }
}

static const struct message accepted[] = {
    {BYTES(POST "\r\nNEXT"), POST "\r\n|NEXT"},
    {BYTES("\r\n\r\n" POST "\r\n"), POST "\r\n|"},
    {BYTES(POST "x-A:\t b  c \r\nEmpty:\r\nX-A:\xc3\xa9\r\n\r\n"),
     POST "x-A: b  c\r\nEmpty: \r\nX-A: \xc3\xa9\r\n\r\n|"},
    {BYTES(POST "content-length: 003\r\n\r\nabcNEXT"), POST "Content-Length: 3\r\n\r\nabc|NEXT"},
    {BYTES(POST "Content-Length: 0\r\n\r\nNEXT"), POST "Content-Length: 0\r\n\r\n|NEXT"},
    {BYTES(CHUNKED "1\r\na\r\n00A ;x=\"y;z\"\r\n0123456789\r\n0;w\r\nSum: 1\r\nB:\r\n\r\nNEXT"),
     CHUNKED "a0123456789|NEXT"},
    {BYTES(POST "transfer-encoding: Chunked\r\n\r\n0\r\n\r\n"), CHUNKED "|"},
    {BYTES(POST "A: 1\r\nConnection: a, ,CLOSE,b\r\nB: 2\r\nC: 3\r\nProxy-Authorization: x\r\n"
                "TE: trailers\r\nKeep-Alive: 5\r\nUpgrade: h2c\r\nTrailer: x\r\n\r\n"),
     POST "C: 3\r\n\r\n|close"},
    {BYTES(POST "Connection: host, content-length\r\nContent-Length: 1\r\n\r\nx"),
     POST "Content-Length: 1\r\n\r\nx|"},
    {BYTES("POST / HTTP/1.0\r\n\r\n"), POST "\r\n|close"},
    {BYTES("POST / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"), POST "\r\n|"},
    {BYTES(POST "A: b\r\n\r"), "|unfinished"},

    {BYTES(OK "Content-Length: 2\r\n\r\nhiNEXT"), OK "Content-Length: 2\r\n\r\nhi|NEXT", "GET"},
    {BYTES(OK "\r\nall of it"), OK "\r\nall of it|close", "GET"},
    {BYTES("HTTP/1.0 200\r\nContent-Length: 0\r\n\r\n"),
     "HTTP/1.1 200 \r\nContent-Length: 0\r\n\r\n|close", "GET"},
    {BYTES(OK "Content-Length: 1, 1\r\nContent-Length: 1\r\n\r\nx"),
     OK "Content-Length: 1\r\n\r\nx|", "GET"},
    {BYTES("HTTP/1.1 200 OK\nContent-Length: 1\n\nx"), OK "Content-Length: 1\r\n\r\nx|close",
     "GET"},
    {BYTES(OK "Content-Length : 0\r\n\r\n"), OK "Content-Length: 0\r\n\r\n|close", "GET"},
    {BYTES(OK "A: b\r\n c\r\nContent-Length: 0\r\n\r\n"),
     OK "A: b   c\r\nContent-Length: 0\r\n\r\n|close", "GET"},
    {BYTES(OK "Content-Length: 9\r\n\r\nNEXT"), OK "Content-Length: 9\r\n\r\n|NEXT", "HEAD"},
    {BYTES(OK "Transfer-Encoding: chunked\r\n\r\nNEXT"), OK "\r\n|NEXT", "HEAD"},
    {BYTES(OK "\r\nTUNNEL"), OK "\r\n|TUNNEL", "CONNECT"},
    {BYTES("HTTP/1.1 407 No\r\n\r\nwhy"), "HTTP/1.1 407 No\r\n\r\nwhy|close", "CONNECT"},
    {BYTES("HTTP/1.1 100 Go\r\n\r\nNEXT"), "HTTP/1.1 100 Go\r\n\r\n|NEXT", "POST"},
    {BYTES("HTTP/1.1 204 No\r\nContent-Length: 2\r\n\r\n"), "HTTP/1.1 204 No\r\n\r\n|close", "GET"},
    {BYTES("HTTP/1.1 304 Same\r\nContent-Length: 2\r\n\r\nNEXT"),
     "HTTP/1.1 304 Same\r\nContent-Length: 2\r\n\r\n|NEXT", "GET"},
};

static const struct message refused[] = {
    {BYTES(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "|400 both"},
    {BYTES(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n"), "|400 Content-Length is rep"},
    {BYTES(POST "Content-Length: 1, 1\r\n\r\n"), "|400 Content-Length is not"},
    {BYTES(POST "Content-Length: +1\r\n\r\n"), "|400 Content-Length is not"},
    {BYTES(POST "Content-Length: 0x1\r\n\r\n"), "|400 Content-Length is not"},
    {BYTES(POST "Content-Length:\r\n\r\n"), "|400 Content-Length is not"},
    {BYTES(POST "Content-Length: 18446744073709551617\r\n\r\n"), "|400 Content-Length is not"},
    {BYTES(POST "Content_Length: 1\r\n\r\n"), "|400 a field's name imitates"},
    {BYTES(POST "Transfer_Encoding: chunked\r\n\r\n"), "|400 a field's name imitates"},
    {BYTES(POST "Transfer-Encoding: gzip, chunked\r\n\r\n"), "|501"},
    {BYTES(POST "Transfer-Encoding: identity\r\n\r\n"), "|501"},
    {BYTES(POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"), "|400 Tr"},
    {BYTES("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), "|400 HTTP/1.0 has no"},
    {BYTES(POST "Content-Length : 1\r\n\r\n"), "|400 a field's name is followed"},
    {BYTES(POST "A: b\r\n c\r\n\r\n"), "|400 a field is folded"},
    {BYTES("GET / HTTP/1.1\r\n Host: a\r\n\r\n"), "|400 a line is not"},
    {BYTES(POST "A: b\nC: d"), "|400 a line feed"},
    {BYTES(POST "A: b\rC: d"), "|400 a carriage return"},
    {BYTES(POST "A: b\0c"), "|400 the head holds a control"},
    {BYTES(POST "A: b\x7f"), "|400 the head holds a control"},
    {BYTES("\x16\x03\x01"), "|400 the head holds a control"},
    {BYTES(POST ": b\r\n\r\n"), "|400 a line is not"},
    {BYTES(POST "A\r\n\r\n"), "|400 a line is not"},
    {BYTES(POST "A\xa0: b\r\n\r\n"), "|400 a line is not"},
    {BYTES(POST "HOST: a\r\n\r\n"), "|400 Host is repeated"},
    {BYTES("GET / HTTP/1.1\r\n\r\n"), "|400 Host is missing"},
    {BYTES(POST "Upgrade: a\r\nUpgrade: b\r\n\r\n"), "|400 Upgrade is repeated"},
    {BYTES(POST "Expect: y 100-continue\r\n\r\n"), "|417"},
    {BYTES("CONNECT a:1 HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n"), "|400 CONNECT"},
    {BYTES("get / HTTP/1.1\r\nHost: a\r\n\r\n"), "|400 the method"},
    {BYTES("GET  / HTTP/1.1\r\nHost: a\r\n\r\n"), "|400 the first line is not"},
    {BYTES("GET /a b HTTP/1.1\r\nHost: a\r\n\r\n"), "|400 the first line is not"},
    {BYTES("GET /a\tb HTTP/1.1\r\nHost: a\r\n\r\n"), "|400 the first line is not"},
    {BYTES("GET /\r\n\r\n"), "|400 the first line is not"},
    {BYTES("GET / HTTP/1.10\r\nHost: a\r\n\r\n"), "|400 the first line has no"},
    {BYTES("PRI * HTTP/2.0\r\n\r\n"), "|505"},
    {BYTES("\r\n\r\n\r\n\r\n\r\n"), "|400 empty lines"},

    {BYTES(CHUNKED "\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED " 1\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "0x1\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "1 1\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "1\na"), "a chunk is malformed"},
    {BYTES(CHUNKED "1\ra"), "a chunk is malformed"},
    {BYTES(CHUNKED "1;a\nb\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "10000000000000001\r\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "1\r\nab\n"), "a chunk is malformed"},
    {BYTES(CHUNKED "1\r\na\rb"), "a chunk is malformed"},
    {BYTES(CHUNKED "0\r\n\n"), "a trailer is malformed"},
    {BYTES(CHUNKED "0\r\n\rX"), "a trailer is malformed"},
    {BYTES(CHUNKED "0\r\nGET / HTTP/1.1\r\n"), "a trailer is malformed"},
    {BYTES(CHUNKED "0\r\nA: b\n"), "a trailer is malformed"},
    {BYTES(CHUNKED "1\r\na\r\n"), "closed within a body"},
    {BYTES(POST "Content-Length: 2\r\n\r\na"), "closed within a body"},

    {BYTES(OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "|502 both", "GET"},
    {BYTES(OK "Content-Length: 1, 2\r\n\r\n"), "|502 Content-Length is repeated", "GET"},
    {BYTES(OK "Content-Length: ,\r\n\r\n"), "|502 Content-Length is not", "GET"},
    {BYTES(OK "Transfer-Encoding: gzip\r\n\r\n"), "|502 the only", "GET"},
    {BYTES(OK "A: b\rC: d"), "|502 a carriage return", "GET"},
    {BYTES(OK " A: b\r\n\r\n"), "|502 a line is not", "GET"},
    {BYTES("HTTP/1.1 101 Go\r\n\r\n"), "|502 status 101", "GET"},
    {BYTES("HTTP/1.1 2000 OK\r\n\r\n"), "|502 the status", "GET"},
    {BYTES("HTTP/1.1 099 OK\r\n\r\n"), "|502 the status", "GET"},
    {BYTES("HTTP/1.1\r\n\r\n"), "|502 the status", "GET"},
    {BYTES("ICY 200 OK\r\n\r\n"), "|502 the first line", "GET"},
};

static void messages_are_passed_on_in_one_plain_form(void **state)
{
    (void)state;
    check(accepted, ASB_COUNT(accepted), true);
}

static void ambiguous_messages_are_refused(void **state)
{
    (void)state;
    check(refused, ASB_COUNT(refused), false);
}

static void limits_hold_to_the_byte(void **state)
{
    static const struct {
        const char *before, *repeated, *after;
        size_t most;
        const char *beyond;
    } limits[] = {
        {POST "A: ", "a", "\r\n\r\n", ASB_HTTP_HEAD_MAX - sizeof(POST) - 6, "|431 the head is"},
        {POST, "A: b\r\n", "\r\n", ASB_HTTP_FIELDS_MAX - 1, "|431 the head has more"},
        {POST "Connection: ", "a,", "\r\n\r\n", 32, "|400 Connection"},
        {"", "A", " / HTTP/1.1\r\nHost: a\r\n\r\n", ASB_HTTP_METHOD_MAX, "|400 the method"},
        {CHUNKED, "0", "\r\n\r\n", ASB_BODY_CHUNK_LINE_MAX - 2, "longer than 4 KiB"},
        {CHUNKED "0\r\nA:", "a", "\r\n\r\n", ASB_BODY_TRAILERS_MAX - 6, "larger than 16 KiB"},
    };

    (void)state;
    for (size_t i = 0; i < 2 * ASB_COUNT(limits); i++) {
        TEXT text = {0};
        bool beyond = i % 2;

        asb_buffer_add_text(&text, limits[i / 2].before);
        for (size_t count = 0; count < limits[i / 2].most + beyond; count++)
            asb_buffer_add_text(&text, limits[i / 2].repeated);
        asb_buffer_format(&text, "%sNEXT", limits[i / 2].after);
        check(&(struct message){text.data, text.length, beyond ? limits[i / 2].beyond : "|NEXT"}, 1,
              false);
    }
}

static void damaged_messages_read_the_same_in_any_pieces(void **state)
{
    static const char damage[] = "\r\n \t:;,0aF\0\xff";
    TEXT text = {0};
    TEXT out = {0};
    unsigned seed = 2;

    (void)state;
    for (size_t round = 0; round < 3000; round++) {
        struct message message = accepted[round % ASB_COUNT(accepted)];

        asb_buffer_truncate(&text, 0);
        asb_buffer_add(&text, message.bytes, message.length);
        for (int count = rand_r(&seed) % 3; count >= 0; count--)
            text.data[(size_t)rand_r(&seed) % text.length] = damage[rand_r(&seed) % sizeof(damage)];
        message.bytes = text.data;
        transcribe_every_way(&out, &message, &seed);
    }
}

static void read_whole(struct asb_http_head *head, const char *text)
{
    struct asb_error error;

    asb_http_reset(head);
    assert_false(asb_http_begun(head));
    assert_int_equal(asb_http_read_request(head, text, strlen(text), &error), strlen(text));
    assert_true(head->complete);
}

static void fields_are_found_and_removed_in_any_case(void **state)
{
    ASB_AUTO(asb_http_release) struct asb_http_head head = {0};

    (void)state;
    read_whole(&head, POST "Key: a, bc\r\nKEY: D\r\nExpect: 100-Continue\r\n\r\n");
    assert_string_equal(asb_http_find(&head, "key"), "a, bc");
    asb_http_remove(&head, "key");
    assert_null(asb_http_find(&head, "key"));
    assert_non_null(asb_http_find(&head, "expect"));
}

static void an_upgrade_needs_its_option_and_no_body(void **state)
{
    ASB_AUTO(asb_http_release) struct asb_http_head head = {0};

    (void)state;
    read_whole(&head, POST "Upgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n\r\n");
    assert_string_equal(head.upgrade, "websocket");
    read_whole(&head, POST "Upgrade: websocket\r\n\r\n");
    assert_null(head.upgrade);
    read_whole(&head,
               POST "Upgrade: websocket\r\nConnection: upgrade\r\nContent-Length: 1\r\n\r\n");
    assert_null(head.upgrade);
}

static void no_value_can_break_out_of_its_line(void **state)
{
    static const char *const fields[][2] = {
        {"A", "b\r\nC: d"}, {"A", "b\n"}, {"A: b", ""}, {"", ""}};

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(fields); i++) {
        TEXT out = {0};

        asb_http_write_field(&out, fields[i][0], fields[i][1]);
        assert_int_equal(asb_buffer_status(&out), -EINVAL);
        assert_int_equal(out.length, 0);
    }
}

static void content_can_be_moved_unseen(void **state)
{
    char line[ASB_BODY_CHUNK_START_SIZE];
    struct asb_body body;
    struct asb_body_piece piece;
    struct asb_error error;

    (void)state;
    asb_body_start(&body, &(struct asb_http_head){.framing = ASB_HTTP_CHUNKED});
    assert_int_equal(asb_body_ahead(&body), 0);
    assert_int_equal(asb_body_read(&body, line, asb_body_chunk_start(line, 255), &piece, &error),
                     4);
    assert_int_equal(asb_body_ahead(&body), 255);
    asb_body_skip(&body, 255);
    assert_int_equal(
        asb_body_read(&body, BYTES(ASB_BODY_CHUNK_END ASB_BODY_LAST_CHUNK), &piece, &error), 7);
    assert_true(body.complete);
    assert_int_equal(body.total, 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_passed_on_in_one_plain_form),
        cmocka_unit_test(ambiguous_messages_are_refused),
        cmocka_unit_test(limits_hold_to_the_byte),
        cmocka_unit_test(damaged_messages_read_the_same_in_any_pieces),
        cmocka_unit_test(fields_are_found_and_removed_in_any_case),
        cmocka_unit_test(an_upgrade_needs_its_option_and_no_body),
        cmocka_unit_test(no_value_can_break_out_of_its_line),
        cmocka_unit_test(content_can_be_moved_unseen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
