/* Hosts, request targets and URLs. */
#include "wire/url.h"

#include <arpa/inet.h>
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEXT ASB_AUTO(asb_buffer_release) struct asb_buffer
#define URL ASB_AUTO(asb_url_release) struct asb_url

static void hosts_have_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {"API.Example.COM.", "api.example.com"},
        {"_x.a-b.example:0443", "_x.a-b.example:443"},
        {"1.2.3.example:65535", "1.2.3.example:65535"},
        {"0xg", "0xg"},
        {"127.0.0.1.:80", "127.0.0.1:80"},
        {"[0:0::1]:80", "[::1]:80"},
        {"[2001:DB8::A]", "[2001:db8::a]"},
        {"[::ffff:7f00:1]", "127.0.0.1"},
    };
    char text[ASB_AUTHORITY_SIZE];
    struct asb_host host;
    struct asb_error error;
    uint16_t port;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        assert_int_equal(
            asb_authority_parse(cases[i][0], strlen(cases[i][0]), &host, &port, &error), 0);
        asb_authority_format(text, &host, port);
        assert_string_equal(text, cases[i][1]);
    }
    assert_int_equal(host.family, AF_INET);
    assert_memory_equal(host.address, "\x7f\0\0\1", 4);
}

static void odd_hosts_are_refused(void **state)
{
    static const char *const cases[] = {
        "",           ".",          "a..",    ".a",           "a..b",
        "a b",        "a%2eb",      "a\\b",   "a/b",          "*.a",
        "\xc3\xa9.a", "u@a",        "u:1@a",  "a:",           "a:0",
        "a:65536",    "a:+1",       "a:1:2",  "a:4294967376", ":80",
        "0x7f.1",     "0X7F000001", "127.1",  "2130706433",   "017.0.0.1",
        "1.2.3.256",  "1.2.3.4.5",  "a.1",    "a.0x",         "::1",
        "[::1",       "[::1]x",     "[::1].", "[::1%lo]",     "[1.2.3.4]",
        "[]",
    };
    struct asb_host host;
    struct asb_error error;
    uint16_t port;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++)
        if (asb_authority_parse(cases[i], strlen(cases[i]), &host, &port, &error) != -EINVAL)
            fail_msg("'%s' was taken", cases[i]);
    assert_int_equal(asb_host_parse("a\0.b", 4, &host, &error), -EINVAL);
    assert_int_equal(asb_host_parse("::1\0:", 5, &host, &error), -EINVAL);
}

static void names_and_labels_have_limits(void **state)
{
    char name[ASB_HOST_SIZE];
    struct asb_host host;
    struct asb_error error;

    (void)state;
    memset(name, 'a', sizeof(name));
    assert_int_equal(asb_host_parse(name, 64, &host, &error), -EINVAL);
    name[63] = name[127] = name[191] = '.';
    assert_int_equal(asb_host_parse(name, 253, &host, &error), 0);
    assert_int_equal(asb_host_parse(name, 254, &host, &error), -EINVAL);
}

static void make_text(struct asb_buffer *out, const char *start, const char *const *fragments,
                      size_t count, unsigned *seed)
{
    asb_buffer_truncate(out, 0);
    asb_buffer_add_text(out, start);
    for (int left = rand_r(seed) % 8; left >= 0; left--)
        asb_buffer_add_text(out, fragments[(size_t)rand_r(seed) % count]);
}

static void no_name_is_a_number_to_the_resolver(void **state)
{
    static const char *const fragments[] = {"0",  "1",    "0x", "0X", "7f",
                                            "1.", "1.2.", ".",  "a",  "9"};
    TEXT text = {0};
    unsigned seed = 1;
    unsigned numbers = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct asb_host host;
        struct asb_error error;
        struct in_addr address;

        make_text(&text, "", fragments, ASB_COUNT(fragments), &seed);
        if (asb_host_parse(text.data, text.length, &host, &error) < 0)
            continue;
        assert_int_equal(inet_aton(host.text, &address), host.family == AF_INET);
        if (host.family == AF_INET && ++numbers)
            assert_memory_equal(&address, host.address, 4);
    }
    assert_true(numbers > 0);
}

static int read_request(struct asb_url *url, const char *method, const char *target,
                        const char *host, struct asb_error *error)
{
    struct asb_http_head head = {.method = method,
                                 .target = target,
                                 .field_count = host != NULL,
                                 .fields = {{"Host", host}}};

    return asb_url_of_request(url, &head, error);
}

static void paths_are_read_as_servers_read_them(void **state)
{
    static const struct {
        const char *sent, *target, *path, *alias;
    } cases[] = {
        {"/", "/", "/"},
        {"/a/b/?c=/../%zz\\//", "/a/b/?c=/../%zz\\//", "/a/b/"},
        {"///a//b//", "/a/b/", "/a/b/"},
        {"/%61dmin%3Arun", "/%61dmin%3Arun", "/admin:run"},
        {"/a%20%3f%23%25%c3%a9\xc3\xa9", "/a%20%3f%23%25%c3%a9\xc3\xa9",
         "/a%20%3F%23%25%C3%A9%C3%A9"},
        {"/.git/a..b/c./main...dev", "/.git/a..b/c./main...dev", "/.git/a..b/c./main...dev"},
        {"/npm/@scope%2fname", "/npm/@scope%2fname", "/npm/@scope/name"},
        {"/@a%2fb%2fc", "/@a%2fb%2fc", "/@a/b/c", "/@a/b%2Fc"},
        {"/group%2f%2Fproject", "/group%2f%2Fproject", "/group/project", "/group%2F%2Fproject"},
        {"/admin;x/;y/users", "/admin;x/;y/users", "/admin/users", "/admin;x/;y/users"},
    };
    URL url = {0};
    struct asb_error error;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        assert_int_equal(read_request(&url, "GET", cases[i].sent, "a", &error), 0);
        assert_string_equal(url.target, cases[i].target);
        assert_string_equal(url.path, cases[i].path);
        assert_string_equal(url.alias ? url.alias : "", cases[i].alias ? cases[i].alias : "");
    }
}

static void ambiguous_paths_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"/a/../b", "dot segment"},
        {"/a/./b", "dot segment"},
        {"/a/..", "dot segment"},
        {"/a/..?b", "dot segment"},
        {"/a/%2e%2E/b", "dot segment"},
        {"/a/.%2e/b", "dot segment"},
        {"/a%2f..%2fb", "dot segment"},
        {"/@a%2f../b", "dot segment"},
        {"/a/..;x/b", "dot segment"},
        {"/a/..%3b/b", "dot segment"},
        {"/a/..%20/b", "dot segment"},
        {"/a/..%3f", "dot segment"},
        {"/a/.../b", "dot segment"},
        {"/a;x%2f../b", "dot segment"},
        {"/a\\b", "backslash"},
        {"/a%5cb", "backslash"},
        {"/%252e", "doubly"},
        {"/%25%32%65", "doubly"},
        {"/%25u002e", "doubly"},
        {"/%u002e", "hexadecimal"},
        {"/a%2", "hexadecimal"},
        {"/a%?20", "hexadecimal"},
        {"/a%00", "control"},
        {"/a%0d%0a", "control"},
        {"/%c0%ae%c0%ae", "UTF-8"},
        {"/%ef%bc%8e%ef%bc%8e", "imitates"},
        {"/a#b", "fragment"},
        {"a/b", "neither"},
        {"*", "neither"},
        {"ftp://a/", "neither"},
        {"http://b@a/", "user name"},
        {"http://a\\.b/", "0x5c"},
        {"http:///a", "empty"},
        {"http://b/", "different servers"},
    };
    URL url = {0};
    struct asb_error error;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++)
        if (read_request(&url, "GET", cases[i][0], "a", &error) != -EINVAL ||
            !strstr(error.message, cases[i][1]))
            fail_msg("'%s' was not refused for '%s'", cases[i][0], cases[i][1]);
}

static void what_is_passed_on_reads_as_what_was_judged(void **state)
{
    static const char *const fragments[] = {"/", "/",   ".", "%2e", "%2f", "%25", "2e",
                                            ";", "%3b", "a", "@",   "?",   "%20"};
    TEXT text = {0};
    URL url = {0};
    URL again = {0};
    struct asb_error error;
    unsigned seed = 2;
    unsigned taken = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        make_text(&text, "http://a/", fragments, ASB_COUNT(fragments), &seed);
        if (asb_url_parse(&url, text.data, &error) < 0)
            continue;
        taken++;
        assert_null(strstr(url.path, "/../"));
        assert_null(strstr(url.path, "//"));
        assert_int_equal(read_request(&again, "GET", url.target, "a", &error), 0);
        assert_string_equal(again.target, url.target);
        assert_string_equal(again.path, url.path);
    }
    assert_in_range(taken, 5000, 19000);
}

static void each_form_names_its_server(void **state)
{
    URL url = {0};
    struct asb_error error;

    (void)state;
    assert_int_equal(read_request(&url, "GET", "HTTPS://A.example?q", "a.example.", &error), 0);
    assert_true(url.form == ASB_URL_ABSOLUTE && url.secure && url.port == 443);
    assert_string_equal(url.target, "/?q");
    assert_int_equal(read_request(&url, "GET", "/", "[::1]:8", &error), 0);
    assert_true(url.form == ASB_URL_ORIGIN && !url.secure && url.port == 8);
    assert_string_equal(url.host.text, "::1");
    assert_int_equal(read_request(&url, "CONNECT", "a:22", NULL, &error), 0);
    assert_true(url.form == ASB_URL_AUTHORITY && url.port == 22);
    assert_int_equal(read_request(&url, "OPTIONS", "*", "a", &error), 0);
    assert_true(url.form == ASB_URL_ASTERISK && url.port == 0);

    assert_int_equal(read_request(&url, "CONNECT", "a", "a", &error), -EINVAL);
    assert_int_equal(read_request(&url, "CONNECT", "a:1", "a:2", &error), -EINVAL);
    assert_int_equal(read_request(&url, "GET", "/", "", &error), -EINVAL);
    assert_int_equal(asb_url_parse(&url, "http://a/?b\r\n", &error), -EINVAL);
}

static void urls_and_paths_have_limits(void **state)
{
    static char text[ASB_URL_MAX + 2];
    URL url = {0};
    struct asb_error error;

    (void)state;
    memset(text, '/', ASB_URL_MAX);
    assert_int_equal(read_request(&url, "GET", text, "a", &error), -ENAMETOOLONG);
    text[ASB_URL_PATH_MAX] = '?';
    assert_int_equal(read_request(&url, "GET", text, "a", &error), 0);
    text[ASB_URL_MAX] = 'a';
    assert_int_equal(read_request(&url, "GET", text, "a", &error), -ENAMETOOLONG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_have_one_spelling),
        cmocka_unit_test(odd_hosts_are_refused),
        cmocka_unit_test(names_and_labels_have_limits),
        cmocka_unit_test(no_name_is_a_number_to_the_resolver),
        cmocka_unit_test(paths_are_read_as_servers_read_them),
        cmocka_unit_test(ambiguous_paths_are_refused),
        cmocka_unit_test(what_is_passed_on_reads_as_what_was_judged),
        cmocka_unit_test(each_form_names_its_server),
        cmocka_unit_test(urls_and_paths_have_limits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
