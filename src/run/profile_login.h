/*
 * The part of a kept home that all workspaces share: named fields of JSON files, so that nothing
 * rides along. It is stored as {"format", "workspace": the last to change it, "files": {PATH:
 * {FIELD: VALUE}}}.
 */
#pragma once

#include "policy/furnishings.h"

#include <jansson.h>

#define ASB_LOGIN_FILE_BYTES_MAX ((size_t)4 << 20)
#define ASB_LOGIN_FIELD_BYTES_MAX ((size_t)64 << 10)

struct asb_login {
    const struct asb_furnishing_list *files;
    const char *workspace;
    int store;
    json_t *inside; /* the sandbox's fields at the last look */
    json_t *stored; /* the store's */
    bool changed;   /* by this run */
};

/* Takes the fields out of `home`, where a workspace's own files may hold a login that has ended. */
ASB_MUST_CHECK int asb_login_strip(const struct asb_login *login, int home);

/* Lays the store's fields over those in `home`. */
ASB_MUST_CHECK int asb_login_restore(struct asb_login *login, int home);

/*
 * Stores the fields that the sandbox has changed, and hands it those that other runs have. A token
 * that is refreshed ends the old one, so this cannot wait for the run's end. A logout does.
 */
ASB_MUST_CHECK int asb_login_exchange(struct asb_login *login, int home, bool last);

/* The stored form, which the caller owns; -EPROTO if it is damaged or from a later version. */
ASB_MUST_CHECK int asb_login_load(int store, json_t **login);
