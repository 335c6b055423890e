/*
 * Reports for other programs; docs/reports.md describes them. Each reads the record's events and
 * fails if they do not verify. `exec` gets its record from asb_record_open_stored() after sealing,
 * or after failing to.
 */
#pragma once

#include "ledger/record.h"

typedef int asb_report_writer(struct asb_record *record, int fd, struct asb_error *error);

/* SARIF 2.1.0, with one result for each finding and target. */
ASB_MUST_CHECK int asb_report_sarif(struct asb_record *record, int fd, struct asb_error *error);

/* Markdown for a CI step summary, well under 1 MiB. `fd` may be in append mode. */
ASB_MUST_CHECK int asb_report_markdown(struct asb_record *record, int fd, struct asb_error *error);

/* OCSF 1.8, one JSON object a line, streamed. */
ASB_MUST_CHECK int asb_report_ocsf(struct asb_record *record, int fd, struct asb_error *error);

/* For the writers themselves: flushes, and explains a failure. */
ASB_MUST_CHECK int asb_report_finish(struct asb_output *output, struct asb_error *error);
