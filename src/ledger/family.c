#include "ledger/family.h"

#include "base/cleanup.h"
#include "base/map.h"
#include "base/text.h"
#include "ledger/replay.h"
#include "ledger/store.h"

#include <string.h>

struct given_file {
    const char *path;
    bool used;
};

struct search {
    struct asb_family *family;
    struct asb_map files; /* by the id of the run in each */
    struct asb_error *error;
};

/* What one run's record says of its children, and they of it. */
struct parent {
    struct asb_record *record;
    struct asb_list children;
    struct asb_map roots;    /* in hex by each child's id; empty if none was recorded */
    struct asb_map policies; /* the hashes of those that were ever in force */
    struct asb_map heads;    /* each `parent_head` of theirs that no event has matched yet */
};

static void release_parent(struct parent *parent)
{
    asb_list_release(&parent->children);
    asb_map_release(&parent->roots);
    asb_map_release(&parent->policies);
    asb_map_release(&parent->heads);
}

static void *find(const struct asb_map *map, const char *key)
{
    return key ? asb_map_find(map, key, strlen(key)) : NULL;
}

static int add_key(struct asb_map *map, const char *key)
{
    if (map->count == ASB_FAMILY_MAX_RUNS)
        return -E2BIG;
    return !key || asb_map_insert(map, key, strlen(key)) ? 0 : -ENOMEM;
}

static int gather(void *context, const struct asb_event *event)
{
    struct parent *parent = context;

    if (event->type == ASB_EVENT_CHILD_START && asb_decision_permits(&event->decision) &&
        !find(&parent->roots, event->target)) {
        int result = add_key(&parent->roots, event->target);

        return result < 0 ? result : asb_list_add(&parent->children, event->target);
    }
    char *root = event->type == ASB_EVENT_CHILD_END ? find(&parent->roots, event->target) : NULL;
    if (root && event->root)
        strncpy(root, event->root, ASB_SHA256_HEX_SIZE - 1);
    return add_key(&parent->policies, event->policy_hash);
}

static int strike_head(void *context, const struct asb_event *event)
{
    struct parent *parent = context;

    asb_map_remove(&parent->heads, event->prev, strlen(event->prev));
    return 0;
}

static bool same_terms(const struct asb_run_terms *one, const struct asb_run_terms *other)
{
    size_t links = 0;

    while (one->grant && other->grant && one->grant[links] &&
           asb_text_same(one->grant[links], other->grant[links]))
        links++;
    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        if (!asb_text_same(one->identity.names[role].text, other->identity.names[role].text) ||
            one->identity.names[role].proof != other->identity.names[role].proof)
            return false;
    return asb_text_same(one->grant ? one->grant[links] : NULL,
                         other->grant ? other->grant[links] : NULL) &&
           asb_text_same(one->plan, other->plan);
}

/* Replay shows that a child kept to its ancestors' terms, and this that they were the real ones. */
static bool has_true_ancestors(const struct parent *parent, const struct asb_run_terms *claimed)
{
    const struct asb_run_facts *run = &parent->record->run;

    if (!claimed)
        return !run->terms.policy;
    if (!find(&parent->policies, claimed->policy_hash) || !same_terms(claimed++, &run->terms))
        return false;
    for (const struct asb_run_terms *real = run->ancestors; real && real->policy; real++, claimed++)
        if (!asb_text_same(claimed->policy_hash, real->policy_hash) || !same_terms(claimed, real))
            return false;
    return true;
}

static int check_link(struct parent *parent, const struct asb_record *child, const char *root,
                      struct asb_error *error)
{
    const struct asb_signed_claim *claim = &child->checkpoint.claim;
    char hex[ASB_SHA256_HEX_SIZE];

    asb_sha256_to_hex(claim->root, hex);
    if (!asb_public_key_equal(&claim->signer, &parent->record->checkpoint.claim.signer))
        return asb_fail(error, EBADMSG, "it was not signed by its parent's key");
    if (root[0] && strcmp(root, hex) != 0)
        return asb_fail(error, EBADMSG, "its root is not the one that its parent recorded");
    if (!asb_text_same(child->run.parent, parent->record->run.id) || !child->run.parent_head)
        return asb_fail(error, EBADMSG, "it does not name its parent");
    if (!has_true_ancestors(parent, child->run.ancestors))
        return asb_fail(error, EBADMSG, "it was not bound by its parent's policy, grant and plan");
    if (add_key(&parent->heads, child->run.parent_head) < 0)
        return asb_fail_system(error, ENOMEM, "cannot check it");
    return 0;
}

/* Returns 1 if the run was found. */
static int open_run(struct search *search, const char *id, struct asb_record *record)
{
    struct given_file *file = find(&search->files, id);
    int result = -ESRCH;

    if (file) {
        file->used = true;
        result = asb_record_open(NULL, file->path, record, search->error);
    } else if (search->family->state && strlen(id) == ASB_RUN_ID_SIZE - 1) {
        result = asb_record_open_stored(search->family->state, id, record, search->error);
    }
    return result == -ESRCH || result == -ENOENT ? 0 : result < 0 ? result : 1;
}

static int replay_child(const struct search *search, struct asb_record *record,
                        struct asb_descendant *row)
{
    ASB_AUTO_FREE struct asb_replay *replay = calloc(1, sizeof *replay);

    if (!replay)
        return asb_fail_system(search->error, ENOMEM, "cannot replay it");
    int result = asb_replay_record(record, replay, search->error);
    row->decisions = replay->decisions;
    row->unconfirmed =
        replay->reliant[ASB_RELIES_UNDECIDED].count + replay->reliant[ASB_RELIES_IMPOSED].count;
    return result;
}

static int check_below(struct search *search, struct asb_record *record, unsigned depth);

static int check_child(struct search *search, struct parent *parent, const char *id, unsigned depth)
{
    ASB_AUTO(asb_record_release) struct asb_record child = {0};
    struct asb_family *family = search->family;
    const char *root = find(&parent->roots, id);
    size_t at = family->count;

    if (at == ASB_FAMILY_MAX_RUNS || depth > ASB_ANCESTORS_MAX)
        return asb_fail(search->error, E2BIG, "a tree may have %d runs, and be %d deep",
                        ASB_FAMILY_MAX_RUNS, ASB_ANCESTORS_MAX);
    if (asb_array_grow(&family->runs, at, sizeof *family->runs) < 0 ||
        !(family->runs[at].id = strdup(id)))
        return asb_fail_system(search->error, ENOMEM, "cannot check it");
    family->count++;
    family->runs[at].depth = depth;
    family->runs[at].kinship = ASB_KIN_MISSING;

    int result = open_run(search, id, &child);
    if (result <= 0)
        return result;
    result = check_link(parent, &child, root, search->error);
    if (result == 0 && family->replay)
        result = replay_child(search, &child, &family->runs[at]);
    if (result == 0)
        result = check_below(search, &child, depth);
    family->runs[at].kinship =
        root[0] && asb_record_is_complete(&child) ? ASB_KIN_VALID : ASB_KIN_INCOMPLETE;
    return result;
}

static int check_below(struct search *search, struct asb_record *record, unsigned depth)
{
    ASB_AUTO(release_parent)
    struct parent parent = {record, .roots.value_size = ASB_SHA256_HEX_SIZE,
                            .policies.value_size = 1, .heads.value_size = 1};

    if (add_key(&parent.policies, record->run.policy_hash) < 0)
        return asb_fail_system(search->error, ENOMEM, "cannot check it");
    int result = asb_record_read(record, gather, &parent, search->error);
    for (size_t i = 0; result == 0 && i < parent.children.count; i++) {
        result = check_child(search, &parent, parent.children.items[i], depth + 1);
        if (result < 0)
            asb_fail_within(search->error, result, "child %.40s", parent.children.items[i]);
    }
    if (result == 0 && parent.heads.count > 0)
        result = asb_record_read(record, strike_head, &parent, search->error);
    /* In a run that was killed, a child's head may be the last event, which none follows. */
    if (result == 0 && parent.heads.count > (record->run.ended == 0))
        return asb_fail(search->error, EBADMSG, "a child's parent_head is none of its events");
    return result;
}

static int add_file(struct search *search, const char *path)
{
    ASB_AUTO(asb_record_release) struct asb_record record = {0};
    int result = asb_record_open(NULL, path, &record, search->error);

    if (result < 0)
        return result;
    struct given_file *file = asb_map_insert(&search->files, record.run.id, strlen(record.run.id));
    if (!file)
        return asb_fail_system(search->error, ENOMEM, "cannot check %s", path);
    if (file->path && strcmp(file->path, path) != 0)
        return asb_fail(search->error, EINVAL, "%s and %s are of the same run", file->path, path);
    file->path = path;
    return 0;
}

static int refuse_stranger(void *error, const char *id, void *value)
{
    const struct given_file *file = value;

    if (file->used)
        return 0;
    return asb_fail(error, EINVAL, "%s is of run %.40s, which no run that was found started",
                    file->path, id);
}

int asb_family_check(struct asb_family *family, struct asb_record *record, struct asb_error *error)
{
    struct search search = {family, {.value_size = sizeof(struct given_file)}, error};
    int result = 0;

    for (size_t i = 0; result == 0 && family->files && i < family->files->count; i++)
        result = add_file(&search, family->files->items[i]);
    if (result == 0)
        result = check_below(&search, record, 0);
    if (result == 0)
        result = asb_map_each(&search.files, refuse_stranger, error);
    asb_map_release(&search.files);
    return result;
}

void asb_family_release(struct asb_family *family)
{
    for (size_t i = 0; i < family->count; i++)
        free(family->runs[i].id);
    free(family->runs);
    family->runs = NULL;
    family->count = 0;
}
