/*
 * Finds the parts of a receipt, and checks all of it but its events. Unlike `verify` it holds none
 * of the changes, so that its memory is bounded by `run` alone.
 */
#pragma once

#include "ledger/event_file.h"

struct asb_receipt_survey {
    struct asb_event_file file; /* set `read` and `source` in a zeroed survey, and it is ready */
    struct asb_checkpoint checkpoint;
    struct asb_run_facts facts;
    int64_t changes;
    struct asb_buffer layout; /* as runs/contents.h describes it */

    /* Private. */
    struct json_t *members;
    struct asb_facts_storage storage;
};

/*
 * Fails with -EBADMSG if it was altered, -EFBIG past a limit, and -EINVAL, -ENODATA or -ENOTSUP if
 * it is no receipt that this program knows. `run` may take `run_limit` bytes.
 */
ASB_MUST_CHECK int asb_receipt_survey_take(struct asb_receipt_survey *survey, uint64_t size,
                                           size_t run_limit, struct asb_error *error);

/* Appends its canonical form. */
ASB_MUST_CHECK int asb_receipt_survey_first_event(const struct asb_receipt_survey *survey,
                                                  struct asb_buffer *out, struct asb_error *error);

void asb_receipt_survey_release(struct asb_receipt_survey *survey);
