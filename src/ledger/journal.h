/*
 * A run's journal: one canonical line for each event, chained by hashes. The process that made it
 * and all that it forks may append at once, and any of them may be killed at any instruction.
 *
 * Appending needs only the inherited descriptors, and the system calls pwrite64, fallocate,
 * ftruncate, fcntl and futex. Threads may share a journal, and one may fork while others append.
 */
#pragma once

#include "authority/grant.h"
#include "authority/identity.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"
#include "ledger/censor.h"
#include "ledger/event.h"
#include "ledger/hash_chain.h"

#define ASB_JOURNAL_FILE "journal"
#define ASB_JOURNAL_MAX_BYTES ((uint64_t)2 << 30)

struct asb_journal_options {
    /* Sees all text that the sandbox may have chosen, and the run's command. May be NULL. */
    asb_text_filter *filter;
    void *context;
    uint64_t max_bytes; /* 0 means ASB_JOURNAL_MAX_BYTES, which is also the most allowed */
};

struct asb_journal;

/* Makes the journal in a run's folder, which must stay open until asb_journal_publish(). */
ASB_MUST_CHECK int asb_journal_create(int folder, const struct asb_journal_options *options,
                                      struct asb_journal **journal, struct asb_error *error);

/* A forked writer must keep these open: the file's, and its lock's. They are close-on-exec. */
int asb_journal_descriptor(const struct asb_journal *journal);
int asb_journal_lock_descriptor(const struct asb_journal *journal);

/*
 * Records an event. On failure (-ENOSPC, -EDQUOT, -EFBIG past the journal's limit, ...) the action
 * must not happen and the run must stop. From then on only limit, containment, command.end and
 * run.end events are taken, into room kept for them, and they say how many were lost.
 */
ASB_MUST_CHECK int asb_journal_append(struct asb_journal *journal, const struct asb_event *event);

/* 0, or the first failure of any writer, which it explains in `error`. */
ASB_MUST_CHECK int asb_journal_status(const struct asb_journal *journal, struct asb_error *error);

/* The level of the gravest finding so far, from any writer. */
enum asb_level asb_journal_worst(const struct asb_journal *journal);

/* The leaf hash of the last event, such as for a child run's `parent_head`. */
void asb_journal_head(struct asb_journal *journal, char hex[ASB_SHA256_HEX_SIZE]);

/* Frees this process's *journal, which may be NULL, and clears it. */
void asb_journal_free(struct asb_journal **journal);

/* The rest is for src/ledger. */

/* Gives it its name, once it holds the opening receipt: no death leaves one that cannot be read. */
ASB_MUST_CHECK int asb_journal_publish(const struct asb_journal *journal, struct asb_error *error);

/* Keeps every other writer out. If that fails, so does each append until the unlock. */
void asb_journal_lock(struct asb_journal *journal);
void asb_journal_unlock(struct asb_journal *journal);

/* As asb_journal_append(), for the holder of the lock. It takes the event's time and sets its
 * index. */
ASB_MUST_CHECK int asb_journal_append_locked(struct asb_journal *journal, struct asb_event *event);

/* What every event names, unless it is empty. */
struct asb_journal_lineage {
    char principal[ASB_NAME_MAX + 1];
    char agent[(ASB_LINKS_MAX + ASB_ANCESTORS_MAX) * (ASB_AGENT_MAX + 1)];
    char chain[ASB_LINK_ID_SIZE];
};

/* All writers share it. Set it before the first event. */
struct asb_journal_lineage *asb_journal_lineage(struct asb_journal *journal);

/* Where the journal ends, in bytes and in events. */
void asb_journal_end(const struct asb_journal *journal, uint64_t *size,
                     struct asb_hash_chain_end *end);

/* Appends a line that is no event. */
ASB_MUST_CHECK int asb_journal_add_line(struct asb_journal *journal, const struct asb_buffer *line);

/* Copies argv as an event would hold it; `sha256` is left empty unless it was cut. */
ASB_MUST_CHECK int asb_journal_filter_argv(struct asb_journal *journal, const char *const *argv,
                                           struct asb_list *words,
                                           char sha256[ASB_SHA256_HEX_SIZE]);
