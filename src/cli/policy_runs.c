#include "cli/policy_runs.h"

#include "base/json.h"
#include "cli/cli.h"
#include "learn/variant.h"
#include "ledger/family.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_open(const struct asb_policy_runs *runs, const char *id)
{
    for (size_t i = 0; i < runs->count; i++)
        if (strcmp(runs->records[i].run.id, id) == 0)
            return true;
    return false;
}

/* A policy binds a run's sub-agents too, so what they did is part of its work. */
static int open_descendants(struct asb_policy_runs *runs, size_t top, const struct asb_state *state,
                            struct asb_error *error)
{
    ASB_AUTO(asb_family_release) struct asb_family family = {state};
    int result = asb_family_check(&family, &runs->records[top], error);

    for (size_t i = 0; result == 0 && i < family.count; i++) {
        const char *id = family.runs[i].id;

        if (is_open(runs, id))
            continue;
        if (family.runs[i].kinship == ASB_KIN_MISSING) {
            if (asb_list_format(&runs->doubts,
                                "the sub-agent's run %.40s is not here; name its receipt too",
                                id) < 0)
                return asb_fail_system(error, ENOMEM, "cannot open the runs");
            continue;
        }
        if (runs->count == ASB_POLICY_RUNS_MAX)
            return asb_fail(error, E2BIG, "with their sub-agents, these are more than %d runs",
                            ASB_POLICY_RUNS_MAX);
        runs->trusted[runs->count] = runs->trusted[top];
        result = asb_record_open_stored(state, id, &runs->records[runs->count++], error);
    }
    return result;
}

static int open_records(struct asb_policy_runs *runs, char *const *names,
                        const struct asb_public_key *key, struct asb_error *error)
{
    ASB_AUTO(asb_state_release) struct asb_state opened;
    const struct asb_state *state = asb_state_open(&opened, error) == 0 ? &opened : NULL;

    for (; *names; names++) {
        struct asb_record *record = &runs->records[runs->count++];
        const struct asb_public_key *signer = &record->checkpoint.claim.signer;
        int result = asb_record_open(state, *names, record, error);

        if (result == 0)
            result = key ? asb_public_key_equal(key, signer) : asb_key_is_own(state, signer, error);
        if (result < 0)
            return result;
        runs->trusted[runs->count - 1] = result;
        /* They are not needed, and would add up over many runs. */
        asb_changes_release(&record->changes);
    }
    int result = 0;
    for (size_t i = 0, named = runs->count; result == 0 && i < named; i++)
        result = open_descendants(runs, i, state, error);
    return result;
}

int asb_policy_runs_open(struct asb_policy_runs *runs, char *const *names, const char *key,
                         const char *file, struct asb_error *error)
{
    struct asb_public_key public_key;
    size_t count = 1;

    while (names[count])
        count++;
    if (count > ASB_POLICY_RUNS_MAX)
        return asb_fail(error, E2BIG, "name at most %d runs", ASB_POLICY_RUNS_MAX);
    runs->records = calloc(ASB_POLICY_RUNS_MAX, sizeof *runs->records);
    runs->trusted = calloc(ASB_POLICY_RUNS_MAX, sizeof *runs->trusted);
    if (!runs->records || !runs->trusted)
        return asb_fail_system(error, ENOMEM, "cannot open the runs");

    int result = key ? asb_public_key_read(key, &public_key, error) : 0;
    if (result == 0)
        result = asb_home_folder(runs->home, error);
    if (result == 0)
        result = open_records(runs, names, key ? &public_key : NULL, error);
    if (result < 0)
        return result;
    const char *workspace = runs->records[0].run.workspace;
    runs->request = (struct asb_policy_request){
        file,
        .workspace = file && workspace && workspace[0] == '/' ? workspace : ASB_NO_WORKSPACE,
        .home = runs->home,
    };
    return asb_policy_load(&runs->request, &runs->policy, error);
}

int asb_policy_runs_conclude(struct asb_policy_runs *runs)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < runs->count; i++) {
        const char *id = runs->records[i].run.id;

        if (!asb_record_is_complete(&runs->records[i]))
            result = asb_list_format(&runs->doubts,
                                     "run %.40s is incomplete, so its work may need more", id);
        if (result == 0 && !runs->trusted[i])
            result = asb_list_format(&runs->doubts,
                                     "run %.40s is by an unknown signer, so anyone could have made "
                                     "it up; name its public key with --key",
                                     id);
    }
    for (size_t i = 0; i < runs->doubts.count; i++)
        asb_cli_say("warning: %s", runs->doubts.items[i]);
    return result < 0 || runs->doubts.count > 0 ? ASB_EXIT_UNSURE : ASB_EXIT_OK;
}

void asb_policy_runs_json(struct asb_buffer *out, const struct asb_policy_runs *runs)
{
    asb_json_raw(out, "runs", "[");
    for (size_t i = 0; i < runs->count; i++) {
        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "id", runs->records[i].run.id);
        asb_json_flag(out, "complete", asb_record_is_complete(&runs->records[i]));
        asb_json_flag(out, "trusted", runs->trusted[i]);
        asb_buffer_add_byte(out, '}');
    }
    asb_buffer_add_byte(out, ']');
}

int asb_policy_runs_fail(const struct asb_error *error, int result)
{
    return asb_cli_fail(error, result == -EBADMSG ? ASB_EXIT_REFUSED : ASB_EXIT_USAGE);
}

void asb_policy_runs_release(struct asb_policy_runs *runs)
{
    asb_policy_free(&runs->policy);
    asb_list_release(&runs->doubts);
    for (size_t i = 0; i < runs->count; i++)
        asb_record_release(&runs->records[i]);
    free(runs->records);
    free(runs->trusted);
}
