#include "report/wording.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"

enum {
    ENTRY_WIDTH = 300,
};

void asb_wording_text(struct asb_buffer *out, const char *text, size_t most)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer kept = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer printable = {0};
    size_t length = strnlen(text, most);

    while (length > 0 && length + 3 > most && (text[length] & 0xc0) == 0x80)
        length--;
    asb_buffer_add(&kept, text, length);
    asb_text_printable(&printable, asb_buffer_text(&kept));

    /* GitHub's runner obeys "##[" anywhere in a line of a job's log. */
    const char *rest = asb_buffer_text(&printable);
    for (const char *found; (found = strstr(rest, "##[")); rest = found + 3)
        asb_buffer_format(out, "%.*s##\\x5b", (int)(found - rest), rest);
    asb_buffer_add_text(out, rest);
    asb_buffer_add_text(out, text[length] ? "..." : "");
}

void asb_wording_count(struct asb_buffer *out, uint64_t count, const char *one, const char *many)
{
    asb_buffer_format(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

void asb_wording_time(struct asb_buffer *out, int64_t time_ms)
{
    struct tm parts = {0};
    char text[40];

    gmtime_r(&(time_t){time_ms / 1000}, &parts);
    asb_buffer_add(out, text, strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts));
}

static void add_shell_word(struct asb_buffer *out, const char *word, size_t most)
{
    bool plain = word[0] != '\0' && word[strspn(word, PLAIN_IN_SHELL)] == '\0';

    asb_buffer_add_text(out, plain ? "" : "'");
    for (size_t i = 0; word[i] && i <= most; i++) {
        if (word[i] == '\'')
            asb_buffer_add_text(out, "'\\'");
        asb_buffer_add_byte(out, word[i]);
    }
    asb_buffer_add_text(out, plain ? "" : "'");
}

void asb_wording_command(struct asb_buffer *out, const char *const *argv, size_t most)
{
    size_t start = out->length;

    for (size_t i = 0; argv && argv[i] && out->length - start <= most; i++) {
        asb_buffer_add_text(out, i > 0 ? " " : "");
        add_shell_word(out, argv[i], most);
    }
}

void asb_wording_subject(struct asb_buffer *out, const struct asb_event *event, size_t most)
{
    const char *target = event->target ? event->target : "";

    if (event->argv && event->argv[0])
        asb_wording_command(out, event->argv, most);
    else
        asb_buffer_add(out, target, strnlen(target, most + 1));
}

void asb_wording_refusal(struct asb_buffer *out, enum asb_event_type type,
                         const struct asb_decision *decision)
{
    static const char *const verbs[] = {
        [ASB_EVENT_COMMAND_START] = "run",      [ASB_EVENT_PROCESS_EXEC] = "run",
        [ASB_EVENT_FILE_READ] = "read",         [ASB_EVENT_FILE_WRITE] = "change",
        [ASB_EVENT_NET_CONNECT] = "connect to", [ASB_EVENT_HOST_CONTROL] = "act on",
    };
    const char *verb = (size_t)type < ASB_COUNT(verbs) && verbs[type] ? verbs[type] : "use";

    if (type == ASB_EVENT_LIMIT)
        asb_buffer_add_text(out, "reached the limit");
    else
        asb_buffer_format(out, decision->waived ? "would be refused: %s" : "refused to %s", verb);
}

const char *asb_wording_path(const char *path, const struct asb_run_facts *run)
{
    const char *below =
        path[0] == '/' && run->workspace ? asb_path_below(path, run->workspace) : NULL;

    return below && *below ? below : path;
}

bool asb_wording_opens_tag(const char *text)
{
    return text[0] == '<' && text[1] != '\0' &&
           (isalpha((unsigned char)text[1]) || strchr("/!?", text[1]));
}

static void add_rule(struct asb_buffer *out, const struct asb_decision *decision,
                     const struct asb_run_facts *run)
{
    const char *file = decision->origin.file;

    asb_wording_text(out, decision->rule, ENTRY_WIDTH);
    if (decision->pattern) {
        asb_buffer_add_text(out, " \"");
        asb_wording_text(out, decision->pattern, ENTRY_WIDTH);
        asb_buffer_add_byte(out, '"');
    }
    if (!file)
        return;
    asb_buffer_add_text(out, " (");
    asb_wording_text(out, asb_wording_path(file, run), ENTRY_WIDTH);
    if (decision->origin.line > 0)
        asb_buffer_format(out, ":%u", decision->origin.line);
    asb_buffer_add_byte(out, ')');
}

/* What would allow a refused action. */
enum remedy {
    ADD_PATH,
    ADD_PROGRAM,
    EXCEPT_PATH,
    EXCEPT_ENTRY,
};

static const struct {
    const char *key;
    enum remedy remedy;
} remedies[] = {
    {"allowed_paths_read", ADD_PATH},  {"allowed_paths_write", ADD_PATH},
    {"denied_paths", EXCEPT_PATH},     {"protected_paths", EXCEPT_PATH},
    {"allowed_commands", ADD_PROGRAM}, {"denied_commands", EXCEPT_ENTRY},
};

/* The sandbox chose the name, so none of it may act as a wildcard. */
static void add_literal(struct asb_buffer *out, const char *name)
{
    for (const char *at = name; *at; at++) {
        if (strchr("*?[{$", *at) || (*at == ' ' && at[1] == '\0'))
            asb_buffer_format(out, "[%c]", *at);
        else if (*at == '\\' || (at == name && strchr("!#~", *at)))
            asb_buffer_format(out, "\\%c", *at);
        else
            asb_buffer_add_byte(out, *at);
    }
}

/* As in git, a path cannot be excepted if the pattern covers one of its folders. */
static bool covers_a_folder_of(const char *pattern, const char *path)
{
    char glob[PATH_MAX];
    char folder[PATH_MAX];

    snprintf(glob, sizeof glob, "%s", pattern);
    snprintf(folder, sizeof folder, "%s", path);
    if (asb_text_ends(glob, "/"))
        return true;
    /* Only the last names are compared, which errs towards the exception that always works. */
    bool contents = asb_text_ends(glob, "/**");
    if (contents)
        glob[strlen(glob) - strlen("/**")] = '\0';
    char *slash = strrchr(folder, '/');
    for (int above = 0; slash; slash = strrchr(folder, '/'), above++) {
        *slash = '\0';
        if (above >= contents && fnmatch(asb_path_name(glob), asb_path_name(folder), 0) == 0)
            return true;
    }
    return false;
}

static void add_remedy(struct asb_buffer *out, enum remedy remedy,
                       const struct asb_decision *decision, const char *cause)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer entry = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer quoted = {0};
    const char *pattern = decision->pattern ? decision->pattern : "";

    if (remedy == EXCEPT_PATH && covers_a_folder_of(pattern, cause))
        remedy = EXCEPT_ENTRY;
    if (remedy == EXCEPT_ENTRY && !decision->pattern)
        return;
    asb_buffer_add_text(&entry, remedy == EXCEPT_PATH || remedy == EXCEPT_ENTRY ? "!" : "");
    if (remedy == EXCEPT_ENTRY)
        asb_buffer_add_text(&entry, pattern);
    else
        add_literal(&entry, remedy == ADD_PROGRAM ? asb_path_name(cause) : cause);
    asb_buffer_add_text(&entry, remedy == ADD_PROGRAM ? "*" : "");

    asb_text_json(&quoted, entry.data, entry.length);
    asb_buffer_format(out, "to allow %s, add ",
                      remedy == EXCEPT_ENTRY ? "all that it covers" : "it");
    asb_wording_text(out, asb_buffer_text(&quoted), ENTRY_WIDTH);
    asb_buffer_format(out, " to %s", decision->rule);
}

void asb_wording_advice(struct asb_buffer *out, const struct asb_refusals *group,
                        const struct asb_refused_target *target, const struct asb_run_facts *run)
{
    const char *rule = group->decision.rule;

    if (asb_rule_explanation(rule))
        asb_buffer_add_text(out, asb_rule_explanation(rule));
    else if (group->type == ASB_EVENT_LIMIT)
        asb_buffer_add_text(out, "to allow more, raise it in the policy");
    else if (strcmp(rule, "allow_network") == 0)
        asb_buffer_add_text(out, "the policy allows no network");
    for (size_t i = 0; i < ASB_COUNT(remedies); i++) {
        char cause[PATH_MAX];

        if (strcmp(remedies[i].key, rule) != 0)
            continue;
        snprintf(cause, sizeof cause, "%s", asb_wording_path(target->cause, run));
        /* The firewall's target is a whole command out of the shell text. */
        if (remedies[i].remedy == ADD_PROGRAM && group->type == ASB_EVENT_COMMAND_START)
            cause[strcspn(cause, " ")] = '\0';
        add_remedy(out, remedies[i].remedy, &group->decision, cause);
    }
}

void asb_wording_reason(struct asb_buffer *out, const struct asb_refusals *group,
                        const struct asb_refused_target *target, const struct asb_run_facts *run)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer advice = {0};

    add_rule(out, &group->decision, run);
    asb_wording_advice(&advice, group, target, run);
    if (advice.length > 0)
        asb_buffer_format(out, "; %s", advice.data);
}
