/* Who authorised a run, or one of its events. */
#pragma once

#include "authority/grant.h"
#include "ledger/record.h"

/* Takes one fact. `text` is safe on a terminal. */
typedef void asb_fact_writer(struct asb_buffer *out, const char *label, const char *text);

/* Adds a line with the label in a column of its own. */
asb_fact_writer asb_lineage_line;

/* Gives the identity, each link of `grant` (which may be NULL), plan, approvers and parent. */
void asb_lineage_describe(const struct asb_run_facts *run, const struct asb_grant *grant,
                          asb_fact_writer *write, struct asb_buffer *out);

/* Appends a member "chain", with each link's id, agent and expiry. */
void asb_lineage_add_chain(struct asb_buffer *out, const struct asb_grant *grant);

/* Writes all that stands behind one event. `which` is its index, or a target, for the last on it.
 */
ASB_MUST_CHECK int asb_lineage_explain(struct asb_record *record, const char *which, bool json,
                                       int fd, struct asb_error *error);
