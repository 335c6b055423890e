/* A policy that permits what some runs did, and little else. docs/learn.md gives the rules. */
#pragma once

#include "learn/draft.h"
#include "learn/variant.h"
#include "ledger/record.h"

#define ASB_LEARN_ENTRIES_DEFAULT 40
#define ASB_LEARN_ENTRIES_MAX 1000
/* Of entries that are added to the generalised ones, in all lists together. */
#define ASB_LEARN_AMENDMENTS_MAX 200
#define ASB_LEARN_OMISSIONS_MAX 1000

/* Why something is left out. The user can ask for the first five. */
enum asb_omit {
    ASB_OMIT_SECRET = 1 << 0,
    ASB_OMIT_PROTECTED = 1 << 1,
    ASB_OMIT_OUTSIDE = 1 << 2,
    ASB_OMIT_REFUSED = 1 << 3,
    ASB_OMIT_PRIVATE = 1 << 4, /* an address that is not public, or the host's port or socket */
    ASB_OMIT_FIXED = 1 << 5,   /* no policy can allow it */
    ASB_OMIT_UNFIT = 1 << 6,   /* no pattern for it fits the limits */
    ASB_OMIT_SHELL = 1 << 7,   /* shell text that no list of commands would let through */
};

#define ASB_OMIT_ASKABLE 5

/* The word for bit number `bit`, such as "secrets"; NULL past the last. */
const char *asb_omit_name(unsigned bit);

struct asb_omission {
    enum asb_action_kind kind;
    char *subject; /* hostile bytes; it may be cut short */
    unsigned reasons;
};

struct asb_lesson {
    struct asb_record *runs; /* opened */
    size_t run_count;
    const struct asb_policy *base; /* what the result extends */
    const struct asb_policy_request *request;
    unsigned included; /* the reasons that the user has waived */
    size_t most;       /* generalised entries: of commands, of workspace paths, of host paths */
};

enum asb_network_list {
    ASB_NETWORK_DOMAINS,
    ASB_NETWORK_ADDRESSES,
    ASB_NETWORK_PRIVATE,
    ASB_NETWORK_HOST_PORTS,
    ASB_NETWORK_HOST_SOCKETS,
    ASB_NETWORK_CREDENTIALS, /* each is a variable's name, a space and a host */
    ASB_NETWORK_LIST_COUNT,
};

enum asb_key_id asb_network_list_key(enum asb_network_list list);

/* A zeroed one is ready. */
struct asb_proposal {
    struct asb_draft_list lists[ASB_LIST_COUNT];
    struct asb_list network[ASB_NETWORK_LIST_COUNT];
    bool written[ASB_NETWORK_LIST_COUNT]; /* whether a policy that is `online` must hold the list */
    bool online;
    bool was_online; /* the extended policy is */
    struct asb_omission *omissions;
    size_t omission_count;
    bool more_omitted;
};

/* Reads each run twice, in bounded memory. Fails with -EBADMSG if one was altered. */
ASB_MUST_CHECK int asb_learn(const struct asb_lesson *lesson, struct asb_proposal *proposal,
                             struct asb_error *error);

void asb_proposal_release(struct asb_proposal *proposal);
