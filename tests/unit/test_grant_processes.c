/* Authority among processes: races for a budget or an approval, and keys across a fork. */
#include "granting.h"

#include "authority/account.h"
#include "authority/approval.h"
#include "base/file.h"
#include "run/mandate.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RACERS = 6
};

static int make_state(void **state)
{
    char folder[] = "/var/tmp/asb-test-XXXXXX";

    *state = calloc(1, sizeof(struct asb_state));
    if (!mkdtemp(folder) || setenv("AGENT_SANDBOX_HOME", folder, 1) < 0)
        return -1;
    return asb_state_open(*state, &error);
}

static int remove_state(void **state)
{
    struct asb_state *folder = *state;
    int result = asb_remove_tree(AT_FDCWD, folder->path);

    asb_state_release(folder);
    free(folder);
    return result;
}

/* Starts the racers together, and returns the sum of what they return. */
static long race(long (*racer)(void *context, int number), void *context)
{
    int gate[2] = {-1, -1}, results[2] = {-1, -1};
    long sum = 0, one = 0;

    assert_true(pipe(gate) == 0 && pipe(results) == 0);
    for (int i = 0; i < RACERS; i++) {
        if (fork() != 0)
            continue;
        close(gate[1]);
        one = read(gate[0], &one, 1) == 0 ? racer(context, i) : 0;
        _exit(write(results[1], &one, sizeof one) != sizeof one);
    }
    close(gate[0]);
    close(gate[1]);
    close(results[1]);
    for (int i = 0, status; i < RACERS; i++) {
        assert_int_equal(read(results[0], &one, sizeof one), sizeof one);
        assert_true(wait(&status) > 0 && status == 0);
        sum += one;
    }
    close(results[0]);
    return sum;
}

static long spend_all(void *context, int number)
{
    struct asb_account **accounts = context;
    long paid = 0;

    while (!asb_account_charge(accounts[number % 2]))
        paid++;
    return paid;
}

static void siblings_that_race_spend_exactly_their_parents_budget(void **state)
{
    struct asb_scope scope = {.max_actions = 3000000, .max_depth = ASB_UNSET};
    ASB_AUTO(release_held) struct held root = grant_scope(NULL, &scope);
    struct asb_account *accounts[2];
    struct held children[2];
    uint64_t spent = 0;

    scope.max_actions = 2000000;
    for (int i = 0; i < 2; i++) {
        children[i] = grant_scope(&root, &scope);
        assert_int_equal(asb_account_open(*state, children[i].grant, &accounts[i], &error), 0);
    }
    assert_null(asb_account_exhausted(accounts[0]));
    assert_int_equal(race(spend_all, accounts), 3000000);
    for (int i = 0; i < 2; i++) {
        asb_account_close(&accounts[i]);
        assert_int_equal(asb_account_open(*state, children[i].grant, &accounts[i], &error), 0);
        assert_ptr_equal(asb_account_exhausted(accounts[i]), &children[i].grant->links[0]);
        assert_true(asb_account_spent(accounts[i], 1) <= 2000000);
        spent += asb_account_spent(accounts[i], 1);
        asb_account_close(&accounts[i]);
        release_held(&children[i]);
    }
    assert_int_equal(spent, 3000000);
}

struct vote {
    const struct asb_state *state;
    struct asb_panel panel;
    struct asb_matter matter;
    struct asb_buffer tokens[2];
};

/* Half of the racers give the tokens in the other order. */
static long redeem(void *context, int number)
{
    const struct vote *vote = context;
    struct asb_approvals approvals = {0};

    for (int i = 0; i < 2; i++)
        if (asb_approvals_add(&approvals, vote->tokens[(number + i) % 2].data, &vote->matter,
                              &vote->panel, &error) < 0)
            return -100;
    return asb_approvals_redeem(&approvals, &vote->panel, vote->state, &error) == 0;
}

static void sign_as(struct vote *vote, int number, const struct asb_key *key)
{
    asb_buffer_truncate(&vote->tokens[number], 0);
    assert_int_equal(
        asb_approval_sign(&vote->tokens[number], key, &vote->matter, 600, false, &error), 0);
}

static void one_of_those_who_race_gets_the_approvals(void **state)
{
    struct asb_known_key known[2] = {{.file = "bob"}, {.file = "carol"}};
    struct asb_keyring ring = {known, 2};
    struct vote vote = {*state, {&ring, 2}, {ASB_APPROVAL_RUN, "digest", "policy"}};
    struct asb_key *keys[2];

    for (int i = 0; i < 2; i++) {
        assert_int_equal(asb_key_generate(&keys[i], &error), 0);
        known[i].key = *asb_key_public(keys[i]);
    }
    for (int round = 0; round < 4; round++) {
        sign_as(&vote, 0, keys[0]);
        sign_as(&vote, 1, keys[1]);
        assert_int_equal(race(redeem, &vote), 1);
        /* A fresh token is not lost by coming with a used one. */
        sign_as(&vote, round % 2, keys[round % 2]);
        assert_int_equal(redeem(&vote, 0), 0);
        assert_non_null(strstr(error.message, "used before"));
        sign_as(&vote, !(round % 2), keys[!(round % 2)]);
        assert_int_equal(redeem(&vote, 0), 1);
    }
    for (int i = 0; i < 2; i++) {
        asb_key_free(&keys[i]);
        asb_buffer_release(&vote.tokens[i]);
    }
}

static int wish_for(struct asb_mandate *child, const struct asb_mandate *parent, const char *scope,
                    const struct asb_state *state)
{
    struct asb_buffer bytes = {(char *)scope, strlen(scope)};
    struct asb_mandate_wish wish = {"helper", &bytes, "wish.yaml"};

    return asb_mandate_delegate(child, parent, &wish, &site, state, &error);
}

static bool can_sign(const struct asb_key *key)
{
    uint8_t signature[ASB_SIGNATURE_SIZE];

    return asb_key_sign(key, "", 0, signature) == 0;
}

static void a_key_passes_to_a_sub_agents_keeper_and_no_further(void **state)
{
    ASB_AUTO(asb_mandate_release) struct asb_mandate top = {.identity = alice};
    ASB_AUTO(asb_mandate_release) struct asb_mandate parent = {0};
    ASB_AUTO(asb_mandate_release) struct asb_mandate greedy = {0};
    struct asb_mandate child = {0};
    int status;

    assert_int_equal(wish_for(&parent, &top, "read: [a/**]", *state), 0);
    assert_int_equal(parent.identity.names[ASB_ROLE_PRINCIPAL].proof, ASB_PROOF_CLAIMED);
    assert_int_equal(wish_for(&greedy, &parent, "read: [ab/**]", *state), 0);
    assert_true(greedy.refusal && !greedy.grant);
    assert_non_null(strstr(greedy.reason.message, "wish.yaml:1: read: \"ab/**\""));
    assert_int_equal(wish_for(&child, &parent, "read: [a/b]", *state), 0);
    assert_string_equal(child.identity.lineage, "helper/helper");

    pid_t keeper = asb_mandate_fork(&child);
    if (keeper == 0) {
        if (fork() == 0)
            _exit(can_sign(child.holder));
        _exit(wait(&status) < 0 || status != 0 || !can_sign(child.holder) ||
              can_sign(parent.holder));
    }
    assert_true(waitpid(keeper, &status, 0) == keeper && status == 0);
    assert_null(child.holder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(siblings_that_race_spend_exactly_their_parents_budget,
                                        make_state, remove_state),
        cmocka_unit_test_setup_teardown(one_of_those_who_race_gets_the_approvals, make_state,
                                        remove_state),
        cmocka_unit_test_setup_teardown(a_key_passes_to_a_sub_agents_keeper_and_no_further,
                                        make_state, remove_state),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
