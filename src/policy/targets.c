#include "policy/targets.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    TARGETS_MAX = 256,
    BIT_ALWAYS = 0, /* as in asb_signature_add() */
    PREFIX_MAX = 16,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

static uint32_t mix(uint32_t hash, char byte)
{
    return (hash ^ ((uint8_t)byte | 0x20U)) * 0x9e3779b1U; /* letter case makes no difference */
}

static unsigned bit_of(uint32_t hash)
{
    return hash >> 21;
}

static void sign(struct asb_signature *signature, unsigned bit)
{
    signature->bits[bit / 64] |= (uint64_t)1 << bit % 64;
}

/* A name is signed with each of its beginnings, and a pattern is known by its plain beginning. */
static void sign_name(struct asb_signature *signature, const char *name)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < PREFIX_MAX && name[i]; i++) {
        hash = mix(hash, name[i]);
        sign(signature, bit_of(hash));
    }
}

static unsigned name_bit(const char *glob, size_t plain)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < PREFIX_MAX && i < plain; i++)
        hash = mix(hash, glob[i]);
    return bit_of(hash);
}

/* A host is signed with each domain that it is in. Returns the bit of the whole name. */
static unsigned sign_host(struct asb_signature *signature, const char *name, size_t length)
{
    uint32_t hash = 0;

    while (length-- > 0) {
        hash = mix(hash, name[length]);
        if (signature && (length == 0 || name[length - 1] == '.'))
            sign(signature, bit_of(hash));
    }
    return bit_of(hash);
}

static void describe_url(struct asb_subject *subject)
{
    const char *authority = strstr(subject->target, "://");

    if (!authority)
        return;
    authority += strlen("://");
    const char *path = strchrnul(authority, '/');

    subject->secure = asb_text_starts(subject->target, "https:");
    subject->path = (struct asb_path){*path ? path : "/", NULL, true};
    subject->addressed =
        asb_endpoint_parse(authority, (size_t)(path - authority), &subject->endpoint);
    if (subject->addressed && subject->endpoint.port == 0)
        subject->endpoint.port = subject->secure ? HTTPS_PORT : HTTP_PORT;
}

void asb_subject_describe(struct asb_subject *subject)
{
    struct asb_signature *signature = &subject->signature;
    const char *target = subject->target;
    unsigned kind = 1U << subject->kind;

    *signature = (struct asb_signature){{1U << BIT_ALWAYS}};
    subject->addressed = false;
    if (kind & ASB_KINDS_FILE) {
        asb_signature_add(signature, target);
        /* A linked worktree's repository goes by a name that its path lacks. */
        if (subject->path.relative && subject->path.relative[0] == '.')
            asb_signature_add(signature, subject->path.relative);
    } else if (kind & ASB_KINDS_HOST) {
        subject->addressed = asb_endpoint_parse(target, strlen(target), &subject->endpoint);
    } else if (kind == ASB_KIND(HTTP_REQUEST)) {
        describe_url(subject);
    } else {
        sign_name(signature, kind & ASB_KINDS_CALL ? target : asb_path_name(target));
    }
    if (subject->addressed)
        sign_host(signature, subject->endpoint.host, strlen(subject->endpoint.host));
    /* No one bit tells of a link on the way to a pattern, or of a target that cannot be read. */
    if (kind & ASB_KINDS_NETWORK ? !subject->addressed : (kind & ASB_KINDS_FILE) && subject->link)
        memset(signature, 0xff, sizeof *signature);
}

static int add_key(struct asb_targets *targets, unsigned kinds, unsigned bit,
                   struct asb_error *error)
{
    if (asb_array_grow(&targets->keys, targets->key_count, sizeof *targets->keys) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    targets->keys[targets->key_count++] = (struct asb_target_key){kinds, bit};
    return 0;
}

static int add_path(struct asb_targets *targets, const struct asb_node *node,
                    const struct asb_grounds *grounds, struct asb_error *error)
{
    ASB_AUTO(asb_matcher_release) struct asb_matcher matcher = {0};
    size_t count = asb_paths_count(targets->paths) + 1;
    int result = asb_matcher_compile(&matcher, node->text, node->origin, grounds->home, error);

    if (result == 0)
        result = asb_paths_add(&targets->paths, node->text, node->origin, grounds->home, error);
    if (result == 0 && grounds->follow && matcher.pattern.anchor == ASB_ANCHOR_HOST)
        result = grounds->follow(grounds->context, targets->paths,
                                 targets->broad == matcher.pattern.negated);
    if (result < 0 || matcher.pattern.negated)
        return result;
    return add_key(targets, ASB_KINDS_FILE,
                   asb_paths_count(targets->paths) == count ? matcher.key : BIT_ALWAYS, error);
}

static int add_command(struct asb_targets *targets, const struct asb_node *node,
                       const struct asb_grounds *grounds, struct asb_error *error)
{
    const char *glob = node->text + strspn(node->text, " ");

    if (!targets->commands)
        targets->commands =
            asb_commands_new(targets->broad ? ASB_COMMANDS_DENY : ASB_COMMANDS_ALLOW,
                             grounds->workspace, grounds->home);
    if (!targets->commands)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    int result = asb_commands_add(targets->commands, node->text, node->origin, error);
    if (result < 0 || node->text[0] == '!')
        return result;
    bool by_path = memchr(glob, '/', asb_glob_span(glob, " "));
    return add_key(targets, ASB_KIND(PROCESS_EXEC),
                   by_path ? BIT_ALWAYS : name_bit(glob, strcspn(glob, " *?[\\")), error);
}

static int read_url_path(struct asb_target *target, char *path, bool broad,
                         struct asb_origin origin, struct asb_error *error)
{
    const char *query = strchr(path, '?');

    if (strchr(path, '#') || (query && strchr(query, '=')))
        return asb_fail(error, EINVAL, "a query or fragment is never matched; remove it");
    /* Some servers ignore case, so a pattern that restricts does too. */
    for (char *at = path; broad && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return asb_paths_add(&target->path, path, origin, "/", error);
}

static int read_address(const struct asb_targets *targets, struct asb_target *target,
                        struct asb_origin origin, struct asb_error *error)
{
    char *start = strstr(target->text, "://");

    if (start && strncasecmp(target->text, "https:", strlen("https:")) == 0)
        target->scheme = "https";
    else if (start && strncasecmp(target->text, "http:", strlen("http:")) == 0)
        target->scheme = "http";
    else if (start && !asb_text_starts(target->text, "*:"))
        return asb_fail(error, EINVAL, "a URL starts with https://, http:// or its host");
    if (start && (targets->kinds & ASB_KINDS_HOST))
        return asb_fail(error, EINVAL, "only http.request takes a URL; write HOST or HOST:PORT");
    start = start ? start + strlen("://") : target->text;

    /* In the pattern for a connection, a slash belongs to an address range. */
    size_t length = targets->kinds & ASB_KINDS_HOST ? strlen(start) : strcspn(start, "/");
    target->authority = strndup(start, length);
    if (!target->authority)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    int result = asb_host_pattern_parse(target->authority, origin, &target->host, error);
    if (result < 0 || start[length] == '\0')
        return result;
    return read_url_path(target, start + length, targets->broad, origin, error);
}

static int add_other(struct asb_targets *targets, const struct asb_node *node,
                     struct asb_error *error)
{
    if (asb_array_grow(&targets->others, targets->count, sizeof *targets->others) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    struct asb_target *target = &targets->others[targets->count++];

    target->negated = node->text[0] == '!';
    target->text = strdup(node->text + target->negated);
    if (!target->text)
        return asb_fail_system(error, ENOMEM, "cannot keep it");

    const char *text = target->text;
    bool socket = (targets->kinds & ASB_KIND(NET_CONNECT)) && (text[0] == '/' || text[0] == '@');
    bool address = (targets->kinds & ASB_KINDS_NETWORK) && !socket;
    int result = address ? read_address(targets, target, node->origin, error) : 0;

    if (result == 0 && (socket || (targets->kinds & ASB_KINDS_CALL)))
        result = asb_glob_check(text, error);
    if (result == 0 && !target->negated && (targets->kinds & ASB_KINDS_CALL))
        result = add_key(targets, ASB_KINDS_CALL, name_bit(text, strcspn(text, "*?[\\")), error);
    if (result < 0 || target->negated || !(targets->kinds & ASB_KINDS_NETWORK))
        return result;

    const struct asb_host_pattern *host = &target->host;
    bool named = address && (host->kind == ASB_HOST_NAME || host->kind == ASB_HOST_BELOW);
    return add_key(targets, ASB_KINDS_NETWORK,
                   named ? sign_host(NULL, host->name, host->name_length) : BIT_ALWAYS, error);
}

static int add_target(struct asb_targets *targets, const struct asb_node *node,
                      const struct asb_grounds *grounds, struct asb_error *error)
{
    int result = 0;

    if (targets->kinds & ASB_KINDS_FILE)
        result = add_path(targets, node, grounds, error);
    if (result == 0 && (targets->kinds & ASB_KIND(PROCESS_EXEC)))
        result = add_command(targets, node, grounds, error);
    if (result == 0 && (targets->kinds & (ASB_KINDS_NETWORK | ASB_KINDS_CALL)))
        result = add_other(targets, node, error);
    return result < 0 ? asb_fail_in_entry(error, result, node->origin, node->text) : 0;
}

static int read_kinds(struct asb_targets *targets, const struct asb_node *action,
                      struct asb_error *error)
{
    struct asb_items items = {0};
    int result = asb_field_items(&action, "action", &items, error);

    for (size_t i = 0; result == 0 && i < items.count; i++) {
        enum asb_action_kind kind;

        if (asb_action_parse(items.nodes[i]->text, &kind, error) < 0)
            return asb_fail_from(error, -EINVAL, items.nodes[i]->origin);
        targets->kinds |= 1U << kind;
    }
    if (result == 0 && targets->kinds == 0)
        return asb_fail_at(error, action->origin, "action is empty; name one, such as file.write");
    return result;
}

int asb_targets_read(struct asb_targets *targets, const struct asb_node *action,
                     const struct asb_node *target, const struct asb_grounds *grounds,
                     struct asb_error *error)
{
    struct asb_items items = {0};
    int result = read_kinds(targets, action, error);

    if (result == 0)
        result = asb_field_items(&target, "target", &items, error);
    if (result < 0)
        return result;
    targets->any = !target;
    if (!target)
        return add_key(targets, targets->kinds, BIT_ALWAYS, error);
    if (items.count > TARGETS_MAX)
        return asb_fail_at(error, target->origin, "target has more than %d entries; use wildcards",
                           TARGETS_MAX);
    for (size_t i = 0; result == 0 && i < items.count; i++)
        result = add_target(targets, items.nodes[i], grounds, error);
    if (result == 0 && targets->key_count == 0)
        return asb_fail_at(error, target->origin,
                           "this target matches nothing; list a pattern before any that starts "
                           "with !, or remove the key to match everything");
    return result;
}

static bool match_file(const struct asb_targets *targets, const struct asb_subject *subject)
{
    const struct asb_path *path = &subject->path;

    if (targets->any)
        return !subject->shelter;
    if (!targets->broad)
        return asb_paths_permit(targets->paths, path);
    if (subject->shelter)
        return asb_paths_forbid_within(targets->paths, path, subject->shelter);
    return asb_paths_forbid(targets->paths, path) ||
           (subject->link && asb_paths_lead_through(targets->paths, path));
}

static bool match_url_path(const struct asb_target *target, const struct asb_subject *subject,
                           bool broad)
{
    struct asb_path path = subject->path;
    size_t length = strlen(path.absolute);
    char lower[PATH_MAX];

    if (broad && length >= sizeof lower)
        return !target->negated;
    for (size_t i = 0; broad && i <= length; i++)
        lower[i] = (char)tolower((unsigned char)path.absolute[i]);
    if (broad)
        path.absolute = lower;
    return asb_paths_permit(target->path, &path);
}

/* A server may well take a tool's name in any case, or have two that differ only by it. */
bool asb_tool_matches(const char *glob, const char *name, bool restricts)
{
    return (restricts ? asb_glob_match_any_case : asb_glob_match)(glob, name, strlen(name));
}

static bool match_other(const struct asb_target *target, const struct asb_subject *subject,
                        bool broad)
{
    const char *name = subject->target;

    if ((1U << subject->kind) & ASB_KINDS_CALL)
        return asb_tool_matches(target->text, name, broad != target->negated);
    if (!subject->addressed)
        return !target->authority && asb_glob_match(target->text, name, strlen(name));
    if (!target->authority || !asb_host_pattern_matches(&target->host, &subject->endpoint))
        return false;
    if (subject->kind != ASB_ACTION_HTTP_REQUEST)
        return true;
    if (target->scheme && subject->secure != (strcmp(target->scheme, "https") == 0))
        return false;
    return !target->path || match_url_path(target, subject, broad);
}

static bool match_others(const struct asb_targets *targets, const struct asb_subject *subject)
{
    bool socket = subject->target[0] == '/' || subject->target[0] == '@';

    if (((1U << subject->kind) & ASB_KINDS_NETWORK) && !subject->addressed && !socket)
        return targets->broad;
    for (size_t i = targets->count; i-- > 0;)
        if (match_other(&targets->others[i], subject, targets->broad))
            return !targets->others[i].negated;
    return targets->any;
}

bool asb_targets_match(const struct asb_targets *targets, const struct asb_subject *subject)
{
    unsigned kind = 1U << subject->kind;

    if (!(targets->kinds & kind))
        return false;
    if (kind & ASB_KINDS_FILE)
        return match_file(targets, subject);
    if (kind == ASB_KIND(PROCESS_EXEC))
        return targets->any ||
               asb_commands_match(targets->commands, subject->target, subject->arguments);
    return match_others(targets, subject);
}

bool asb_targets_name_host(const struct asb_targets *targets, const struct asb_endpoint *endpoint)
{
    for (size_t i = targets->count; i-- > 0;) {
        const struct asb_target *target = &targets->others[i];
        bool partial = target->path || target->scheme || (target->host.port && !endpoint->port);

        if (target->authority && !(target->negated && partial) &&
            asb_host_pattern_matches(&target->host, endpoint))
            return !target->negated;
    }
    return targets->any;
}

bool asb_targets_imply(const struct asb_targets *targets, const struct asb_subject *subject)
{
    static const unsigned implying[ASB_ACTION_KIND_COUNT] = {
        [ASB_ACTION_NET_LOOKUP] = ASB_KIND(NET_CONNECT) | ASB_KIND(HTTP_REQUEST),
        [ASB_ACTION_NET_CONNECT] = ASB_KIND(HTTP_REQUEST),
        [ASB_ACTION_HTTP_REQUEST] = ASB_KIND(NET_CONNECT),
    };

    if (subject->kind == ASB_ACTION_FILE_WRITE)
        return (targets->kinds & ASB_KIND(FILE_WRITE)) && subject->path.folder &&
               asb_paths_permit_below(targets->paths, &subject->path);
    return (targets->kinds & implying[subject->kind]) && subject->addressed &&
           asb_targets_name_host(targets, &subject->endpoint);
}

void asb_targets_release(struct asb_targets *targets)
{
    for (size_t i = 0; i < targets->count; i++) {
        free(targets->others[i].text);
        free(targets->others[i].authority);
        asb_paths_free(&targets->others[i].path);
    }
    free(targets->others);
    free(targets->keys);
    asb_paths_free(&targets->paths);
    asb_commands_free(&targets->commands);
    *targets = (struct asb_targets){0};
}
