/* The containment that outlasts a run: one file in the state folder for each agent and measure. */
#pragma once

#include "base/list.h"
#include "base/state.h"
#include "policy/actions.h"

/* `measure` is ASB_RESPOND_QUARANTINE or ASB_RESPOND_SEVER. Names are compared ignoring case. */

/* Marks an agent, durably. Returns 1 if it was marked already. */
ASB_MUST_CHECK int asb_mark_set(const struct asb_state *state, enum asb_response measure,
                                const char *agent, const char *reason, struct asb_error *error);

/* Returns 1 if there was no such mark. */
ASB_MUST_CHECK int asb_mark_clear(const struct asb_state *state, enum asb_response measure,
                                  const char *agent, struct asb_error *error);

/*
 * Whether a mark covers `lineage`, such as "planner/worker": one on any of its names, or on the
 * lineage of that agent or of one above it. If so, `agent` is the marked name. A mark that cannot
 * be looked for counts as being there.
 */
bool asb_mark_covers(const struct asb_state *state, enum asb_response measure, const char *lineage,
                     char agent[PATH_MAX]);

/* Adds each mark's text, a JSON object. */
ASB_MUST_CHECK int asb_marks_list(const struct asb_state *state, struct asb_list *marks,
                                  struct asb_error *error);
