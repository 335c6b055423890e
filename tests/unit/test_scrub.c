/* What only the library shows: splits, pauses and engines. Secrets are made at run time. */
#include "scan/scrubber.h"
#include "scan/shapes.h"
#include "scan/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define GONE ASB_SCRUB_MARKER
#define VALUE "s3cr3t/Va+lue %x"

/* In a template, "#" stands for a random letter or digit, and "~" for sixteen. */
static const char *const templates[] = {
    VALUE,
    "s3cr3t%2FVa%2Blue+%25x",
    "s3cr3t\\/Va+lue %x",
    "~czN\r\njcjN0L1ZhK2x1ZSAleA==",
    "73 33 63 72 33 74 2F 56 61 2b 6c 75 65 20 25 78",
    "first line\r\nsecond line",
    "ghp_~~####",
    "sk-ant-~~",
    "AKIA0123456789######",
    "eyJ~.eyJ~~.~",
    "https://user:#####@##@host/",
    "https://~~@host/",
    "http://host:8080",
    "curl -u me:######",
    "Authorization: Bearer ~~",
    "\"api_key\" : \"~~~~~\"",
    "--password ##########",
    "token = get_token()",
    "-----BEGIN EC PRIVATE\x20KEY-----\n~~~~\n~~~~\n####\n-----END",
    "-----BEGIN PRIVATE\x20KEY-----\\n> ~~~~\n> ~~~~\n> ####\n> -----END",
    "ACME-12345",
    "id=###",
    "\npin 1234\r\n",
    "\n",
    " ",
    "~",
};

static void expand(struct asb_buffer *out, const char *template, size_t length, unsigned *seed)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

    for (size_t i = 0; i < length; i++) {
        int count = template[i] == '~' ? 16 : template[i] == '#';

        if (count == 0)
            asb_buffer_add_byte(out, template[i]);
        while (count-- > 0)
            asb_buffer_add_byte(out, digits[rand_r(seed) % (sizeof digits - 1)]);
    }
}

/* Secrets, halves of secrets and filler, run together over several windows. */
static void make_text(struct asb_buffer *text, unsigned *seed)
{
    while (text->length < 100000) {
        const char *template = templates[rand_r(seed) % ASB_COUNT(templates)];
        size_t length = strlen(template);

        expand(text, template, rand_r(seed) % 4 ? length : rand_r(seed) % length, seed);
        if (rand_r(seed) % 2)
            asb_buffer_add_byte(text, ' ');
        for (int more = rand_r(seed) % 400 ? 0 : rand_r(seed) % 700; more > 0; more--)
            expand(text, "~", 1, seed);
    }
}

static struct asb_scrubber *make_scrubber(bool with_values, bool with_patterns)
{
    char *values[] = {VALUE, "first line\nsecond line"};
    char *patterns[] = {"ACME-\\d{4,}", "(?<=id=)\\w{2,9}\\b", "^pin \\K\\d+$"};
    struct asb_list value_list = {values, with_values ? ASB_COUNT(values) : 0};
    struct asb_list pattern_list = {patterns, with_patterns ? ASB_COUNT(patterns) : 0};
    struct asb_scrubber *scrubber = NULL;
    struct asb_error error;

    assert_int_equal(asb_scrubber_new(&value_list, &pattern_list, &scrubber, &error), 0);
    return scrubber;
}

static struct asb_scrub_stream *open_stream(const struct asb_scrubber *scrubber)
{
    struct asb_scrub_stream *stream = NULL;

    assert_int_equal(asb_scrub_open(scrubber, &stream), 0);
    return stream;
}

/* Shows only the neighbourhood of the first difference. */
static void assert_same_text(const char *left, const char *right)
{
    size_t at = 0;

    while (left[at] && left[at] == right[at])
        at++;
    if (left[at] != right[at]) {
        at -= at < 100 ? at : 100;
        fail_msg("%.200s\n-- differs from --\n%.200s", left + at, right + at);
    }
}

static void any_split_scrubs_alike_on_either_engine(void **state)
{
    static const size_t longest_writes[] = {1, 3, 50, 5000, 70000};

    (void)state;
    for (unsigned round = 0; round < 20; round++) {
        ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = make_scrubber(true, round % 2);
        ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = open_stream(scrubber);
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer split = {0};
        unsigned seed = round;

        make_text(&text, &seed);
        size_t count = asb_scrub_text(scrubber, text.data, text.length, &whole);

        if (round >= 10)
            scrubber->filter.engine = ASB_ENGINE_PORTABLE;
        for (size_t at = 0, size; at < text.length; at += size) {
            size = 1 + rand_r(&seed) % longest_writes[round % ASB_COUNT(longest_writes)];
            size = size < text.length - at ? size : text.length - at;
            asb_scrub_feed(stream, text.data + at, size, &split);
        }
        asb_scrub_finish(stream, &split);
        assert_true(count > 500);
        assert_null(asb_scrub_warning(stream));
        assert_int_equal(asb_scrub_count(stream), count);
        assert_same_text(split.data, whole.data);
    }
}

static void every_token_shape_is_found_at_any_position(void **state)
{
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = make_scrubber(false, false);

    (void)state;
    for (size_t i = 0; i < asb_shape_count * 4; i++) {
        const struct asb_shape *shape = &asb_shapes[i / 4];
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

        if (shape->least == 0 || strcmp(shape->prefix, "eyJ") == 0)
            continue;
        scrubber->filter.engine = i % 2 ? asb_prefilter_best_engine() : ASB_ENGINE_PORTABLE;
        asb_buffer_format(&text, "%*s%s%0*d", (int)(i / 2), "", shape->prefix, shape->least, 7);
        assert_int_equal(asb_scrub_text(scrubber, text.data, text.length - 1, &out), 0);
        assert_int_equal(asb_scrub_text(scrubber, text.data, text.length, &out), 1);
    }
}

static void prompts_and_typing_are_not_held(void **state)
{
    static const char *const prompts[] = {"Password: ", "Token: ", "Proceed? [y/N] ", "done\n"};
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *full = make_scrubber(true, true);
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *plain = make_scrubber(false, false);
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = open_stream(full);
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *echo = open_stream(plain);
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    const char *typed = "$ git clone https://example.com/keys; grep -u token ghp_ AKIA eyJ";

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(prompts); i++) {
        asb_scrub_feed(stream, prompts[i], strlen(prompts[i]), &out);
        assert_string_equal(asb_buffer_text(&out), prompts[i]);
        assert_false(asb_scrub_holding(stream));
        asb_buffer_truncate(&out, 0);
    }
    for (size_t i = 0; typed[i]; i++) {
        asb_scrub_feed(echo, typed + i, 1, &out);
        assert_int_equal(out.length, i + 1);
    }
}

static void pauses_bring_out_only_the_first_bytes(void **state)
{
    static const char *const cases[][2] = {
        {VALUE ".", "s3cr" GONE "."},
        {"7333637233742f56612b6c7565202578.", "7333" GONE "."},
        {"ghp_abcd~~.", "ghp_abcd" GONE "."},
        {"ftp://me:abcd~@host/", "ftp://me:abcd" GONE "@host/"},
        {"secret=A1b2~~ ", "secret=A1b2" GONE " "},
        {"ACME-12345.", "ACME" GONE "."},
        {"--BEGIN PRIVATE KEY-----\nMIIE~~~\n~~~~\n####\n-----END",
         "--BEGIN PRIVATE KEY-----\nMIIE" GONE "\n" GONE "\n" GONE "\n-----END"},
        {"token = next_token", "token = next_token"},
        {"http://localhost:54321", "http://localhost:54321"},
    };
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = make_scrubber(true, true);
    unsigned seed = 1;

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = open_stream(scrubber);
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

        expand(&text, cases[i][0], strlen(cases[i][0]), &seed);
        for (size_t at = 0; at < text.length; at++) {
            asb_scrub_feed(stream, text.data + at, 1, &out);
            if (asb_scrub_holding(stream))
                asb_scrub_idle(stream, &out);
            assert_false(asb_scrub_holding(stream));
        }
        assert_string_equal(asb_buffer_text(&out), cases[i][1]);
    }
}

/* A rule that waited for ever would fill the window. */
static void endless_candidates_are_let_go(void **state)
{
    static const char *const cases[][2] = {
        {"a://b:", "c"}, {"eyJ", "a"},    {"ghp_", "a"}, {"token=", " "},
        {"", "key"},     {"", "sk-ant-"}, {"7333", " "}, {"--BEGIN PRIVATE KEY-----", "\n"},
        {"ACME-", "1"},
    };
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = make_scrubber(true, true);

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = open_stream(scrubber);
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};

        asb_buffer_add_text(&text, cases[i][0]);
        while (text.length < 200000)
            asb_buffer_add_text(&text, cases[i][1]);
        asb_scrub_feed(stream, text.data, text.length, &out);
        assert_true(asb_scrub_count(stream) == 1 || out.length + ASB_IDLE_BYTES >= text.length);
    }
}

static void nearly_all_random_values_look_random(void **state)
{
    unsigned seed = 1;
    int found = 0;

    (void)state;
    for (int i = 0; i < 10000; i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

        expand(&text, "~####", 5, &seed);
        found += asb_looks_random(text.data, text.length);
    }
    assert_true(found > 9950);
}

static void options_tell_which_words_are_secret(void **state)
{
    static const char *const cases[][3] = {
        {"--password", "plain words", GONE},
        {"--api-key", "abc", GONE},
        {NULL, "--token=abc", "--token=" GONE},
        {"env", "DB_PASSWORD=abc", "DB_PASSWORD=" GONE},
        {"-u", "me:abc", "me:" GONE},
        {NULL, "--user=me:abc", "--user=me:" GONE},
        {"-u", VALUE ":abc", GONE},
        {"echo", "a " VALUE, "a " GONE},
        {"-u", "1000:1000", "1000:1000"},
        {"-u", "https://example.com", "https://example.com"},
        {"--password", "--verbose", "--verbose"},
        {"--password-stdin", "registry", "registry"},
        {"--no-password", "database", "database"},
        {"--token-file", "token.txt", "token.txt"},
        {"--token=abc", "next", "next"},
        {"password", "notes.txt", "notes.txt"},
        {NULL, "--max-tokens=4096", "--max-tokens=4096"},
        {"--token", "", ""},
    };
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = make_scrubber(true, false);

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
        size_t count = asb_scrub_word(scrubber, cases[i][0], cases[i][1], &out);

        assert_string_equal(asb_buffer_text(&out), cases[i][2]);
        assert_int_equal(count, strstr(cases[i][2], GONE) != NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_scrubs_alike_on_either_engine),
        cmocka_unit_test(every_token_shape_is_found_at_any_position),
        cmocka_unit_test(prompts_and_typing_are_not_held),
        cmocka_unit_test(pauses_bring_out_only_the_first_bytes),
        cmocka_unit_test(endless_candidates_are_let_go),
        cmocka_unit_test(nearly_all_random_values_look_random),
        cmocka_unit_test(options_tell_which_words_are_secret),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
