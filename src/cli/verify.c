#include "cli/verbs.h"

#include "authority/grant.h"
#include "authority/keyring.h"
#include "base/json.h"
#include "report/digest.h"
#include "report/inquest.h"
#include "report/wording.h"
#include "workspace/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_KEY,
    OPTION_TRUST,
    OPTION_WORKSPACE,
    OPTION_REPLAY,
    OPTION_TREE,
    OPTION_CHILD,
    OPTION_JSON,
};

static const struct asb_option options[] = {
    [OPTION_KEY] = {"key", "PUB", "trust this public key, in place of your own"},
    [OPTION_TRUST] = {"trust", "PUB", "also require a grant that this key issued",
                      ASB_OPTION_REPEATED},
    [OPTION_WORKSPACE] = {"workspace", "DIR", "also check that DIR is as the run left it"},
    [OPTION_REPLAY] = {"replay", NULL, "also decide every recorded action again"},
    [OPTION_TREE] = {"tree", NULL, "also check the runs that it started, and theirs"},
    [OPTION_CHILD] = {"child", "RECEIPT", "one of those runs; implies --tree", ASB_OPTION_REPEATED},
    [OPTION_JSON] = {"json", NULL, "answer in JSON"},
    {0},
};

enum status {
    VALID,
    INVALID,
    UNREADABLE,
    INCOMPLETE,
    UNTRUSTED,
};

static const struct {
    const char *name;
    int exit_code;
} statuses[] = {
    [VALID] = {"valid", ASB_EXIT_OK},
    [INVALID] = {"invalid", ASB_EXIT_REFUSED},
    [UNREADABLE] = {"unreadable", ASB_EXIT_USAGE},
    [INCOMPLETE] = {"incomplete", ASB_EXIT_UNSURE},
    [UNTRUSTED] = {"untrusted", ASB_EXIT_UNSURE},
};

struct inquiry {
    const struct asb_arguments *arguments;
    struct asb_record record;
    struct asb_digest digest;
    struct asb_replay replay;
    struct asb_family family;
    struct asb_error error;
    bool replayed;
    bool tree_checked;
    bool intact;
    bool trusted;
    bool workspace_checked;
    bool workspace_matches;
};

static void release_inquiry(struct inquiry *inquiry)
{
    asb_record_release(&inquiry->record);
    asb_digest_release(&inquiry->digest);
    asb_family_release(&inquiry->family);
}

/* It reads every file: a cache of times and sizes is no evidence. */
static int check_workspace(struct inquiry *inquiry, const char *folder)
{
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *snapshot = NULL;
    ASB_AUTO(asb_list_release) struct asb_list excluded = {0};
    const struct asb_run_facts *run = &inquiry->record.run;
    char workspace[PATH_MAX];
    char home[PATH_MAX];

    if (!realpath(folder, workspace))
        return asb_fail_system(&inquiry->error, errno, "cannot open the workspace %s", folder);
    if (!run->workspace_after)
        return asb_fail(&inquiry->error, ENODATA, "the receipt has no hash of the workspace");
    for (size_t i = 0; run->excluded && run->excluded[i]; i++)
        if (asb_list_add(&excluded, run->excluded[i]) < 0)
            return asb_fail_system(&inquiry->error, ENOMEM, "cannot check the workspace");
    int result = asb_home_folder(home, &inquiry->error);
    if (result == 0)
        result = asb_snapshot_take(&(struct asb_snapshot_scope){workspace, home, NULL, &excluded},
                                   NULL, &snapshot, &inquiry->error);
    if (result < 0)
        return result;

    const char *hash = asb_snapshot_hash(snapshot);
    inquiry->workspace_checked = true;
    inquiry->workspace_matches = strcmp(hash, run->workspace_after) == 0;
    if (inquiry->workspace_matches)
        return 0;
    bool as_before = run->workspace_before && strcmp(hash, run->workspace_before) == 0;
    return asb_fail(&inquiry->error, EBADMSG, "the receipt is intact, but the workspace %s is %s",
                    folder, as_before ? "as it was before the run" : "not as the run left it");
}

static int check_issuer(struct inquiry *inquiry)
{
    ASB_AUTO(asb_keyring_release) struct asb_keyring ring = {0};
    const struct asb_list *files = &inquiry->arguments->repeated[OPTION_TRUST];
    const struct asb_grant *grant = inquiry->record.grant;

    for (size_t i = 0; i < files->count; i++)
        if (asb_keyring_add(&ring, files->items[i], &inquiry->error) < 0)
            return -EINVAL;
    if (ring.count > 0 && !grant)
        return asb_fail(&inquiry->error, EBADMSG,
                        "the receipt is intact, but the run had no grant");
    if (ring.count > 0 && asb_keyring_vouch(&ring, grant, &inquiry->error) < 0)
        return asb_fail_within(&inquiry->error, -EBADMSG,
                               "the receipt is intact, but its grant is refused");
    return 0;
}

static int look_deeper(struct inquiry *inquiry, const struct asb_state *state)
{
    const struct asb_arguments *arguments = inquiry->arguments;
    bool replay = arguments->options[OPTION_REPLAY] != NULL;
    int result =
        replay ? asb_replay_record(&inquiry->record, &inquiry->replay, &inquiry->error) : 0;

    if (result < 0)
        return asb_fail_within(&inquiry->error, result,
                               "the receipt is intact, but does not replay");
    inquiry->replayed = replay;
    if (!arguments->options[OPTION_TREE] && !arguments->options[OPTION_CHILD])
        return 0;
    inquiry->family = (struct asb_family){state, &arguments->repeated[OPTION_CHILD], replay};
    result = asb_family_check(&inquiry->family, &inquiry->record, &inquiry->error);
    inquiry->tree_checked = result == 0;
    return result;
}

static int inquire(struct inquiry *inquiry, const struct asb_state *state)
{
    const char *key_path = inquiry->arguments->options[OPTION_KEY];
    const char *workspace = inquiry->arguments->options[OPTION_WORKSPACE];
    struct asb_record *record = &inquiry->record;
    const struct asb_public_key *signer = &record->checkpoint.claim.signer;
    struct asb_public_key key;
    int result = key_path ? asb_public_key_read(key_path, &key, &inquiry->error) : 0;

    if (result == 0)
        result = asb_record_open(state, inquiry->arguments->operands[0], record, &inquiry->error);
    if (result == 0)
        result = asb_record_read(record, asb_digest_add, &inquiry->digest, &inquiry->error);
    if (result == 0)
        result = key_path ? asb_public_key_equal(&key, signer)
                          : asb_key_is_own(state, signer, &inquiry->error);
    if (result < 0)
        return result;
    inquiry->intact = true;
    inquiry->trusted = result;
    result = check_issuer(inquiry);
    if (result == 0)
        result = look_deeper(inquiry, state);
    if (result < 0)
        return result;
    return workspace && record->run.ended != 0 ? check_workspace(inquiry, workspace) : 0;
}

/* NULL if it is complete. */
static const char *why_incomplete(const struct inquiry *inquiry)
{
    const struct asb_record *record = &inquiry->record;

    if (asb_record_is_complete(record) && !record->opening) {
        for (size_t i = 0; i < inquiry->family.count; i++)
            if (inquiry->family.runs[i].kinship != ASB_KIN_VALID)
                return "a run that it started is missing or incomplete";
        return NULL;
    }
    if (record->lost > 0)
        return "the run could not record some events, and was stopped";
    if (asb_facts_lack_changes(&record->run))
        return "the workspace could not be read after the run, so its changes are not listed";
    if (record->run.ended != 0)
        return "this is the run's opening receipt; 'agent-sandbox show --format receipt' gives "
               "the sealed one";
    return record->live ? "the run is still going" : "the run was never sealed";
}

static void describe(const struct inquiry *inquiry, enum status status, struct asb_buffer *out)
{
    const struct asb_record *record = &inquiry->record;
    const struct asb_signed_claim *claim = &record->checkpoint.claim;
    bool key_given = inquiry->arguments->options[OPTION_KEY] != NULL;
    char signer[ASB_KEY_ID_SIZE];
    char root[ASB_SHA256_HEX_SIZE];

    asb_buffer_format(out, "%s: ", statuses[status].name);
    if (status == INVALID) {
        asb_wording_text(out, inquiry->error.message, sizeof inquiry->error.message);
        asb_buffer_add_byte(out, '\n');
        return;
    }
    asb_buffer_add_text(out, status == INCOMPLETE ? why_incomplete(inquiry)
                             : status == VALID    ? "intact, complete and by a trusted signer"
                                               : "intact and complete, but by an unknown signer");
    asb_buffer_add_text(out, "\n  run        ");
    asb_wording_text(out, record->run.id, 100);
    asb_buffer_format(out, "\n  events     %" PRIu64, record->events);
    if (record->events > claim->end.count)
        asb_buffer_add_text(out, "; all but the first are chained but not signed");
    asb_buffer_add_text(out, record->torn ? "; a torn last line was left out" : "");

    asb_sha256_to_hex(claim->root, root);
    asb_public_key_id(&claim->signer, signer);
    asb_buffer_format(out, "\n  root       %s\n  signer     %s (%s)\n", root, signer,
                      inquiry->trusted
                          ? (key_given ? "trusted: the given key" : "trusted: your key")
                      : key_given ? "unknown: not the given key"
                                  : "unknown: name its public key with --key");
    if (record->grant) {
        asb_public_key_id(&record->grant->root, signer);
        asb_buffer_add_text(out, "  grant      ");
        asb_wording_count(out, record->grant->count, "link", "links");
        asb_buffer_format(out, " with good signatures, from the key %s\n", signer);
    }
    if (inquiry->replayed)
        asb_inquest_replay_text(out, &inquiry->replay);
    if (inquiry->tree_checked)
        asb_inquest_family_text(out, &inquiry->family);
    else if (inquiry->digest.children > 0)
        asb_buffer_format(out, "  children   %" PRIu64 ", not checked without --tree\n",
                          inquiry->digest.children);
    if (inquiry->arguments->options[OPTION_WORKSPACE])
        asb_buffer_format(out, "  workspace  %s\n",
                          inquiry->workspace_checked ? "as the run left it" : "not checked");
}

static void describe_in_json(const struct inquiry *inquiry, enum status status,
                             struct asb_buffer *out)
{
    const struct asb_record *record = &inquiry->record;
    char signer[ASB_KEY_ID_SIZE];
    char root[ASB_SHA256_HEX_SIZE];

    asb_json_raw(out, NULL, "{");
    asb_json_text(out, "status", statuses[status].name);
    asb_json_flag(out, "intact", inquiry->intact);
    if (status == INVALID || status == UNREADABLE)
        asb_json_text(out, "reason", inquiry->error.message);
    if (status == INCOMPLETE)
        asb_json_text(out, "reason", why_incomplete(inquiry));
    if (status == INVALID && record->culprit >= 0)
        asb_json_integer(out, "event", record->culprit);
    if (inquiry->intact) {
        asb_sha256_to_hex(record->checkpoint.claim.root, root);
        asb_public_key_id(&record->checkpoint.claim.signer, signer);
        asb_json_flag(out, "complete", !why_incomplete(inquiry));
        asb_json_flag(out, "trusted", inquiry->trusted);
        asb_json_text(out, "signer", signer);
        asb_json_text(out, "run", record->run.id);
        asb_json_text(out, "root", root);
        asb_json_integer(out, "events", (int64_t)record->events);
        asb_json_integer(out, "signed_events", (int64_t)record->checkpoint.claim.end.count);
        asb_json_integer(out, "findings", (int64_t)inquiry->digest.findings);
        asb_json_text(out, "worst", asb_level_name(inquiry->digest.worst));
    }
    if (inquiry->intact && record->grant) {
        asb_public_key_id(&record->grant->root, signer);
        asb_json_text(out, "grant_key", signer);
    }
    if (inquiry->replayed)
        asb_inquest_replay_json(out, &inquiry->replay);
    if (inquiry->tree_checked)
        asb_inquest_family_json(out, &inquiry->family);
    if (inquiry->workspace_checked)
        asb_json_flag(out, "workspace_matches", inquiry->workspace_matches);
    asb_buffer_add_text(out, "}\n");
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(release_inquiry) struct inquiry inquiry = {.arguments = arguments};
    ASB_AUTO(asb_state_release) struct asb_state state;
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    bool has_state = asb_state_open(&state, &inquiry.error) == 0;
    int result = inquire(&inquiry, has_state ? &state : NULL);
    enum status status = inquiry.trusted ? VALID : UNTRUSTED;

    if (result < 0)
        status = result == -EBADMSG ? INVALID : UNREADABLE;
    else if (why_incomplete(&inquiry))
        status = INCOMPLETE;

    if (arguments->options[OPTION_JSON])
        describe_in_json(&inquiry, status, &text);
    else if (status == UNREADABLE)
        return asb_cli_fail(&inquiry.error, ASB_EXIT_USAGE);
    else
        describe(&inquiry, status, &text);
    return asb_cli_print(&text, statuses[status].exit_code);
}

const struct asb_verb asb_verb_verify = {
    .name = "verify",
    .operands = "RECEIPT",
    .summary = "check that a receipt, or a stored run, is intact and who signed it",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run,
};
