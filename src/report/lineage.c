#include "report/lineage.h"

#include "base/json.h"
#include "ledger/line.h"
#include "report/export.h"
#include "report/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_WIDTH = 400,
    MOST_RELATED = 50,
};

void asb_lineage_line(struct asb_buffer *out, const char *label, const char *text)
{
    asb_buffer_format(out, "%-11s%s\n", label, text);
}

struct sheet {
    asb_fact_writer *write;
    struct asb_buffer *out;
    struct asb_buffer text;
};

static void add(struct sheet *sheet, const char *before, const char *raw)
{
    if (!raw || !raw[0])
        return;
    asb_buffer_add_text(&sheet->text, before);
    asb_wording_text(&sheet->text, raw, TEXT_WIDTH);
}

/* Writes what was added, if anything was. */
static void finish(struct sheet *sheet, const char *label)
{
    if (sheet->text.length > 0)
        sheet->write(sheet->out, label, sheet->text.data);
    asb_buffer_truncate(&sheet->text, 0);
}

static void add_name(struct sheet *sheet, const struct asb_identity *identity, enum asb_role role)
{
    static const char *const proofs[][2] = {
        [ASB_PROOF_CLAIMED] = {"claimed, not proven", ""},
        [ASB_PROOF_GRANT] = {"proven by the grant", " from the key "},
        [ASB_PROOF_OIDC] = {"proven by an ID token", " from "},
    };
    const struct asb_name *name = &identity->names[role];

    if (!name->text)
        return;
    add(sheet, "", role == ASB_ROLE_AGENT && identity->lineage ? identity->lineage : name->text);
    asb_buffer_format(&sheet->text, " (%s", proofs[name->proof][0]);
    if (role == ASB_ROLE_PRINCIPAL && name->proof != ASB_PROOF_CLAIMED)
        add(sheet, proofs[name->proof][1], identity->voucher);
    asb_buffer_add_byte(&sheet->text, ')');
    finish(sheet, asb_role_name(role));
}

static void add_link(struct sheet *sheet, const struct asb_grant *grant, size_t at)
{
    const struct asb_link *link = &grant->links[at];

    asb_buffer_format(&sheet->text, "link %zu, %s", at + 1, link->id);
    add(sheet, ": from ", at == 0 ? grant->principal : grant->links[at - 1].agent);
    add(sheet, " to ", link->agent);
    asb_buffer_add_text(&sheet->text, ", until ");
    asb_wording_time(&sheet->text, link->expires * 1000);
    finish(sheet, "grant");
}

static void add_plan(struct sheet *sheet, const char *text)
{
    json_auto_t *plan = text ? json_loads(text, 0, NULL) : NULL;

    if (!text)
        return;
    asb_wording_count(&sheet->text, json_array_size(json_object_get(plan, "steps")), "step",
                      "steps");
    add(sheet, ": ", json_string_value(json_object_get(plan, "purpose")));
    finish(sheet, "plan");
}

void asb_lineage_describe(const struct asb_run_facts *run, const struct asb_grant *grant,
                          asb_fact_writer *write, struct asb_buffer *out)
{
    struct sheet sheet = {write, out};

    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        add_name(&sheet, &run->terms.identity, role);
    for (size_t i = 0; grant && i < grant->count; i++)
        add_link(&sheet, grant, i);
    add_plan(&sheet, run->terms.plan);
    for (size_t i = 0; run->approved_by && run->approved_by[i]; i++)
        add(&sheet, i > 0 ? ", " : "", run->approved_by[i]);
    finish(&sheet, "approvers");
    add(&sheet, "", run->parent);
    finish(&sheet, "parent");
    asb_buffer_release(&sheet.text);
}

void asb_lineage_add_chain(struct asb_buffer *out, const struct asb_grant *grant)
{
    if (!grant)
        return;
    asb_json_raw(out, "chain", "[");
    for (size_t i = 0; i < grant->count; i++) {
        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "id", grant->links[i].id);
        asb_json_text(out, "agent", grant->links[i].agent);
        asb_json_integer(out, "expires", grant->links[i].expires * 1000);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, ']');
}

struct question {
    const struct asb_run_facts *run;
    const char *target; /* NULL if the index was given */
    bool json;
    bool found;
    uint64_t index;
    uint64_t origin; /* the event's cause, or else itself */

    char policy_hash[ASB_SHA256_HEX_SIZE]; /* of the latest reload so far */
    struct sheet sheet;
    struct asb_buffer related;
    size_t related_count;
};

static int look_for(void *context, const struct asb_event *event)
{
    struct question *question = context;
    enum asb_action_kind kind;
    bool fits = event->index == question->index;

    if (question->target)
        fits =
            (asb_event_is_action(event->type, &kind) || event->type == ASB_EVENT_COMMAND_START) &&
            strcmp(event->target, question->target) == 0;
    if (fits) {
        question->found = true;
        question->index = event->index;
        question->origin = event->cause ? event->cause : event->index;
    }
    return 0;
}

static void add_stored_form(struct asb_buffer *out, const char *name, const struct asb_event *event)
{
    uint8_t prev[ASB_SHA256_SIZE] = {0};

    asb_json_raw(out, name, "");
    if (asb_sha256_from_hex(event->prev, prev))
        asb_line_encode(out, event, prev);
}

static void add_heading(struct sheet *sheet, const struct asb_event *event)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subject = {0};

    asb_buffer_format(&sheet->text, "%" PRIu64 ", %s", event->index,
                      asb_event_type_name(event->type));
    add(sheet, " ", event->operation);
    asb_wording_subject(&subject, event, TEXT_WIDTH);
    add(sheet, " ", subject.data);
    add(sheet, ", by ", event->approver);
    asb_buffer_add_text(&sheet->text, event->standing ? ", with a standing token" : "");
    add(sheet, ": ", event->detail);
}

static void describe(struct question *question, const struct asb_event *event, const char *hash)
{
    const struct asb_decision *decision = &event->decision;
    const char *finding = asb_finding_kind(decision->finding)->id;
    struct sheet *sheet = &question->sheet;

    add_heading(sheet, event);
    finish(sheet, "event");
    asb_wording_time(&sheet->text, event->time);
    finish(sheet, "time");
    if (event->pid != 0)
        asb_buffer_format(&sheet->text, "%d", event->pid);
    add(sheet, event->pid != 0 ? ", " : "", event->program);
    finish(sheet, "process");

    asb_buffer_add_text(&sheet->text, asb_wording_outcome(decision));
    add(sheet, ", ", decision->waived ? "but only by audit mode" : NULL);
    add(sheet, ", ", finding);
    finish(sheet, "outcome");
    asb_buffer_add_text(&sheet->text, asb_verdict_name(decision->verdict));
    if (decision->rule[0]) {
        asb_buffer_add_text(&sheet->text, ", by ");
        asb_wording_rule(&sheet->text, decision, question->run);
    }
    finish(sheet, "decision");

    add(sheet, "", question->run->policy_name ? question->run->policy_name : "(unnamed)");
    add(sheet, " ", question->run->policy_version);
    if (event->revision != 0)
        asb_buffer_format(&sheet->text, ", reload %d", event->revision);
    add(sheet, ", ", hash);
    finish(sheet, "policy");
}

static void add_related(struct question *question, const struct asb_event *event)
{
    struct sheet sheet = {asb_lineage_line, &question->related};

    if (question->related_count++ >= MOST_RELATED)
        return;
    if (question->json) {
        add_stored_form(&question->related, NULL, event);
        return;
    }
    add_heading(&sheet, event);
    enum asb_action_kind kind;
    if (asb_event_is_action(event->type, &kind))
        add(&sheet, ": ", asb_wording_outcome(&event->decision));
    finish(&sheet, "related");
    asb_buffer_release(&sheet.text);
}

static int answer(void *context, const struct asb_event *event)
{
    struct question *question = context;
    struct asb_buffer *out = question->sheet.out;
    /* An approval of the whole run stands behind all that it does. */
    bool approves_run = asb_event_is(event, ASB_EVENT_APPROVAL, "given") && event->cause == 0;

    if (event->policy_hash)
        snprintf(question->policy_hash, sizeof question->policy_hash, "%s", event->policy_hash);
    const char *hash = event->revision != 0 ? question->policy_hash : question->run->policy_hash;
    if (event->index == question->index && question->json) {
        add_stored_form(out, "event", event);
        asb_json_text(out, "outcome", asb_wording_outcome(&event->decision));
        asb_json_text(out, "policy_hash", hash);
    } else if (event->index == question->index) {
        describe(question, event, hash);
    } else if (approves_run || event->index == question->origin ||
               (event->cause != 0 &&
                (event->cause == question->origin || event->cause == question->index))) {
        add_related(question, event);
    }
    return 0;
}

static void close_answer(const struct question *question, const struct asb_record *record)
{
    struct asb_buffer *out = question->sheet.out;

    if (question->json) {
        asb_buffer_format(out, ",\"related\":[%s]", asb_buffer_text(&question->related));
        asb_lineage_add_chain(out, record->grant);
        asb_json_raw(out, "run", asb_buffer_text(&record->checkpoint.run));
        asb_buffer_add_text(out, "}\n");
        return;
    }
    if (!record->run.terms.identity.names[ASB_ROLE_PRINCIPAL].text)
        asb_lineage_line(out, "principal", "none was named");
    asb_lineage_describe(&record->run, record->grant, asb_lineage_line, out);
    asb_buffer_add_text(out, asb_buffer_text(&question->related));
    if (question->related_count > MOST_RELATED)
        asb_lineage_line(out, "related", "and more, in the receipt");
}

int asb_lineage_explain(struct asb_record *record, const char *which, bool json, int fd,
                        struct asb_error *error)
{
    ASB_AUTO(asb_output_release) struct asb_output output = {.fd = fd};
    struct question question = {&record->run, .json = json,
                                .sheet = {asb_lineage_line, &output.text}};

    if (which[0] && which[strspn(which, "0123456789")] == '\0')
        question.index = strtoull(which, NULL, 10);
    else
        question.target = asb_wording_path(which, &record->run);
    int result = asb_record_read(record, look_for, &question, error);
    if (result < 0)
        return result;
    if (!question.found && question.target)
        return asb_fail(error, ESRCH, "no action of the run has the target '%s'", which);
    if (!question.found)
        return asb_fail(error, ESRCH, "the run's events go from 0 to %" PRIu64, record->events - 1);

    asb_buffer_add_text(&output.text, json ? "{" : "");
    result = asb_record_read(record, answer, &question, error);
    close_answer(&question, record);
    asb_buffer_release(&question.sheet.text);
    asb_buffer_release(&question.related);
    return result < 0 ? result : asb_report_finish(&output, error);
}
