/* What the log's writer and its reader share. */
#pragma once

#include "apps/log.h"

#define ASB_LOG_FORMAT "agent-sandbox.app-log/1"
#define ASB_LOG_HEAD_TYPE "application/vnd.agent-sandbox.app-log+json"
#define ASB_LOG_HEAD_FILE "head.json"
#define ASB_LOG_FILE_NAME "%06" PRId64 ".jsonl"
#define ASB_LOG_OPENED "log-open"
#define ASB_LOG_RESET "log-reset"

enum {
    ASB_LOG_NAME_SIZE = 32,
    ASB_LOG_LINE_MAX = 16 << 10,
};

/* Appends the text of ASB_LOG_HEAD_FILE. */
ASB_MUST_CHECK int asb_log_head_sign(const struct asb_app_log *log, const struct asb_log_head *head,
                                     struct asb_buffer *envelope);

/*
 * -ENOENT if there is neither head nor log; -ENOTSUP if it is of a later version; -EBADMSG unless
 * `signer` signed it for this app.
 */
ASB_MUST_CHECK int asb_log_head_read(int folder, const char *app, struct asb_log_head *head,
                                     struct asb_public_key *signer, struct asb_error *error);

/* Whether the entry is one of the log's files, or its head. */
bool asb_log_owns(const char *name);

/*
 * Moves `end` past a line, given with its newline, and returns its event. NULL, with nothing moved,
 * unless it is the one that comes next.
 */
json_t *asb_log_follow(struct asb_log_head *end, const char *line, size_t length);

/* The same for a line that is known to be right. */
void asb_log_advance(struct asb_log_head *end, const char *line, size_t length);
