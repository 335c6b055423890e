/* Commands whose arguments may be only partly known. */
#include "base/path.h"
#include "decide/firewall_rules.h"
#include "decide/interest.h"
#include "decide/rules.h"
#include "decide/trial.h"
#include "decide/verdicts.h"
#include "policy/glob.h"
#include "policy/programs.h"

#include <fnmatch.h>
#include <string.h>

enum {
    PATTERN_WORD_MAX = 256
};

enum reach {
    REACH_NEVER,
    REACH_SETTLED, /* the known words settle it, so the decision function has seen it too */
    REACH_MAYBE,
};

/* A pattern, cut after its first word. */
struct split {
    const char *line;
    char program[PATTERN_WORD_MAX];
    const char *arguments;
};

bool asb_firewall_has_command_rules(const struct asb_context *context)
{
    const struct asb_policy *policy = context->policy;

    return asb_context_governs(context, ASB_ACTION_PROCESS_EXEC) ||
           asb_commands_count(policy->denied_commands) > 0 ||
           !asb_commands_match_all(policy->allowed_commands);
}

/* Whether a file that the shell's glob `word` matches could be named as the pattern's next word. */
static bool could_be_named(const char *word, const char *glob)
{
    char name[PATTERN_WORD_MAX] = "";
    size_t length = asb_glob_span(glob, " *?[");

    if (length == 0 || length >= sizeof name || glob[0] == '-')
        return false;
    memcpy(name, glob, length);
    /* An extended pattern could take exponential time to match, so it counts as matching. */
    return strchr(word, '(') || fnmatch(word, name, FNM_PATHNAME | FNM_PERIOD) == 0;
}

/*
 * Follows the glob along the words from number `first` on. An unknown value can be anything, so
 * all that matters is whether the glob is still alive when the first one is reached.
 */
static enum reach reach_of(const char *glob, const struct asb_shell_command *command, size_t first)
{
    for (size_t i = first; command->argv[i]; i++) {
        const char *word = i == 0 ? asb_path_name(command->argv[0]) : command->argv[i];

        glob += strspn(glob, " ");
        if ((command->traits[i] & ASB_WORD_GLOB) && could_be_named(word, glob))
            return REACH_MAYBE;
        for (; *word && *glob != '*'; word++, glob += asb_glob_token(glob)) {
            if (*word == ASB_UNKNOWN)
                return REACH_MAYBE;
            if (*glob == '\0' || !asb_glob_accepts(glob, *word))
                return REACH_NEVER;
        }
        if (glob[strspn(glob, "* ")] == '\0')
            return REACH_SETTLED;
        for (size_t j = i; *glob == '*' && command->argv[j]; j++)
            if (command->traits[j] & ASB_WORD_COMPUTED)
                return REACH_MAYBE;
        if (*glob == '*')
            return REACH_SETTLED;
        if (!asb_glob_accepts(glob, ' '))
            return REACH_NEVER;
        glob += asb_glob_token(glob);
    }
    return REACH_NEVER;
}

static struct split split_pattern(const char *text)
{
    struct split split = {text + strspn(text, "! ")};
    size_t length = asb_glob_span(split.line, " ");

    split.arguments = split.line + length + strspn(split.line + length, " ");
    if (length < sizeof split.program)
        memcpy(split.program, split.line, length);
    else
        split.program[0] = '*';
    return split;
}

/*
 * Tries the glob from each word that only global options precede, as the command matcher does. An
 * option or value that may split could itself supply the subcommand.
 */
static bool could_follow_options(const char *glob, const struct asb_shell_command *command)
{
    const struct asb_program *program = asb_program_find(asb_path_name(command->argv[0]));
    unsigned starts = 1; /* bit n: the word n places on is a possible start */

    for (size_t i = 1; command->argv[i] && starts; i++, starts >>= 1) {
        enum asb_word_kind kind =
            starts & 1 ? asb_program_word(program, command->argv + i) : ASB_WORD_ALONE;
        enum reach reach = glob && (starts & 1) ? reach_of(glob, command, i) : REACH_NEVER;

        if (reach != REACH_NEVER)
            return reach == REACH_MAYBE;
        if (kind != ASB_WORD_OPERAND && (command->traits[i] & ASB_WORD_SPLITS))
            return true;
        if ((starts & 1) && (kind == ASB_WORD_ALONE || kind == ASB_WORD_UNKNOWN))
            starts |= 1 << 1;
        if ((starts & 1) && (kind == ASB_WORD_VALUED || kind == ASB_WORD_UNKNOWN))
            starts |= 1 << 2;
    }
    return false;
}

static bool could_refuse(const char *pattern, const struct asb_shell_command *command)
{
    struct split split = split_pattern(pattern);
    const char *name = asb_path_name(command->argv[0]);
    const char *program = strchr(split.program, '[') ? split.program : asb_path_name(split.program);

    if (split.arguments[0] && asb_glob_match(program, name, strlen(name)) &&
        could_follow_options(split.arguments, command))
        return true;
    /* A star in the first word may run on into the arguments. */
    return asb_glob_has_wildcard(split.program) && reach_of(split.line, command, 0) == REACH_MAYBE;
}

/* The entry that refuses, and that some value of the computed arguments would match. */
static const struct asb_command_pattern *find_threat(const struct asb_commands *commands,
                                                     bool negated,
                                                     const struct asb_shell_command *command)
{
    for (size_t i = 0; i < asb_commands_count(commands); i++) {
        const struct asb_command_pattern *pattern = asb_commands_at(commands, i);

        if ((pattern->text[0] == '!') == negated && could_refuse(pattern->text, command))
            return pattern;
    }
    return NULL;
}

/* Whether an entry that permits the command as written does so whatever its values are. */
static bool surely_permits(const char *pattern, const struct asb_shell_command *command)
{
    struct split split = split_pattern(pattern);

    if (split.arguments[0] == '\0')
        return true;

    enum reach reach = reach_of(split.arguments, command, 1);
    if (reach == REACH_NEVER)
        return !could_follow_options(NULL, command);
    /* Only a star stands for a value of any length. */
    return reach == REACH_SETTLED || split.arguments[asb_glob_span(split.arguments, "?[")] == '\0';
}

static struct asb_decision refuse(const struct asb_policy *policy, const char *key,
                                  const char *pattern, struct asb_origin origin)
{
    return asb_waivable(policy, asb_citing(asb_refused(key, ASB_FINDING_COMMAND), pattern, origin));
}

/* The gravest rule that some value of the computed arguments would bring into play, or NULL. */
static const struct asb_rule *find_restriction(struct asb_trial *trial,
                                               const struct asb_shell_command *command)
{
    const struct asb_rules *rules = &trial->context->policy->conduct->rules;
    const struct asb_rule *found = NULL;

    for (size_t i = 0; i < rules->count; i++) {
        const struct asb_rule *rule = &rules->rules[i];

        if (rule->effect > (found ? found->effect : ASB_EFFECT_ALLOW) && rule->targets.commands &&
            find_threat(rule->targets.commands, false, command) && asb_trial_applies(trial, rule))
            found = rule;
    }
    return found;
}

/* Why what allows the command as written may not allow it as run; or an allowance. */
static struct asb_decision doubt_allowance(struct asb_trial *trial,
                                           const struct asb_shell_command *command)
{
    const struct asb_policy *policy = trial->context->policy;
    const struct asb_commands *allowed = policy->allowed_commands;
    const char *const *argv = command->argv;

    if (!asb_commands_match(allowed, argv[0], argv + 1)) {
        asb_trial_describe(trial, argv[0], &trial->subject, trial->room);
        const struct asb_rule *rule = asb_trial_allowance(trial);

        if (rule && !rule->targets.commands)
            return asb_allowed(ASB_RULE_RULES);
        allowed = rule ? rule->targets.commands : allowed;
    }
    const char *key = allowed == policy->allowed_commands ? "allowed_commands" : ASB_RULE_RULES;
    const struct asb_command_pattern *pattern = find_threat(allowed, true, command);

    if (pattern || ((pattern = asb_commands_match(allowed, argv[0], argv + 1)) &&
                    !surely_permits(pattern->text, command)))
        return refuse(policy, key, pattern->text, pattern->origin);
    return asb_allowed(key);
}

static struct asb_decision decide_doubt(const struct asb_context *context,
                                        const struct asb_action *action,
                                        const struct asb_shell_command *command)
{
    const struct asb_policy *policy = context->policy;
    const struct asb_command_pattern *threat = find_threat(policy->denied_commands, false, command);
    struct asb_trial trial = {context, action, &(struct asb_recall){0}};

    if (threat)
        return refuse(policy, "denied_commands", threat->text, threat->origin);
    struct asb_decision decision = command->transparent || context->serving
                                       ? asb_allowed("denied_commands")
                                       : doubt_allowance(&trial, command);
    const struct asb_rule *rule = find_restriction(&trial, command);

    if (rule && decision.verdict == ASB_VERDICT_ALLOW) {
        decision = asb_rule_decision(policy, rule);
        decision.contain = ASB_RESPOND_REPORT; /* nobody is contained on suspicion */
    }
    return decision;
}

struct asb_decision asb_firewall_command(const struct asb_context *context,
                                         const struct asb_shell_command *command, bool *unsure)
{
    struct asb_action action = {ASB_ACTION_PROCESS_EXEC, command->argv[0], command->argv + 1,
                                (command->transparent ? ASB_FACT_ALIAS : ASB_FACT_ENTRY) |
                                    (context->serving ? ASB_FACT_SERVER : 0) | ASB_FACT_FORESEEN};
    struct asb_decision decision = asb_decide(context, &action);
    unsigned traits = 0;

    for (size_t i = 1; command->argv[i]; i++)
        traits |= command->traits[i];
    *unsure = false;
    if (traits == 0 || decision.verdict == ASB_VERDICT_DENY)
        return decision;

    struct asb_decision doubt = decide_doubt(context, &action, command);
    *unsure = doubt.verdict != ASB_VERDICT_ALLOW && doubt.verdict != decision.verdict;
    return *unsure ? doubt : decision;
}
