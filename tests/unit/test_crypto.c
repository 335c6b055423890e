#include "base/file.h"
#include "crypto/canonical.h"
#include "crypto/dsse.h"
#include "crypto/merkle.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <sodium.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define VECTORS "../shared/data/vectors/"
#define LOOSE (JSON_DECODE_ANY | JSON_ALLOW_NUL)

static void need_vectors(void)
{
    if (access(VECTORS, F_OK) == 0)
        return;
    print_message("skipped: there is no " VECTORS "\n");
    skip();
}

static const char *text_of(json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static void merkle_roots_match_the_vectors(void **state)
{
    struct asb_merkle tree = {0};

    (void)state;
    need_vectors();
    json_auto_t *vectors = json_load_file(VECTORS "merkle/roots.json", 0, NULL);
    json_t *leaves = json_object_get(vectors, "leaf_inputs_hex");
    json_t *roots = json_object_get(vectors, "root_hex_by_tree_size");
    assert_int_equal(json_array_size(roots), 9);
    for (size_t size = 0; size < json_array_size(roots); size++) {
        const char *hex = json_string_value(json_array_get(leaves, size));
        char root[ASB_SHA256_HEX_SIZE];
        uint8_t hash[ASB_SHA256_SIZE];
        uint8_t bytes[64];
        size_t length = 0;

        asb_merkle_root(&tree, hash);
        asb_sha256_to_hex(hash, root);
        assert_string_equal(root, json_string_value(json_array_get(roots, size)));
        if (!hex)
            continue;
        sodium_hex2bin(bytes, sizeof bytes, hex, strlen(hex), NULL, &length, NULL);
        asb_merkle_leaf(bytes, length, hash);
        asb_merkle_add(&tree, hash);
    }
}

static void assert_canonical(json_t *value, const char *expected)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer found = {0};

    assert_int_equal(asb_canonical_json(&found, value, ASB_JSON_ANY_NUMBER), 0);
    assert_string_equal(found.data, expected);
    json_decref(value);
}

static void canonical_json_matches_the_vectors(void **state)
{
    const char *names[] = {"arrays", "french", "structures", "unicode", "values", "weird"};

    (void)state;
    need_vectors();
    for (size_t i = 0; i < ASB_COUNT(names); i++) {
        ASB_AUTO(asb_buffer_release) struct asb_buffer expected = {0};
        char path[PATH_MAX];

        snprintf(path, sizeof path, VECTORS "jcs/output/%s.json", names[i]);
        assert_int_equal(asb_read_file(AT_FDCWD, path, &expected), 0);
        snprintf(path, sizeof path, VECTORS "jcs/input/%s.json", names[i]);
        assert_canonical(json_load_file(path, LOOSE, NULL), expected.data);
    }
}

static void canonical_json_at_its_edges(void **state)
{
    const char *cases[][2] = {
        {"[-0.0, 1e21, 1e20, 1e-6, 1e-7]", "[0,1e+21,100000000000000000000,0.000001,1e-7]"},
        {"[5e-324, -1.7976931348623157e308]", "[5e-324,-1.7976931348623157e+308]"},
        {"[5.9604644775390625e-8, 9007199254740993]", "[5.960464477539063e-8,9007199254740992]"},
        {"\"\\ufffdff\\u0000\\ufffd\"", "\"\ufffdff\\u0000\ufffd\""},
    };

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++)
        assert_canonical(json_loads(cases[i][0], LOOSE, NULL), cases[i][1]);
}

static void the_signed_bytes_match_the_vector(void **state)
{
    (void)state;
    need_vectors();
    ASB_AUTO(asb_buffer_release) struct asb_buffer payload = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer encoded = {0};
    json_auto_t *vector = json_load_file(VECTORS "dsse/hello-world.json", 0, NULL);

    assert_int_equal(asb_dsse_payload(json_object_get(vector, "envelope"), &payload), 0);
    asb_dsse_encode(&encoded, text_of(vector, "payload_type"), payload.data, payload.length);
    assert_string_equal(encoded.data, text_of(vector, "pae"));
}

static void a_forked_child_has_no_key(void **state)
{
    /* The key whose seed is all zeros. */
    char variable[] = ASB_KEY_VARIABLE "=-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEI"
                                       "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n-----END ";
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    uint8_t signature[ASB_SIGNATURE_SIZE];
    struct asb_error error;
    int status;

    (void)state;
    putenv(variable);
    assert_int_equal(asb_key_load(NULL, &key, &error), 0);
    assert_null(getenv(ASB_KEY_VARIABLE));
    assert_null(memmem(variable, sizeof variable, "MC4C", 4));

    pid_t child = fork();
    if (child == 0)
        _exit(asb_key_sign(key, "text", 4, signature) == -ENOKEY);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 1);
    assert_int_equal(asb_key_sign(key, "text", 4, signature), 0);
    assert_true(asb_public_key_verifies(asb_key_public(key), "text", 4, signature));
    assert_false(asb_public_key_verifies(asb_key_public(key), "test", 4, signature));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merkle_roots_match_the_vectors),
        cmocka_unit_test(canonical_json_matches_the_vectors),
        cmocka_unit_test(canonical_json_at_its_edges),
        cmocka_unit_test(the_signed_bytes_match_the_vector),
        cmocka_unit_test(a_forked_child_has_no_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
