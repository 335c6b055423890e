/* The last stage of screening: the client of agent-sandbox-judge, and what the two say. */
#pragma once

#include "policy/scan.h"

/* The most bytes of text in one question. */
#define ASB_JUDGE_TEXT_LIMIT ((size_t)16 << 10)

/*
 * One packet each way, of JSON. The question has url, model, seconds, text and perhaps key and
 * ca_file. The answer has one of verdict; unclear, for a reply out of form; or down.
 */
#define ASB_JUDGE_PACKET_LIMIT ((size_t)128 << 10)

/* Sets *key, to NULL if the judge needs none. */
ASB_MUST_CHECK int asb_judge_key(const struct asb_judge_settings *judge, const char **key,
                                 struct asb_error *error);

/* Fails with -EPROTO if the judge's reply was out of form, and otherwise if there was none. */
ASB_MUST_CHECK int asb_judge_ask(const struct asb_judge_settings *judge, char *const *environment,
                                 const struct asb_buffer *text, enum asb_danger *verdict,
                                 struct asb_error *error);
