/*
 * What a run has made among the host's things. Each claim is a link in a folder that the sandbox
 * cannot reach, so that all the run's jails share them and they can be cleared up after a crash.
 */
#pragma once

#include "base/attributes.h"

#include <stdbool.h>

/* The letters are stored. */
enum asb_claim_kind {
    ASB_CLAIM_ENTRY = 'e',      /* the path of an entry in a shared folder such as /tmp */
    ASB_CLAIM_TEMPORARY = 't',  /* the path of a temporary file with a name that is not allowed */
    ASB_CLAIM_GIT_CONFIG = 'g', /* the identity of a new repository's configuration */
    ASB_CLAIM_GIT_LOCK = 'k',   /* the path of a lock on git's configuration */
    ASB_CLAIM_LINKED = 'l',     /* the identity of a file whose further names are all the run's */
    ASB_CLAIM_SOCKET = 's',     /* the identity of a socket file, or a listener's cookie */
    ASB_CLAIM_MEMORY = 'm',     /* the ids of System V objects */
    ASB_CLAIM_QUEUE = 'q',
    ASB_CLAIM_SEMAPHORE = 'v',
};

/* A key for one file or number. A file's is never that of a later file with the same inode. */
struct asb_claim_key {
    char text[96];
};
struct asb_claim_key asb_claim_key_of_file(int folder, const char *name);
struct asb_claim_key asb_claim_key_of_number(unsigned long long number);

ASB_MUST_CHECK int asb_claim_add(int claims, enum asb_claim_kind kind, const char *key);
bool asb_claim_exists(int claims, enum asb_claim_kind kind, const char *key);
void asb_claim_drop(int claims, enum asb_claim_kind kind, const char *key);

/*
 * Removes from the host what is claimed, once the run's processes are gone. `removed`, unless
 * NULL, is told of each temporary file that was still there.
 */
void asb_claims_clear(int claims, void (*removed)(void *context, const char *path), void *context);
