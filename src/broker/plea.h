/*
 * How a broker asks the keeper's network desk for a connection. It sends a plea on the channel
 * that all jails share, with one end of a new socket pair, on which the rest is said:
 *
 *   desk:   an int: 0, the negative errno that connect(2) is to fail with, or ASB_PLEA_HASH
 *   broker: after a 0, one byte with the far end of the caller's connection attached
 */
#pragma once

#include "crypto/sha256.h"

#include <limits.h>
#include <stdint.h>

/* The sandbox's name server. Its port 53 is the desk, whatever the host has there. */
#define ASB_RESOLVER_ADDRESS "127.0.0.53"
#define ASB_RESOLVER_PORT 53

/*
 * The folder of scratch that holds the files below, which stand in for the host's. The sandbox can
 * change them, and misleads only itself: nothing else reads them.
 */
#define ASB_SCRATCH_NETWORK "home/.agent-sandbox-network"
#define ASB_NETWORK_RESOLVER_FILE "resolv.conf"
#define ASB_NETWORK_HOSTS_FILE "hosts"
#define ASB_NETWORK_BUNDLE_FILE "ca-bundle.crt"

static inline bool asb_names_unix_socket(const char *target)
{
    return target[0] == '/' || target[0] == '@';
}

enum {
    ASB_PLEA_HASH = 1 /* plead again, with `program_sha256` */
};

struct asb_plea {
    int32_t jail;
    int32_t pid;
    uint32_t facts;
    uint16_t port;
    bool hashed;           /* it was tried: the hash is empty if the program cannot be read */
    char target[PATH_MAX]; /* an address, or the name of a Unix socket */
    char program[PATH_MAX];
    char program_sha256[ASB_SHA256_HEX_SIZE];
};
