#include "policy/anomalies.h"

#include "policy/rules.h"

#include <errno.h>
#include <string.h>

#define SECTION "anomalies."

static const struct asb_anomaly defaults[ASB_ANOMALY_COUNT] = {
    [ASB_ANOMALY_RAPID_FILES] = {SECTION "rapid_file_access", 20, 60},
    [ASB_ANOMALY_UNUSUAL_PATHS] = {SECTION "unusual_paths", 3, 60, 80},
    [ASB_ANOMALY_NETWORK_BURST] = {SECTION "network_burst", 30, 30},
    [ASB_ANOMALY_PRIVILEGE] = {SECTION "privilege_escalation", 3, 300},
};

static int find_kind(const struct asb_node *word, struct asb_error *error)
{
    const char *names[ASB_ANOMALY_COUNT + 1] = {0};
    const struct asb_node *members[] = {word, word};
    const struct asb_node mapping = {ASB_NODE_MAPPING, word->origin, NULL, members, 2};
    const struct asb_node *found[ASB_ANOMALY_COUNT];
    int kind = 0;

    for (size_t i = 0; i < ASB_ANOMALY_COUNT; i++)
        names[i] = defaults[i].key + strlen(SECTION);
    if (asb_fields_read(&mapping, "anomalies", names, 0, found, error) < 0)
        return -EINVAL;
    while (kind < ASB_ANOMALY_COUNT - 1 && !found[kind])
        kind++;
    return kind;
}

static int read_sensitivity(const struct asb_node *node, unsigned *sensitivity,
                            struct asb_error *error)
{
    const char *text = NULL;
    int result = asb_field_string(node, "sensitivity", &text, error);
    double share;

    if (!text)
        return result;
    if (!asb_number_parse(text, &share) || share < 0 || share > 1)
        return asb_fail_at(error, node->origin, "sensitivity is '%.60s'; write 0 to 1, such as 0.8",
                           text);
    *sensitivity = (unsigned)(share * 100 + 0.5);
    return 0;
}

/* Returns the kind that the entry sets. */
static int read_entry(const struct asb_entry *entry, struct asb_anomaly *anomalies,
                      struct asb_error *error)
{
    const char *names[] = {"threshold", "window_seconds", "respond", NULL, NULL};
    const struct asb_node *fields[ASB_COUNT(names)] = {0};
    int kind = find_kind(entry->word, error);

    if (kind < 0)
        return kind;
    struct asb_anomaly *anomaly = &anomalies[kind];

    *anomaly = defaults[kind];
    anomaly->origin = entry->origin;
    if (kind == ASB_ANOMALY_UNUSUAL_PATHS)
        names[3] = "sensitivity";
    if (asb_fields_read(entry->node, anomaly->key, names, 0, fields, error) < 0 ||
        asb_field_number(fields[0], names[0], ASB_TYPE_COUNT, &anomaly->threshold, error) < 0 ||
        asb_field_number(fields[1], names[1], ASB_TYPE_SECONDS, &anomaly->seconds, error) < 0 ||
        asb_response_read(fields[2], names[2], &anomaly->respond, error) < 0 ||
        read_sensitivity(fields[3], &anomaly->sensitivity, error) < 0)
        return -EINVAL;
    if (anomaly->threshold > ASB_WINDOW_MAX)
        return asb_fail_at(error, entry->origin,
                           "a threshold is at most %d; use a shorter window, or write none",
                           ASB_WINDOW_MAX);
    if (anomaly->seconds == 0)
        return asb_fail_at(
            error, entry->origin,
            "window_seconds needs a number; to turn this off, write threshold: none");
    return kind;
}

int asb_anomalies_read(const struct asb_setting *setting,
                       struct asb_anomaly anomalies[ASB_ANOMALY_COUNT], struct asb_error *error)
{
    memcpy(anomalies, defaults, sizeof defaults);
    for (size_t i = 0; i < setting->count; i++)
        if (read_entry(&setting->entries[i], anomalies, error) < 0)
            return -EINVAL;
    return 0;
}

int asb_anomaly_check(const struct asb_entry *entry, struct asb_error *error)
{
    struct asb_anomaly anomalies[ASB_ANOMALY_COUNT];

    return read_entry(entry, anomalies, error) < 0 ? -EINVAL : 0;
}

bool asb_anomaly_widens(const struct asb_settings *merged, const struct asb_entry *entry)
{
    struct asb_anomaly before[ASB_ANOMALY_COUNT];
    struct asb_anomaly after[ASB_ANOMALY_COUNT];
    struct asb_error error;
    int kind = read_entry(entry, after, &error);

    if (kind < 0 || asb_anomalies_read(&merged->of[ASB_KEY_ANOMALIES], before, &error) < 0)
        return true;
    const struct asb_anomaly *old = &before[kind];
    const struct asb_anomaly *new = &after[kind];

    return old->threshold != 0 &&
           (new->threshold == 0 || new->threshold > old->threshold || new->seconds < old->seconds ||
            new->sensitivity < old->sensitivity || new->respond < old->respond);
}
