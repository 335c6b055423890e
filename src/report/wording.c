#include "report/wording.h"

#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"

enum {
    FAULT_WIDTH = 120,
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

    if (event->type == ASB_EVENT_CHILD_END && event->agent) {
        asb_buffer_format(out, "%.*s", (int)most + 1, event->agent);
        return;
    }
    /* The target of a refused child is its agent. */
    if (event->argv && event->argv[0] &&
        !(event->type == ASB_EVENT_CHILD_START && event->imposed)) {
        asb_wording_command(out, event->argv, most);
        return;
    }
    if (event->type == ASB_EVENT_HTTP_REQUEST && event->method)
        asb_buffer_format(out, "%.20s ", event->method);
    asb_buffer_add(out, target, strnlen(target, most + 1));
}

/* For an event that is no attempt of the sandbox's. The first row that fits is taken. */
static const char *deed(enum asb_event_type type, const char *operation)
{
    static const struct {
        enum asb_event_type type;
        const char *operation;
        const char *words;
    } deeds[] = {
        {ASB_EVENT_LIMIT, NULL, "reached the limit"},
        {ASB_EVENT_ANOMALY, NULL, "noticed"},
        {ASB_EVENT_DRIFT, NULL, "drifted from the plan, at"},
        {ASB_EVENT_SCAN_SIGNAL, NULL, "saw signs of prompt injection in"},
        {ASB_EVENT_GRANT_REFUSED, NULL, "refused the authority of"},
        {ASB_EVENT_CHILD_END, NULL, "there were findings in the run of sub-agent"},
        {ASB_EVENT_NET_NOTICE, NULL, "network:"},
        {ASB_EVENT_POLICY_RELOAD, "applied", "reloaded"},
        {ASB_EVENT_POLICY_RELOAD, NULL, "kept the old rules, and not those of"},
        {ASB_EVENT_APPROVAL, "asked", "asked for approval of"},
        {ASB_EVENT_APPROVAL, "given", "approval was given for"},
        {ASB_EVENT_APPROVAL, "expired", "approval did not come in time for"},
        {ASB_EVENT_APPROVAL, "rejected", "a token was rejected for"},
        {ASB_EVENT_APPROVAL, NULL, "approval was refused for"},
        {ASB_EVENT_CONTAINMENT, "stop", "stopped"},
        {ASB_EVENT_CONTAINMENT, "quarantine", "quarantined"},
        {ASB_EVENT_CONTAINMENT, "release", "released"},
        {ASB_EVENT_CONTAINMENT, "sever", "severed"},
        {ASB_EVENT_CONTAINMENT, "revoke", "revoked"},
        {ASB_EVENT_CONTAINMENT, NULL, "contained"},
    };

    for (size_t i = 0; i < ASB_COUNT(deeds); i++)
        if (deeds[i].type == type &&
            (!deeds[i].operation || (operation && strcmp(deeds[i].operation, operation) == 0)))
            return deeds[i].words;
    return NULL;
}

void asb_wording_refusal(struct asb_buffer *out, enum asb_event_type type, const char *operation,
                         const struct asb_decision *decision)
{
    static const char *const verbs[ASB_EVENT_TYPE_COUNT] = {
        [ASB_EVENT_COMMAND_START] = "run",
        [ASB_EVENT_PROCESS_EXEC] = "run",
        [ASB_EVENT_FILE_READ] = "read",
        [ASB_EVENT_FILE_WRITE] = "change",
        [ASB_EVENT_NET_CONNECT] = "connect to",
        [ASB_EVENT_HOST_CONTROL] = "act on",
        [ASB_EVENT_NET_LOOKUP] = "look up",
        [ASB_EVENT_HTTP_REQUEST] = "send",
        [ASB_EVENT_TOOL_CALL] = "call",
        [ASB_EVENT_APP_CALL] = "call",
        [ASB_EVENT_CHILD_START] = "start sub-agent",
    };
    const char *verb = verbs[type] ? verbs[type] : "use";

    if (deed(type, operation))
        asb_buffer_add_text(out, deed(type, operation));
    else if (decision->verdict == ASB_VERDICT_APPROVE)
        asb_buffer_format(out, "%s held for approval: %s", decision->waived ? "would be" : "was",
                          verb);
    else
        asb_buffer_format(out, decision->waived ? "would be refused: %s" : "refused to %s", verb);
}

bool asb_wording_is_remark(const struct asb_event *event)
{
    if (event->decision.finding != ASB_FINDING_NONE || event->type == ASB_EVENT_LIMIT ||
        event->type == ASB_EVENT_CHILD_END)
        return false;
    if (event->decision.verdict == ASB_VERDICT_APPROVE && event->decision.waived)
        return true;
    /* A question is followed by its answer, which says it all. */
    return deed(event->type, event->operation) && !asb_event_is(event, ASB_EVENT_APPROVAL, "asked");
}

void asb_wording_remark(struct asb_buffer *out, const struct asb_event *event,
                        const struct asb_run_facts *run)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subject = {0};
    const char *rule = event->decision.rule;

    asb_wording_refusal(out, event->type, event->operation, &event->decision);
    asb_buffer_add_byte(out, ' ');
    if (event->type == ASB_EVENT_NET_NOTICE && event->detail &&
        strstr(event->detail, event->target)) {
        asb_wording_text(out, event->detail, 2 * ENTRY_WIDTH);
        return;
    }
    asb_wording_subject(&subject, event, FAULT_WIDTH);
    asb_wording_text(out, asb_wording_path(asb_buffer_text(&subject), run), FAULT_WIDTH);
    if (event->approver) {
        asb_buffer_add_text(out, ", by ");
        asb_wording_text(out, event->approver, FAULT_WIDTH);
    }
    asb_buffer_add_text(out, event->standing ? ", with a standing token" : "");
    if (event->detail) {
        asb_buffer_add_text(out, ": ");
        asb_wording_text(out, event->detail, 2 * ENTRY_WIDTH);
    }
    if (!rule || !rule[0] || event->type == ASB_EVENT_APPROVAL)
        return;
    asb_buffer_add_text(out, "; by ");
    asb_wording_rule(out, &event->decision, run);
}

const char *asb_wording_outcome(const struct asb_decision *decision)
{
    if (asb_decision_holds(decision))
        return "escalated";
    return asb_decision_permits(decision) ? "allowed" : "blocked";
}

void asb_wording_size(struct asb_buffer *out, uint64_t bytes)
{
    const char *unit = "kMGT";
    double size = (double)bytes / 1000;

    for (; size >= 999.95 && unit[1]; unit++)
        size /= 1000;
    if (bytes < 1000)
        asb_buffer_format(out, "%" PRIu64 " B", bytes);
    else
        asb_buffer_format(out, "%.1f %cB", size, *unit);
}

void asb_wording_rule(struct asb_buffer *out, const struct asb_decision *decision,
                      const struct asb_run_facts *run)
{
    const char *file = decision->origin.file;

    asb_wording_text(out, decision->rule, ENTRY_WIDTH);
    if (decision->pattern) {
        asb_buffer_add_text(out, " \"");
        asb_wording_text(out, decision->pattern, ENTRY_WIDTH);
        asb_buffer_add_byte(out, '"');
    }
    if (file) {
        asb_buffer_add_text(out, " (");
        asb_wording_text(out, asb_wording_path(file, run), ENTRY_WIDTH);
        if (decision->origin.line > 0)
            asb_buffer_format(out, ":%u", decision->origin.line);
        asb_buffer_add_byte(out, ')');
    }
    if (decision->link > 0)
        asb_buffer_format(out, ", link %u of the chain", decision->link);
    if (decision->ancestor == 1)
        asb_buffer_add_text(out, ", of the parent run");
    else if (decision->ancestor > 1)
        asb_buffer_format(out, ", of the run %u levels up", decision->ancestor);
}

void asb_wording_fault(struct asb_buffer *out, enum asb_event_type type, const char *subject,
                       const char *target, const struct asb_run_facts *run)
{
    if (type != ASB_EVENT_COMMAND_START || target[0] == '\0' || strcmp(subject, target) == 0)
        return;
    asb_buffer_add_text(out, ", because of ");
    asb_wording_text(out, asb_wording_path(target, run), FAULT_WIDTH);
}

const char *asb_wording_path(const char *path, const struct asb_run_facts *run)
{
    const char *below =
        path[0] == '/' && run && run->workspace ? asb_path_below(path, run->workspace) : NULL;

    return below && *below ? below : path;
}

bool asb_wording_is_built_in(const struct asb_origin *origin)
{
    return origin->file && !strpbrk(origin->file, "./");
}

bool asb_wording_opens_tag(const char *text)
{
    return text[0] == '<' && text[1] != '\0' &&
           (isalpha((unsigned char)text[1]) || strchr("/!?", text[1]));
}
