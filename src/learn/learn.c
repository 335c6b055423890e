#include "learn/learn.h"

#include "learn/commands.h"
#include "learn/generalise.h"
#include "learn/network.h"

#include <errno.h>
#include <stdlib.h>

const char *asb_omit_name(unsigned bit)
{
    static const char *const names[] = {
        "secrets", "protected", "outside", "refused", "private", "fixed", "unfit", "shell",
    };

    return bit < ASB_COUNT(names) ? names[bit] : NULL;
}

static void release_learner(struct asb_learner *learner)
{
    asb_variant_release(&learner->closed);
    asb_variant_release(&learner->candidate);
    asb_trail_release(&learner->workspace);
    asb_trail_release(&learner->host);
    asb_map_release(&learner->forms);
    asb_map_release(&learner->commands);
    asb_map_release(&learner->hosts);
    asb_map_release(&learner->omitted);
}

static int open_variant(const struct asb_lesson *lesson, struct asb_variant *variant)
{
    int result = asb_variant_open(variant, lesson->base, lesson->request);

    for (enum asb_list_id list = 0; result == 0 && list < ASB_LIST_COUNT; list++)
        if (asb_list_forbids(list))
            result = asb_variant_inherit(variant, lesson->base, list, NULL, NULL, false);
    return result;
}

static int pass(struct asb_learner *learner, asb_need_visitor *visit, struct asb_error *error)
{
    const struct asb_lesson *lesson = learner->lesson;
    int result = 0;

    for (size_t i = 0; result == 0 && i < lesson->run_count; i++)
        result = asb_needs_each(&lesson->runs[i], lesson->request->home, visit, learner, error);
    return result;
}

static int add_if_wanted(void *patterns, const char *pattern, void *value)
{
    unsigned sightings = *(const unsigned *)value;

    if (!(sightings & ASB_SIGHTING_WANTED) || asb_sightings_are_suspect(sightings))
        return 0;
    return asb_list_add(patterns, pattern);
}

static int propose_paths(const struct asb_learner *learner, enum asb_list_id id, unsigned uses)
{
    const struct asb_lesson *lesson = learner->lesson;
    struct asb_draft_list *list = &learner->proposal->lists[id];
    int result = asb_generalise_workspace(&learner->workspace, uses, lesson->most, list);

    if (result < 0)
        return result;
    return asb_generalise_host(&learner->host, uses, lesson->most, lesson->request->home, list);
}

static int propose(const struct asb_learner *learner)
{
    ASB_AUTO(asb_list_release) struct asb_list patterns = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer cache = {0};
    struct asb_draft_list *lists = learner->proposal->lists;
    int result = asb_map_each(&learner->forms, add_if_wanted, &patterns);

    asb_list_sort(&patterns);
    if (result == 0)
        result =
            asb_generalise_commands(&patterns, learner->lesson->most, &lists[ASB_LIST_COMMANDS]);
    if (result == 0)
        result = propose_paths(learner, ASB_LIST_WRITE, ASB_MARK_WRITTEN);
    /* The next run will find what this one made, and may read it. */
    if (result == 0)
        result = propose_paths(learner, ASB_LIST_READ, ASB_MARK_READ | ASB_MARK_WRITTEN);
    if (result < 0 || !learner->bytecode)
        return result;
    asb_buffer_add_text(&cache, "**/__pycache__/**");
    result = asb_draft_list_add(&lists[ASB_LIST_READ], &cache, "Python's cache");
    return result < 0 ? result : 0;
}

static int compile_candidate(struct asb_learner *learner, struct asb_error *error)
{
    for (enum asb_list_id id = 0; id < ASB_LIST_COUNT; id++) {
        const struct asb_draft_list *list = &learner->proposal->lists[id];

        for (size_t i = 0; i < list->count; i++) {
            int result = asb_variant_add(&learner->candidate, id, list->entries[i].text, error);

            if (result < 0)
                return asb_fail_within(error, result, "cannot use \"%s\"", list->entries[i].text);
        }
    }
    return 0;
}

int asb_learn(const struct asb_lesson *lesson, struct asb_proposal *proposal,
              struct asb_error *error)
{
    ASB_AUTO(release_learner)
    struct asb_learner learner = {
        lesson,
        proposal,
        .forms.value_size = sizeof(unsigned),
        .commands.value_size = sizeof(unsigned),
        .hosts.value_size = sizeof(unsigned),
        .omitted.value_size = 1,
    };

    if (open_variant(lesson, &learner.closed) < 0 || open_variant(lesson, &learner.candidate) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start to learn");
    int result = pass(&learner, asb_learner_gather, error);
    if (result == 0 && propose(&learner) < 0)
        return asb_fail_system(error, ENOMEM, "cannot generalise");
    if (result == 0)
        result = compile_candidate(&learner, error);
    if (result == 0)
        result = pass(&learner, asb_learner_amend, error);
    asb_learner_finish_network(&learner);
    if (result == 0 && learner.overwhelmed)
        return asb_fail(error, E2BIG,
                        "the learnt patterns cover more that must stay refused than %d entries can "
                        "name; name a policy that denies it with --extends, or raise --max-entries",
                        ASB_LEARN_AMENDMENTS_MAX);
    return result;
}

void asb_proposal_release(struct asb_proposal *proposal)
{
    for (enum asb_list_id list = 0; list < ASB_LIST_COUNT; list++)
        asb_draft_list_release(&proposal->lists[list]);
    for (enum asb_network_list list = 0; list < ASB_NETWORK_LIST_COUNT; list++)
        asb_list_release(&proposal->network[list]);
    for (size_t i = 0; i < proposal->omission_count; i++)
        free(proposal->omissions[i].subject);
    free(proposal->omissions);
    *proposal = (struct asb_proposal){0};
}
