#include "report/summary.h"

#include "base/path.h"
#include "report/advice.h"
#include "report/wording.h"

#include <inttypes.h>
#include <string.h>

enum {
    NAME_WIDTH = 120,
    DETAIL_WIDTH = 600,
    MOST_NAMES = 3,
    MOST_GROUPS = 6,
    MOST_PROBE_GROUPS = 2,
    MOST_REMARKS = 6,
};

static void start_line(const struct asb_summary *summary, struct asb_buffer *out, const char *text)
{
    asb_buffer_add_text(out, summary->prefix ? summary->prefix : "");
    asb_buffer_add_text(out, text);
}

static void add_names(struct asb_buffer *out, const char *const *names, size_t count)
{
    /* "and 1 more" takes as much room as the name would. */
    size_t shown = count > MOST_NAMES + 1 ? MOST_NAMES : count;

    for (size_t i = 0; i < shown; i++) {
        asb_buffer_add_text(out, i > 0 ? ", " : "");
        asb_wording_text(out, names[i], NAME_WIDTH);
    }
    if (shown < count)
        asb_buffer_format(out, " and %zu more", count - shown);
}

static void add_changes(const struct asb_summary *summary, struct asb_buffer *out)
{
    const struct {
        const char *verb;
        const struct asb_list *paths;
    } kinds[] = {
        {"added ", &summary->changes->added},
        {"modified ", &summary->changes->modified},
        {"deleted ", &summary->changes->deleted},
    };
    bool started = false;

    for (size_t i = 0; i < ASB_COUNT(kinds); i++) {
        if (kinds[i].paths->count == 0)
            continue;
        if (started)
            asb_buffer_format(out, "; %s", kinds[i].verb);
        else
            start_line(summary, out, kinds[i].verb);
        add_names(out, (const char *const *)kinds[i].paths->items, kinds[i].paths->count);
        started = true;
    }
    asb_buffer_add_text(out, started ? "\n" : "");
}

static void add_run_later(const struct asb_summary *summary, struct asb_buffer *out)
{
    const char *const *paths = summary->run->run_later;
    size_t count = 0;

    while (paths && paths[count])
        count++;
    if (count == 0)
        return;
    start_line(summary, out, "worth a look, since tools outside the sandbox act on ");
    asb_buffer_add_text(out, count == 1 ? "it: " : "them: ");
    add_names(out, paths, count);
    asb_buffer_add_byte(out, '\n');
}

static void add_traffic(const struct asb_summary *summary, struct asb_buffer *out)
{
    const struct asb_traffic *traffic = &summary->digest->traffic;
    size_t most = summary->unfolded ? ASB_TRAFFIC_MAX_HOSTS : MOST_NAMES + 1;
    struct asb_network_use total = asb_traffic_total(traffic);
    size_t reached = 0;

    for (size_t i = 0; i < traffic->count; i++) {
        if (!asb_host_was_reached(&traffic->hosts[i]) || reached++ >= most)
            continue;
        if (reached == 1)
            start_line(summary, out, "reached ");
        asb_buffer_add_text(out, reached > 1 ? ", " : "");
        asb_wording_text(out, traffic->hosts[i].name, NAME_WIDTH);
    }
    if (reached == 0)
        return;
    if (reached > most || traffic->overflowed)
        asb_buffer_format(out, " and %s%zu more", traffic->overflowed ? "at least " : "",
                          (reached > most ? reached - most : 0) + traffic->overflowed);
    asb_buffer_add_text(out, " (");
    asb_traffic_describe(out, &total);
    asb_buffer_add_text(out, ")\n");
}

static void add_pointer(const struct asb_summary *summary, struct asb_buffer *out, uint64_t count,
                        const char *one, const char *many)
{
    if (count == 0)
        return;
    start_line(summary, out, "and ");
    asb_wording_count(out, count, one, many);
    if (summary->unfolded) {
        asb_buffer_add_text(out, ", in the receipt\n");
        return;
    }
    asb_buffer_add_text(out, ": see 'agent-sandbox show --all ");
    asb_wording_text(out, summary->run->id, NAME_WIDTH);
    asb_buffer_add_text(out, "'\n");
}

static void add_remarks(const struct asb_summary *summary, struct asb_buffer *out)
{
    const struct asb_digest *digest = summary->digest;
    uint64_t unshown = digest->unremarked;

    for (size_t i = 0; i < digest->remark_count; i++) {
        const struct asb_remark *remark = &digest->remarks[i];

        if (i >= MOST_REMARKS && !summary->unfolded && !remark->urgent) {
            unshown += remark->count;
            continue;
        }
        start_line(summary, out, remark->text);
        if (remark->count > 1)
            asb_buffer_format(out, " (%" PRIu64 " times)", remark->count);
        asb_buffer_add_byte(out, '\n');
    }
    add_pointer(summary, out, unshown, "more notice", "more notices");
}

static void add_group(const struct asb_summary *summary, const struct asb_refusals *group,
                      struct asb_buffer *out)
{
    const struct asb_finding_kind *kind = asb_finding_kind(group->decision.finding);
    const struct asb_refused_target *first = &group->targets[0];
    const char *names[ASB_DIGEST_MAX_TARGETS] = {0};
    bool self_explained = group->type == ASB_EVENT_GRANT_REFUSED && first->detail;

    for (size_t i = 0; i < group->target_count; i++)
        names[i] = group->targets[i].name;
    start_line(summary, out, "");
    if (self_explained) {
        asb_buffer_add_text(out, "nothing ran");
    } else {
        asb_wording_refusal(out, group->type, group->operation, &group->decision);
        asb_buffer_add_byte(out, ' ');
        add_names(out, names, group->unlisted > 0 ? MOST_NAMES : group->target_count);
    }
    asb_buffer_add_text(out, group->unlisted > 0 ? " and many more" : "");
    if (group->count > group->target_count)
        asb_buffer_format(out, " (%" PRIu64 " times)", group->count);
    if (group->target_count == 1)
        asb_wording_fault(out, group->type, first->name, first->cause, summary->run);
    if (first->detail && group->target_count == 1) {
        asb_buffer_add_text(out, ": ");
        asb_wording_text(out, first->detail, DETAIL_WIDTH);
    }
    if (kind->id)
        asb_buffer_format(out, " [%s, %s]", kind->id, asb_level_name(kind->level));
    asb_buffer_add_byte(out, '\n');

    if (self_explained || (!group->decision.rule[0] && group->type != ASB_EVENT_CHILD_END))
        return;
    start_line(summary, out, group->decision.rule[0] ? "  by " : "  ");
    asb_advice_add_with_rule(out, group, NULL, summary->run);
    asb_buffer_add_byte(out, '\n');
}

/* A stand-in is seldom why a command failed, so it is blamed only for want of anything else. */
static void add_probes(const struct asb_summary *summary, struct asb_buffer *out)
{
    const struct asb_digest *digest = summary->digest;
    bool only_stand_ins = true;
    size_t shown = 0;

    for (size_t i = 0; i < digest->group_count; i++)
        only_stand_ins &= digest->groups[i].stand_in;
    for (size_t i = 0, lines = 0; i < digest->group_count && lines < MOST_GROUPS; i++) {
        const struct asb_refusals *group = &digest->groups[i];

        if (group->stand_in && !only_stand_ins)
            continue;
        lines++;
        if (!asb_refusals_are_probes(group) || shown == MOST_PROBE_GROUPS)
            continue;
        if (shown++ == 0)
            start_line(summary, out, "usually harmless, but perhaps why the command failed:\n");
        add_group(summary, group, out);
    }
}

static void add_refusals(const struct asb_summary *summary, struct asb_buffer *out)
{
    const struct asb_digest *digest = summary->digest;
    uint64_t unshown = 0;

    for (size_t i = 0; i < digest->group_count && !asb_refusals_are_probes(&digest->groups[i]);
         i++) {
        if (i < MOST_GROUPS || summary->unfolded)
            add_group(summary, &digest->groups[i], out);
        else
            unshown += digest->groups[i].count;
    }
    if (summary->run->exit_code != 0)
        add_probes(summary, out);
    add_pointer(summary, out, unshown, "more refusal", "more refusals");
}

void asb_summary_render(const struct asb_summary *summary, struct asb_buffer *out)
{
    if (summary->changes)
        add_changes(summary, out);
    add_run_later(summary, out);
    add_traffic(summary, out);
    add_remarks(summary, out);
    add_refusals(summary, out);
    if (summary->digest->lost > 0) {
        start_line(summary, out, "the record is incomplete: ");
        asb_wording_count(out, summary->digest->lost, "event", "events");
        asb_buffer_add_text(out, " could not be written\n");
    }
    if (asb_facts_lack_changes(summary->run))
        start_line(summary, out, "the record is incomplete: it does not list the changes\n");
    if (summary->receipt) {
        start_line(summary, out, "receipt: ");
        asb_wording_text(out, summary->receipt, PATH_MAX);
        asb_buffer_add_byte(out, '\n');
    }
}
