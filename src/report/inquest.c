#include "report/inquest.h"

#include "base/json.h"
#include "report/wording.h"

#include <inttypes.h>

enum {
    MOST_EVENTS = 8,
    ID_WIDTH = 60,
};

static const struct {
    const char *name;
    const char *words;
} reliances[ASB_RELIANCE_COUNT] = {
    [ASB_RELIES_ON_HASH] = {"hashed", "resting on arguments that were only hashed"},
    [ASB_RELIES_ON_REDACTED] = {"redacted", "the same, though some text was scrubbed or cut"},
    [ASB_RELIES_ON_HOST] = {"host", "resting on facts that only the host knew"},
    [ASB_RELIES_ON_HISTORY] = {"history",
                               "resting on actions that this receipt does not fully hold"},
    [ASB_RELIES_UNDECIDED] = {"undecided",
                              "not confirmed, as it takes text that was scrubbed or cut"},
    [ASB_RELIES_IMPOSED] = {"imposed",
                            "not confirmed, as the sandbox itself refused, not the policy"},
};

static const char *const kinships[] = {
    [ASB_KIN_VALID] = "valid",
    [ASB_KIN_INCOMPLETE] = "incomplete",
    [ASB_KIN_MISSING] = "missing",
};

void asb_inquest_replay_text(struct asb_buffer *out, const struct asb_replay *replay)
{
    asb_buffer_add_text(out, "  replay     ");
    asb_wording_count(out, replay->decisions, "decision", "decisions");
    asb_buffer_add_text(out, " came out the same\n");
    for (size_t kind = 0; kind < ASB_RELIANCE_COUNT; kind++) {
        const struct asb_reliant_events *reliant = &replay->reliant[kind];

        if (reliant->count == 0)
            continue;
        asb_buffer_format(out, "             %s: %s", reliances[kind].words,
                          reliant->count == 1 ? "event" : "events");
        for (size_t i = 0; i < reliant->count && i < MOST_EVENTS; i++)
            asb_buffer_format(out, "%s %" PRIu64, i > 0 ? "," : "", reliant->events[i]);
        if (reliant->count > MOST_EVENTS)
            asb_buffer_format(out, " and %" PRIu64 " more", reliant->count - MOST_EVENTS);
        asb_buffer_add_byte(out, '\n');
    }
}

void asb_inquest_replay_json(struct asb_buffer *out, const struct asb_replay *replay)
{
    asb_json_raw(out, "replay", "{");
    asb_json_integer(out, "decisions", (int64_t)replay->decisions);
    for (size_t kind = 0; kind < ASB_RELIANCE_COUNT; kind++) {
        const struct asb_reliant_events *reliant = &replay->reliant[kind];

        asb_json_raw(out, reliances[kind].name, "{");
        asb_json_integer(out, "count", (int64_t)reliant->count);
        asb_json_raw(out, "events", "[");
        for (size_t i = 0; i < reliant->count && i < ASB_RELIANCE_MAX_EVENTS; i++)
            asb_json_integer(out, NULL, (int64_t)reliant->events[i]);
        asb_buffer_add_text(out, "]}");
    }
    asb_buffer_add_byte(out, '}');
}

void asb_inquest_family_text(struct asb_buffer *out, const struct asb_family *family)
{
    if (family->count == 0)
        asb_buffer_add_text(out, "  children   none\n");
    for (size_t i = 0; i < family->count; i++) {
        const struct asb_descendant *run = &family->runs[i];

        asb_buffer_format(out, "  child      %*s", 2 * ((int)run->depth - 1), "");
        asb_wording_text(out, run->id, ID_WIDTH);
        asb_buffer_format(out, ": %s", kinships[run->kinship]);
        if (run->kinship == ASB_KIN_MISSING)
            asb_buffer_add_text(out, "; give its receipt with --child");
        else if (family->replay)
            asb_buffer_format(out, "; %" PRIu64 " replayed", run->decisions);
        if (run->unconfirmed > 0)
            asb_buffer_format(out, ", %" PRIu64 " not confirmed", run->unconfirmed);
        asb_buffer_add_byte(out, '\n');
    }
}

void asb_inquest_family_json(struct asb_buffer *out, const struct asb_family *family)
{
    asb_json_raw(out, "children", "[");
    for (size_t i = 0; i < family->count; i++) {
        const struct asb_descendant *run = &family->runs[i];

        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "run", run->id);
        asb_json_integer(out, "depth", run->depth);
        asb_json_text(out, "status", kinships[run->kinship]);
        if (family->replay && run->kinship != ASB_KIN_MISSING) {
            asb_json_integer(out, "decisions", (int64_t)run->decisions);
            asb_json_integer(out, "unconfirmed", (int64_t)run->unconfirmed);
        }
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, ']');
}
