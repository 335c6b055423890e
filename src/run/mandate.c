#include "run/mandate.h"

#include "authority/grant_file.h"
#include "authority/keyring.h"
#include "authority/lifetime.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "run/mandate_token.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define SUB_AGENT "sub-agent"
#define NOBODY "(nobody)"

/* What opening a mandate works from. */
struct opening {
    const struct asb_mandate_request *request;
    const struct asb_identity_settings *settings;
    const struct asb_site *site;
    const struct asb_state *state;
    const struct asb_context *context;
};

/* Sets *kept to a copy of `text` that the mandate owns, or to NULL. */
static int keep(struct asb_mandate *mandate, const char **kept, const char *text,
                struct asb_error *error)
{
    *kept = NULL;
    if (!text)
        return 0;
    if (asb_list_add(&mandate->strings, text) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep the run's identity");
    *kept = mandate->strings.items[mandate->strings.count - 1];
    return 0;
}

static void drop_grant(struct asb_mandate *mandate)
{
    if (mandate->transient && mandate->account)
        asb_account_forget(mandate->account);
    asb_account_close(&mandate->account);
    asb_grant_free(&mandate->grant);
    asb_key_free(&mandate->holder);
}

/* Turns a failure into a refusal, whose reason it was, and returns 0. */
static int refuse(struct asb_mandate *mandate, const char *rule, const struct asb_error *reason)
{
    drop_grant(mandate);
    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++)
        mandate->identity.names[role].proof = ASB_PROOF_CLAIMED;
    mandate->identity.voucher = NULL;
    mandate->refusal = rule;
    mandate->reason = *reason;
    return 0;
}

static bool is_standard_input(const struct stat *file)
{
    struct stat input;

    return fstat(STDIN_FILENO, &input) == 0 && input.st_dev == file->st_dev &&
           input.st_ino == file->st_ino;
}

/* Lists a file as it was named, and as that resolves. A pipe is empty once it has been read. */
static int guard(struct asb_mandate *mandate, const char *file, bool secret,
                 struct asb_error *error)
{
    struct asb_list *list = secret ? &mandate->secret_files : &mandate->sealed_files;
    char named[PATH_MAX];
    char real[PATH_MAX];
    struct stat status;

    if (stat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    if (secret && is_standard_input(&status))
        return asb_fail(error, EINVAL,
                        "%s is also standard input, which the command could read; use a pipe",
                        file);
    if (!getcwd(named, sizeof named) || asb_path_join(named, named, file) < 0)
        return asb_fail_system(error, errno, "cannot tell where %s is", file);
    asb_path_normalise(named);
    bool resolves = realpath(file, real) && strcmp(real, named) != 0;
    bool descriptor = asb_path_below(named, "/dev/fd") || asb_path_below(named, "/proc");
    if ((!descriptor && asb_list_add(list, named) < 0) ||
        (resolves && asb_list_add(list, real) < 0))
        return asb_fail_system(error, ENOMEM, "cannot guard %s", file);
    return 0;
}

static int take_claims(struct asb_mandate *mandate, const struct opening *opening,
                       struct asb_error *error)
{
    const char *const usual[ASB_ROLE_COUNT] = {
        [ASB_ROLE_AGENT] = opening->settings->agent,
        [ASB_ROLE_DEPLOYER] = opening->settings->deployer,
        [ASB_ROLE_PURPOSE] = opening->request->planned_purpose,
    };
    struct asb_identity *identity = &mandate->identity;

    for (enum asb_role role = 0; role < ASB_ROLE_COUNT; role++) {
        const char *text = opening->request->names[role];

        text = text ? text : usual[role];
        if (text && asb_name_check(role, text, error) < 0)
            return -EINVAL;
        if (keep(mandate, &identity->names[role].text, text, error) < 0)
            return -ENOMEM;
    }
    identity->lineage = identity->names[ASB_ROLE_AGENT].text;
    return 0;
}

/* Records a name that `proof` gives. -EKEYREJECTED if an option or another proof gave another. */
static int prove(struct asb_mandate *mandate, const struct opening *opening, enum asb_role role,
                 struct asb_name proven, struct asb_error *error)
{
    struct asb_name *name = &mandate->identity.names[role];
    bool binding = opening->request->names[role] || name->proof != ASB_PROOF_CLAIMED;

    if (!proven.text)
        return 0;
    if (binding && strcmp(name->text, proven.text) != 0)
        return asb_fail(error, EKEYREJECTED, "its %s is '%s', not '%s'", asb_role_name(role),
                        proven.text, name->text);
    name->proof = proven.proof;
    return keep(mandate, &name->text, proven.text, error);
}

static int take_token(struct asb_mandate *mandate, const struct opening *opening,
                      const struct asb_buffer *token, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer principal = {0};
    const struct asb_identity_settings *settings = opening->settings;
    int result = settings->key_set ? guard(mandate, settings->key_set, false, error) : 0;

    if (result == 0)
        result = asb_id_token_check(opening->context, token, settings, &principal, error);
    if (result == 0)
        result = prove(mandate, opening, ASB_ROLE_PRINCIPAL,
                       (struct asb_name){principal.data, ASB_PROOF_OIDC}, error);
    if (result == -EKEYREJECTED) {
        asb_fail_within(error, result, "the ID token is refused");
        return refuse(mandate, ASB_MANDATE_IDENTITY, error);
    }
    return result < 0 ? result : keep(mandate, &mandate->identity.voucher, settings->issuer, error);
}

static int load_keys(const struct asb_list *files, struct asb_keyring *ring,
                     struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && files && i < files->count; i++)
        result = asb_keyring_add(ring, files->items[i], error);
    return result;
}

/* Where the policy and --trust both name keys, both must vouch. */
static int check_grant(struct asb_mandate *mandate, const struct opening *opening,
                       struct asb_error *error)
{
    const struct asb_list *const sources[] = {&opening->settings->trusted_keys,
                                              opening->request->trust};

    for (size_t i = 0; i < ASB_COUNT(sources); i++) {
        ASB_AUTO(asb_keyring_release) struct asb_keyring ring = {0};
        int result = load_keys(sources[i], &ring, error);

        if (result == 0 && ring.count > 0)
            result = asb_keyring_vouch(&ring, mandate->grant, error);
        if (result < 0)
            return result;
    }
    int result = asb_grant_check_time(mandate->grant, time(NULL), error);
    if (result == 0)
        result = asb_account_open(opening->state, mandate->grant, &mandate->account, error);
    return result < 0 ? result : asb_account_check(mandate->account, error);
}

static int take_names(struct asb_mandate *mandate, const struct opening *opening,
                      struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer lineage = {0};
    const struct asb_grant *grant = mandate->grant;
    const char *const names[ASB_ROLE_COUNT] = {
        [ASB_ROLE_PRINCIPAL] = grant->principal,
        [ASB_ROLE_AGENT] = asb_grant_leaf(grant)->agent,
        [ASB_ROLE_DEPLOYER] = grant->deployer,
        [ASB_ROLE_PURPOSE] = grant->purpose,
    };
    char root[ASB_KEY_ID_SIZE];
    int result = 0;

    for (enum asb_role role = 0; result == 0 && role < ASB_ROLE_COUNT; role++)
        result =
            prove(mandate, opening, role, (struct asb_name){names[role], ASB_PROOF_GRANT}, error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < grant->count; i++)
        asb_buffer_format(&lineage, "%s%s", i ? "/" : "", grant->links[i].agent);
    if (lineage.status < 0)
        return asb_fail_system(error, lineage.status, "cannot keep the run's identity");
    asb_public_key_id(&grant->root, root);
    result = keep(mandate, &mandate->identity.lineage, lineage.data, error);
    return result < 0 ? result : keep(mandate, &mandate->identity.voucher, root, error);
}

static int take_grant(struct asb_mandate *mandate, const struct opening *opening,
                      struct asb_error *error)
{
    ASB_AUTO(asb_grant_file_release) struct asb_grant_file file = {0};
    const char *path = opening->request->grant;
    int result = asb_grant_file_read(&file, path, opening->site, error);

    if (result == 0)
        result = asb_grant_file_check_held(&file, path, error);
    if (result < 0)
        return result == -EBADMSG ? refuse(mandate, ASB_MANDATE_GRANT, error) : result;
    mandate->grant = file.grant;
    mandate->holder = file.holder;
    file = (struct asb_grant_file){0};

    result = take_names(mandate, opening, error);
    if (result == 0)
        result = check_grant(mandate, opening, error);
    if (result != -EKEYREJECTED && result != -EKEYEXPIRED && result != -EKEYREVOKED)
        return result;
    asb_fail_within(error, result, "%s", path);
    return refuse(mandate, ASB_MANDATE_GRANT, error);
}

static int check_usage(const struct opening *opening, bool has_token, struct asb_error *error)
{
    const struct asb_mandate_request *request = opening->request;
    bool trusts = request->trust && request->trust->count > 0;

    if (request->grant && !trusts && opening->settings->trusted_keys.count == 0)
        return asb_fail(error, EINVAL,
                        "--grant needs its issuer's public key: name it with --trust, or in the "
                        "policy's identity.trusted_keys");
    if (trusts && !request->grant)
        return asb_fail(error, EINVAL, "--trust proves nothing by itself; add --grant");
    /* Anyone can make a key and a grant in any name, and so get round the issuer. */
    if (trusts && !has_token && opening->settings->issuer &&
        opening->settings->trusted_keys.count == 0)
        return asb_fail(
            error, EINVAL,
            "the policy has identity.issuer vouch for the principal, and --trust cannot stand in "
            "for that; add an ID token, or list the key in identity.trusted_keys");
    return 0;
}

/* A run without a grant must not get at the keys that could issue one either. */
static int guard_files(struct asb_mandate *mandate, const struct opening *opening,
                       struct asb_error *error)
{
    const struct asb_mandate_request *request = opening->request;
    const struct asb_list *const keys[] = {&opening->settings->trusted_keys, request->trust};
    int result = request->grant ? guard(mandate, request->grant, true, error) : 0;

    if (result == 0 && request->id_token)
        result = guard(mandate, request->id_token, true, error);
    for (size_t i = 0; i < ASB_COUNT(keys); i++)
        for (size_t j = 0; result == 0 && keys[i] && j < keys[i]->count; j++)
            result = guard(mandate, keys[i]->items[j], false, error);
    return result;
}

static int check_demands(struct asb_mandate *mandate, const struct asb_identity_settings *settings)
{
    struct asb_error reason;

    /* The grant that a sub-agent's scope makes out of nothing proves no name, and does not count.
     */
    if (settings->require_grant &&
        mandate->identity.names[ASB_ROLE_AGENT].proof != ASB_PROOF_GRANT) {
        asb_fail(&reason, EACCES, "the policy's identity.require_grant asks for --grant");
        return refuse(mandate, ASB_MANDATE_GRANT, &reason);
    }
    if (settings->require_principal &&
        mandate->identity.names[ASB_ROLE_PRINCIPAL].proof == ASB_PROOF_CLAIMED) {
        asb_fail(&reason, EACCES,
                 "the policy's identity.require_principal asks for --grant or an ID token");
        return refuse(mandate, ASB_MANDATE_IDENTITY, &reason);
    }
    return 0;
}

int asb_mandate_open(struct asb_mandate *mandate, const struct asb_mandate_request *request,
                     const struct asb_policy *policy, const struct asb_layout *layout,
                     const struct asb_state *state, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer token = {0};
    const struct asb_site site = {layout->workspace, layout->home};
    const struct asb_context context = {policy, layout};
    const struct opening opening = {request, &policy->identity, &site, state, &context};
    int result = asb_id_token_take(request->id_token, &token, error);

    if (result == 0)
        result = check_usage(&opening, token.length > 0, error);
    if (result == 0)
        result = guard_files(mandate, &opening, error);
    if (result == 0)
        result = take_claims(mandate, &opening, error);
    if (result == 0 && token.length > 0)
        result = take_token(mandate, &opening, &token, error);
    if (result == 0 && !mandate->refusal && request->grant)
        result = take_grant(mandate, &opening, error);
    return result < 0 || mandate->refusal ? result : check_demands(mandate, &policy->identity);
}

static int inherit(struct asb_mandate *child, const struct asb_mandate *parent, const char *agent,
                   struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer lineage = {0};
    const struct asb_identity *elder = &parent->identity;
    struct asb_identity *identity = &child->identity;
    int result = asb_name_check(ASB_ROLE_AGENT, agent, error);

    for (enum asb_role role = 0; result == 0 && role < ASB_ROLE_COUNT; role++) {
        identity->names[role].proof = elder->names[role].proof;
        result = keep(child, &identity->names[role].text,
                      role == ASB_ROLE_AGENT ? agent : elder->names[role].text, error);
    }
    if (result < 0)
        return result;
    if (elder->lineage)
        asb_buffer_format(&lineage, "%s/", elder->lineage);
    asb_buffer_add_text(&lineage, agent);
    if (lineage.status < 0)
        return asb_fail_system(error, lineage.status, "cannot keep the run's identity");
    if (keep(child, &identity->lineage, lineage.data, error) < 0 ||
        keep(child, &identity->voucher, elder->voucher, error) < 0)
        return -ENOMEM;
    if (asb_list_add_all(&child->secret_files, &parent->secret_files) < 0 ||
        asb_list_add_all(&child->sealed_files, &parent->sealed_files) < 0)
        return asb_fail_system(error, ENOMEM, "cannot guard the parent's files");
    return 0;
}

/* A scope needs a link to carry it. This one's root is trusted by nobody, and proves nothing. */
static int issue_unvouched(struct asb_mandate *child, struct asb_terms terms,
                           const struct asb_site *site, struct asb_error *error)
{
    ASB_AUTO(asb_key_free) struct asb_key *signer = NULL;
    struct asb_identity names = child->identity;
    int result = asb_key_generate(&signer, error);

    if (!names.names[ASB_ROLE_PRINCIPAL].text)
        names.names[ASB_ROLE_PRINCIPAL].text = NOBODY;
    if (terms.lifetime == 0)
        terms.lifetime = ASB_LIFETIME_MAX;
    return result < 0 ? result
                      : asb_grant_issue(&names, signer, &terms, site, &child->grant, error);
}

static int add_link(struct asb_mandate *child, const struct asb_mandate *parent,
                    const struct asb_mandate_wish *wish, const struct asb_site *site,
                    struct asb_error *error)
{
    ASB_AUTO(asb_scope_release) struct asb_scope wished = {0};
    const char *name = wish->scope_name ? wish->scope_name : "the scope";
    int result = wish->scope ? asb_scope_parse(&wished, wish->scope, name, site, error) : 0;

    if (result == 0)
        result = asb_key_generate(&child->holder, error);
    if (result < 0)
        return result;
    struct asb_terms terms = {
        .agent = child->identity.names[ASB_ROLE_AGENT].text,
        .scope = wish->scope ? &wished : &asb_grant_leaf(parent->grant)->scope,
        .holder = asb_key_public(child->holder),
        .now = time(NULL),
        .lifetime = wish->lifetime,
    };
    if (!parent->grant)
        return issue_unvouched(child, terms, site, error);
    return asb_grant_delegate(parent->grant, parent->holder, &terms, site, &child->grant, error);
}

int asb_mandate_delegate(struct asb_mandate *child, const struct asb_mandate *parent,
                         const struct asb_mandate_wish *wish, const struct asb_site *site,
                         const struct asb_state *state, struct asb_error *error)
{
    int result = inherit(child, parent, wish->agent ? wish->agent : SUB_AGENT, error);

    if (result < 0)
        return result;
    if (parent->refusal)
        return refuse(child, parent->refusal, &parent->reason);
    result = wish->demands ? check_demands(child, wish->demands) : 0;
    if (result < 0 || child->refusal)
        return result;
    if (wish->lifetime < 0 || wish->lifetime > ASB_LIFETIME_MAX)
        return asb_fail(error, EINVAL, "a lifetime is at most 366 days");
    if (!parent->grant && !wish->scope)
        return wish->lifetime == 0
                   ? 0
                   : asb_fail(error, EINVAL, "a lifetime needs a grant or a scope to bound");
    child->transient = true;
    result = add_link(child, parent, wish, site, error);
    if (result == 0)
        result = asb_account_open(state, child->grant, &child->account, error);
    if (result == 0)
        result = asb_account_check(child->account, error);
    return result == -EPERM || result == -EKEYREVOKED ? refuse(child, ASB_MANDATE_GRANT, error)
                                                      : result;
}

pid_t asb_mandate_fork(struct asb_mandate *mandate)
{
    int result = mandate->holder ? asb_key_bequeath(mandate->holder, true) : 0;
    pid_t pid = result < 0 ? result : fork();

    if (result == 0 && pid < 0)
        pid = -errno;
    /* Its wardens must not get the key, so it cannot go on. */
    if (pid == 0 && mandate->holder && asb_key_bequeath(mandate->holder, false) < 0)
        abort();
    if (pid > 0)
        mandate->transient = false;
    if (pid != 0)
        asb_mandate_release(mandate);
    return pid;
}

void asb_mandate_release(struct asb_mandate *mandate)
{
    drop_grant(mandate);
    asb_list_release(&mandate->secret_files);
    asb_list_release(&mandate->sealed_files);
    asb_list_release(&mandate->strings);
    *mandate = (struct asb_mandate){0};
}
