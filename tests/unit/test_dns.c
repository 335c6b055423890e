/* DNS queries and answers, against the C library's own resolver code. Nothing is sent. */
#include "wire/dns.h"

#include <errno.h>
#include <resolv.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define BYTES(text) text, sizeof(text) - 1
#define HEADER(additions) "id\1\0\0\1\0\0\0\0\0" additions
#define QUESTION "\1A\7example\0\0\1\0\1"
#define OPTIONS(version) "\0\0\51\20\0\0" version "\0\0\0\0"

static int read_query_for(const char *name, struct asb_dns_query *query)
{
    unsigned char bytes[NS_PACKETSZ];
    int length =
        res_mkquery(ns_o_query, name, ns_c_in, ns_t_aaaa, NULL, 0, NULL, bytes, sizeof(bytes));

    assert_true(length > 0);
    return asb_dns_read(bytes, (size_t)length, query);
}

static void the_longest_name_is_read_and_answered(void **state)
{
    char name[ASB_HOST_SIZE] = "";
    char expanded[NS_MAXDNAME];
    uint8_t answer[ASB_DNS_ANSWER_MAX];
    struct asb_dns_query query;

    (void)state;
    memset(name, 'a', sizeof(name) - 1);
    name[63] = name[127] = name[191] = '.';
    assert_int_equal(read_query_for(name, &query), ASB_DNS_NOERROR);
    assert_string_equal(query.name, name);
    assert_int_equal(query.type, ASB_DNS_AAAA);

    uint8_t *end = answer + asb_dns_answer(answer, &query, ASB_DNS_NOERROR, "sixteen bytes...", 1);
    assert_int_equal(dn_expand(answer, end, end - 28, expanded, sizeof(expanded)), 2);
    assert_string_equal(expanded, name);
    assert_memory_equal(end - 18, "\0\20sixteen bytes...", 18);
}

static void only_host_names_reach_the_caller(void **state)
{
    static const char *const names[] = {".", "a\\.b.example", "a\\000.example", "a b", "1.2.3.4"};
    struct asb_dns_query query;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(names); i++) {
        assert_int_equal(read_query_for(names[i], &query), ASB_DNS_REFUSED);
        assert_string_equal(query.name, "");
    }
}

static void answers_are_exact(void **state)
{
    static const struct {
        const char *query;
        size_t query_length;
        enum asb_dns_code decision;
        const char *answer;
        size_t answer_length;
    } cases[] = {
        {BYTES(HEADER("\0") QUESTION), ASB_DNS_NOERROR,
         BYTES("id\205\200\0\1\0\1\0\0\0\0" QUESTION "\300\14\0\1\0\1\0\0\0\74\0\4four")},
        {BYTES(HEADER("\0") "\1a\0\0\20\0\1"), ASB_DNS_NOERROR,
         BYTES("id\205\200\0\1\0\0\0\0\0\0\1a\0\0\20\0\1")},
        {BYTES(HEADER("\1") QUESTION OPTIONS("\0")), ASB_DNS_NXDOMAIN,
         BYTES("id\205\203\0\1\0\0\0\0\0\1" QUESTION OPTIONS("\0"))},
        {BYTES(HEADER("\1") QUESTION OPTIONS("\1")), ASB_DNS_NOERROR,
         BYTES("id\205\200\0\1\0\0\0\0\0\1" QUESTION "\0\0\51\20\0\1\0\0\0\0\0")},
        {BYTES(HEADER("\0") "\1a\0\0\1\0\3"), ASB_DNS_NOERROR,
         BYTES("id\205\205\0\1\0\0\0\0\0\0\1a\0\0\1\0\3")},
        {BYTES(HEADER("\0") "\300\14\0\1\0\1"), ASB_DNS_NOERROR,
         BYTES("id\205\201\0\0\0\0\0\0\0\0")},
        {BYTES("id\50\0\0\1\0\0\0\0\0\0"), ASB_DNS_NOERROR, BYTES("id\254\204\0\0\0\0\0\0\0\0")},
    };
    uint8_t answer[ASB_DNS_ANSWER_MAX];
    struct asb_dns_query query;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        int code = asb_dns_read(cases[i].query, cases[i].query_length, &query);

        assert_true(code >= 0);
        size_t length =
            asb_dns_answer(answer, &query, code ? code : (int)cases[i].decision, "four", 60);
        assert_int_equal(length, cases[i].answer_length);
        assert_memory_equal(answer, cases[i].answer, length);
        assert_int_equal(asb_dns_read(answer, length, &query), -EBADMSG);
    }
}

static void a_query_is_whole_or_malformed(void **state)
{
    static const char bytes[] = HEADER("\1") QUESTION OPTIONS("\0");
    struct asb_dns_query query;

    (void)state;
    for (size_t length = 0; length <= sizeof(bytes); length++) {
        int expected = length == sizeof(bytes) - 1 ? ASB_DNS_NOERROR : ASB_DNS_FORMERR;

        assert_int_equal(asb_dns_read(bytes, length, &query), length < 12 ? -EBADMSG : expected);
    }
    assert_int_equal(asb_dns_read(BYTES("id\1\0\0\2\0\0\0\0\0\0" QUESTION), &query),
                     ASB_DNS_FORMERR);
    assert_int_equal(asb_dns_read(BYTES("id\1\0\0\1\0\1\0\0\0\0" QUESTION), &query),
                     ASB_DNS_FORMERR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_name_is_read_and_answered),
        cmocka_unit_test(only_host_names_reach_the_caller),
        cmocka_unit_test(answers_are_exact),
        cmocka_unit_test(a_query_is_whole_or_malformed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
