/*
 * What a recorded run asks of a policy. One event may ask several things: a rename needs both of
 * its names, and an entry command all that the firewall finds in its text.
 */
#pragma once

#include "ledger/record.h"
#include "shell/analysis.h"

/* Nothing in it outlives the visit. */
struct asb_need {
    enum asb_action_kind kind;
    const struct asb_layout *layout;
    const struct asb_event *event;
    const struct asb_decision *refusal; /* the recorded one, if it was about this very need */
    bool stopped;                       /* the event did not go ahead */
    bool implied;                       /* the broker checks it, but records nothing if it holds */

    /* Of a file. */
    const char *path;                     /* absolute and normalised */
    const char *relative;                 /* NULL outside the workspace */
    unsigned facts;                       /* those that the event gives away */
    const struct asb_shell_file *evident; /* set if it is only named in an entry command */

    /* Of a program. One in the workspace is named from "./". */
    const char *const *argv;
    const char *real;                      /* the file behind argv[0]; NULL in an entry command */
    const struct asb_shell_command *entry; /* set if it is part of an entry command */

    /* An entry command once more, after its parts: the firewall also judges it as a whole. */
    bool whole;
};

typedef int asb_need_visitor(void *context, const struct asb_need *need);

/*
 * Streams a run's needs until `visit` fails, and verifies the run as asb_record_read() does.
 * Commands are taken to have started at the top of the workspace.
 */
ASB_MUST_CHECK int asb_needs_each(struct asb_record *record, const char *home,
                                  asb_need_visitor *visit, void *context, struct asb_error *error);

/* The need as an action. Of a run's state it keeps only what a policy cannot change. */
struct asb_action asb_need_action(const struct asb_need *need);

/* What `policy` would say. A refusal in an entry command that would not stop it is no refusal. */
struct asb_decision asb_need_decide(const struct asb_policy *policy, const struct asb_need *need);
