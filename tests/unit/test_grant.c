/* Grants as a library: the JWS vector, narrowing against brute force, and proven names. */
#include "granting.h"

#include "base/list.h"
#include "base/path.h"
#include "crypto/jws.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VECTOR "../shared/data/vectors/jws/ed25519-jws.json"

static uint64_t seed = 20260131;

static unsigned next_random(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(seed >> 33);
}

static void the_jws_vector_is_signed_and_verified(void **state)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_key_free) struct asb_key *key = NULL;
    ASB_AUTO(asb_jws_release) struct asb_jws jws = {0};
    json_auto_t *vector = json_load_file(VECTOR, 0, NULL);
    uint8_t der[48] = "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    const char *payload, *secret, *compact;
    char encoded[ASB_THUMBPRINT_SIZE];

    (void)state;
    if (access(VECTOR, F_OK) < 0) {
        print_message("skipped: there is no " VECTOR "\n");
        skip();
    }
    assert_int_equal(json_unpack(vector, "{s{ss s{ss}} s{ss}}", "input", "payload", &payload, "key",
                                 "d", &secret, "output", "compact", &compact),
                     0);
    assert_int_equal(sodium_base642bin(der + 16, 32, secret, strlen(secret), NULL, NULL, NULL,
                                       sodium_base64_VARIANT_URLSAFE_NO_PADDING),
                     0);
    sodium_bin2base64(encoded, sizeof encoded, der, sizeof der, sodium_base64_VARIANT_ORIGINAL);
    asb_buffer_format(&text, "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----", encoded);
    assert_int_equal(asb_key_parse(text.data, "the vector", &key, &error), 0);

    asb_buffer_truncate(&text, 0);
    assert_int_equal(asb_jws_sign(&text, "{\"alg\":\"EdDSA\"}", payload, key), 0);
    assert_string_equal(text.data, compact);
    assert_int_equal(asb_jws_split(&jws, compact, &error), 0);
    assert_string_equal(jws.payload.data, payload);
    assert_true(asb_jws_signed_by(&jws, compact, asb_key_public(key)));
    text.data[jws.signed_length - 1] ^= 1;
    assert_false(asb_jws_signed_by(&jws, text.data, asb_key_public(key)));
}

/* Every entry and every action over a small alphabet, in which names are prefixes of each other. */
struct universe {
    struct asb_list entries[ASB_RIGHT_COUNT];
    struct asb_list names[ASB_RIGHT_COUNT];
    struct asb_scope_use *uses;
    size_t count;
};

/* Adds `start`, and every text that follows it with up to `depth` parts. */
static void spell(struct asb_list *out, const char *start, const char *const *parts, int depth)
{
    char longer[64];

    assert_int_equal(asb_list_add(out, start), 0);
    for (const char *const *part = parts; depth > 0 && *part; part++) {
        snprintf(longer, sizeof longer, "%s%s", start, *part);
        spell(out, longer, parts, depth - 1);
    }
}

#define PARTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_products(struct asb_list *out, const char *const *starts, const char *const *ends)
{
    for (; *starts; starts++)
        for (const char *const *end = ends; *end; end++)
            assert_int_equal(asb_list_format(out, "%s%s", *starts, *end), 0);
}

static void add_entries(struct asb_list *entries)
{
    for (enum asb_right right = ASB_RIGHT_READ; right <= ASB_RIGHT_WRITE; right++) {
        add_products(&entries[right], PARTS("", "/"), PARTS("**"));
        add_products(&entries[right],
                     PARTS("a", "ab", "b", "a/a", "a/b", "a/ab", "/a", "/ab", "/a/b", "/a/b/a"),
                     PARTS("", "/**"));
    }
    add_products(&entries[ASB_RIGHT_HOSTS],
                 PARTS("*", "a", "*.a", "b.a", "ab.a", "*.b.a", "a.b.a", "ba", "10.0.0.1", "[::1]"),
                 PARTS("", ":1", ":2"));
    add_products(&entries[ASB_RIGHT_TOOLS], PARTS("a", "b", "*", "?", "[ab]", "\\*", "ab"),
                 PARTS("", "*", "?", "a", "*b", "\\*"));
    add_products(
        &entries[ASB_RIGHT_COMMANDS],
        PARTS("*", "git", "g*", "gi?", "git*", "*t", "git-a", "/bin/git", "/bin/*", "./git"),
        PARTS("", " a", " a*", " a *", " ab", " a b", " *b", " ?", " a*b", " -C*"));
}

static void add_use(struct universe *universe, struct asb_scope_use use)
{
    assert_int_equal(asb_array_grow(&universe->uses, universe->count, sizeof use), 0);
    universe->uses[universe->count++] = use;
}

static void add_uses(struct universe *universe, enum asb_right right, const char *name)
{
    static const char *const arguments[][4] = {
        {NULL},           {"a"},        {"ab"},      {"b"},   {"a", "b"}, {"a b"}, {"ab", "b"},
        {"-C", "b", "a"}, {"-C", "ab"}, {"-x", "a"}, {"git"}, {"a", ""},  {""},
    };
    struct asb_scope_use use = {right, {name, asb_path_below(name, WORKSPACE)}, name};
    size_t variants = right == ASB_RIGHT_COMMANDS ? ASB_COUNT(arguments)
                      : right == ASB_RIGHT_HOSTS  ? 4
                                                  : 2;

    for (unsigned i = 0; i < variants; i++) {
        use.path.folder = i;
        use.port = i;
        use.arguments = arguments[i];
        add_use(universe, use);
    }
}

static int make_universe(void **state)
{
    struct universe *universe = *state = calloc(1, sizeof *universe);
    struct asb_list *names = universe->names;

    add_entries(universe->entries);
    for (enum asb_right right = ASB_RIGHT_READ; right <= ASB_RIGHT_WRITE; right++) {
        spell(&names[right], "/a", PARTS("/a", "/b", "/ab"), 4);
        spell(&names[right], "/ab", PARTS("/a"), 1);
    }
    add_products(&names[ASB_RIGHT_HOSTS], PARTS("", "a", "a.", "b.", "ab.", "a.a.", "c.b."),
                 PARTS("a", "b.a", "ba", "c"));
    add_products(&names[ASB_RIGHT_HOSTS], PARTS("10.0.0.1", "::1", "[::1]", "B.A."), PARTS(""));
    spell(&names[ASB_RIGHT_TOOLS], "", PARTS("a", "b", "*", "?"), 3);
    add_products(&names[ASB_RIGHT_COMMANDS], PARTS("", "/bin/", "/opt/", "/a/b/"),
                 PARTS("git", "g", "gitk", "git-a", "git-ab", "cat"));
    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++)
        for (size_t i = 0; i < names[right].count; i++)
            add_uses(universe, right, names[right].items[i]);
    return 0;
}

static int free_universe(void **state)
{
    struct universe *universe = *state;

    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++) {
        asb_list_release(&universe->entries[right]);
        asb_list_release(&universe->names[right]);
    }
    free(universe->uses);
    free(universe);
    return 0;
}

static void add_entry(struct asb_scope *scope, enum asb_right right, const char *text)
{
    if (asb_scope_add(scope, right, text, (struct asb_origin){0}, &site, &error) < 0)
        fail_msg("%s: %s", text, error.message);
}

/* An action that the child allows and the parent does not, or NULL. */
static const struct asb_scope_use *find_excess(const struct universe *universe,
                                               const struct asb_scope *child,
                                               const struct asb_scope *parent)
{
    for (const struct asb_scope_use *use = universe->uses; use < universe->uses + universe->count;
         use++)
        if (asb_scope_allows(child, use) && !asb_scope_allows(parent, use))
            return use;
    return NULL;
}

/* Returns whether containment was proven. For hosts and paths, it must be found where it holds. */
static bool check_pair(const struct universe *universe, enum asb_right right, const char *inner,
                       const char *outer)
{
    ASB_AUTO(asb_scope_release) struct asb_scope child = {0};
    ASB_AUTO(asb_scope_release) struct asb_scope parent = {0};
    bool decidable = right == ASB_RIGHT_HOSTS ||
                     (right == ASB_RIGHT_READ && (inner[0] == '/') == (outer[0] == '/'));

    add_entry(&child, right, inner);
    add_entry(&parent, right, outer);
    bool proven = asb_scope_within(&child, &parent, &error) == 0;
    const struct asb_scope_use *excess =
        proven || decidable ? find_excess(universe, &child, &parent) : NULL;
    if (proven && excess)
        fail_msg("\"%s\" allows %s, which \"%s\" does not", inner, excess->name, outer);
    if (!proven && !excess && (decidable || strcmp(inner, outer) == 0))
        fail_msg("\"%s\" lies within \"%s\", and was refused", inner, outer);
    return proven;
}

static void containment_agrees_with_brute_force(void **state)
{
    const struct universe *universe = *state;

    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++) {
        const struct asb_list *entries = &universe->entries[right];
        size_t proven = 0;

        for (size_t i = 0; i < entries->count; i++)
            for (size_t j = 0; j < entries->count; j++)
                proven += check_pair(universe, right, entries->items[i], entries->items[j]);
        assert_true(proven > 2 * entries->count);
    }
}

/* A scope of random entries, of which most are kept only if they narrow `parent`. */
static void draw_scope(const struct universe *universe, const struct asb_scope *parent,
                       struct asb_scope *scope)
{
    bool reckless = !parent || next_random() % 3 == 0;

    scope->max_actions = scope->max_depth = ASB_UNSET;
    for (int tries = 0; tries < (reckless ? 1 + 20 * !parent : 60); tries++) {
        ASB_AUTO(asb_scope_release) struct asb_scope one = {0};
        enum asb_right right = next_random() % ASB_RIGHT_COUNT;
        const struct asb_list *entries = &universe->entries[right];
        const char *text = entries->items[next_random() % entries->count];

        add_entry(&one, right, text);
        if (reckless || asb_scope_within(&one, parent, &error) == 0)
            add_entry(scope, right, text);
    }
}

/* Signs the link whether or not it narrows, as a dishonest holder would, and verifies the chain. */
static int force_link(const struct held *parent, const struct asb_scope *scope, struct held *child)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    struct asb_link link = *asb_grant_leaf(parent->grant);
    const char *tokens[ASB_LINKS_MAX];

    assert_int_equal(asb_key_generate(&child->key, &error), 0);
    link.holder = *asb_key_public(child->key);
    link.scope = *scope;
    link.scope.max_depth = ASB_DEPTH_DEFAULT;
    assert_int_equal(asb_link_sign(&token, &link, parent->grant, parent->key), 0);
    for (size_t i = 0; i < parent->grant->count; i++)
        tokens[i] = parent->grant->links[i].token;
    tokens[parent->grant->count] = token.data;
    return asb_grant_verify(tokens, parent->grant->count + 1, &site, &child->grant, &error);
}

static void no_child_is_allowed_what_an_ancestor_is_denied(void **state)
{
    const struct universe *universe = *state;
    size_t deep_allowed = 0;
    size_t refused = 0;

    for (int chain = 0; chain < 60; chain++) {
        ASB_AUTO(asb_scope_release) struct asb_scope first = {0};

        draw_scope(universe, NULL, &first);
        ASB_AUTO(release_held) struct held held = grant_scope(NULL, &first);
        for (int step = 0; step < 6; step++) {
            ASB_AUTO(asb_scope_release) struct asb_scope scope = {0};
            ASB_AUTO(release_held) struct held child = {0};

            draw_scope(universe, &asb_grant_leaf(held.grant)->scope, &scope);
            if (force_link(&held, &scope, &child) < 0) {
                assert_non_null(strstr(error.message, "would widen"));
                refused++;
                continue;
            }
            /* The last link alone, so that the check of every link cannot hide a bad proof. */
            for (size_t i = 0; i < universe->count; i++) {
                bool allowed = asb_scope_allows(&scope, &universe->uses[i]);

                assert_int_equal(!asb_grant_refuser(child.grant, &universe->uses[i]), allowed);
                assert_false(allowed && asb_grant_refuser(held.grant, &universe->uses[i]));
                deep_allowed += allowed && child.grant->count > 3;
            }
            release_held(&held);
            held = child;
            child = (struct held){0};
        }
    }
    assert_true(refused > 30 && deep_allowed > 1000);
}

static void every_link_is_asked_even_if_a_proof_were_wrong(void **state)
{
    struct asb_grant grant = {.count = 3};
    struct asb_scope_use use = {.right = ASB_RIGHT_TOOLS, .name = "mail"};

    (void)state;
    add_entry(&grant.links[0].scope, ASB_RIGHT_TOOLS, "*");
    add_entry(&grant.links[1].scope, ASB_RIGHT_TOOLS, "search");
    add_entry(&grant.links[2].scope, ASB_RIGHT_TOOLS, "*");
    assert_ptr_equal(asb_grant_refuser(&grant, &use), &grant.links[1]);
    for (size_t i = 0; i < grant.count; i++)
        asb_scope_release(&grant.links[i].scope);
}

static void only_what_is_proven_permits(void **state)
{
    struct asb_identity identity = {
        {[ASB_ROLE_PRINCIPAL] = {"alice"}, [ASB_ROLE_AGENT] = {"admin", ASB_PROOF_GRANT}},
        "planner/worker/admin",
    };

    (void)state;
    assert_false(asb_identity_proves(&identity, ASB_ROLE_PRINCIPAL, "alice"));
    assert_true(asb_identity_admits(&identity, ASB_ROLE_PRINCIPAL, "alice"));
    assert_false(asb_identity_proves(&identity, ASB_ROLE_AGENT, "admin"));
    assert_true(asb_identity_proves(&identity, ASB_ROLE_AGENT, "planner/*"));
    for (const char *const *name = PARTS("planner", "worker", "admin", "planner/worker"); *name;
         name++)
        assert_true(asb_identity_admits(&identity, ASB_ROLE_AGENT, *name));
    assert_false(asb_identity_admits(&identity, ASB_ROLE_AGENT, "plan"));
    assert_false(asb_identity_admits(&identity, ASB_ROLE_DEPLOYER, "*"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_jws_vector_is_signed_and_verified),
        cmocka_unit_test_setup_teardown(containment_agrees_with_brute_force, make_universe,
                                        free_universe),
        cmocka_unit_test_setup_teardown(no_child_is_allowed_what_an_ancestor_is_denied,
                                        make_universe, free_universe),
        cmocka_unit_test(every_link_is_asked_even_if_a_proof_were_wrong),
        cmocka_unit_test(only_what_is_proven_permits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
