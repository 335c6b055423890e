/*
 * The one way from a call to a tool to a recorded verdict, for hooks, the MCP proxy and whatever
 * else asks. It follows the links in the call's paths, enforces each action that the call implies,
 * and asks for any containment that is due. It never blocks, and any thread of the keeper may use
 * it, one at a time.
 */
#pragma once

#include "decide/tool_call.h"
#include "ledger/enforce.h"

struct asb_run;
struct asb_tool_passage;

/* Where calls come from. What it points to must outlast their passages. */
struct asb_tool_gate {
    struct asb_run *run;
    /*
     * The tool runs in this run's sandbox. Its files, programs and connections are then refused
     * early, but counted and held only when the kernel meets them.
     */
    bool confined;

    /* The rest may be 0 or NULL. */
    int32_t pid;                /* for the events */
    unsigned facts;             /* added to those of each action */
    const struct asb_list *own; /* folders in which the agent keeps its own notes */
    int64_t since;              /* what the user has made in /tmp since this time is the run's */
    bool agent_asks;            /* the agent can put a question to its user, and heeds the answer */

    int32_t jail; /* private */
};

struct asb_tool_verdict {
    enum asb_course course;
    /*
     * For a hold: it becomes readable with a person's answer, or when time is up; then call
     * asb_tool_gate_resume(). The passage owns it. It is -1 if the agent is to ask.
     */
    int answer;
    struct asb_decision decision; /* that settled it */
    uint64_t event;               /* the index of what is held, or in the end of the tool.call */
    char reason[1024]; /* unless it proceeds: printable sentences for the model, without secrets */
};

/*
 * Judges and records a call; `use` need not outlast this. Whatever goes wrong, a malformed call or
 * a full disk, is a refusal. *passage is NULL unless the verdict is to hold.
 */
void asb_tool_gate_enter(const struct asb_tool_gate *gate, const struct asb_tool_use *use,
                         struct asb_tool_passage **passage, struct asb_tool_verdict *verdict);

/*
 * Goes on after a hold, and may hold again for another action of the call. If the agent was to
 * ask, this records that its user agreed.
 */
void asb_tool_gate_resume(struct asb_tool_passage **passage, struct asb_tool_verdict *verdict);

/*
 * For a held call that is made again later: whether it still comes to the same actions, and none of
 * them would now be refused. If not, free the passage and enter anew.
 */
bool asb_tool_passage_stands(const struct asb_tool_passage *passage,
                             const struct asb_tool_use *use);

/* Withdraws the question, as when the call is cancelled. *passage may be NULL, and is cleared. */
void asb_tool_passage_free(struct asb_tool_passage **passage);
