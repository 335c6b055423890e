/* The compiled `allow_network` and `network`. Texts last as long as the policy. */
#pragma once

#include "policy/hosts.h"
#include "policy/policy.h"

#define ASB_CREDENTIALS_MAX 64
#define ASB_PUBLISH_MAX 64

struct asb_ports {
    struct asb_port_range {
        const char *text;
        struct asb_origin origin;
        uint16_t first;
        uint16_t last;
    } * ranges;
    size_t count;
};

struct asb_protocol {
    const char *name;
    const char *sniffed[3]; /* the names by which an enforcement point reports it */
    uint16_t ports[5];      /* well known; ends with 0 */
};

struct asb_blocked_protocol {
    const char *text;
    struct asb_origin origin;
    const struct asb_protocol *protocol;
};

struct asb_binary {
    const char *path;   /* a glob over the real path; NULL for any */
    const char *sha256; /* hex, in either case; NULL for any */
    char *place;        /* `path` with "~" and links resolved */
};

/* One entry of network.rules. An empty list is one that was left out, and restricts nothing. */
struct asb_request_rule {
    struct asb_host_pattern host;
    struct asb_list methods;
    struct asb_list paths; /* the last that matches decides; "!" excepts */
    struct asb_binary *binaries;
    size_t binary_count;
};

/* Exactly one of the three sources is set. */
struct asb_credential {
    const char *env; /* the variable that holds the placeholder */
    struct asb_origin origin;
    struct asb_hosts hosts;
    const char *from_env;    /* `env` itself unless another source was given */
    const char *found;       /* if not NULL, the value of `from_env`: see policy->tokens */
    const char *file;        /* absolute */
    struct asb_list command; /* argv. Run it from home: the sandbox can write the workspace. */
    const char *header;      /* NULL for the usual ones */
    bool allow_http;
};

struct asb_pinned_host {
    struct asb_host_pattern name;
    char address[ASB_IP_TEXT_SIZE];
};

struct asb_host_socket {
    const char *text;
    struct asb_origin origin;
    const char *variable; /* its name, if `text` is "$NAME": pass that variable on */
    char *path;           /* without links, or "@name"; NULL if the variable is not set */
};

struct asb_publication {
    struct asb_origin origin;
    uint16_t host_port; /* on the host's loopback */
    uint16_t port;      /* in the sandbox */
};

enum asb_budget {
    ASB_BUDGET_REQUESTS_PER_MINUTE,
    ASB_BUDGET_PAYLOAD_BYTES,
    ASB_BUDGET_CONNECTIONS,
    ASB_BUDGET_COUNT,
};

struct asb_network {
    bool allowed; /* if not, nothing below allows anything */

    struct asb_hosts allowed_domains;
    struct asb_hosts denied_domains;
    struct asb_hosts allowed_addresses;
    struct asb_hosts private_addresses; /* which allowed names may resolve to; or such names */
    struct asb_hosts denied_addresses;
    struct asb_hosts quiet_domains; /* to be refused these for not being listed is no finding */
    struct asb_ports allowed_ports;
    struct asb_ports host_ports;
    struct asb_limit budgets[ASB_BUDGET_COUNT];

    const char *ca_file; /* absolute, or NULL */
    /* [http://]HOST[:PORT]; "none" for no proxy; NULL for whatever the environment says. */
    const char *proxy;
    char *no_proxy; /* parted by commas; NULL for whatever the environment says */

    struct asb_blocked_protocol *blocked_protocols;
    size_t blocked_protocol_count;
    struct asb_request_rule *rules;
    size_t rule_count;
    struct asb_credential *credentials;
    size_t credential_count;
    struct asb_pinned_host *hosts;
    size_t host_count;
    struct asb_host_socket *host_sockets;
    size_t host_socket_count;
    struct asb_publication *publish; /* empty unless `allowed` */
    size_t publish_count;
};

/* The last range that holds `port`, or NULL. */
const struct asb_port_range *asb_ports_match(const struct asb_ports *ports, uint16_t port);

/* The address that network.hosts gives a name, or NULL. */
const char *asb_network_pinned_address(const struct asb_network *network, const char *name);

/* Whether the credential is meant for `host`, a name or an address, on `port`. */
bool asb_credential_covers(const struct asb_credential *credential, const char *host,
                           uint16_t port);
