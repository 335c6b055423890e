/* From the commands that were run to entries of a command list. */
#pragma once

#include "learn/draft.h"
#include "learn/needs.h"

/* Of distinct programs and subcommands. Further ones are not learnt. */
#define ASB_COMMAND_FORMS_MAX 4096

enum asb_command_detail {
    ASB_DETAIL_PROGRAM,    /* git */
    ASB_DETAIL_SUBCOMMAND, /* git commit * */
    ASB_DETAIL_EXACT,      /* git commit -m x; a star stands for what is computed or too long */
};

/* Appends a pattern that matches the need's command. */
void asb_command_spell(struct asb_buffer *out, const struct asb_need *need,
                       enum asb_command_detail detail);

/* Appends at most `most` of the sorted `patterns`, by their programs alone if they are too many. */
ASB_MUST_CHECK int asb_generalise_commands(const struct asb_list *patterns, size_t most,
                                           struct asb_draft_list *list);
