/* The parts of the proxy that touch no socket. */
#include "egress/checksum.h"
#include "egress/company.h"
#include "egress/credentials.h"
#include "egress/frames.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SECRET "sk-a/b+c?d>e~f"
#define STARS "**************"
#define AUTO_BUFFER ASB_AUTO(asb_buffer_release) struct asb_buffer
#define AUTO_SECRETS ASB_AUTO(asb_secrets_release) struct asb_secrets

/* In two pieces at every place, and then a byte at a time. */
static void assert_masked(struct asb_secrets *secrets, const char *text, const char *expected)
{
    size_t length = strlen(text);

    for (size_t cut = 0; cut <= length + 1; cut++) {
        ASB_AUTO(asb_mask_release) struct asb_mask mask = {0};
        AUTO_BUFFER out = {0};
        size_t at = cut <= length ? cut : 0;

        asb_mask_feed(&mask, secrets, text, at, false, &out);
        for (; cut > length && at < length; at++)
            asb_mask_feed(&mask, secrets, text + at, 1, false, &out);
        asb_mask_feed(&mask, secrets, text + at, length - at, true, &out);
        assert_string_equal(asb_buffer_text(&out), expected);
    }
}

static void a_secret_is_masked_in_every_spelling_and_split(void **state)
{
    static const char *const cases[][2] = {
        {"key=" SECRET ";" SECRET SECRET, "key=" STARS ";" STARS STARS},
        {"ssk-sk-a/" SECRET, "ssk-sk-a/" STARS},
        {"?k=sk-a%2Fb%2bc%3Fd%3Ee~f&", "?k=" STARS "********&"},
        {"%73k-a/b+c?d>e~f", STARS "**"},
        {"\"sk-a\\/b+c?d\\u003Ee~f\"", "\"" STARS "******\""},
        /* In base64 after no, one and two other bytes; for a URL; and then escaped for one. */
        {"c2stYS9iK2M/ZD5lfmY=", STARS "****Y="},
        {"OnNrLWEvYitjP2Q+ZX5m", "On" STARS "****"},
        {"dTpzay1hL2IrYz9kPmV+Zg==", "dTp" STARS "****g=="},
        {"c2stYS9iK2M_ZD5lfmY", STARS "****Y"},
        {"c2stYS9iK2M%2FZD5lfmY%3D", STARS "******Y%3D"},
        {"sk-a/b+c?d>e~ and 100% \\ sk", "sk-a/b+c?d>e~ and 100% \\ sk"},
    };
    AUTO_SECRETS secrets = {0};

    (void)state;
    assert_int_equal(asb_secrets_add(&secrets, SECRET), 0);
    for (size_t i = 0; i < ASB_COUNT(cases); i++)
        assert_masked(&secrets, cases[i][0], cases[i][1]);
}

static void secrets_may_overlap_and_hold_escapes(void **state)
{
    static const char *const values[] = {"abcdefgh", "abcdefghijkl", "ijklmnop", "9%25 \\\"xy"};
    AUTO_SECRETS secrets = {0};

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(values); i++)
        assert_int_equal(asb_secrets_add(&secrets, values[i]), 0);
    assert_masked(&secrets, "<abcdefghijklmnop>", "<****************>");
    assert_masked(&secrets, "<9%25 \\\"xy>", "<*********>");
    assert_masked(&secrets, "<9%2525+%5C%22xy>", "<***************>");
    assert_masked(&secrets, "<9%25 \\\\\\\"xy>", "<***********>");
}

static size_t held_of(struct asb_secrets *secrets, const char *text)
{
    ASB_AUTO(asb_mask_release) struct asb_mask mask = {0};
    AUTO_BUFFER out = {0};

    asb_mask_feed(&mask, secrets, text, strlen(text), false, &out);
    return strlen(text) - out.length;
}

static void what_waits_is_little_and_tells_nothing(void **state)
{
    AUTO_SECRETS secrets = {0};

    (void)state;
    assert_int_equal(asb_secrets_add(&secrets, SECRET), 0);
    assert_int_equal(held_of(&secrets, "data: {\"text\": \"sk-a\"}\n\n"), 0);
    assert_int_equal(held_of(&secrets, "a token of plain text"), 0);
    assert_int_equal(held_of(&secrets, "right sk-a"), 4);
    assert_int_equal(held_of(&secrets, "wrong sk-z"), 4);
}

static void assert_frames(const char *in, size_t length, const char *expected, size_t size)
{
    ASB_AUTO(asb_frames_release) struct asb_frames frames = {0};
    AUTO_SECRETS secrets = {0};
    AUTO_BUFFER out = {0};
    int result = asb_secrets_add(&secrets, SECRET);

    for (size_t at = 0; at < length && result == 0; at++)
        result = asb_frames_feed(&frames, &secrets, in + at, 1, &out);
    assert_int_equal(result, expected ? 0 : -EPROTO);
    assert_int_equal(out.length, size);
    assert_memory_equal(asb_buffer_text(&out), expected ?: "", size);
}

#define BYTES(text) text, sizeof(text) - 1

static void websocket_messages_are_masked_across_frames(void **state)
{
    static char large[10 + 65536] = {'\x82', 127, 0, 0, 0, 0, 0, 1, 0, 0};
    static char middling[4 + 126] = {'\x82', 126, 0, 126};

    (void)state;
    assert_frames(BYTES("\x81\x0e" SECRET "\x81\x00"), BYTES("\x81\x0e" STARS "\x81\x00"));
    assert_frames(BYTES("\x01\x05 sk-a"
                        "\x89\x0e" SECRET "\x80\x0a/b+c?d>e~f"),
                  BYTES("\x01\x01 \x89\x0e" STARS "\x80\x0e" STARS));
    assert_frames(BYTES("\x02\x04sk-a\x00\x00\x80\x0a/b+c?d>e~f"), BYTES("\x82\x0e" STARS));
    assert_frames(middling, sizeof middling, middling, sizeof middling);
    assert_frames(large, sizeof large, large, sizeof large);
    assert_frames(BYTES("\xc1\x01z"), NULL, 0);
    assert_frames(BYTES("\x81\x81mask?"), NULL, 0);
}

static void assert_inserted(const char *header, const char *field, const char *expected)
{
    ASB_AUTO(asb_credentials_release) struct asb_credentials credentials = {0};
    ASB_AUTO(asb_http_release) struct asb_http_head head = {0};
    ASB_AUTO(asb_list_release) struct asb_list storage = {0};
    AUTO_SECRETS secrets = {0};
    AUTO_BUFFER text = {0};
    struct asb_errand errand = {
        .index = 63, .placeholder = "HOLD", .value = SECRET, .header = header};
    uint64_t bit = (uint64_t)1 << 63;
    struct asb_error error;

    asb_buffer_format(&text, "GET / HTTP/1.1\r\n%s\r\nHost: a\r\n\r\n", field);
    assert_int_equal(asb_credentials_define(&credentials, &errand), 0);
    assert_int_equal(asb_http_read_request(&head, text.data, text.length, &error), text.length);
    assert_true(asb_credentials_carried(&credentials, &head) == (expected ? bit : 0));
    assert_int_equal(asb_credentials_insert(&credentials, ~bit, &head, &storage, &secrets), 0);
    assert_string_equal(head.fields[0].value, strchr(field, ' ') + 1);
    assert_int_equal(asb_credentials_insert(&credentials, bit, &head, &storage, &secrets), 0);
    assert_string_equal(head.fields[0].value, expected ?: strchr(field, ' ') + 1);
}

static void a_placeholder_is_replaced_only_where_credentials_go(void **state)
{
    (void)state;
    assert_inserted("", "Authorization: Bearer HOLD", "Bearer " SECRET);
    assert_inserted("", "X-API-KEY: HOLD", SECRET);
    assert_inserted("", "Authorization: basic dTpIT0xE", "Basic dTpzay1hL2IrYz9kPmV+Zg==");
    assert_inserted("", "Authorization: Basic SE9MRDo=", "Basic c2stYS9iK2M/ZD5lfmY6");
    assert_inserted("X-Own", "x-own: key=HOLD", "key=" SECRET);
    assert_inserted("X-Own", "Authorization: Bearer HOLD", NULL);
    assert_inserted("", "User-Agent: HOLD", NULL);
    assert_inserted("", "Authorization: Basic !!!", NULL);
    assert_inserted("", "Authorization: Basic SE9MRAA6", NULL); /* it has a NUL */
}

#define SHA256_ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static void any_pinned_hash_may_match(void **state)
{
    static const struct {
        const char *pins;
        bool matches;
    } cases[] = {
        {"sha256:" SHA256_ABC, true},
        {"sha256:00 sha512-AAAA  sha256:" SHA256_ABC, true},
        {"SHA1:A9993E364706816ABA3E25717850C26C9CD0D89D", true},
        {"sha512-3a81oZNherrMQXNJriBBMRLm+k6JqX6iCp7u5ktV05ohkpkqJ0/BqDa6PCOj/uu9RU1EI2Q86A4qmslPpU"
         "yknw==",
         true},
        {"sha256:" SHA256_ABC "0", false},
        {"sha256:ba7816bf", false},
        {"sha256:", false},
        {"sha512:" SHA256_ABC, false},
        {"md5:900150983cd24fb0d6963f7d28e17f72", false},
    };

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        struct asb_checksum *digest = asb_checksum_start(cases[i].pins);
        AUTO_BUFFER found = {0};

        asb_checksum_add(digest, "a", 1);
        asb_checksum_add(digest, "bc", 2);
        assert_int_equal(asb_checksum_finish(digest, &found), cases[i].matches);
        assert_non_null(strstr(asb_buffer_text(&found), "sha"));
        asb_checksum_free(digest);
    }
}

static void a_company_proxy_is_read_from_its_url(void **state)
{
    static const char *const refused[] = {"socks5://u:hunter2@p:1", "https://p", "http://",
                                          "u:hunter2@p:99999", "http://u:hunter2"};
    struct asb_company company;
    struct asb_error error;

    (void)state;
    assert_int_equal(asb_company_parse("HTTP://me:p%40ss@w@Proxy.Corp:3128/", &company, &error), 0);
    assert_string_equal(company.host.text, "proxy.corp");
    assert_int_equal(company.port, 3128);
    assert_string_equal(company.authorization, "Basic bWU6cEBzc0B3");
    assert_int_equal(asb_company_parse("[::1]", &company, &error), 0);
    assert_int_equal(company.port, 80);
    assert_string_equal(company.authorization, "");
    for (size_t i = 0; i < ASB_COUNT(refused); i++) {
        assert_int_equal(asb_company_parse(refused[i], &company, &error), -EINVAL);
        assert_null(strstr(error.message, "hunter2"));
    }
}

static void no_proxy_takes_the_usual_forms(void **state)
{
    static const struct {
        const char *list, *host;
        bool bypassed;
    } cases[] = {
        {"", "a.test", false},
        {"*", "a.test", true},
        {"b.test, A.TEST.", "x.a.test", true},
        {".a.test", "a.test", true},
        {"*.a.test", "x.y.a.test", true},
        {"a.test", "xa.test", false},
        {"a.test:443", "a.test", true},
        {"a.test:80", "a.test", false},
        {"10.1.0.0/17", "10.1.127.9", true},
        {"10.1.0.0/17", "10.1.128.9", false},
        {"10.0.0.0/,10.0.0.0/33,/,0.0.0.0/0", "a.test", false},
        {"10.0.0.0/", "11.0.0.1", false},
        {"1.2.3.4", "11.2.3.4", false},
        {"fd00::/8", "fd12::1", true},
        {"fd12:0::1", "fd12::1", true},
        {"[fd12::1]:443", "fd12::1", true},
        {"", "localhost", true},
        {"", "127.0.0.9", true},
        {"", "0.0.0.0", true},
        {"", "::", true},
        {"", "169.254.7.7", true},
        {"", "fe80::7", true},
        {"", "10.0.0.1", false},
    };
    struct asb_host host;
    struct asb_error error;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        assert_int_equal(asb_host_parse(cases[i].host, strlen(cases[i].host), &host, &error), 0);
        if (asb_company_bypassed(cases[i].list, &host, 443) != cases[i].bypassed)
            fail_msg("%s under \"%s\"", cases[i].host, cases[i].list);
    }
}

static void the_keeper_takes_only_well_formed_errands(void **state)
{
    struct asb_errand sent = {ASB_ERRAND_REQUEST,  .ticket = 7,     .port = 443, .host = "a.test",
                              .protocol = "https", .method = "GET", .path = "/x"};
    struct asb_errand got;
    AUTO_BUFFER packet = {0};

    (void)state;
    assert_int_equal(asb_errand_encode(&sent, &packet), 0);
    assert_int_equal(asb_errand_decode(packet.data, packet.length, ASB_FROM_PROXY, &got), 0);
    assert_int_equal(got.ticket, 7);
    assert_string_equal(got.path, "/x");
    assert_string_equal(got.text, "");
    assert_int_equal(asb_errand_decode(packet.data, packet.length, ASB_FROM_KEEPER, &got),
                     -EBADMSG);
    for (size_t length = 0; length <= packet.length + 1; length++)
        assert_int_equal(asb_errand_decode(packet.data, length, ASB_FROM_PROXY, &got),
                         length == packet.length ? 0 : -EBADMSG);

    char *host = memmem(packet.data, packet.length, "a.test", 6);

    for (const char *odd = "A \n/\xff"; *odd; odd++) {
        *host = *odd;
        assert_int_equal(asb_errand_decode(packet.data, packet.length, ASB_FROM_PROXY, &got),
                         -EBADMSG);
    }
    sent.method = NULL;
    assert_int_equal(asb_errand_encode(&sent, &packet), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_masked_in_every_spelling_and_split),
        cmocka_unit_test(secrets_may_overlap_and_hold_escapes),
        cmocka_unit_test(what_waits_is_little_and_tells_nothing),
        cmocka_unit_test(websocket_messages_are_masked_across_frames),
        cmocka_unit_test(a_placeholder_is_replaced_only_where_credentials_go),
        cmocka_unit_test(any_pinned_hash_may_match),
        cmocka_unit_test(a_company_proxy_is_read_from_its_url),
        cmocka_unit_test(no_proxy_takes_the_usual_forms),
        cmocka_unit_test(the_keeper_takes_only_well_formed_errands),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
