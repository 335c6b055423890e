/* The first bytes of a connection: its protocol, and its TLS ClientHello. */
#include "base/buffer.h"
#include "wire/hello.h"
#include "wire/sniff.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEXT ASB_AUTO(asb_buffer_release) struct asb_buffer
#define BYTES(text) text, sizeof(text) - 1
/* Octal escapes, since a hexadecimal one would swallow the letters after it. */
#define NAME "\0\0\0\16\0\14\0\0\11A.Example"
#define PROTOCOLS "\0\20\0\16\0\14\2h2\10http/1.1"

static void add_vector(struct asb_buffer *out, size_t size, const void *bytes, size_t length)
{
    while (size-- > 0)
        asb_buffer_add_byte(out, (char)(length >> (8 * size)));
    asb_buffer_add(out, bytes, length);
}

static void make_message(struct asb_buffer *out, const char *extensions, size_t length)
{
    TEXT body = {0};

    asb_buffer_add(&body, BYTES("\3\3thirty-two bytes of random data.\0\0\2\23\1\1\0"));
    if (extensions)
        add_vector(&body, 2, extensions, length);
    asb_buffer_add_byte(out, 1);
    add_vector(out, 3, body.data, body.length);
}

static void make_records(struct asb_buffer *out, const struct asb_buffer *message, size_t most)
{
    asb_buffer_truncate(out, 0);
    for (size_t at = 0; at < message->length; at += most) {
        asb_buffer_add(out, BYTES("\26\3\1"));
        add_vector(out, 2, message->data + at,
                   message->length - at < most ? message->length - at : most);
    }
}

static ssize_t read_with(const char *extensions, size_t length, struct asb_hello *hello,
                         struct asb_error *error)
{
    TEXT message = {0};
    TEXT records = {0};

    make_message(&message, extensions, length);
    make_records(&records, &message, 1 << 14);
    return asb_hello_read(records.data, records.length, hello, error);
}

static void a_hello_may_come_in_any_records_and_pieces(void **state)
{
    TEXT message = {0};
    TEXT records = {0};
    struct asb_hello hello;
    struct asb_error error;

    (void)state;
    make_message(&message, BYTES("\12\12\0\0" PROTOCOLS NAME));
    for (size_t most = 1; most <= message.length; most++) {
        make_records(&records, &message, most);
        size_t size = records.length;

        for (size_t length = 0; length < size; length++)
            assert_int_equal(asb_hello_read(records.data, length, &hello, &error), 0);
        asb_buffer_add(&records, BYTES("\27\3\3\0\1early"));
        assert_int_equal(asb_hello_read(records.data, records.length, &hello, &error), size);
        assert_string_equal(hello.server_name.text, "a.example");
    }
}

static void extensions_are_optional(void **state)
{
    struct asb_hello hello;
    struct asb_error error;

    (void)state;
    assert_true(read_with(NULL, 0, &hello, &error) > 0);
    assert_true(!hello.server_name.text[0]);
    assert_true(read_with(BYTES("\0\20\0\5\0\3\2h2\376\15\0\1x"), &hello, &error) > 0);
}

static void ambiguous_extensions_are_refused(void **state)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *reason;
    } cases[] = {
        {BYTES(NAME PROTOCOLS NAME), "repeats"},
        {BYTES("\0\0\0\12\0\10\0\0\1a\0\0\1b"), "exactly one"},
        {BYTES("\0\0\0\7\0\4\0\0\1ab"), "exactly one"},
        {BYTES("\0\0\0\6\0\4\1\0\1a"), "exactly one"},
        {BYTES("\0\0\0\10\0\6\0\0\3a\0b"), "0x00"},
        {BYTES("\0\0\0\5\0\3\0\0\0"), "empty"},
        {BYTES(NAME "\0\1\0\2x"), "malformed extension"},
    };
    struct asb_hello hello;
    struct asb_error error;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++)
        if (read_with(cases[i].bytes, cases[i].length, &hello, &error) >= 0 ||
            !strstr(error.message, cases[i].reason))
            fail_msg("case %zu was not refused for '%s'", i, cases[i].reason);
}

static void odd_records_and_large_hellos_are_refused(void **state)
{
    static const char *const starts[] = {"\27\3\1\0\1\1", "\26\2\0\0\1\1", "\26\3\1\0\0\1",
                                         "\26\3\1\100\1\1", "\26\3\1\0\1\2"};
    static char padding[ASB_HELLO_MAX] = "\0\25\177\374";
    TEXT message = {0};
    TEXT records = {0};
    TEXT many = {0};
    struct asb_hello hello;
    struct asb_error error;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(starts); i++)
        assert_int_equal(asb_hello_read(starts[i], 6, &hello, &error), -EPROTO);

    make_message(&message, BYTES(NAME));
    asb_buffer_add_byte(&message, 1);
    make_records(&records, &message, 1000);
    assert_int_equal(asb_hello_read(records.data, records.length, &hello, &error), -EPROTO);

    assert_int_equal(read_with(padding, sizeof(padding), &hello, &error), -EPROTO);
    assert_non_null(strstr(error.message, "larger"));

    for (int type = 0; type <= 128; type++)
        asb_buffer_add(&many, (char[]){1, (char)type, 0, 0}, 4);
    assert_true(read_with(many.data, many.length - 4, &hello, &error) > 0);
    assert_int_equal(read_with(many.data, many.length, &hello, &error), -EPROTO);
}

static void protocols_are_told_apart_from_any_prefix(void **state)
{
    static const struct {
        const char *bytes, *name;
        uint16_t server_port; /* 0 for what a client sends */
    } cases[] = {
        {"\26\3\1", "tls"},
        {"\25\3\1", "tls"},
        {"\200\54\1", "tls"},
        {"\200\54\2", "unknown"},
        {"GET / HTTP/1.1\r\n", "http"},
        {"\r\nget\t/", "http"},
        {"GET http://a", "http"},
        {"CONNECT a:443 HTTP/1.1\r\n", "http"},
        {"OPTIONS * http/1.1\r\n", "http"},
        {"PRI * HTTP/2.0\r\n", "http2"},
        {"SSH-2.0-OpenSSH", "ssh"},
        {"ehlo a\r\n", "smtp"},
        {"USER anonymous\r\n", "ftp"},
        {"\377\375\3", "telnet"},
        {"*1\r\n$4\r\nPING\r\n", "unknown"},
        {"GET key\r\n", "unknown"},
        {"\4\322\26/", "unknown"},
        {"SSH-2.0-OpenSSH", "ssh", 443},
        {"\377\373\1", "telnet", 443},
        {"220 ftp.example ESMTP Postfix\r\n", "smtp", 21},
        {"220-(vsFTPd 3.0)\r\n", "ftp", 25},
        {"220 Welcome\r\n", "ftp", 21},
        {"220 Welcome\r\n", "smtp", 587},
        {"220 Welcome\r\n", "unknown", 443},
        {"+OK\r\n", "unknown", 21},
    };

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        enum asb_sniffed found = ASB_SNIFF_MORE;

        for (size_t length = 0; length <= strlen(cases[i].bytes); length++) {
            found = cases[i].server_port
                        ? asb_sniff_server(cases[i].bytes, length, cases[i].server_port)
                        : asb_sniff_client(cases[i].bytes, length, 443);
            if (found != ASB_SNIFF_MORE)
                assert_string_equal(asb_sniff_name(found), cases[i].name);
        }
        assert_int_not_equal(found, ASB_SNIFF_MORE);
    }
}

static void padding_does_not_hide_a_request(void **state)
{
    char bytes[ASB_SNIFF_MAX];

    (void)state;
    memset(bytes, '\n', sizeof(bytes));
    assert_int_equal(asb_sniff_client(bytes, sizeof(bytes) - 1, 80), ASB_SNIFF_MORE);
    assert_int_equal(asb_sniff_client(bytes, sizeof(bytes), 80), ASB_SNIFF_HTTP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_may_come_in_any_records_and_pieces),
        cmocka_unit_test(extensions_are_optional),
        cmocka_unit_test(ambiguous_extensions_are_refused),
        cmocka_unit_test(odd_records_and_large_hellos_are_refused),
        cmocka_unit_test(protocols_are_told_apart_from_any_prefix),
        cmocka_unit_test(padding_does_not_hide_a_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
