#include "report/export.h"

#include "base/json.h"
#include "base/text.h"
#include "report/advice.h"
#include "report/wording.h"

#include <inttypes.h>
#include <string.h>

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/"
/* GitHub drops a result with no location in the repository, so one is lent to those with none. */
#define USUAL_POLICY "agent-policy.yaml"

enum {
    MOST_RESULTS = 5000, /* as many as GitHub keeps */
    TEXT_WIDTH = 300,
};

/* GitHub reads scores of over 9 as critical, from 7 as high, and from 4 as medium. */
static const struct {
    const char *level;
    const char *score;
} severities[] = {
    [ASB_LEVEL_LOW] = {"note", "2.0"},
    [ASB_LEVEL_MEDIUM] = {"warning", "5.5"},
    [ASB_LEVEL_HIGH] = {"error", "8.0"},
    [ASB_LEVEL_CRITICAL] = {"error", "9.5"},
};

static void add_message(struct asb_buffer *out, const char *name, const char *text)
{
    asb_json_raw(out, name, "{");
    asb_json_text(out, "text", text);
    asb_buffer_add_byte(out, '}');
}

static void add_rule(struct asb_buffer *out, const struct asb_finding_kind *kind)
{
    asb_json_raw(out, NULL, "{");
    asb_json_text(out, "id", kind->id);
    asb_json_text(out, "name", kind->name);
    add_message(out, "shortDescription", kind->description);
    add_message(out, "fullDescription", kind->description);
    add_message(out, "help",
                "Each result names the rule of the policy that applied, and how to allow the "
                "action if it was intended. 'agent-sandbox show RECEIPT' tells which process "
                "tried it.");
    asb_buffer_format(out,
                      ",\"defaultConfiguration\":{\"level\":\"%s\"},\"properties\":{\"tags\":"
                      "[\"security\"],\"precision\":\"very-high\",\"security-severity\":\"%s\"}}",
                      severities[kind->level].level, severities[kind->level].score);
}

/* In a message, brackets make a link and braces a placeholder, and viewers may render HTML. */
static void add_inert(struct asb_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("[]\\", *text))
            asb_buffer_add_byte(out, '\\');
        if (strchr("{}", *text))
            asb_buffer_add_byte(out, *text);
        if (asb_wording_opens_tag(text))
            asb_buffer_add_text(out, "\\\\x3c");
        else
            asb_buffer_add_byte(out, *text);
    }
}

static void describe(struct asb_buffer *out, const struct asb_run_facts *run,
                     const struct asb_refusals *group, const struct asb_refused_target *target)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer inert = {0};

    asb_buffer_add_text(&text, "In the sandbox: ");
    asb_wording_refusal(&text, group->type, group->operation, &group->decision);
    asb_buffer_add_byte(&text, ' ');
    asb_wording_text(&text, target->name, TEXT_WIDTH);
    asb_wording_fault(&text, group->type, target->name, target->cause, run);
    if (target->detail) {
        asb_buffer_add_text(&text, ": ");
        asb_wording_text(&text, target->detail, TEXT_WIDTH);
    }
    asb_buffer_add_text(&text, group->decision.rule[0]              ? ". Rule: "
                               : group->type == ASB_EVENT_CHILD_END ? "; "
                                                                    : "");
    asb_advice_add_with_rule(&text, group, target, run);
    asb_buffer_add_byte(&text, '.');
    if (group->unlisted > 0 && target == &group->targets[group->target_count - 1])
        asb_buffer_format(&text, " The receipt has %" PRIu64 " more under this rule.",
                          group->unlisted);
    add_inert(&inert, asb_buffer_text(&text));
    add_message(out, "message", asb_buffer_text(&inert));
}

static bool stays_inside(const char *path)
{
    return path[0] != '\0' && path[0] != '/' && strcmp(path, ".") != 0 &&
           !asb_text_among(path, (const char *const[]){"..", "../*", "*/../*", "*/..", NULL});
}

/* The file of the workspace in which a rule is written, or NULL. */
static const char *policy_file(const struct asb_run_facts *run, const struct asb_origin *origin)
{
    const char *file = origin->file;

    if (!file || origin->line == 0 || asb_wording_is_built_in(origin))
        return NULL;
    file = asb_wording_path(file, run);
    while (asb_text_starts(file, "./"))
        file += 2;
    return stays_inside(file) ? file : NULL;
}

static void add_location(struct asb_buffer *out, const struct asb_run_facts *run,
                         const struct asb_refusals *group, const struct asb_refused_target *target)
{
    /* A rule on paths may also refuse an entry command, for a file that it names. */
    bool is_file = group->type == ASB_EVENT_FILE_READ || group->type == ASB_EVENT_FILE_WRITE ||
                   strstr(group->decision.rule, "_paths");
    const char *file = asb_wording_path(target->cause, run);
    const char *path = policy_file(run, &group->decision.origin);
    unsigned line = group->decision.origin.line;

    if (is_file && stays_inside(file)) {
        path = file;
        line = 1;
    } else if (!path) {
        path = USUAL_POLICY;
        line = 1;
    }
    asb_json_raw(out, "locations", "[{\"physicalLocation\":{\"artifactLocation\":{\"uri\":\"");
    for (; *path; path++) {
        if (strchr(UNRESERVED, *path))
            asb_buffer_add_byte(out, *path);
        else
            asb_buffer_format(out, "%%%02X", (unsigned char)*path);
    }
    asb_buffer_format(out,
                      "\"},\"region\":{\"startLine\":%u,\"startColumn\":1,\"endLine\":%u,"
                      "\"endColumn\":2}}}]",
                      line, line);
}

/* The same refusal in another run has the same fingerprint, and so stays one alert. */
static void add_fingerprint(struct asb_buffer *out, const struct asb_refusals *group,
                            const struct asb_refused_target *target)
{
    const char *parts[] = {asb_finding_kind(group->decision.finding)->id,
                           asb_event_type_name(group->type), group->decision.rule, target->name};
    char hex[ASB_SHA256_HEX_SIZE];
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    for (size_t i = 0; i < ASB_COUNT(parts); i++)
        asb_sha256_add(&hash, parts[i], strlen(parts[i]) + 1);
    asb_sha256_finish_hex(&hash, hex);
    asb_buffer_format(out, ",\"partialFingerprints\":{\"primaryLocationLineHash\":\"%.16s:1\"}",
                      hex);
}

static void add_result(struct asb_buffer *out, const struct asb_run_facts *run,
                       const struct asb_refusals *group, const struct asb_refused_target *target)
{
    const struct asb_finding_kind *kind = asb_finding_kind(group->decision.finding);

    asb_json_raw(out, NULL, "{");
    asb_json_text(out, "ruleId", kind->id);
    asb_json_integer(out, "ruleIndex", group->decision.finding - (ASB_FINDING_NONE + 1));
    asb_json_text(out, "level", severities[kind->level].level);
    describe(out, run, group, target);
    add_location(out, run, group, target);
    add_fingerprint(out, group, target);
    asb_json_integer(out, "occurrenceCount", (int64_t)target->count);
    asb_json_raw(out, "properties", "{");
    asb_json_integer(out, "firstEvent", (int64_t)target->first_event);
    asb_json_flag(out, "waived", group->decision.waived);
    asb_buffer_add_text(out, "}}");
}

static void add_run_details(struct asb_buffer *out, const struct asb_record *record,
                            const struct asb_digest *digest)
{
    char root[ASB_SHA256_HEX_SIZE];

    asb_sha256_to_hex(record->checkpoint.claim.root, root);
    asb_json_raw(out, "invocations", "[{");
    asb_json_flag(out, "executionSuccessful", asb_record_is_complete(record));
    if (record->run.ended != 0)
        asb_json_integer(out, "exitCode", record->run.exit_code);
    asb_buffer_add_text(out, "}]");
    asb_json_raw(out, "properties", "{");
    asb_json_text(out, "run", record->run.id);
    asb_json_text(out, "root", root);
    asb_json_text(out, "policyHash", record->run.policy_hash);
    asb_json_text(out, "principal", record->run.terms.identity.names[ASB_ROLE_PRINCIPAL].text);
    asb_json_text(out, "agent", record->run.terms.identity.lineage);
    asb_json_text(out, "parent", record->run.parent);
    asb_json_integer(out, "findings", (int64_t)digest->findings);
    asb_buffer_add_byte(out, '}');
}

int asb_report_sarif(struct asb_record *record, int fd, struct asb_error *error)
{
    ASB_AUTO(asb_output_release) struct asb_output output = {.fd = fd};
    ASB_AUTO(asb_digest_release) struct asb_digest digest = {0};
    struct asb_buffer *out = &output.text;
    size_t results = 0;
    int result = asb_record_read(record, asb_digest_add, &digest, error);

    if (result < 0)
        return result;
    asb_buffer_add_text(out,
                        "{\"$schema\":\"" SCHEMA "\",\"version\":\"2.1.0\",\"runs\":[{\"tool\":"
                        "{\"driver\":{\"name\":\"agent-sandbox\",\"semanticVersion\":\"" ASB_VERSION
                        "\",\"rules\":[");
    for (enum asb_finding finding = ASB_FINDING_NONE + 1; finding < ASB_FINDING_COUNT; finding++)
        add_rule(out, asb_finding_kind(finding));
    asb_buffer_add_text(out, "]}}");
    add_run_details(out, record, &digest);
    asb_json_raw(out, "results", "[");
    for (size_t i = 0; i < digest.group_count; i++) {
        const struct asb_refusals *group = &digest.groups[i];

        if (group->decision.finding == ASB_FINDING_NONE)
            continue;
        for (size_t at = 0; at < group->target_count && results < MOST_RESULTS; at++, results++)
            add_result(out, &record->run, group, &group->targets[at]);
    }
    asb_buffer_add_text(out, "]}]}\n");
    return asb_report_finish(&output, error);
}
