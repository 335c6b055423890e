/*
 * The second pass of learning. It puts every need to the real decision function under the proposed
 * policy: what is wanted but refused gets an entry, and what is withheld but let through is barred.
 */
#include "base/path.h"
#include "base/text.h"
#include "decide/rules.h"
#include "learn/commands.h"
#include "learn/network.h"
#include "learn/spelling.h"
#include "report/wording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SUBJECT_BYTES_MAX = 400
};

int asb_learner_omit(struct asb_learner *learner, enum asb_action_kind kind, const char *subject,
                     unsigned reasons)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer key = {0};
    struct asb_proposal *proposal = learner->proposal;

    asb_buffer_add_byte(&key, (char)('a' + kind));
    asb_buffer_add_text(&key, subject);
    if (key.status < 0)
        return key.status;
    if (key.length > SUBJECT_BYTES_MAX)
        asb_buffer_truncate(&key, SUBJECT_BYTES_MAX);
    if (asb_map_find(&learner->omitted, key.data, key.length))
        return 0;
    if (proposal->omission_count == ASB_LEARN_OMISSIONS_MAX) {
        proposal->more_omitted = true;
        return 0;
    }
    struct asb_omission omission = {kind, strdup(key.data + 1), reasons};
    if (!omission.subject || !asb_map_insert(&learner->omitted, key.data, key.length) ||
        asb_array_grow(&proposal->omissions, proposal->omission_count, sizeof omission) < 0) {
        free(omission.subject);
        return -ENOMEM;
    }
    proposal->omissions[proposal->omission_count++] = omission;
    return 0;
}

static int omit(struct asb_learner *learner, const struct asb_need *need, unsigned reasons)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subject = {0};

    if (need->argv)
        asb_wording_command(&subject, need->argv, SUBJECT_BYTES_MAX);
    else if (need->relative)
        asb_buffer_add_text(&subject, need->relative[0] ? need->relative : ".");
    else
        asb_buffer_add_text(&subject, need->path ? need->path : need->event->target);
    if (subject.status < 0)
        return subject.status;
    return asb_learner_omit(learner, need->kind, asb_buffer_text(&subject), reasons);
}

/* Adds an entry to both the proposal and the candidate. Returns 0 if it has no place there. */
static int amend(struct asb_learner *learner, enum asb_list_id id, const struct asb_buffer *text,
                 const char *note)
{
    struct asb_draft_list *list = &learner->proposal->lists[id];
    struct asb_error error;

    if (learner->amendments == ASB_LEARN_AMENDMENTS_MAX)
        return 0;
    int result = asb_draft_list_add(list, text, "%s", note);
    if (result <= 0)
        return result;
    result = asb_variant_add(&learner->candidate, id, list->entries[list->count - 1].text, &error);
    if (result < 0) {
        asb_draft_list_cut(list, list->count - 1);
        return result == -EINVAL ? 0 : result;
    }
    learner->amendments++;
    return 1;
}

/* As amend(), with a pattern for the need's own command or file. */
static int amend_for(struct asb_learner *learner, enum asb_list_id id, const char *sign,
                     const struct asb_need *need, const char *note)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_buffer_add_text(&text, sign);
    if (need->argv)
        asb_command_spell(&text, need, ASB_DETAIL_EXACT);
    else
        asb_spell_path(&text, need->path, need->relative, need->layout->home);
    if (asb_draft_list_has(&learner->proposal->lists[id], 0, asb_buffer_text(&text)))
        return 0;
    return amend(learner, id, &text, note);
}

static unsigned sightings_of(const struct asb_map *map, const struct asb_need *need,
                             enum asb_command_detail detail)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_command_spell(&text, need, detail);
    const unsigned *seen = asb_map_find(map, asb_buffer_text(&text), text.length);
    return seen ? *seen : 0;
}

/* Whether the very same was also done where nothing spoke against it, as in another run. */
static bool is_also_wanted(struct asb_learner *learner, const struct asb_need *need)
{
    const char *path;

    if (need->argv) {
        unsigned sightings = sightings_of(&learner->commands, need, ASB_DETAIL_EXACT);

        return sightings & (need->stopped ? ASB_SIGHTING_WANTED : ASB_SIGHTING_CLEAN);
    }
    const struct asb_trail *top = asb_learner_trail(learner, need, &path);
    const struct asb_trail *held = asb_trail_find(top, path);
    unsigned uses = ASB_MARK_WRITTEN | (need->kind == ASB_ACTION_FILE_READ ? ASB_MARK_READ : 0);
    return held && (held->size > 0 || (held->marks & uses));
}

static int keep_out(struct asb_learner *learner, const struct asb_need *need,
                    const struct asb_decision *decision, unsigned reasons)
{
    enum asb_list_id refuser = asb_list_of_rule(need->refusal ? need->refusal->rule : NULL);
    enum asb_list_id permitter = asb_list_of_rule(decision->rule);
    int result = 1;

    if (decision->verdict == ASB_VERDICT_DENY || reasons == ASB_OMIT_FIXED)
        return omit(learner, need, reasons);
    /* A harmless part of an entry command that was refused for another. */
    if ((!need->refusal && reasons == ASB_OMIT_REFUSED) || is_also_wanted(learner, need))
        return 0;
    if (asb_list_forbids(refuser) && (refuser == ASB_LIST_DENIED_COMMANDS) == (need->argv != NULL))
        result = amend_for(learner, refuser, "", need, "as in the recorded policy");
    else if (permitter < ASB_LIST_COUNT && decision->pattern)
        result = amend_for(learner, permitter, "!", need, "left out");
    if (result < 0)
        return result;
    learner->overwhelmed |= result == 0;
    return omit(learner, need, reasons);
}

/* Excepts a path from a deny or protect list. As in git, each covered folder on the way must be. */
static int lift_path(struct asb_learner *learner, enum asb_list_id id, const struct asb_need *need)
{
    const char *whole = need->relative ? need->relative : need->path;
    char part[PATH_MAX];
    int result = 0;

    for (size_t end = 1; result >= 0 && end <= strlen(whole); end++) {
        if (whole[end] != '/' && whole[end] != '\0')
            continue;
        *(char *)mempcpy(part, whole, end) = '\0';
        struct asb_need step = *need;
        step.path = need->relative ? need->path : part;
        step.relative = need->relative ? part : NULL;
        struct asb_path path = {step.path, step.relative, whole[end] == '/'};
        if (asb_paths_forbid(asb_list_paths(&learner->candidate.policy, id), &path))
            result = amend_for(learner, id, "!", &step, "included on request");
    }
    return result;
}

/* The firewall judges a file that a command names even if, as it turned out, nothing opened it. */
static int add_evident(struct asb_learner *learner, enum asb_list_id id,
                       const struct asb_need *need)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *path;
    const struct asb_trail *top = asb_learner_trail(learner, need, &path);
    const struct asb_trail *held = asb_trail_find(top, path);
    struct stat status;
    bool may_be_folder =
        lstat(need->path, &status) == 0 ? S_ISDIR(status.st_mode) : !need->relative;

    if (path[0] == '\0' || (held && held->size > 0) || need->evident->glob ||
        strchr(path, ASB_UNKNOWN) || learner->amendments + 2 > ASB_LEARN_AMENDMENTS_MAX)
        return 0;
    size_t before = learner->proposal->lists[id].count;
    int result = amend_for(learner, id, "", need, "named in a command");
    if (result <= 0 || !may_be_folder)
        return result;
    asb_buffer_format(&text, "!%s/*", learner->proposal->lists[id].entries[before].text);
    result = amend(learner, id, &text, "not what it may hold");
    learner->overwhelmed |= result == 0;
    return result;
}

/* Where an argument is computed, the firewall may not see a subcommand that would match. */
static int add_program(struct asb_learner *learner, const struct asb_need *need)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const struct asb_draft_list *list = &learner->proposal->lists[ASB_LIST_COMMANDS];
    unsigned traits = 0;

    for (size_t i = 1; need->entry && need->argv[i]; i++)
        traits |= need->entry->traits[i];
    asb_command_spell(&text, need, ASB_DETAIL_PROGRAM);
    if (!traits || asb_draft_list_has(list, 0, asb_buffer_text(&text)))
        return 0;
    return amend(learner, ASB_LIST_COMMANDS, &text, "run with computed arguments");
}

/* Returns whether it changed anything. */
static int let_in(struct asb_learner *learner, const struct asb_need *need, enum asb_list_id id)
{
    if (id == ASB_LIST_COMMANDS)
        return add_program(learner, need);
    if (id == ASB_LIST_DENIED_COMMANDS && (learner->lesson->included & ASB_OMIT_REFUSED))
        return amend_for(learner, id, "!", need, "included on request");
    if (id == ASB_LIST_COUNT || id == ASB_LIST_DENIED_COMMANDS)
        return 0;
    if (!asb_list_forbids(id))
        return need->evident ? add_evident(learner, id, need) : 0;
    unsigned asked = id == ASB_LIST_DENIED ? ASB_OMIT_SECRET : ASB_OMIT_PROTECTED;
    return learner->lesson->included & asked ? lift_path(learner, id, need) : 0;
}

/* Whether the broker will let it through although the decision function, asked so, does not. */
static bool passes_anyway(struct asb_learner *learner, const struct asb_need *need)
{
    if (!need->path || need->evident)
        return false;
    const char *path;
    const struct asb_trail *top = asb_learner_trail(learner, need, &path);
    const struct asb_trail *held = asb_trail_find(top, path);
    /* A temporary name, or Python's cache. */
    if (!held || (held->marks & ASB_MARK_TEMPORARY))
        return need->relative;

    struct asb_need known = *need;
    if (need->kind == ASB_ACTION_FILE_WRITE && (held->size > 0 || (held->marks & ASB_MARK_FOLDER)))
        known.facts |= ASB_FACT_FOLDER;
    known.facts |= asb_text_ends(need->path, ".git/config") ? ASB_FACT_HARMLESS : 0;
    return asb_need_decide(&learner->candidate.policy, &known).verdict == ASB_VERDICT_ALLOW;
}

static int check_whole(struct asb_learner *learner, const struct asb_need *need)
{
    struct asb_decision decision = asb_need_decide(&learner->candidate.policy, need);

    if (need->event->argv_sha256)
        return omit(learner, need, ASB_OMIT_UNFIT);
    if (decision.verdict == ASB_VERDICT_ALLOW)
        return 0;
    if (decision.finding == ASB_FINDING_EXFILTRATION)
        return omit(learner, need, ASB_OMIT_FIXED);
    /* Any other objection is to a part, which has had its turn. */
    return strcmp(decision.rule, ASB_RULE_SHELL) == 0 ? omit(learner, need, ASB_OMIT_SHELL) : 0;
}

int asb_learner_amend(void *context, const struct asb_need *need)
{
    struct asb_learner *learner = context;

    if (asb_need_is_network(need))
        return asb_learner_amend_network(learner, need);
    if (need->whole)
        return check_whole(learner, need);
    struct asb_standing standing = asb_learner_assess(learner, need);
    if (standing.ignored)
        return 0;
    if (!standing.reasons && !standing.free && need->argv &&
        asb_sightings_are_suspect(sightings_of(&learner->forms, need, ASB_DETAIL_SUBCOMMAND)))
        standing.reasons = ASB_OMIT_REFUSED;

    struct asb_decision decision = asb_need_decide(&learner->candidate.policy, need);
    if (standing.reasons)
        return keep_out(learner, need, &decision, standing.reasons);
    while (decision.verdict == ASB_VERDICT_DENY && !passes_anyway(learner, need)) {
        int result = let_in(learner, need, asb_list_of_rule(decision.rule));

        if (result <= 0)
            return result < 0 ? result : omit(learner, need, ASB_OMIT_UNFIT);
        decision = asb_need_decide(&learner->candidate.policy, need);
    }
    return 0;
}
