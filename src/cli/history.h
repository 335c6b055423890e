/* What `diff` and `undo` share: finding a run and what it saved. */
#pragma once

#include "ledger/record.h"
#include "workspace/history.h"

struct asb_cli_history {
    struct asb_state state;
    struct asb_record record;
    struct asb_history history;
};

/* `name` is a RUN operand. It sets every member: release `run` even on failure. */
ASB_MUST_CHECK int asb_cli_history_open(struct asb_cli_history *run, const char *name,
                                        struct asb_error *error);

/* Says so if the run touched more than could be recorded, and returns whether it did. */
bool asb_cli_history_overflowed(const struct asb_cli_history *run);

void asb_cli_history_release(struct asb_cli_history *run);
