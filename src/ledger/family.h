/* Checking the runs below one, against what each one's parent recorded of it. */
#pragma once

#include "ledger/record.h"

#define ASB_FAMILY_MAX_RUNS 100000

enum asb_kinship {
    ASB_KIN_VALID,
    ASB_KIN_INCOMPLETE, /* intact, but unsealed, or its parent recorded no root for it */
    ASB_KIN_MISSING,
};

struct asb_descendant {
    char *id;
    unsigned depth; /* 1 for a child */
    enum asb_kinship kinship;
    uint64_t decisions;   /* replayed to the same result */
    uint64_t unconfirmed; /* undecided or imposed */
};

/* Zero it, then set any of the first three members. */
struct asb_family {
    const struct asb_state *state; /* where to look for those that no file holds */
    const struct asb_list *files;  /* receipts, each of which must belong to the tree */
    bool replay;

    size_t count;
    struct asb_descendant *runs; /* each is followed by those below it */
};

/*
 * Fails with -EBADMSG if a descendant was altered, is not the run that its parent recorded, is by
 * another signer, or was bound by other terms than its parent's.
 */
ASB_MUST_CHECK int asb_family_check(struct asb_family *family, struct asb_record *record,
                                    struct asb_error *error);

void asb_family_release(struct asb_family *family);
