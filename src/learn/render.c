#include "learn/render.h"

#include "base/json.h"
#include "base/text.h"
#include "learn/spelling.h"
#include "report/wording.h"

#include <string.h>

#define NAME "learnt"

enum {
    NOTE_COLUMN = 36,
    SUBJECT_BYTES = 100,
    DOUBT_BYTES = 200,
};

static const char *const introductions[ASB_LIST_COUNT] = {
    [ASB_LIST_COMMANDS] = "What may be handed to the sandbox.",
    [ASB_LIST_DENIED_COMMANDS] = "What may not run, at any depth.",
    [ASB_LIST_READ] = "What was read, and what was written, since the next run may read that.",
    [ASB_LIST_WRITE] = "What was made, changed or removed.",
    [ASB_LIST_PROTECTED] = "Changes to the inherited list of what is never changed.",
    [ASB_LIST_DENIED] = "Changes to the inherited list of what is neither read nor changed.",
};

static const char *const actions[] = {
    [ASB_ACTION_FILE_READ] = "read",
    [ASB_ACTION_FILE_WRITE] = "write",
    [ASB_ACTION_PROCESS_EXEC] = "run",
    [ASB_ACTION_NET_CONNECT] = "connect",
    [ASB_ACTION_HOST_CONTROL] = "control",
    [ASB_ACTION_NET_LOOKUP] = "resolve",
    [ASB_ACTION_HTTP_REQUEST] = "authenticate",
};

static const char *key_name(enum asb_list_id id)
{
    return asb_key(asb_list_key(id))->name;
}

/* An empty allow list must be written, or the inherited one would stay. */
static bool is_shown(const struct asb_proposal *proposal, enum asb_list_id id)
{
    return proposal->lists[id].count > 0 || !asb_list_forbids(id);
}

static void add_list(struct asb_buffer *out, enum asb_list_id id, const struct asb_draft_list *list)
{
    asb_buffer_format(out, "\n# %s\n%s:%s\n", introductions[id], key_name(id),
                      list->count ? "" : " []");
    for (size_t i = 0; i < list->count; i++) {
        const struct asb_draft_entry *entry = &list->entries[i];
        size_t start = out->length;

        asb_buffer_add_text(out, "  - ");
        asb_text_json(out, entry->text, strlen(entry->text));
        size_t width = out->length - start;
        if (entry->note[0] != '\0')
            asb_buffer_format(out, "%*s# %s", width < NOTE_COLUMN ? NOTE_COLUMN - (int)width : 1,
                              "", entry->note);
        asb_buffer_add_byte(out, '\n');
    }
}

/* Adds the credential at `*at` with all its hosts, which sorting has put next to each other. */
static void add_credential(struct asb_buffer *out, const struct asb_list *list, size_t *at)
{
    const char *first = list->items[*at];
    size_t length = strcspn(first, " ");

    asb_buffer_format(out, "{\"env\": \"%.*s\", \"hosts\": [\"%s\"", (int)length, first,
                      first + length + 1);
    while (*at + 1 < list->count && strncmp(list->items[*at + 1], first, length + 1) == 0)
        asb_buffer_format(out, ", \"%s\"", list->items[++*at] + length + 1);
    asb_buffer_add_text(out, "]}");
}

/* Puts `before` ahead of the first entry, and `between` ahead of the others. */
static void add_network_entries(struct asb_buffer *out, const struct asb_proposal *proposal,
                                enum asb_network_list id, const char *before, const char *between)
{
    const struct asb_list *list = &proposal->network[id];

    for (size_t i = 0; i < list->count; i++) {
        asb_buffer_add_text(out, i == 0 ? before : between);
        if (id == ASB_NETWORK_CREDENTIALS)
            add_credential(out, list, &i);
        else
            asb_text_json(out, list->items[i], strlen(list->items[i]));
    }
}

static void add_network_yaml(struct asb_buffer *out, const struct asb_proposal *proposal)
{
    if (!proposal->online) {
        asb_buffer_add_text(out, proposal->was_online ? "\nallow_network: false\n" : "");
        return;
    }
    asb_buffer_add_text(out, "\n# What was connected to.\nallow_network: true\nnetwork:\n");
    for (enum asb_network_list id = 0; id < ASB_NETWORK_LIST_COUNT; id++) {
        if (!proposal->written[id])
            continue;
        asb_buffer_format(out, "  %s:", asb_key_word(asb_key(asb_network_list_key(id))));
        add_network_entries(out, proposal, id, "\n    - ", "\n    - ");
        asb_buffer_add_text(out, proposal->network[id].count ? "\n" : " []\n");
    }
}

static void add_network_json(struct asb_buffer *out, const struct asb_proposal *proposal)
{
    if (proposal->online || proposal->was_online)
        asb_json_flag(out, "allow_network", proposal->online);
    if (!proposal->online)
        return;
    asb_json_raw(out, "network", "{");
    for (enum asb_network_list id = 0; id < ASB_NETWORK_LIST_COUNT; id++) {
        if (!proposal->written[id])
            continue;
        asb_json_raw(out, asb_key_word(asb_key(asb_network_list_key(id))), "[");
        add_network_entries(out, proposal, id, "", ",");
        asb_buffer_add_byte(out, ']');
    }
    asb_buffer_add_byte(out, '}');
}

static void add_reasons(struct asb_buffer *out, unsigned reasons)
{
    const char *separator = "--include ";

    if (reasons & ASB_OMIT_FIXED)
        asb_buffer_add_text(out, "no policy allows it");
    else if (reasons & ASB_OMIT_UNFIT)
        asb_buffer_add_text(out, "no pattern fits");
    else if (reasons & ASB_OMIT_SHELL)
        asb_buffer_add_text(out, "cannot be judged; use a script");
    else
        for (unsigned bit = 0; bit < ASB_OMIT_ASKABLE; bit++) {
            if (!(reasons & 1U << bit))
                continue;
            asb_buffer_format(out, "%s%s", separator, asb_omit_name(bit));
            separator = ",";
        }
}

static void add_omissions(struct asb_buffer *out, const struct asb_proposal *proposal)
{
    size_t count = proposal->omission_count;

    if (count > 0)
        asb_buffer_add_text(out, "\n# Left out, with the flag that would learn it:\n");
    for (size_t i = 0; i < count && i < ASB_LEARN_COMMENTS_MAX; i++) {
        const struct asb_omission *omission = &proposal->omissions[i];

        /* The subject comes last, so that it cannot pose as our own words. */
        asb_buffer_add_text(out, "#   (");
        add_reasons(out, omission->reasons);
        asb_buffer_format(out, ") %s ", actions[omission->kind]);
        asb_spell_comment(out, omission->subject, SUBJECT_BYTES);
        asb_buffer_add_byte(out, '\n');
    }
    if (count > ASB_LEARN_COMMENTS_MAX)
        asb_buffer_format(out, "#   and %s%zu more; --json lists them\n",
                          proposal->more_omitted ? "over " : "", count - ASB_LEARN_COMMENTS_MAX);
}

void asb_proposal_yaml(struct asb_buffer *out, const struct asb_proposal *proposal,
                       const char *extends, size_t runs, const struct asb_list *doubts)
{
    asb_buffer_add_text(out, "# Learnt from ");
    asb_wording_count(out, runs, "run", "runs");
    asb_buffer_add_text(out, ". Read it before you use it: a run can do more than its job.\n");
    for (size_t i = 0; i < doubts->count && i < ASB_LEARN_COMMENTS_MAX; i++) {
        asb_buffer_add_text(out, "# Warning: ");
        asb_spell_comment(out, doubts->items[i], DOUBT_BYTES);
        asb_buffer_add_byte(out, '\n');
    }
    asb_buffer_add_text(out, "name: " NAME "\n");
    if (extends) {
        asb_buffer_add_text(out, "extends: ");
        asb_text_json(out, extends, strlen(extends));
        asb_buffer_add_byte(out, '\n');
    }
    asb_buffer_add_text(out, "mode: enforce\n");
    for (enum asb_list_id id = 0; id < ASB_LIST_COUNT; id++)
        if (is_shown(proposal, id))
            add_list(out, id, &proposal->lists[id]);
    add_network_yaml(out, proposal);
    add_omissions(out, proposal);
}

void asb_proposal_json(struct asb_buffer *out, const struct asb_proposal *proposal,
                       const char *extends)
{
    asb_json_raw(out, "policy", "{");
    asb_json_text(out, "name", NAME);
    asb_json_text(out, "extends", extends);
    asb_json_text(out, "mode", "enforce");
    for (enum asb_list_id id = 0; id < ASB_LIST_COUNT; id++) {
        if (!is_shown(proposal, id))
            continue;
        asb_json_raw(out, key_name(id), "[");
        for (size_t i = 0; i < proposal->lists[id].count; i++)
            asb_json_text(out, NULL, proposal->lists[id].entries[i].text);
        asb_buffer_add_byte(out, ']');
    }
    add_network_json(out, proposal);
    asb_buffer_add_byte(out, '}');

    asb_json_raw(out, "left_out", "[");
    for (size_t i = 0; i < proposal->omission_count; i++) {
        const struct asb_omission *omission = &proposal->omissions[i];

        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "action", actions[omission->kind]);
        asb_json_text(out, "target", omission->subject);
        asb_json_raw(out, "reasons", "[");
        for (unsigned bit = 0; asb_omit_name(bit); bit++)
            if (omission->reasons & 1U << bit)
                asb_json_text(out, NULL, asb_omit_name(bit));
        asb_buffer_add_text(out, "]}");
    }
    asb_buffer_add_byte(out, ']');
    asb_json_flag(out, "left_out_complete", !proposal->more_omitted);
}
