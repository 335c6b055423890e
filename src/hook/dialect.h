/* What each agent sends to a hook, and the answers that it heeds. */
#pragma once

#include "hook/agents.h"
#include "hook/outline.h"

struct asb_hook_event {
    const struct asb_agent *agent; /* that is calling, which may be Cursor in Claude's place */
    enum asb_moment moment;        /* ASB_MOMENT_COUNT for an event that is not about a tool */

    /* Any of these may be NULL. */
    char *name;
    char *conversation;
    char *project;
    char *transcript;
    char *folder;
    char *tool;
    char *id;

    struct asb_buffer json; /* the tool's arguments, or what it returned; may be empty */
    bool asks;              /* an answer of "ask" would be put to the user */
};

/* Release a zeroed event even on failure. */
ASB_MUST_CHECK int asb_hook_event_read(struct asb_hook_event *event, const struct asb_agent *agent,
                                       const struct asb_buffer *input, struct asb_error *error);

void asb_hook_event_release(struct asb_hook_event *event);

/* Each of these appends a whole answer. */

/* It leaves the agent's own permissions to decide. */
void asb_hook_say_nothing(const struct asb_hook_event *event, struct asb_buffer *out);

void asb_hook_say_stop(const struct asb_hook_event *event, bool ask, const char *reason,
                       struct asb_buffer *out);

/* `result` is to take the place of the event's `json`, unless it is NULL. `notice` may be empty. */
void asb_hook_say_result(const struct asb_hook_event *event, const struct asb_buffer *result,
                         bool blocked, const char *notice, struct asb_buffer *out);
