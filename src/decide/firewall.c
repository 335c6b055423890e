/* Listens to the analysis, and keeps the worst of what the policy refuses. */
#include "decide/firewall.h"

#include "decide/firewall_rules.h"
#include "decide/rules.h"
#include "decide/verdicts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* How an unknown part of a word is shown. */
#define UNKNOWN_SHOWN "${...}"

struct firewall {
    const struct asb_context *context;
    struct asb_firewall_answer *answer;
    const char *text; /* one of these two is the outermost text */
    const char *const *argv;
    size_t length;
    struct asb_firewall_probes probes;
};

/* Higher is worse. What would be stopped comes before what audit mode would let happen. */
static unsigned gravity(const struct asb_decision *decision)
{
    if (decision->contain != ASB_RESPOND_REPORT)
        return 32 * (decision->ancestor + 1) + decision->contain;
    if (decision->verdict == ASB_VERDICT_APPROVE)
        return 16 * !decision->waived + 1;
    if (decision->verdict == ASB_VERDICT_ALLOW || decision->finding == ASB_FINDING_NONE)
        return 0;
    return 16 * !decision->waived + 2 * asb_finding_kind(decision->finding)->level +
           (decision->finding == ASB_FINDING_EXFILTRATION);
}

/* Makes the decision the answer if it is the worst so far. The caller adds target and reason. */
static bool adopt(const struct firewall *firewall, const struct asb_decision *decision,
                  enum asb_action_kind kind, struct asb_span span)
{
    struct asb_firewall_answer *answer = firewall->answer;

    if (gravity(decision) <= gravity(&answer->decision))
        return false;
    answer->decision = *decision;
    answer->kind = kind;
    answer->end = span.end < firewall->length ? span.end : firewall->length;
    answer->start = span.start < answer->end ? span.start : answer->end;
    answer->target[0] = '\0';
    return true;
}

static void add_to_target(struct asb_firewall_answer *answer, const char *bytes, size_t length)
{
    size_t at = strlen(answer->target);

    for (size_t i = 0; i < length && at + sizeof UNKNOWN_SHOWN < sizeof answer->target; i++) {
        if (bytes[i] == ASB_UNKNOWN)
            at = (size_t)(stpcpy(answer->target + at, UNKNOWN_SHOWN) - answer->target);
        else
            answer->target[at++] = bytes[i];
    }
    answer->target[at] = '\0';
}

ASB_PRINTF(2, 3) static void explain(struct asb_firewall_answer *answer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(answer->reason, sizeof answer->reason, format, arguments);
    va_end(arguments);
}

/* Completes "`subject` ..." with what the rule has against it. */
static void explain_rule(struct asb_firewall_answer *answer, const char *subject)
{
    const struct asb_decision *decision = &answer->decision;
    const char *explanation = asb_rule_explanation(decision->rule);

    if (explanation)
        explain(answer, "%s is refused: %s", subject, explanation);
    else if (strcmp(decision->rule, ASB_RULE_RULES) == 0)
        explain(answer, "%s %s the rule %s", subject,
                decision->verdict == ASB_VERDICT_DENY ? "is denied by" : "needs approval under",
                decision->pattern);
    else if (decision->pattern)
        explain(answer, "%s matches \"%s\" in %s", subject, decision->pattern, decision->rule);
    else
        explain(answer, "%s matches nothing in %s", subject, decision->rule);
}

static void on_command(void *context, const struct asb_shell_command *command)
{
    const struct firewall *firewall = context;
    struct asb_firewall_answer *answer = firewall->answer;
    bool unsure;
    struct asb_decision decision = asb_firewall_command(firewall->context, command, &unsure);

    if (!adopt(firewall, &decision, ASB_ACTION_PROCESS_EXEC, command->span))
        return;

    bool computed = false;
    for (size_t i = 0; command->argv[i]; i++) {
        add_to_target(answer, " ", i > 0);
        add_to_target(answer, command->argv[i], strlen(command->argv[i]));
        computed |= command->traits[i] & ASB_WORD_COMPUTED;
    }
    if (unsure)
        explain(answer, "an argument is computed, and \"%s\" in %s could turn on its value",
                decision.pattern, decision.rule);
    else if (computed && !decision.pattern)
        explain_rule(answer, "the command, as far as it is not computed,");
    else
        explain_rule(answer, "the command");
}

static bool on_file(void *context, const struct asb_shell_file *file)
{
    const struct firewall *firewall = context;
    const char *path = file->location.path;
    enum asb_action_kind kind;
    struct asb_decision decision =
        asb_firewall_file_probing(firewall->context, file, &firewall->probes, &kind);

    if (adopt(firewall, &decision, kind, file->span)) {
        const char *unknown = file->location.floating ? strchr(path, ASB_UNKNOWN) : NULL;
        const char *shown = unknown ? unknown : path;
        bool writes = kind == ASB_ACTION_FILE_WRITE;

        add_to_target(firewall->answer, shown, strlen(shown));
        if (decision.finding == ASB_FINDING_ESCAPE)
            explain_rule(firewall->answer, writes
                                               ? "the file to write is outside the workspace, and"
                                               : "the file to read is outside the workspace, and");
        else
            explain_rule(firewall->answer, writes ? "the file to write" : "the file to read");
    }
    if (!(file->use & ASB_USE_READ))
        return false;
    return (decision.verdict == ASB_VERDICT_DENY && gravity(&decision) > 0 &&
            !asb_decision_is_unlisted(&decision)) ||
           asb_firewall_is_secret(firewall->context->layout, path);
}

/* Makes the offending words themselves the target. */
static void quote_span(const struct firewall *firewall)
{
    struct asb_firewall_answer *answer = firewall->answer;
    size_t offset = 0;

    if (!firewall->argv)
        add_to_target(answer, firewall->text + answer->start, answer->end - answer->start);
    for (const char *const *word = firewall->argv; word && *word && offset < answer->end; word++) {
        size_t length = strlen(*word);
        size_t start = answer->start > offset ? answer->start - offset : 0;
        size_t end = answer->end - offset < length ? answer->end - offset : length;

        add_to_target(answer, " ", offset > answer->start);
        if (start < end)
            add_to_target(answer, *word + start, end - start);
        offset += length + 1;
    }
}

static void explain_fault(const struct firewall *firewall, const char *fault)
{
    struct asb_firewall_answer *answer = firewall->answer;
    size_t line = 1;
    size_t column = 1;

    if (firewall->argv) {
        explain(answer, "the shell text cannot be judged at byte %zu: %s", answer->start + 1,
                fault);
        return;
    }
    for (size_t i = 0; i < answer->start; i++) {
        bool continuation = (firewall->text[i] & 0xc0) == 0x80;

        line += firewall->text[i] == '\n';
        column = firewall->text[i] == '\n' ? 1 : column + !continuation;
    }
    explain(answer, "the shell text cannot be judged at line %zu, column %zu: %s", line, column,
            fault);
}

static void on_concern(void *context, enum asb_concern concern, const char *reason,
                       struct asb_span span)
{
    const struct firewall *firewall = context;
    const struct asb_policy *policy = firewall->context->policy;
    struct asb_decision decision =
        asb_waivable(policy, concern == ASB_CONCERN_ATTACK
                                 ? asb_refused(ASB_RULE_EXFILTRATION, ASB_FINDING_EXFILTRATION)
                                 : asb_refused(ASB_RULE_SHELL, ASB_FINDING_COMMAND));

    if (concern == ASB_CONCERN_LOOSE && !asb_firewall_has_command_rules(firewall->context))
        return;
    if (!adopt(firewall, &decision, ASB_ACTION_PROCESS_EXEC, span))
        return;
    quote_span(firewall);
    if (concern == ASB_CONCERN_INVALID)
        explain_fault(firewall, reason);
    else
        explain(firewall->answer, "%s", reason);
}

static struct asb_shell_observer begin(struct firewall *firewall, const char *folder)
{
    const struct asb_layout *layout = firewall->context->layout;
    struct asb_firewall_answer *answer = firewall->answer;

    answer->decision = asb_allowed(ASB_RULE_SHELL);
    answer->parsed = true;
    answer->recalled[0] = '\0';
    firewall->probes.answers = answer->recalled;
    answer->kind = ASB_ACTION_PROCESS_EXEC;
    answer->target[0] = '\0';
    answer->reason[0] = '\0';
    answer->start = 0;
    answer->end = 0;
    return (struct asb_shell_observer){firewall,          on_command,   on_file, on_concern,
                                       layout->workspace, layout->home, folder};
}

void asb_firewall_text(const struct asb_context *context, const char *folder, const char *text,
                       size_t length, struct asb_firewall_answer *answer)
{
    struct firewall firewall = {context, answer, .text = text, .length = length};
    struct asb_shell_observer observer = begin(&firewall, folder);

    answer->parsed = asb_shell_analyse_text(&observer, text, length);
}

static void judge_argv(struct firewall firewall, const char *folder)
{
    const char *const *argv = firewall.argv;
    struct asb_shell_observer observer = begin(&firewall, folder);

    for (const char *const *word = argv; *word; word++)
        firewall.length += strlen(*word) + (word > argv);
    asb_shell_analyse_argv(&observer, argv);
}

void asb_firewall_argv(const struct asb_context *context, const char *folder,
                       const char *const *argv, struct asb_firewall_answer *answer)
{
    judge_argv((struct firewall){context, answer, .argv = argv}, folder);
}

void asb_firewall_replay(const struct asb_context *context, const char *folder,
                         const char *const *argv, const char *recalled,
                         struct asb_firewall_answer *answer)
{
    judge_argv((struct firewall){context, answer, .argv = argv,
                                 .probes.recorded = recalled ? recalled : ""},
               folder);
}
