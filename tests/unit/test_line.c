/* The hand-written event codec, against itself and against Jansson. */
#include "crypto/canonical.h"
#include "ledger/line.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum {
    ROUNDS = 20000,
    TEXT_SIZE = 64,
};

static const char *const fragments[] = {
    "a",       "0",       "-",
    "\"",      "\\",      "/",
    "\n",      "\x01",    "\x7f",
    "\xff",    "ff",      "\xc3",
    "\xe9",    " ",       ",",
    "}",       "\ufffd",  "\U0001f600",
    "\\u000a", "\\u001f", "\\/",
    ".0",      "e1",      "\xed\xa0\x80",
    "\\u001F", "\\u0000", "9007199254740992",
};

static const char *fragment(unsigned *seed)
{
    return fragments[(size_t)rand_r(seed) % ASB_COUNT(fragments)];
}

static void make_text(char text[TEXT_SIZE], unsigned *seed)
{
    snprintf(text, TEXT_SIZE, "%s%s%s", fragment(seed), fragment(seed), fragment(seed));
}

static void encode_every_member(struct asb_buffer *out, const char *text, unsigned *seed)
{
    const struct asb_event event = {
        .index = (uint64_t)rand_r(seed),
        .time = ASB_JSON_MAX_INTEGER,
        .type = (unsigned)rand_r(seed) % ASB_EVENT_TYPE_COUNT,
        .target = text,
        .decision = {(unsigned)rand_r(seed) % 3,
                     true,
                     ASB_FINDING_ESCAPE,
                     text,
                     text,
                     {text, 7},
                     ASB_FACT_AGAIN,
                     ASB_RESPOND_SEVER,
                     2,
                     3},
        .detail = text,
        .operation = "write",
        .source = "",
        .jail = 1,
        .pid = INT32_MAX,
        .parent = INT32_MIN,
        .born = UINT64_MAX,
        .argv = (const char *const[]){text, "", NULL},
        .argv_sha256 = "a",
        .exit_code = -1,
        .out = {"b", 1},
        .err = {"c", 2},
        .workspace_hash = "d",
        .lost = 3,
        .decided_as = text,
        .skipped = 1,
        .aliases = (const char *const[]){"e", text, NULL},
        .recalled = "f",
        .method = "g",
        .program = "h",
        .program_sha256 = "i",
        .address = "j",
        .protocol = "k",
        .args_sha256 = "l",
        .toolchains = 8,
        .revision = 4,
        .principal = "m",
        .agent = "n",
        .chain = "o",
        .imposed = true,
        .redacted = true,
        .cause = 5,
        .credentials = (const char *const[]){"p", NULL},
        .sent_bytes = 6,
        .received_bytes = 7,
        .approver = "q",
        .standing = true,
        .root = "r",
        .policy = "s",
        .policy_hash = "t",
    };

    asb_line_encode(out, &event, (uint8_t[ASB_SHA256_SIZE]){1, 2, 3});
}

static bool is_canonical(const struct asb_buffer *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer canonical = {0};
    json_auto_t *value = json_loadb(text->data, text->length, JSON_REJECT_DUPLICATES, NULL);

    return asb_canonical_json(&canonical, value, ASB_JSON_INTEGERS_ONLY) == 0 &&
           strcmp(canonical.data, text->data) == 0;
}

static void any_bytes_come_back_from_a_canonical_line(void **state)
{
    ASB_AUTO(asb_line_release) struct asb_line line = {0};
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < ROUNDS / 10; round++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer first = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer second = {0};
        char text[TEXT_SIZE];

        make_text(text, &seed);
        encode_every_member(&first, text, &seed);
        assert_true(is_canonical(&first));
        assert_int_equal(asb_line_decode(&line, first.data, first.length), 0);
        assert_string_equal(line.event.target, text);
        assert_string_equal(line.event.argv[0], text);
        assert_string_equal(line.event.aliases[1], text);
        asb_line_encode(&second, &line.event, line.prev);
        assert_string_equal(first.data, second.data);
    }
}

/* A line that the fast path takes is hashed as it is, so it must be canonical already. */
static void only_canonical_lines_are_decoded(void **state)
{
    ASB_AUTO(asb_line_release) struct asb_line line = {0};
    unsigned seed = 2;
    int accepted = 0;

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer whole = {0};
        ASB_AUTO(asb_buffer_release) struct asb_buffer changed = {0};

        encode_every_member(&whole, "name", &seed);
        size_t at = (size_t)rand_r(&seed) % whole.length;
        asb_buffer_add(&changed, whole.data, at);
        asb_buffer_add_text(&changed, fragment(&seed));
        if (round % 8 != 0)
            asb_buffer_add_text(&changed, whole.data + at + round % 2);
        if (asb_line_decode(&line, changed.data, changed.length) < 0)
            continue;
        assert_true(is_canonical(&changed));
        accepted++;
    }
    assert_in_range(accepted, ROUNDS / 50, ROUNDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_come_back_from_a_canonical_line),
        cmocka_unit_test(only_canonical_lines_are_decoded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
