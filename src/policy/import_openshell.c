/* Version 1 of NVIDIA OpenShell's policy. */
#include "policy/importer.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

#include <string.h>

#define LOOSER ASB_DIFFERENCE_LOOSER
#define STRICTER ASB_DIFFERENCE_STRICTER
#define IGNORED ASB_DIFFERENCE_IGNORED
#define NO_REWRITE .difference = STRICTER, .text = "credentials go only into headers"
#define NO_SIGNING .difference = STRICTER, .text = "requests are not signed anew"
#define WORKDIR "/sandbox"

/* One port of an endpoint. */
struct place {
    struct asb_importer *importer;
    const struct asb_node *endpoint;
    const char *host;     /* with the port */
    const char *binaries; /* as JSON */
};

static void add_folder(struct asb_importer *importer, const struct asb_node *node, bool writable)
{
    static const char *const given[] = {"/usr",   "/usr/*", "/lib*",   "/bin",   "/sbin", "/etc",
                                        "/etc/*", "/proc",  "/proc/*", "/dev/*", NULL};
    static const char *const own[] = {"/tmp", "/tmp/", "/dev/*", NULL};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *rest = asb_path_below(node->text, WORKDIR);

    if (!rest) {
        if (!asb_text_among(node->text, own) && (writable || !asb_text_among(node->text, given)))
            asb_import_note(
                importer, node, STRICTER,
                "\"%.80s\" is a path in a container's image, so the host's is not allowed",
                node->text);
        return;
    }
    asb_buffer_add_text(&text, *rest ? "./" : "**");
    asb_glob_escape(&text, rest);
    asb_import_add(importer, node, ASB_KEY_ALLOWED_PATHS_READ, asb_import_built(importer, &text),
                   STRICTER);
    if (writable)
        asb_import_add(importer, node, ASB_KEY_ALLOWED_PATHS_WRITE, asb_buffer_text(&text),
                       STRICTER);
}

static void read_files(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {
        {"include_workdir"}, {"read_only"}, {"read_write"}, {0}};
    static const char *const lists[] = {"read_only", "read_write"};

    if (section->kind == ASB_NODE_NULL)
        return;
    asb_import_keys(importer, section, "filesystem_policy", keys);
    asb_import_open(importer, section, ASB_KEY_ALLOWED_PATHS_READ);
    asb_import_open(importer, section, ASB_KEY_ALLOWED_PATHS_WRITE);
    if (asb_import_flag(importer, section, "include_workdir")) {
        asb_import_add(importer, section, ASB_KEY_ALLOWED_PATHS_READ, "**", STRICTER);
        asb_import_add(importer, section, ASB_KEY_ALLOWED_PATHS_WRITE, "**", STRICTER);
    }
    for (size_t writable = 0; writable < ASB_COUNT(lists); writable++) {
        struct asb_items items =
            asb_import_list(importer, section, lists[writable], ASB_NODE_SCALAR);

        for (size_t i = 0; i < items.count; i++)
            add_folder(importer, items.nodes[i], writable);
    }
}

/*
 * OpenShell's manual says that a star crosses slashes, and in its rules engine it does not. So an
 * allowance takes the narrower reading, and a denial the wider.
 */
static void spell_allowed_path(const struct place *place, const char *path, struct asb_buffer *out)
{
    for (const char *star = path; (star = strchr(star, '*')); star += strspn(star, "*"))
        if (star[1] != '*' || (star > path && star[-1] != '/') || (star[2] && star[2] != '/'))
            asb_import_note(place->importer, place->endpoint, STRICTER,
                            "in \"%.80s\", only a ** that stands alone crosses a slash", path);
    asb_buffer_format(out, "%s%s", path[0] == '/' ? "" : "/", path);
}

/* There a rule for GET covers HEAD. */
static void spell_methods(const char *method, struct asb_buffer *out)
{
    asb_text_json(out, method, strlen(method));
    if (strcasecmp(method, "GET") == 0)
        asb_buffer_add_text(out, ", \"HEAD\"");
}

static bool add_rule(const struct place *place, const struct asb_node *at, const char *methods,
                     const char *path)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer record = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};

    asb_buffer_add_text(&record, "{\"host\": ");
    asb_text_json(&record, place->host, strlen(place->host));
    if (methods)
        asb_buffer_format(&record, ", \"methods\": [%s]", methods);
    if (path) {
        spell_allowed_path(place, path, &glob);
        asb_buffer_add_text(&record, ", \"paths\": [");
        asb_json_text(&record, NULL, asb_import_built(place->importer, &glob));
        asb_buffer_add_byte(&record, ']');
    }
    asb_buffer_format(&record, ", \"binaries\": [%s]}", place->binaries);
    return asb_import_add(place->importer, at, ASB_KEY_REQUEST_RULES,
                          asb_import_built(place->importer, &record), STRICTER);
}

/* Whether a rule asks about nothing but a method and a path. */
static bool is_plain(const struct asb_node *rule)
{
    size_t known = !!asb_field_find(rule, "method") + !!asb_field_find(rule, "path");

    return rule->kind == ASB_NODE_MAPPING && known > 0 && rule->count == 2 * known;
}

static bool add_allowance(const struct place *place, const struct asb_node *wrapper)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer methods = {0};
    const struct asb_node *rule = asb_import_field(wrapper, "allow");
    const char *method = asb_import_text(place->importer, rule, "method");
    const char *path = asb_import_text(place->importer, rule, "path");

    if (!rule || !is_plain(rule) || !method || !path) {
        asb_import_note(place->importer, wrapper, STRICTER,
                        "a rule for %s is left out: only a method and a path can be checked",
                        place->host);
        return false;
    }
    spell_methods(method, &methods);
    return add_rule(place, wrapper, asb_import_built(place->importer, &methods), path);
}

/* A part that is one star becomes any number of parts. Our denial also covers all below it. */
static void spell_denied_path(const struct place *place, const char *path, struct asb_buffer *out)
{
    for (path += *path == '/'; *path; path += *path == '/') {
        size_t length = strcspn(path, "/");
        size_t literal = strcspn(path, "*/");

        asb_buffer_format(out, "/%.*s%s", (int)length, path,
                          length == 1 && *path == '*' ? "*" : "");
        if (strspn(path, "*") != length && literal < length &&
            (path[length] || literal + 1 < length))
            asb_import_note(place->importer, place->endpoint, LOOSER,
                            "in a denial for %s, a star within a name does not cross a slash",
                            place->host);
        path += length;
    }
}

static bool add_denial(const struct place *place, const struct asb_node *rule)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer record = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer target = {0};
    struct asb_importer *importer = place->importer;
    const char *method = asb_import_text(importer, rule, "method");
    const char *path = asb_import_text(importer, rule, "path");

    asb_import_note(importer, rule, STRICTER, "a denial for %s covers %s", place->host,
                    is_plain(rule) ? "every program, and all below its path"
                                   : "its method and path, whatever else it asks");
    asb_buffer_add_text(&target, place->host);
    spell_denied_path(place, path && path[strspn(path, "/*")] ? path : "", &target);
    asb_buffer_format(
        &record,
        "{\"id\": \"deny-%zu\", \"effect\": \"deny\", \"action\": \"http.request\", \"target\": ",
        importer->settings.of[ASB_KEY_RULES].count + 1);
    asb_text_json(&record, asb_import_built(importer, &target), target.length);
    if (method && strcmp(method, "*") != 0) {
        asb_buffer_add_text(&record, ", \"when\": {\"method\": [");
        spell_methods(method, &record);
        asb_buffer_add_text(&record, "]}");
    }
    asb_buffer_add_byte(&record, '}');
    return asb_import_add(importer, rule, ASB_KEY_RULES, asb_import_built(importer, &record),
                          LOOSER);
}

static bool add_preset(const struct place *place, const char *access, const char *path)
{
    static const char *const presets[][2] = {
        {"read-only", "\"GET\", \"HEAD\", \"OPTIONS\""},
        {"read-write", "\"GET\", \"HEAD\", \"OPTIONS\", \"POST\", \"PUT\", \"PATCH\""},
        {"full", "\"*\""},
    };

    for (size_t i = 0; i < ASB_COUNT(presets); i++)
        if (strcasecmp(access, presets[i][0]) == 0)
            return add_rule(place, place->endpoint, presets[i][1], path);
    asb_import_note(place->importer, place->endpoint, STRICTER,
                    "%s is left out: the access '%.40s' is not known", place->host, access);
    return false;
}

/* Returns whether any request can pass. */
static bool add_rules(const struct place *place)
{
    struct asb_importer *importer = place->importer;
    const struct asb_node *endpoint = place->endpoint;
    const char *protocol = asb_import_text(importer, endpoint, "protocol");
    const char *access = asb_import_text(importer, endpoint, "access");
    const char *path = asb_import_text(importer, endpoint, "path");
    const char *enforcement = asb_import_text(importer, endpoint, "enforcement");
    struct asb_items rules = asb_import_list(importer, endpoint, "rules", ASB_NODE_MAPPING);
    struct asb_items denials = asb_import_list(importer, endpoint, "deny_rules", ASB_NODE_MAPPING);
    bool tunnel = !protocol || strcasecmp(protocol, "tcp") == 0;
    bool full = access && strcasecmp(access, "full") == 0 && denials.count == 0;
    bool passes = false;

    if (tunnel && !access && !path && rules.count + denials.count == 0)
        return add_rule(place, endpoint, NULL, NULL);
    if (!tunnel && strcasecmp(protocol, "rest") != 0 && !full) {
        asb_import_note(importer, endpoint, STRICTER,
                        "%s is left out: %.20s messages cannot be checked", place->host, protocol);
        return false;
    }
    if (!full && (!enforcement || strcasecmp(enforcement, "enforce") != 0))
        asb_import_note(importer, endpoint, STRICTER,
                        "the rules for %s were only audited, and are now enforced", place->host);
    if (path && rules.count > 0)
        asb_import_note(importer, endpoint, LOOSER, "the rules for %s also apply outside \"%.80s\"",
                        place->host, path);
    for (size_t i = 0; i < denials.count; i++)
        add_denial(place, denials.nodes[i]);
    for (size_t i = 0; i < rules.count; i++)
        passes |= add_allowance(place, rules.nodes[i]);
    if (!access && rules.count == 0)
        asb_import_note(importer, endpoint, STRICTER, "%s is left out: it has no access or rules",
                        place->host);
    return access && rules.count == 0 ? add_preset(place, access, path) : passes;
}

static const char *spell_host(struct asb_importer *importer, const char *host, const char *port,
                              struct asb_buffer *out)
{
    bool bare_v6 = strchr(host, ':') && host[0] != '[';

    asb_buffer_truncate(out, 0);
    asb_buffer_format(out, "%s%s%s:%s", bare_v6 ? "[" : "", host + asb_text_starts(host, "**."),
                      bare_v6 ? "]" : "", port);
    return asb_import_built(importer, out);
}

static bool add_host(struct place place, const char *host, const char *port, enum asb_key_id id)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    place.host = spell_host(place.importer, host, port, &text);
    if (strcmp(host, "*") == 0) {
        asb_import_note(place.importer, place.endpoint, STRICTER,
                        "the host \"*\" is not valid there, and is left out");
        return false;
    }
    if (!asb_import_fits(place.importer, place.endpoint, id, place.host, STRICTER) ||
        !add_rules(&place))
        return false;
    if (asb_text_starts(host, "*."))
        asb_import_note(place.importer, place.endpoint, LOOSER,
                        "\"%.80s\" now matches any depth, not just one label", host);
    return asb_import_add(place.importer, place.endpoint, id, place.host, STRICTER);
}

static void add_port(struct place place, const char *port)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    struct asb_importer *importer = place.importer;
    const char *host = asb_import_text(importer, place.endpoint, "host");
    struct asb_items ranges =
        asb_import_list(importer, place.endpoint, "allowed_ips", ASB_NODE_SCALAR);

    if (!host && ranges.count == 0)
        asb_import_note(importer, place.endpoint, STRICTER, "an endpoint with no host is left out");
    if (host && !add_host(place, host, port, ASB_KEY_ALLOWED_DOMAINS))
        return;
    for (size_t i = 0; i < ranges.count; i++) {
        const char *range = ranges.nodes[i]->text;

        if (host)
            asb_import_add(importer, ranges.nodes[i], ASB_KEY_PRIVATE_ADDRESSES,
                           spell_host(importer, range, port, &text), STRICTER);
        else
            add_host(place, range, port, ASB_KEY_ALLOWED_ADDRESSES);
    }
    if (ranges.count > 0)
        asb_import_note(
            importer, ranges.nodes[0], LOOSER,
            "allowed_ips: any allowed name may resolve to these, and each to public addresses too");
}

static void read_endpoint(struct place place)
{
    static const struct asb_import_key keys[] = {
        {"host"},
        {"port"},
        {"ports"},
        {"path"},
        {"protocol"},
        {"enforcement"},
        {"access"},
        {"rules"},
        {"deny_rules"},
        {"allowed_ips"},
        {"allow_encoded_slash"},
        {"allow_uninspected_credentials"},
        {"signing_service"},
        {"signing_region"},
        {"tls", .difference = IGNORED, .text = "TLS is ended wherever a rule needs it"},
        {"websocket_credential_rewrite", NO_REWRITE},
        {"request_body_credential_rewrite", NO_REWRITE},
        {"credential_signing", NO_SIGNING},
        {"credential_binding", .difference = STRICTER, .text = "write it as network.credentials"},
        {"persisted_queries", .difference = LOOSER, .text = "queries are not read"},
        {"graphql_persisted_queries"},
        {"graphql_max_body_bytes", .difference = LOOSER, .text = "see network.max_payload_bytes"},
        {"mcp", .difference = LOOSER, .text = "messages are not read"},
        {"json_rpc", .difference = LOOSER, .text = "messages are not read"},
        {0},
    };
    struct asb_importer *importer = place.importer;
    struct asb_items ports = asb_import_list(importer, place.endpoint, "ports", ASB_NODE_SCALAR);
    const char *port = asb_import_text(importer, place.endpoint, "port");

    asb_import_keys(importer, place.endpoint, "an endpoint", keys);
    for (size_t i = 0; i < ports.count; i++)
        add_port(place, ports.nodes[i]->text);
    if (ports.count == 0 && port)
        add_port(place, port);
    else if (ports.count == 0)
        asb_import_note(importer, place.endpoint, STRICTER, "an endpoint with no port is left out");
}

static void read_network_policy(struct asb_importer *importer, const struct asb_node *word,
                                const struct asb_node *policy)
{
    static const struct asb_import_key keys[] = {{"name"}, {"binaries"}, {"endpoints"}, {0}};
    static const struct asb_import_key binary_keys[] = {{"path"}, {"harness"}, {0}};
    ASB_AUTO(asb_buffer_release) struct asb_buffer paths = {0};
    struct asb_items binaries = asb_import_list(importer, policy, "binaries", ASB_NODE_MAPPING);
    struct asb_items endpoints = asb_import_list(importer, policy, "endpoints", ASB_NODE_MAPPING);

    asb_import_keys(importer, policy, "a network policy", keys);
    for (size_t i = 0; i < binaries.count; i++) {
        asb_import_keys(importer, binaries.nodes[i], "a binary", binary_keys);
        asb_json_text(&paths, NULL, asb_import_text(importer, binaries.nodes[i], "path"));
    }
    if (paths.length == 0) {
        asb_import_note(importer, word, STRICTER, "'%.60s' is left out: it names no binaries",
                        word->text);
        return;
    }
    asb_import_note(
        importer, binaries.nodes[0], STRICTER,
        "binaries: only the program that connects counts, not its ancestors; check that "
        "each path is right for this host");
    for (size_t i = 0; i < endpoints.count; i++)
        read_endpoint(
            (struct place){importer, endpoints.nodes[i], NULL, asb_import_built(importer, &paths)});
}

static void read_network(struct asb_importer *importer, const struct asb_node *section)
{
    const struct asb_setting *of = importer->settings.of;

    if (section->kind != ASB_NODE_MAPPING) {
        asb_import_keys(importer, section, "network_policies", NULL);
        return;
    }
    for (size_t i = 0; i < section->count; i += 2)
        read_network_policy(importer, section->children[i], section->children[i + 1]);
    if (of[ASB_KEY_ALLOWED_DOMAINS].count + of[ASB_KEY_ALLOWED_ADDRESSES].count == 0)
        return;
    asb_import_open(importer, section, ASB_KEY_ALLOWED_DOMAINS);
    asb_import_add(importer, section, ASB_KEY_ALLOW_NETWORK, "true", STRICTER);
    asb_import_note(importer, section, STRICTER,
                    "providers are not part of a policy; write their keys as network.credentials");
    asb_import_note(importer, section, LOOSER,
                    "a binary is known by its path alone, unless you add its sha256; and a path "
                    "with an encoded slash passes if the rules allow both readings of it");
}

void asb_import_openshell(struct asb_importer *importer)
{
    static const struct asb_import_key keys[] = {
        {"version"},
        {"filesystem_policy", read_files},
        {"network_policies", read_network},
        {"landlock", .difference = IGNORED, .text = "Landlock is always required"},
        {"process", .difference = LOOSER, .text = "the command runs as the user who starts it"},
        {"network_middlewares", .difference = LOOSER, .text = "no middleware sees the traffic"},
        {0},
    };
    const struct asb_node *root = importer->root;
    const char *version = asb_import_text(importer, root, "version");

    if (importer->status == 0 && (!version || strcmp(version, "1") != 0))
        importer->status = asb_fail_at(importer->error, root->origin,
                                       "this is not an OpenShell policy with 'version: 1'");
    asb_import_keys(importer, root, "the policy", keys);
    asb_import_note(
        importer, root, LOOSER,
        "there is no image: the host's system folders and toolchains can be read, and a "
        "private /tmp written, whether or not they were listed");
    asb_import_note(importer, root, STRICTER,
                    "the default policy denies .env files and private keys, and protects hooks and "
                    "settings that run code");
}
