/* The firewall's entry for a command given as words. Shell text is tested through `inspect`. */
#include "decide/firewall.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct asb_layout layout = {"/nonexistent/home/project", "/nonexistent/home"};

static int load_policy(void **state)
{
    struct asb_policy_request request = {.workspace = layout.workspace, .home = layout.home};
    struct asb_policy *policy = NULL;
    struct asb_origin origin = {"test", 1};
    struct asb_error error;

    if (asb_policy_load(&request, &policy, &error) < 0)
        return -1;
    *state = policy;
    if (asb_commands_add(policy->denied_commands, "git push*", origin, &error) < 0)
        return -1;
    for (const char *const *entry = WORDS("!*", "git*", "cat*", "python3*", "bash ci.sh"); *entry;
         entry++)
        if (asb_commands_add(policy->allowed_commands, *entry, origin, &error) < 0)
            return -1;
    return 0;
}

static int free_policy(void **state)
{
    asb_policy_free((struct asb_policy **)state);
    return 0;
}

static struct asb_firewall_answer judge(void **state, const char *const *argv)
{
    struct asb_firewall_answer answer;

    asb_firewall_argv(&(struct asb_context){*state, &layout}, layout.workspace, argv, &answer);
    return answer;
}

static enum asb_finding finding(void **state, const char *const *argv)
{
    return judge(state, argv).decision.finding;
}

static void words_are_never_expanded(void **state)
{
    assert_int_equal(finding(state, WORDS("git", "$a", "$(git push)", "; git push", "pus?")),
                     ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("cat", ".en?", "~/.ssh/config", "")), ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("cat", "\002/.ssh/config")), ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("cat", ".env")), ASB_FINDING_DENIED_READ);
}

static void a_shell_wrapper_is_judged_by_what_it_holds(void **state)
{
    assert_int_equal(finding(state, WORDS("sh", "-c", "cd a && git status")), ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("env", "A=1", "bash", "-lc", "make")),
                     ASB_FINDING_COMMAND);
}

static void a_script_is_judged_as_the_command_it_is(void **state)
{
    assert_int_equal(finding(state, WORDS("bash", "ci.sh")), ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("python3", "x.py")), ASB_FINDING_NONE);
    assert_int_equal(finding(state, WORDS("bash", "other.sh")), ASB_FINDING_COMMAND);
    assert_int_equal(finding(state, WORDS("bash")), ASB_FINDING_COMMAND);
}

static void without_a_shell_there_are_no_builtins(void **state)
{
    assert_int_equal(finding(state, WORDS("echo", "a")), ASB_FINDING_COMMAND);
    assert_int_equal(finding(state, WORDS("sh", "-c", "echo a")), ASB_FINDING_NONE);
}

static void spans_count_in_the_joined_words(void **state)
{
    struct asb_firewall_answer answer = judge(state, WORDS("sh", "-c", "cat a; git push"));

    assert_int_equal(answer.start, strlen("sh -c cat a; "));
    assert_int_equal(answer.end, strlen("sh -c cat a; git push"));
    assert_string_equal(answer.target, "git push");

    answer = judge(state, WORDS("env", "nc", "-e", "sh"));
    assert_int_equal(answer.decision.finding, ASB_FINDING_EXFILTRATION);
    assert_string_equal(answer.target, "nc -e sh");

    answer = judge(state, WORDS("sh", "-c", "cat; fi"));
    assert_string_equal(answer.target, "fi");
    assert_non_null(strstr(answer.reason, "at byte 12"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_never_expanded),
        cmocka_unit_test(a_shell_wrapper_is_judged_by_what_it_holds),
        cmocka_unit_test(a_script_is_judged_as_the_command_it_is),
        cmocka_unit_test(without_a_shell_there_are_no_builtins),
        cmocka_unit_test(spans_count_in_the_joined_words),
    };

    return cmocka_run_group_tests(tests, load_policy, free_policy);
}
