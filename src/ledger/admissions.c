#include "ledger/admissions.h"

#include "crypto/sha256.h"
#include "decide/rules.h"

#include <errno.h>
#include <string.h>

/* An action that waits for its answer. */
struct hold {
    uint8_t digest[ASB_SHA256_SIZE];
    size_t arguments;
    unsigned lacking; /* approvals */
};

struct asb_admissions asb_admissions_none(void)
{
    return (struct asb_admissions){.holds.value_size = sizeof(struct hold)};
}

void asb_admissions_release(struct asb_admissions *admissions)
{
    asb_map_release(&admissions->holds);
    asb_map_release(&admissions->calls);
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    return count;
}

static void digest_action(const struct asb_event *event, size_t arguments,
                          uint8_t digest[ASB_SHA256_SIZE])
{
    const char *const parts[] = {asb_event_type_name(event->type),
                                 event->target,
                                 event->operation,
                                 event->source,
                                 event->method,
                                 event->args_sha256};
    const char *const *word = asb_event_arguments(event);
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    for (size_t i = 0; i < ASB_COUNT(parts); i++)
        asb_sha256_add(&hash, parts[i] ? parts[i] : "", parts[i] ? strlen(parts[i]) + 1 : 1);
    /* Once a script has started, its interpreter's words come first, and the detail says so. */
    if (event->detail && count_words(word) > arguments)
        word += count_words(word) - arguments;
    for (; *word; word++)
        asb_sha256_add(&hash, *word, strlen(*word) + 1);
    asb_sha256_finish(&hash, digest);
}

static int note_hold(struct asb_admissions *admissions, const struct asb_context *contexts,
                     const struct asb_event *event, struct asb_error *error)
{
    if (!asb_decision_holds(&event->decision))
        return 0;
    struct hold *hold = asb_map_insert(&admissions->holds, &event->index, sizeof event->index);
    if (!hold)
        return asb_fail_system(error, ENOMEM, "cannot replay it");
    hold->arguments = count_words(asb_event_arguments(event));
    digest_action(event, hold->arguments, hold->digest);
    hold->lacking = asb_decision_context(contexts, &event->decision)->policy->approval.quorum;
    return 0;
}

void asb_admissions_note_approval(struct asb_admissions *admissions, const struct asb_event *event)
{
    struct hold *hold = asb_map_find(&admissions->holds, &event->cause, sizeof event->cause);

    if (event->cause == 0)
        admissions->run_approvals++;
    else if (hold && hold->lacking > 0)
        hold->lacking--;
}

/* A child run is covered by the approval of an ancestor. */
bool asb_admissions_lack_run_approval(const struct asb_admissions *admissions,
                                      const struct asb_context *contexts)
{
    const struct asb_policy *policy = contexts[0].policy;

    for (const struct asb_context *above = contexts[0].parent; above; above = above->parent)
        if (above->policy->approval.required)
            return false;
    return policy->approval.required && admissions->run_approvals < policy->approval.quorum;
}

/* An answer is good once, for the action that was held. */
static int use_approval(struct asb_admissions *admissions, const struct asb_event *event,
                        struct asb_error *error)
{
    unsigned facts = event->decision.facts;
    uint8_t digest[ASB_SHA256_SIZE];

    if (!(facts & (ASB_FACT_APPROVED | ASB_FACT_UNAPPROVED)) || (facts & ASB_FACT_AGAIN))
        return 0;
    const struct hold *hold = asb_map_find(&admissions->holds, &event->cause, sizeof event->cause);
    digest_action(event, hold ? hold->arguments : 0, digest);
    /* Where a long command line is cut depends on what stands before it. */
    if ((facts & ASB_FACT_APPROVED) &&
        (!hold || hold->lacking > 0 ||
         (!event->redacted && memcmp(hold->digest, digest, sizeof digest) != 0)))
        return asb_fail(error, EBADMSG,
                        "it counts as approved, but no approval was given for it, or too few");
    asb_map_remove(&admissions->holds, &event->cause, sizeof event->cause);
    return 0;
}

/* A call that asked for input is retried, with the arguments that it was admitted with. */
static int follow_call(struct asb_admissions *admissions, const struct asb_event *event,
                       struct asb_error *error)
{
    const char *args = event->args_sha256 ? event->args_sha256 : "";
    uint8_t digest[ASB_SHA256_SIZE];
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, event->target, strlen(event->target) + 1);
    asb_sha256_add(&hash, args, strlen(args));
    asb_sha256_finish(&hash, digest);
    if ((event->decision.facts & ASB_FACT_AGAIN) &&
        !asb_map_find(&admissions->calls, digest, sizeof digest))
        return asb_fail(error, EBADMSG, "it is decided again, but was never admitted");
    if (asb_decision_permits(&event->decision) &&
        !asb_map_insert(&admissions->calls, digest, sizeof digest))
        return asb_fail_system(error, ENOMEM, "cannot replay it");
    return 0;
}

int asb_admissions_follow(struct asb_admissions *admissions, const struct asb_context *contexts,
                          const struct asb_event *event, enum asb_action_kind kind,
                          struct asb_error *error)
{
    int result = use_approval(admissions, event, error);

    if (result < 0)
        return result;
    if (kind == ASB_ACTION_TOOL_CALL)
        result = follow_call(admissions, event, error);
    else if ((event->decision.facts & ASB_FACT_AGAIN) && !((1U << kind) & ASB_KINDS_NETWORK))
        result = asb_fail(error, EBADMSG, "only a connection or request is decided again");
    return result < 0 ? result : note_hold(admissions, contexts, event, error);
}
