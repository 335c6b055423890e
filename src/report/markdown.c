/* Whatever the sandbox or a policy could have chosen goes in a code span or block, never in prose.
 */
#include "report/export.h"

#include "report/advice.h"
#include "report/lineage.h"
#include "report/review.h"
#include "report/tree.h"
#include "report/wording.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    TEXT_WIDTH = 200,
    MOST_TARGETS = 10,
    MOST_PATHS = 100,
    /* A section stops growing past this. There are nine, and GitHub takes 1 MiB. */
    SECTION_BYTES = 96 << 10,
};

/*
 * Only a backtick can end a span or block. Tags and links are spoilt as well, for the sake of
 * whatever else the summary is pasted into.
 */
static void add_inert(struct asb_buffer *out, const char *printable, size_t length)
{
    for (const char *at = printable; at < printable + length; at++) {
        if (*at == '`' || asb_wording_opens_tag(at) || (at[0] == ']' && at[1] == '('))
            asb_buffer_format(out, "\\x%02x", *at);
        else
            asb_buffer_add_byte(out, *at);
    }
}

/* Takes the printable text out of `text`. */
static void add_span(struct asb_buffer *out, struct asb_buffer *text)
{
    asb_buffer_add_text(out, text->length > 0 ? "`" : "` ");
    add_inert(out, asb_buffer_text(text), text->length);
    asb_buffer_add_byte(out, '`');
    asb_buffer_release(text);
}

static void add_code(struct asb_buffer *out, const char *raw)
{
    struct asb_buffer text = {0};

    asb_wording_text(&text, raw ? raw : "", TEXT_WIDTH);
    add_span(out, &text);
}

static void add_fact(struct asb_buffer *out, const char *label, const char *text)
{
    asb_buffer_format(out, "- %c%s: `", toupper(label[0]), label + 1);
    add_inert(out, text, strlen(text));
    asb_buffer_add_text(out, "`\n");
}

static void add_heading(struct asb_buffer *out, const struct asb_record *record,
                        const struct asb_digest *digest)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer command = {0};
    const struct asb_run_facts *run = &record->run;
    char root[ASB_SHA256_HEX_SIZE];
    char signer[ASB_KEY_ID_SIZE];

    asb_buffer_add_text(out, "\n## agent-sandbox: ");
    asb_review_outcome(out, record);
    asb_buffer_add_text(out, ", ");
    asb_wording_count(out, digest->findings, "finding", "findings");
    if (digest->findings > 0)
        asb_buffer_format(out, " (worst: %s)", asb_level_name(digest->worst));
    if (!asb_record_is_complete(record))
        asb_buffer_add_text(out, "\n\n**The record of this run is incomplete.**");

    asb_wording_command(&command, run->command, TEXT_WIDTH);
    asb_buffer_add_text(out, "\n\n- Command: ");
    add_code(out, command.data);
    asb_buffer_add_text(out, "\n- Policy: ");
    add_code(out, run->policy_name);
    asb_buffer_add_text(out, " in mode ");
    add_code(out, run->mode);
    asb_buffer_add_text(out, "\n- Run: ");
    add_code(out, run->id);
    asb_sha256_to_hex(record->checkpoint.claim.root, root);
    asb_public_key_id(&record->checkpoint.claim.signer, signer);
    asb_buffer_format(out, "\n- Root: `%s`\n- Signer: `%s`\n- Events: %" PRIu64 "\n", root, signer,
                      record->events);
    asb_lineage_describe(run, record->grant, add_fact, out);
}

static void add_group(struct asb_buffer *out, const struct asb_run_facts *run,
                      const struct asb_refusals *group)
{
    const struct asb_finding_kind *kind = asb_finding_kind(group->decision.finding);
    struct asb_buffer reason = {0};
    uint64_t unshown = group->count;

    asb_buffer_add_text(out, "- ");
    if (kind->id)
        asb_buffer_format(out, "**%s %s** (%s), ", kind->id, kind->name,
                          asb_level_name(kind->level));
    asb_wording_refusal(out, group->type, group->operation, &group->decision);
    for (size_t i = 0; i < group->target_count && i < MOST_TARGETS; i++) {
        asb_buffer_add_text(out, i > 0 ? ", " : " ");
        add_code(out, group->targets[i].name);
        if (group->targets[i].count > 1)
            asb_buffer_format(out, " (%" PRIu64 " times)", group->targets[i].count);
        unshown -= group->targets[i].count;
    }
    if (unshown > 0)
        asb_buffer_format(out, " and %" PRIu64 " more", unshown);
    if (group->type == ASB_EVENT_COMMAND_START) {
        asb_buffer_add_text(out, "\n  - Because of: ");
        add_code(out, asb_wording_path(group->targets[0].cause, run));
    }
    if (group->targets[0].detail) {
        asb_buffer_add_text(out, "\n  - Detail: ");
        add_code(out, group->targets[0].detail);
    }
    if (group->decision.rule[0]) {
        asb_buffer_add_text(out, "\n  - Rule: ");
        asb_advice_add_with_rule(&reason, group, NULL, run);
        add_span(out, &reason);
    }
    asb_buffer_add_byte(out, '\n');
}

static void add_findings(struct asb_buffer *out, const struct asb_run_facts *run,
                         const struct asb_digest *digest)
{
    size_t start = out->length;
    uint64_t unshown = 0;

    for (size_t i = 0; i < digest->group_count && !asb_refusals_are_probes(&digest->groups[i]);
         i++) {
        asb_buffer_add_text(out, i == 0 ? "\n### Findings\n\n" : "");
        if (out->length - start < SECTION_BYTES)
            add_group(out, run, &digest->groups[i]);
        else
            unshown += digest->groups[i].count;
    }
    if (unshown > 0)
        asb_buffer_format(out, "- and %" PRIu64 " more, in the receipt\n", unshown);
}

static void add_remarks(struct asb_buffer *out, const struct asb_digest *digest)
{
    size_t start = out->length;
    uint64_t unshown = digest->unremarked;

    for (size_t i = 0; i < digest->remark_count; i++) {
        const struct asb_remark *remark = &digest->remarks[i];

        asb_buffer_add_text(out, i == 0 ? "\n### Notices\n\n" : "");
        if (out->length - start >= SECTION_BYTES) {
            unshown += remark->count;
            continue;
        }
        asb_buffer_add_text(out, "- `");
        add_inert(out, remark->text, strlen(remark->text));
        asb_buffer_add_byte(out, '`');
        if (remark->count > 1)
            asb_buffer_format(out, " (%" PRIu64 " times)", remark->count);
        asb_buffer_add_byte(out, '\n');
    }
    if (unshown > 0)
        asb_buffer_format(out, "- and %" PRIu64 " more, in the receipt\n", unshown);
}

static void add_traffic(struct asb_buffer *out, const struct asb_traffic *traffic)
{
    size_t start = out->length;
    size_t at = 0;

    if (asb_traffic_total(traffic).connections == 0)
        return;
    asb_buffer_add_text(out, "\n### Hosts reached\n\n");
    for (; at < traffic->count && out->length - start < SECTION_BYTES; at++) {
        if (!asb_host_was_reached(&traffic->hosts[at]))
            continue;
        asb_buffer_add_text(out, "- ");
        add_code(out, traffic->hosts[at].name);
        asb_buffer_add_text(out, ": ");
        asb_traffic_describe(out, &traffic->hosts[at].use);
        asb_buffer_add_byte(out, '\n');
    }
    if (at < traffic->count || traffic->overflowed)
        asb_buffer_add_text(out, "- and more, in the receipt\n");
}

static void add_paths(struct asb_buffer *out, const char *title, const void *list)
{
    const char *const *paths = list;
    size_t start = out->length;
    size_t count = 0;
    size_t shown = 0;

    while (paths && paths[count])
        count++;
    if (count > 0)
        asb_buffer_format(out, "\n### %s (%zu)\n\n", title, count);
    for (; shown < count && shown < MOST_PATHS && out->length - start < SECTION_BYTES; shown++) {
        asb_buffer_add_text(out, "- ");
        add_code(out, paths[shown]);
        asb_buffer_add_byte(out, '\n');
    }
    if (shown < count)
        asb_buffer_format(out, "- and %zu more, in the receipt\n", count - shown);
}

static void add_tree(struct asb_buffer *out, const struct asb_tree *tree)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer drawing = {0};
    size_t start = out->length;

    asb_tree_draw(tree, &drawing);
    if (drawing.length == 0)
        return;
    asb_buffer_add_text(out, "\n### Processes\n\n```text\n");
    const char *line = drawing.data;
    for (const char *end; (end = strchr(line, '\n')) && out->length - start < SECTION_BYTES;
         line = end + 1)
        add_inert(out, line, (size_t)(end + 1 - line));
    asb_buffer_add_text(out, *line ? "...\n```\n" : "```\n");
}

int asb_report_markdown(struct asb_record *record, int fd, struct asb_error *error)
{
    ASB_AUTO(asb_review_release) struct asb_review review = {.output.fd = fd};
    struct asb_buffer *out = &review.output.text;
    int result = asb_review_read(&review, record, error);

    if (result < 0)
        return result;
    add_heading(out, record, &review.digest);
    add_findings(out, &record->run, &review.digest);
    add_remarks(out, &review.digest);
    add_traffic(out, &review.digest.traffic);
    add_paths(out, "Worth a look, since tools outside the sandbox act on them",
              record->run.run_later);
    add_paths(out, "Added", record->changes.added.items);
    add_paths(out, "Modified", record->changes.modified.items);
    add_paths(out, "Deleted", record->changes.deleted.items);
    add_tree(out, &review.tree);
    return asb_report_finish(&review.output, error);
}
