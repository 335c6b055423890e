/* What an approval is bound to, and whose counts. Races are in test_grant_processes.c. */
#include "authority/approval.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum person {
    ALICE,
    BOB,
    BOB_AGAIN,
    CAROL,
    NAMELESS,
    STRANGER,
    PEOPLE
};

struct office {
    struct asb_key *keys[PEOPLE];
    struct asb_known_key known[PEOPLE];
    struct asb_keyring ring;
    struct asb_panel panel;
    struct asb_approvals approvals;
    struct asb_error error;
};

static const struct asb_matter held = {"file.write", "digest", "policy", "run",
                                       "request",    "grant",  "alice"};

static int open_office(void **state)
{
    static const char *const names[PEOPLE] = {"alice", "bob", "B?B", "carol"};
    struct office *office = *state = calloc(1, sizeof *office);

    for (enum person who = 0; who < PEOPLE; who++) {
        if (asb_key_generate(&office->keys[who], &office->error) < 0 ||
            (names[who] && asb_list_add(&office->known[who].principals, names[who]) < 0))
            return -1;
        office->known[who].key = *asb_key_public(office->keys[who]);
        office->known[who].file = "key.pub";
    }
    office->ring = (struct asb_keyring){office->known, STRANGER};
    office->panel = (struct asb_panel){&office->ring, 1};
    return 0;
}

static int close_office(void **state)
{
    struct office *office = *state;

    for (enum person who = 0; who < PEOPLE; who++) {
        asb_key_free(&office->keys[who]);
        asb_list_release(&office->known[who].principals);
    }
    free(office);
    return 0;
}

/* Offers a token for `given` to the matter `held`. It must count, or be refused for `cause`. */
static void offer(struct office *office, enum person who, const struct asb_matter *given,
                  bool standing, const char *cause)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    unsigned before = office->approvals.count;

    assert_int_equal(
        asb_approval_sign(&token, office->keys[who], given, 600, standing, &office->error), 0);
    assert_int_equal(
        asb_approvals_add(&office->approvals, token.data, &held, &office->panel, &office->error),
        cause ? -EACCES : 0);
    assert_int_equal(office->approvals.count, before + !cause);
    if (cause && !strstr(office->error.message, cause))
        fail_msg("\"%s\" does not say \"%s\"", office->error.message, cause);
}

static void a_token_is_good_only_for_what_it_names(void **state)
{
    struct asb_matter other = held;
    const struct {
        const char **member, *value, *cause;
    } changes[] = {
        {&other.action, "run", "another kind of action"},
        {&other.policy, "other", "another policy"},
        {&other.run, "other", "another run"},
        {&other.request, "other", "another request"},
        {&other.grant, "other", "another grant"},
        {&other.principal, "other", "another principal"},
        {&other.run, NULL, "one-use token that names it"},
        {&other.request, NULL, "one-use token that names it"},
    };

    for (size_t i = 0; i < ASB_COUNT(changes); i++) {
        *changes[i].member = changes[i].value;
        offer(*state, BOB, &other, false, changes[i].cause);
        other = held;
    }
    other.digest[0] = 'x';
    offer(*state, BOB, &other, false, "another command, target or arguments");
    offer(*state, BOB, &held, true, "one-use token");
    offer(*state, STRANGER, &held, false, "not among the policy's approvers");
    offer(*state, BOB, &held, false, NULL);
}

static void words_cannot_be_divided_another_way(void **state)
{
    char digests[5][ASB_SHA256_HEX_SIZE];

    (void)state;
    asb_matter_digest("a", (const char *const[]){"b", NULL}, NULL, digests[0]);
    asb_matter_digest("ab", NULL, NULL, digests[1]);
    asb_matter_digest("a", NULL, "b", digests[2]);
    asb_matter_digest(NULL, (const char *const[]){"a", "b", NULL}, NULL, digests[3]);
    asb_matter_digest("a", (const char *const[]){"b", "", NULL}, NULL, digests[4]);
    for (size_t i = 0; i < ASB_COUNT(digests); i++)
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(digests[i], digests[j]);
}

static void one_person_may_approve_their_agent_but_not_the_agent_itself(void **state)
{
    struct office *office = *state;
    struct asb_identity identity = {{[ASB_ROLE_PRINCIPAL] = {"alice", ASB_PROOF_GRANT}}};
    struct asb_grant grant = {.root = office->known[ALICE].key, .count = 2};

    grant.links[0].holder = office->known[NAMELESS].key;
    office->panel.identity = &identity;
    office->panel.grant = &grant;
    offer(office, NAMELESS, &held, false, "no agent approves itself");
    offer(office, ALICE, &held, false, NULL);
}

static void a_quorum_is_of_different_people_and_without_the_requester(void **state)
{
    struct office *office = *state;
    struct asb_grant grant = {.root = office->known[NAMELESS].key, .count = 1};
    struct asb_identity identity = {
        {[ASB_ROLE_PRINCIPAL] = {"Alice"}, [ASB_ROLE_DEPLOYER] = {"carol"}}};

    office->panel = (struct asb_panel){&office->ring, 2, .grant = &grant};
    offer(office, NAMELESS, &held, false, "the requester's key");
    office->panel = (struct asb_panel){&office->ring, 2, .signer = &grant.root};
    offer(office, NAMELESS, &held, false, "the requester's key");
    office->panel = (struct asb_panel){&office->ring, 2, &identity};
    offer(office, ALICE, &held, false, "the requester's key");
    offer(office, CAROL, &held, false, "the requester's key");
    identity = (struct asb_identity){{[ASB_ROLE_PRINCIPAL] = {"alice", ASB_PROOF_OIDC}}};
    offer(office, NAMELESS, &held, false, "names nobody");

    /* A company's key that issues a grant does not tell which key is the principal's. */
    identity.names[ASB_ROLE_PRINCIPAL].proof = ASB_PROOF_GRANT;
    grant.root.bytes[0] ^= 1;
    office->panel.grant = &grant;
    offer(office, NAMELESS, &held, false, "names nobody");

    offer(office, BOB, &held, false, NULL);
    offer(office, BOB, &held, false, "has approved already");
    offer(office, BOB_AGAIN, &held, false, "has approved already");
    assert_int_equal(asb_approvals_redeem(&office->approvals, &office->panel, NULL, &office->error),
                     -EACCES);
    assert_non_null(strstr(office->error.message, "1 of the 2"));
    offer(office, CAROL, &held, false, NULL);

    /* The first may have expired while the second was awaited. */
    office->approvals.given[0].expires -= 600;
    assert_int_equal(asb_approvals_redeem(&office->approvals, &office->panel, NULL, &office->error),
                     -EACCES);
    assert_non_null(strstr(office->error.message, "expired"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_cannot_be_divided_another_way),
        cmocka_unit_test_setup_teardown(a_token_is_good_only_for_what_it_names, open_office,
                                        close_office),
        cmocka_unit_test_setup_teardown(one_person_may_approve_their_agent_but_not_the_agent_itself,
                                        open_office, close_office),
        cmocka_unit_test_setup_teardown(a_quorum_is_of_different_people_and_without_the_requester,
                                        open_office, close_office),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
