/*
 * The hashes of a server's tool definitions as they were first seen, kept in the state folder. A
 * definition that differs is noted beside its pin until the user accepts it.
 */
#pragma once

#include "base/list.h"
#include "base/state.h"

#include <jansson.h>

#define ASB_PINS_ID_SIZE 17
#define ASB_PINS_MAX 4096

struct asb_pins {
    int folder;
    char id[ASB_PINS_ID_SIZE]; /* of the server */
    int lock;                  /* held from asb_pins_load() to asb_pins_save(); else -1 */
    json_t *tools;
    bool altered;
};

/* Release the pins even if this fails. */
ASB_MUST_CHECK int asb_pins_open(struct asb_pins *pins, const struct asb_state *state,
                                 const char *id, struct asb_error *error);

/* Reads them afresh, and keeps other proxies out until they are saved. */
ASB_MUST_CHECK int asb_pins_load(struct asb_pins *pins, struct asb_error *error);
ASB_MUST_CHECK int asb_pins_save(struct asb_pins *pins, struct asb_error *error);

/* Between those two: pins a new tool, and returns whether the definition is the pinned one. */
bool asb_pins_check(struct asb_pins *pins, const char *tool, const char *sha256);

/* Likewise: pins the changes that were seen, and adds their tools' names. */
ASB_MUST_CHECK int asb_pins_accept(struct asb_pins *pins, struct asb_list *tools);

bool asb_pins_differ(const struct asb_pins *pins, const char *tool);

void asb_pins_release(struct asb_pins *pins);
