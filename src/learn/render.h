/* A learnt policy written out. `extends` is the base's file, or NULL for the default. */
#pragma once

#include "learn/learn.h"

/* Of the omissions and of the runs, the comments name only so many. */
#define ASB_LEARN_COMMENTS_MAX 20

/* A policy file. Each of the `doubts` about its runs becomes a comment. */
void asb_proposal_yaml(struct asb_buffer *out, const struct asb_proposal *proposal,
                       const char *extends, size_t runs, const struct asb_list *doubts);

/* Adds the members "policy", "left_out" and "left_out_complete" to an open JSON object. */
void asb_proposal_json(struct asb_buffer *out, const struct asb_proposal *proposal,
                       const char *extends);
