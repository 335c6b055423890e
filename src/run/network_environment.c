/* What programs in the sandbox are told of the network: variables, and files in scratch. */
#include "run/network_desk.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/stand_in.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

/* What the run trusts beyond the public CAs, for programs that add to a list of their own. */
#define EXTRA_FILE "ca-extra.crt"

enum {
    HOST_FILE_BYTES = 8 << 20
};

/* Each replaces a program's list of CAs. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE", /* OpenSSL, and so Python and Ruby; Go, rustls and uv read it too */
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "HTTPLIB2_CA_CERTS",
    "CONDA_SSL_VERIFY",
    "NPM_CONFIG_CAFILE",
    "CARGO_HTTP_CAINFO",
    "BUNDLE_SSL_CA_CERT",
    "COMPOSER_CAFILE",
    "HEX_CACERTS_PATH",
    "PERL_LWP_SSL_CA_FILE",
    "NIX_SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    NULL,
};

static const char *const extra_variables[] = {"NODE_EXTRA_CA_CERTS", "DENO_CERT", NULL};

static const char *const proxy_variables[] = {"http_proxy", "HTTP_PROXY", "https_proxy",
                                              "HTTPS_PROXY", NULL};

static const char *const exception_variables[] = {"no_proxy", "NO_PROXY", NULL};

static void remove_entry(struct asb_list *environment, size_t at)
{
    free(environment->items[at]);
    memmove((void *)&environment->items[at], (void *)&environment->items[at + 1],
            (environment->count-- - at) * sizeof *environment->items);
}

static int set(struct asb_list *environment, const char *name, const char *value)
{
    for (size_t i = environment->count; i-- > 0;)
        if (asb_text_starts(environment->items[i], name) &&
            environment->items[i][strlen(name)] == '=')
            remove_entry(environment, i);
    return asb_list_format(environment, "%s=%s", name, value);
}

static int set_each(struct asb_list *environment, const char *const *names, const char *value)
{
    int result = 0;

    for (; result == 0 && *names; names++)
        result = set(environment, *names, value);
    return result;
}

static int name_file(const struct asb_desk *desk, struct asb_list *environment,
                     const char *const *names, const char *file)
{
    char path[PATH_MAX];
    int result = asb_path_join(path, asb_desk_context(desk)->layout->scratch, ASB_SCRATCH_NETWORK);

    if (result == 0)
        result = asb_path_join(path, path, file);
    return result < 0 ? result : set_each(environment, names, path);
}

static int place_holders(const struct asb_credentials *credentials, struct asb_list *environment)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < credentials->values.count; i++) {
        /* The same value often goes by a second name, or is part of a URL. */
        for (size_t at = environment->count; at-- > 0;)
            if (strstr(strchrnul(environment->items[at], '='), credentials->values.items[i]))
                remove_entry(environment, at);
        result =
            set(environment, credentials->variables.items[i], credentials->placeholders.items[i]);
    }
    return result;
}

int asb_network_environment(const struct asb_desk *desk, struct asb_list *environment)
{
    char proxy[sizeof "http://" ASB_PROXY_ADDRESS ":65535"];

    if (!desk)
        return 0;
    /* The desk's own policy is its thread's to change. */
    const struct asb_network *rules = desk->setup.enforcer->context.policy->network;
    int result = place_holders(desk->setup.credentials, environment);

    for (size_t i = 0; result == 0 && i < rules->host_socket_count; i++)
        if (rules->host_sockets[i].variable && rules->host_sockets[i].path)
            result = set(environment, rules->host_sockets[i].variable, rules->host_sockets[i].path);
    snprintf(proxy, sizeof proxy, "http://" ASB_PROXY_ADDRESS ":%d", ASB_PROXY_PORT);
    if (result == 0)
        result = set_each(environment, proxy_variables, proxy);
    if (result == 0)
        result = set_each(environment, exception_variables,
                          "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1");
    if (result == 0)
        result = name_file(desk, environment, bundle_variables, ASB_NETWORK_BUNDLE_FILE);
    return result < 0 ? result : name_file(desk, environment, extra_variables, EXTRA_FILE);
}

/* Whatever is at `path`, this does not wait for it. */
static int read_host_file(const char *path, struct asb_buffer *out)
{
    ASB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    out->limit = HOST_FILE_BYTES;
    return asb_read_all(fd, out);
}

/* A PEM file may hold a private key too, so only its certificates are copied. */
static bool add_certificates(struct asb_buffer *out, const char *path)
{
    static const char first[] = "-----BEGIN CERTIFICATE-----";
    static const char last[] = "-----END CERTIFICATE-----";
    ASB_AUTO(asb_buffer_release) struct asb_buffer file = {0};

    if (!path || read_host_file(path, &file) < 0)
        return false;
    for (const char *at = asb_buffer_text(&file); (at = strstr(at, first)); at++) {
        const char *end = strchr(at + strlen(first), '-');

        if (end && asb_text_starts(end, last)) {
            asb_buffer_add(out, at, (size_t)(end - at) + strlen(last));
            asb_buffer_add_byte(out, '\n');
        }
    }
    return true;
}

/* What the user's programs trust outside, they go on trusting in a tunnel. */
static int add_users_certificates(struct asb_buffer *out, const char *const *names,
                                  struct asb_list *done)
{
    for (; *names; names++) {
        const char *path = getenv(*names);

        if (!path || asb_text_among(path, asb_system_bundles()) || asb_list_has(done, path))
            continue;
        add_certificates(out, path);
        if (asb_list_add(done, path) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int write_file(int folder, const char *name, const struct asb_buffer *text)
{
    int result = asb_buffer_status(text);

    return result < 0 ? result : asb_replace_file(folder, name, text->data, text->length, 0644);
}

static int write_bundles(const struct asb_desk *desk, int folder, const char *certificate)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer bundle = {0};
    ASB_AUTO(asb_list_release) struct asb_list done = {0};

    asb_buffer_add_text(&bundle, certificate);
    add_certificates(&bundle, asb_desk_routes(desk)->ca_file);
    int result = add_users_certificates(&bundle, extra_variables, &done);
    if (result == 0)
        result = write_file(folder, EXTRA_FILE, &bundle);
    if (result == 0)
        result = add_users_certificates(&bundle, bundle_variables, &done);
    for (const char *const *path = asb_system_bundles(); *path; path++)
        if (add_certificates(&bundle, *path))
            break;
    return result < 0 ? result : write_file(folder, ASB_NETWORK_BUNDLE_FILE, &bundle);
}

/* "use-vc" has lookups made over TCP, which is captured on every host and tells who is asking. */
static int write_resolver_files(const struct asb_desk *desk, int folder)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer resolver = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer hosts = {0};
    struct utsname host = {0};

    if (asb_desk_context(desk)->policy->mode != ASB_MODE_AUDIT ||
        read_host_file("/etc/resolv.conf", &resolver) < 0)
        asb_buffer_add_text(&resolver, "nameserver " ASB_RESOLVER_ADDRESS);
    asb_buffer_add_text(&resolver, "\nsearch .\noptions use-vc ndots:1\n");
    uname(&host);
    asb_buffer_format(&hosts, "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n");
    asb_buffer_format(&hosts, "127.0.0.1 %s\n", host.nodename);

    int result = write_file(folder, ASB_NETWORK_RESOLVER_FILE, &resolver);
    return result < 0 ? result : write_file(folder, ASB_NETWORK_HOSTS_FILE, &hosts);
}

int asb_desk_furnish(const struct asb_desk *desk, const char *certificate, struct asb_error *error)
{
    char path[PATH_MAX];
    int result = asb_path_join(path, asb_desk_context(desk)->layout->scratch, ASB_SCRATCH_NETWORK);

    if (result == 0 && mkdir(path, 0700) < 0)
        result = -errno;
    ASB_AUTO_CLOSE int folder =
        result < 0 ? result : asb_open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    result = folder < 0 ? folder : write_resolver_files(desk, folder);
    if (result == 0)
        result = write_bundles(desk, folder, certificate);
    return result < 0 ? asb_fail_system(error, result, "cannot furnish %s", path) : 0;
}
