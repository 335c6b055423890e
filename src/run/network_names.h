/* The names that the sandbox has looked up, and the synthetic addresses that stand for them. */
#pragma once

#include "base/list.h"
#include "base/map.h"

#include <stdint.h>

/* An address keeps its meaning for the whole run, so none is used twice. */
#define ASB_NAMES_MAX 65536

/* The number of the address that stands for the proxy itself, and its text. */
#define ASB_NAME_OF_PROXY 1
#define ASB_PROXY_ADDRESS "198.18.0.1"

/* Set `numbers.value_size` to that of an int in a zeroed one, and it is ready. */
struct asb_names {
    struct asb_map numbers;
    struct asb_list list;

    /* A resolver asks for A and AAAA, and may ask again; that is one lookup. */
    struct asb_recent_lookup {
        char name[256];
        int32_t pid;
        int32_t revision;
        int64_t time;
        bool allowed;
    } recent[16];
    size_t next_recent;
};

/* Writes the IPv6 address for `name`, which ends with its IPv4 address. -ENOSPC past the limit. */
ASB_MUST_CHECK int asb_names_address(struct asb_names *names, const char *name,
                                     uint8_t address[16]);

/* The name behind a number from asb_synthetic_number(), or NULL. */
const char *asb_names_find(const struct asb_names *names, int number);

void asb_names_release(struct asb_names *names);
