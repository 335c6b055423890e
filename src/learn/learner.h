/*
 * Shared by the two passes of learning. The first gathers what may be learnt, which is then
 * generalised. The second replays the runs against the result, and amends it.
 */
#pragma once

#include "learn/learn.h"
#include "learn/needs.h"
#include "learn/trail.h"

/* What was seen of one pattern for a command. */
enum asb_sighting {
    ASB_SIGHTING_WANTED = 1 << 0,
    ASB_SIGHTING_CLEAN = 1 << 1,  /* wanted, by an entry command that met with no objection */
    ASB_SIGHTING_DENIED = 1 << 2, /* a deny list refused it */
};

struct asb_learner {
    const struct asb_lesson *lesson;
    struct asb_proposal *proposal;
    struct asb_variant closed;    /* the base with empty allow lists */
    struct asb_variant candidate; /* the base with the proposal's lists */
    struct asb_trail workspace;
    struct asb_trail host;
    struct asb_map forms;    /* sightings by program and subcommand */
    struct asb_map commands; /* sightings by exact words */
    struct asb_map hosts;    /* by entry, a bit for each network list that has it */
    struct asb_map omitted;
    bool bytecode; /* Python's cache was used */
    size_t amendments;
    bool overwhelmed; /* something is to be kept out, and there is no room to say so */
};

struct asb_standing {
    bool ignored;     /* it is neither learnt nor worth a word */
    bool free;        /* it takes no entry */
    unsigned reasons; /* not to learn it, after those that the user has waived */
};

struct asb_standing asb_learner_assess(const struct asb_learner *learner,
                                       const struct asb_need *need);

/* The tree for a file, and its path there. */
struct asb_trail *asb_learner_trail(struct asb_learner *learner, const struct asb_need *need,
                                    const char **path);

/* Whether a command came with an objected entry command, and a deny list refused its like. */
bool asb_sightings_are_suspect(unsigned sightings);

/* Notes that something is left out, once. */
ASB_MUST_CHECK int asb_learner_omit(struct asb_learner *learner, enum asb_action_kind kind,
                                    const char *subject, unsigned reasons);

/* The two passes, as need visitors. */
int asb_learner_gather(void *learner, const struct asb_need *need);
int asb_learner_amend(void *learner, const struct asb_need *need);
