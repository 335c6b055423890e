/* The phrases that every report shares. All that they append is safe on a terminal. */
#pragma once

#include "ledger/event.h"
#include "ledger/facts.h"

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
void asb_wording_refusal(struct asb_buffer *out, enum asb_event_type type, const char *operation,
                         const struct asb_decision *decision);

/* Whether the event is no finding or refusal, and yet the user should hear of it. */
bool asb_wording_is_remark(const struct asb_event *event);

/* Appends a sentence on such an event. */
void asb_wording_remark(struct asb_buffer *out, const struct asb_event *event,
                        const struct asb_run_facts *run);

/* "allowed", "blocked" or "escalated". */
const char *asb_wording_outcome(const struct asb_decision *decision);

/* Appends a size such as "512 B" or "1.5 MB". */
void asb_wording_size(struct asb_buffer *out, uint64_t bytes);

/* Appends the rule, its entry and its place, such as: denied_paths "*.pem" (policy.yaml:7) */
void asb_wording_rule(struct asb_buffer *out, const struct asb_decision *decision,
                      const struct asb_run_facts *run);

/* What follows the subject of a refused entry command: the file or command in it at fault. */
void asb_wording_fault(struct asb_buffer *out, enum asb_event_type type, const char *subject,
                       const char *target, const struct asb_run_facts *run);

/* `path` relative to the run's workspace if it lies below that, and otherwise, or with no run, as
 * it is. */
const char *asb_wording_path(const char *path, const struct asb_run_facts *run);

/* Whether a rule comes from a profile or a flag, which have neither a folder nor an extension. */
bool asb_wording_is_built_in(const struct asb_origin *origin);

/* Whether printable text starts with what a page could take for an HTML tag. */
bool asb_wording_opens_tag(const char *text);
