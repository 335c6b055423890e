/* The settings of Anthropic's sandbox runtime, as of 0.0.78. */
#include "policy/importer.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

#include <string.h>

#define LOOSER ASB_DIFFERENCE_LOOSER
#define STRICTER ASB_DIFFERENCE_STRICTER
#define IGNORED ASB_DIFFERENCE_IGNORED
#define OTHER_SYSTEM .difference = IGNORED, .text = "it is for another operating system"
#define OWN_TOOLS .difference = IGNORED, .text = "it sets up srt itself"
#define OWN_PROXY .difference = LOOSER, .text = "your own proxy is not used, so it filters nothing"
#define PARTIAL .difference = STRICTER, .text = "the whole value is hidden, not a part of it"

static void add_all(struct asb_importer *importer, const struct asb_node *section, const char *name,
                    enum asb_key_id id, enum asb_difference loss)
{
    struct asb_items items = asb_import_list(importer, section, name, ASB_NODE_SCALAR);

    for (size_t i = 0; i < items.count; i++) {
        if (items.nodes[i]->text[0] == '!')
            asb_import_note(importer, items.nodes[i], IGNORED, "\"%.80s\" in %s matches nothing",
                            items.nodes[i]->text, name);
        else
            asb_import_add(importer, items.nodes[i], id, items.nodes[i]->text, loss);
    }
}

static void read_proxy(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {{"http"}, {"https"}, {"noProxy"}, {0}};
    ASB_AUTO(asb_buffer_release) struct asb_buffer name = {0};
    const char *http = asb_import_text(importer, section, "http");
    const char *https = asb_import_text(importer, section, "https");
    const char *exempt = asb_import_text(importer, section, "noProxy");

    asb_import_keys(importer, section, "parentProxy", keys);
    if (http || https)
        asb_import_add(importer, section, ASB_KEY_PROXY, https ? https : http, LOOSER);
    if (http && https && strcmp(http, https) != 0)
        asb_import_note(importer, section, LOOSER,
                        "parentProxy: plain HTTP goes through the proxy for HTTPS, not its own");
    while (exempt && *(exempt += strspn(exempt, ", "))) {
        size_t length = strcspn(exempt, ", ");

        asb_buffer_truncate(&name, 0);
        asb_buffer_add(&name, exempt, length);
        asb_import_add(importer, section, ASB_KEY_NO_PROXY, asb_import_built(importer, &name),
                       STRICTER);
        exempt += length;
    }
}

static void read_tls(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {
        {"caCertPath", .difference = IGNORED, .text = "each run makes a CA of its own"},
        {"caKeyPath"},
        {"excludeDomains", .difference = IGNORED,
         .text = "TLS is ended only where a rule needs it"},
        {"extraCaCertPaths"},
        {0},
    };
    struct asb_items files =
        asb_import_list(importer, section, "extraCaCertPaths", ASB_NODE_SCALAR);

    asb_import_keys(importer, section, "tlsTerminate", keys);
    if (files.count > 0)
        asb_import_add(importer, files.nodes[0], ASB_KEY_CA_FILE, files.nodes[0]->text, STRICTER);
    if (files.count > 1)
        asb_import_note(importer, files.nodes[1], STRICTER,
                        "extraCaCertPaths: only the first is trusted; join them in one file");
}

static void read_network(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {
        {"allowedDomains"},
        {"deniedDomains"},
        {"deniedResolvedAddresses"},
        {"allowUnixSockets"},
        {"parentProxy", read_proxy},
        {"tlsTerminate", read_tls},
        {"strictAllowlist"},
        {"deniedDomainReasons", .difference = IGNORED, .text = "a refusal names its line instead"},
        {"allowAllUnixSockets", .difference = STRICTER,
         .text = "name each in network.host_sockets"},
        {"allowLocalBinding", .difference = IGNORED,
         .text = "a run may always listen on its own loopback; see network.publish"},
        {"allowMachLookup", OTHER_SYSTEM},
        {"httpProxyPort", OWN_PROXY},
        {"socksProxyPort", OWN_PROXY},
        {"mitmProxy", OWN_PROXY},
        {"filterRequest", .difference = LOOSER, .text = "write it as network.rules"},
        {0},
    };
    const struct asb_setting *of = importer->settings.of;

    asb_import_keys(importer, section, "network", keys);
    add_all(importer, section, "allowedDomains", ASB_KEY_ALLOWED_DOMAINS, STRICTER);
    add_all(importer, section, "deniedDomains", ASB_KEY_DENIED_DOMAINS, LOOSER);
    add_all(importer, section, "deniedResolvedAddresses", ASB_KEY_DENIED_ADDRESSES, LOOSER);
    add_all(importer, section, "allowUnixSockets", ASB_KEY_HOST_SOCKETS, STRICTER);
    for (size_t i = 0; i < of[ASB_KEY_ALLOWED_DOMAINS].count; i++)
        if (strcmp(of[ASB_KEY_ALLOWED_DOMAINS].entries[i].text, "*") == 0)
            asb_import_note(importer, section, LOOSER,
                            "allowedDomains: srt refuses \"*\", which here allows any public host");
    if (of[ASB_KEY_HOST_SOCKETS].count > 0)
        asb_import_note(
            importer, asb_import_field(section, "allowUnixSockets"), LOOSER,
            "allowUnixSockets: srt ignores this on Linux, and here they can be reached");
    if (of[ASB_KEY_ALLOWED_DOMAINS].count > 0)
        asb_import_note(
            importer, section, STRICTER,
            "a name that resolves to a private address needs network.private_addresses");
    if (of[ASB_KEY_ALLOWED_DOMAINS].count + of[ASB_KEY_HOST_SOCKETS].count > 0) {
        asb_import_open(importer, section, ASB_KEY_ALLOWED_DOMAINS);
        asb_import_add(importer, section, ASB_KEY_ALLOW_NETWORK, "true", STRICTER);
    }
}

static bool is_on_host(const char *path)
{
    return path[0] == '/' || path[0] == '~';
}

/* A relative path starts at the working folder, where ours with no slash would match at any depth.
 */
static void add_path(struct asb_importer *importer, const struct asb_node *node, enum asb_key_id id)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    const char *path = node->text;
    bool denies = asb_key(id)->adds;

    if (strcmp(path, ".") == 0 || strcmp(path, "./") == 0)
        path = "**";
    else if (!is_on_host(path) && !asb_text_starts(path, "./") && !asb_text_starts(path, "**/"))
        asb_buffer_add_text(&text, "./");
    asb_buffer_add_text(&text, path);
    if (!asb_import_add(importer, node, id, asb_import_built(importer, &text),
                        denies ? LOOSER : STRICTER))
        return;
    if (id == ASB_KEY_ALLOWED_PATHS_WRITE && strpbrk(node->text, "*?["))
        asb_import_note(importer, node, LOOSER,
                        "allowWrite: srt skips \"%.80s\" on Linux, and here it applies", path);
    if (denies && is_on_host(path) && asb_path_name(path)[0] != '.')
        asb_import_note(importer, node, LOOSER,
                        "\"%.80s\" does not cover a workspace or toolchain that lies within it, or "
                        "the few system files that programs need to start",
                        path);
}

static void add_paths(struct asb_importer *importer, const struct asb_node *section,
                      const char *name, enum asb_key_id id)
{
    struct asb_items items = asb_import_list(importer, section, name, ASB_NODE_SCALAR);

    for (size_t i = 0; i < items.count; i++)
        add_path(importer, items.nodes[i], id);
}

/* What may be written may be read, and the workspace needs no more than "**". */
static void add_readable(struct asb_importer *importer, const struct asb_node *section,
                         const char *name)
{
    struct asb_items items = asb_import_list(importer, section, name, ASB_NODE_SCALAR);

    for (size_t i = 0; i < items.count; i++) {
        if (!is_on_host(items.nodes[i]->text) && !strstr(items.nodes[i]->text, ".."))
            continue;
        asb_import_add(importer, section, ASB_KEY_ALLOWED_PATHS_READ, "**", STRICTER);
        add_path(importer, items.nodes[i], ASB_KEY_ALLOWED_PATHS_READ);
    }
}

static void read_files(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {
        {"denyRead"},
        {"allowRead", .difference = STRICTER,
         .text = "here a denial wins; lift one with a ! entry"},
        {"allowWrite"},
        {"denyWrite"},
        {"allowGitConfig", .difference = STRICTER, .text = "only harmless git settings can change"},
        {"disabled", .difference = STRICTER, .text = "files are always confined"},
        {0},
    };

    asb_import_keys(importer, section, "filesystem", keys);
    add_readable(importer, section, "allowRead");
    add_readable(importer, section, "allowWrite");
    add_paths(importer, section, "allowWrite", ASB_KEY_ALLOWED_PATHS_WRITE);
    add_paths(importer, section, "denyRead", ASB_KEY_DENIED_PATHS);
    add_paths(importer, section, "denyWrite", ASB_KEY_PROTECTED_PATHS);
    if (importer->settings.of[ASB_KEY_ALLOWED_PATHS_WRITE].count == 0)
        return;
    /* The default policy protects the rest of what srt always does. */
    asb_import_add(importer, section, ASB_KEY_PROTECTED_PATHS, ".ripgreprc", LOOSER);
    if (!asb_import_flag(importer, section, "allowGitConfig"))
        asb_import_note(importer, section, LOOSER,
                        "harmless git settings may be written to .git/config");
    asb_import_note(importer, section, LOOSER,
                    "editors' and shells' settings are not protected inside dependency folders");
}

static const struct asb_import_key secret_keys[] = {
    {"name"},
    {"path"},
    {"mode"},
    {"injectHosts"},
    {"extract", PARTIAL},
    {"decode", PARTIAL},
    {"onExtractNoMatch"},
    {"maskClaims"},
    {"maskDuplicates"},
    {0},
};

static const char *required_text(struct asb_importer *importer, const struct asb_node *secret,
                                 const char *name)
{
    const char *text = asb_import_text(importer, secret, name);

    if (!text && importer->status == 0)
        importer->status =
            asb_fail_at(importer->error, secret->origin, "this credential needs '%s'", name);
    return text;
}

static bool masks(struct asb_importer *importer, const struct asb_node *secret)
{
    const char *mode = asb_import_text(importer, secret, "mode");

    return mode && strcasecmp(mode, "mask") == 0;
}

static void read_variable(struct asb_importer *importer, const struct asb_node *secret,
                          bool cleartext)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer record = {0};
    const struct asb_node *network = asb_import_field(importer->root, "network");
    const char *name = required_text(importer, secret, "name");
    struct asb_items hosts =
        asb_import_field(secret, "injectHosts")
            ? asb_import_list(importer, secret, "injectHosts", ASB_NODE_SCALAR)
            : asb_import_list(importer, network, "allowedDomains", ASB_NODE_SCALAR);

    asb_import_keys(importer, secret, "envVars", secret_keys);
    if (!name)
        return;
    asb_buffer_add_text(&record, "{\"env\": ");
    asb_text_json(&record, name, strlen(name));
    asb_buffer_add_text(&record, ", \"hosts\": [");
    for (size_t i = 0; i < hosts.count; i++)
        asb_json_text(&record, NULL, hosts.nodes[i]->text);
    asb_buffer_add_text(&record, cleartext ? "], \"allow_http\": true}" : "]}");
    if (!masks(importer, secret) || !asb_import_add(importer, secret, ASB_KEY_CREDENTIALS,
                                                    asb_import_built(importer, &record), STRICTER))
        asb_import_note(importer, secret, LOOSER,
                        "%.80s is withheld only if it looks like a secret; else unset it first",
                        name);
}

static void read_credentials(struct asb_importer *importer, const struct asb_node *section)
{
    static const struct asb_import_key keys[] = {
        {"files"},
        {"envVars"},
        {"allowPlaintextInject"},
        {"awsPairs", .difference = STRICTER, .text = "requests are not signed anew"},
        {"sigv4", .difference = STRICTER, .text = "requests are not signed anew"},
        {0},
    };
    struct asb_items files = asb_import_list(importer, section, "files", ASB_NODE_MAPPING);
    struct asb_items variables = asb_import_list(importer, section, "envVars", ASB_NODE_MAPPING);

    asb_import_keys(importer, section, "credentials", keys);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = required_text(importer, files.nodes[i], "path");

        asb_import_keys(importer, files.nodes[i], "files", secret_keys);
        if (path)
            add_path(importer, asb_import_field(files.nodes[i], "path"), ASB_KEY_DENIED_PATHS);
        if (path && masks(importer, files.nodes[i]))
            asb_import_note(
                importer, files.nodes[i], STRICTER,
                "\"%.80s\" is denied, not masked; network.credentials can read it into a variable",
                path);
    }
    for (size_t i = 0; i < variables.count; i++)
        read_variable(importer, variables.nodes[i],
                      asb_import_flag(importer, section, "allowPlaintextInject"));
}

void asb_import_srt(struct asb_importer *importer)
{
    static const struct asb_import_key keys[] = {
        {"network", read_network},
        {"filesystem", read_files},
        {"credentials", read_credentials},
        {"$schema"},
        {"ignoreViolations", .difference = IGNORED, .text = "every refusal is recorded"},
        {"enableWeakerNestedSandbox", .difference = IGNORED, .text = "containers need no setting"},
        {"enableWeakerNetworkIsolation", OTHER_SYSTEM},
        {"allowAppleEvents", OTHER_SYSTEM},
        {"allowPty", OTHER_SYSTEM},
        {"windows", OTHER_SYSTEM},
        {"ripgrep", OWN_TOOLS},
        {"mandatoryDenySearchDepth", .difference = IGNORED,
         .text = "protection holds at any depth"},
        {"seccomp", OWN_TOOLS},
        {"bwrapPath", OWN_TOOLS},
        {"socatPath", OWN_TOOLS},
        {"javaAgentJarPath", OWN_TOOLS},
        {"git", OWN_TOOLS},
        {0},
    };
    const struct asb_node *root = importer->root;

    if (!asb_field_find(root, "network") && !asb_field_find(root, "filesystem")) {
        importer->status =
            asb_fail_at(importer->error, root->origin,
                        "these are not srt's settings, which have 'network' and 'filesystem'");
        return;
    }
    asb_import_open(importer, root, ASB_KEY_ALLOWED_PATHS_WRITE);
    asb_import_keys(importer, root, "the settings", keys);
    asb_import_note(importer, root, STRICTER,
                    "srt reads the whole host; here only the workspace, the system, toolchains and "
                    "allowed_paths_read, and never .env files, private keys or secret variables");
}
