/* The phrases that every report shares. All that they append is safe on a terminal. */
#pragma once

#include "ledger/facts.h"
#include "report/digest.h"

/* Appends printable text, with "..." in place of what passes `most` bytes. */
void asb_wording_text(struct asb_buffer *out, const char *text, size_t most);

/* Appends "1 file" or "2 files". */
void asb_wording_count(struct asb_buffer *out, uint64_t count, const char *one, const char *many);

/* Appends a time such as 2026-01-31T23:59:59Z. */
void asb_wording_time(struct asb_buffer *out, int64_t time_ms);

/* Appends words as a shell would take them, stopping soon after `most` bytes. Not yet printable. */
void asb_wording_command(struct asb_buffer *out, const char *const *argv, size_t most);

/* Appends what an event acts on: its command line, or else its target. Not yet printable. */
void asb_wording_subject(struct asb_buffer *out, const struct asb_event *event, size_t most);

/* What comes before the subject, such as "refused to read" or "would be refused: run". */
void asb_wording_refusal(struct asb_buffer *out, enum asb_event_type type,
                         const struct asb_decision *decision);

/* `path` relative to the run's workspace if it lies below that, and otherwise as it is. */
const char *asb_wording_path(const char *path, const struct asb_run_facts *run);

/* Whether printable text starts with what a page could take for an HTML tag. */
bool asb_wording_opens_tag(const char *text);

/* Such as: denied_paths "*.pem" (policy.yaml:7); and then the advice. */
void asb_wording_reason(struct asb_buffer *out, const struct asb_refusals *group,
                        const struct asb_refused_target *target, const struct asb_run_facts *run);

/* How to allow a target of the group, or why one cannot. Appends nothing for an unknown rule. */
void asb_wording_advice(struct asb_buffer *out, const struct asb_refusals *group,
                        const struct asb_refused_target *target, const struct asb_run_facts *run);
