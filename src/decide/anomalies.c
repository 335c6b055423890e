#include "decide/anomalies.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/cells.h"
#include "decide/firewall_rules.h"
#include "decide/places.h"
#include "decide/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TAG_MASK (((uint64_t)1 << ASB_STAMP_TAG_BITS) - 1)
#define BIT(kind) (1U << ASB_ANOMALY_##kind)

/* A path is unusual if its oddness and the sensitivity add up to more than 100. */
enum {
    ODD_SECRET = 90,
    ODD_ESCAPE = 70,
    ODD_HOME = 50,
    ODD_HOST = 30,
    ODD_PROBE = 10,
};

/* FNV-1a. A run that finds a collision gains no more than by repeating one target. */
static uint64_t tag_of(const char *text, size_t length)
{
    uint32_t hash = 0x811c9dc5U;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 0x01000193U;
    return hash % TAG_MASK + 1;
}

static unsigned oddness_of(const struct asb_layout *layout, const char *path,
                           const struct asb_decision *decision)
{
    bool allowed = decision->verdict == ASB_VERDICT_ALLOW;

    if (!allowed && decision->finding == ASB_FINDING_NONE)
        return ODD_PROBE;
    if (asb_firewall_is_secret(layout, path))
        return ODD_SECRET;
    if (allowed)
        return 0;
    if (decision->finding == ASB_FINDING_ESCAPE)
        return ODD_ESCAPE;
    return asb_path_below(path, layout->home) || asb_path_below(path, "/home") ||
                   asb_path_below(path, "/root")
               ? ODD_HOME
               : ODD_HOST;
}

static void add_file_signs(struct asb_signs *signs, const struct asb_layout *layout,
                           const struct asb_action *action, const struct asb_decision *decision)
{
    char room[PATH_MAX];

    if (decision->verdict == ASB_VERDICT_ALLOW && asb_text_starts(decision->rule, "builtin."))
        return;
    if (!asb_layout_relative(layout, action->target, room))
        signs->oddness = oddness_of(layout, action->target, decision);
    if (signs->repeats || signs->oddness == ODD_SECRET ||
        (decision->verdict == ASB_VERDICT_ALLOW && action->kind == ASB_ACTION_FILE_READ &&
         asb_is_credential(action->target)))
        signs->kinds |= BIT(RAPID_FILES);
}

static bool seeks_privilege(const struct asb_action *action, const struct asb_decision *decision)
{
    static const char *const programs[] = {"sudo", "sudoedit", "su",      "doas",   "pkexec",
                                           "run0", "runuser",  "nsenter", "setcap", "insmod"};
    static const char *const guarded[] = {ASB_RULE_STATE,  ASB_RULE_SEALED, ASB_RULE_CREDENTIALS,
                                          ASB_RULE_SECRET, ASB_RULE_GRANT,  NULL};

    for (size_t i = 0; action->kind == ASB_ACTION_PROCESS_EXEC && i < ASB_COUNT(programs); i++)
        if (strcmp(asb_path_name(action->target), programs[i]) == 0)
            return true;
    return decision->finding == ASB_FINDING_HOST_ACCESS ||
           (decision->finding != ASB_FINDING_NONE && asb_text_among(decision->rule, guarded));
}

struct asb_signs asb_signs_of(const struct asb_context *context, const struct asb_action *action,
                              const struct asb_decision *decision)
{
    struct asb_signs signs = {.repeats = decision->finding != ASB_FINDING_NONE};
    unsigned kind = 1U << action->kind;

    if (!signs.repeats && ((action->facts & ASB_FACT_AGAIN) || asb_rule_is_private(decision->rule)))
        return signs;
    if (kind & ASB_KINDS_FILE)
        add_file_signs(&signs, context->layout, action, decision);
    /* An install makes thousands of requests, but to a few hosts that the policy allows. */
    if ((kind & ASB_KINDS_NETWORK) &&
        (signs.repeats || (kind == ASB_KIND(NET_CONNECT) && asb_decision_permits(decision))))
        signs.kinds |= BIT(NETWORK_BURST);
    if (seeks_privilege(action, decision))
        signs.kinds |= BIT(PRIVILEGE);
    if (signs.kinds || signs.oddness)
        signs.tag = tag_of(action->target, strlen(action->target));
    return signs;
}

/* Puts a stamp in the place of the last with the same tag, or else of the oldest. */
static void enter(_Atomic uint64_t *slots, size_t count, uint64_t stamp)
{
    uint64_t tag = stamp & TAG_MASK;
    uint64_t before;
    size_t place;

    do {
        place = asb_slots_oldest(slots, count, &before);
        for (size_t i = 0; tag && i < count; i++) {
            uint64_t value = slots[i];

            if ((value & TAG_MASK) == tag) {
                place = i;
                before = value;
            }
        }
    } while (before < stamp && !atomic_compare_exchange_strong(&slots[place], &before, stamp));
}

bool asb_anomaly_note(const struct asb_context *context, enum asb_anomaly_kind kind,
                      const struct asb_signs *signs, int64_t time, struct asb_alert *alert)
{
    static const char *const counted[ASB_ANOMALY_COUNT] = {
        [ASB_ANOMALY_RAPID_FILES] = "refused or sensitive files",
        [ASB_ANOMALY_UNUSUAL_PATHS] = "unusual paths",
        [ASB_ANOMALY_NETWORK_BURST] = "destinations or refused attempts to reach one",
        [ASB_ANOMALY_PRIVILEGE] = "attempts to gain privilege",
    };
    const struct asb_anomaly *anomaly = &context->policy->conduct->anomalies[kind];
    struct asb_lookout *lookout = &context->history->lookouts[kind];
    int64_t window = (int64_t)anomaly->seconds * 1000;
    bool unusual = kind == ASB_ANOMALY_UNUSUAL_PATHS;
    bool repeats = !unusual && (signs->repeats || kind == ASB_ANOMALY_PRIVILEGE);
    uint64_t oldest;

    if (anomaly->threshold == 0 ||
        !(unusual ? signs->oddness + anomaly->sensitivity > 100 : signs->kinds >> kind & 1))
        return false;
    enter(lookout->slots, anomaly->threshold, asb_stamp(time) | (repeats ? 0 : signs->tag));
    asb_slots_oldest(lookout->slots, anomaly->threshold, &oldest);

    /* One alert a window is enough. */
    uint64_t raised = lookout->raised;
    if (!asb_stamp_within(oldest, time, window) || asb_stamp_within(raised, time, window) ||
        !atomic_compare_exchange_strong(&lookout->raised, &raised, asb_stamp(time)))
        return false;
    *alert =
        (struct asb_alert){ASB_FINDING_ANOMALY, anomaly->key, anomaly->origin, anomaly->respond};
    snprintf(alert->detail, sizeof alert->detail, "%" PRIu64 " %s within %" PRIu64 " seconds",
             anomaly->threshold, counted[kind], anomaly->seconds);
    return true;
}
