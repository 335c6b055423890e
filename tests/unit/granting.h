/* Grants with their keys, for the tests that need some. */
#pragma once

#include "authority/link.h"

#include <setjmp.h>
#include <stdarg.h>
#include <time.h>

#include <cmocka.h>

#define WORKSPACE "/a/b"

static const struct asb_site site = {WORKSPACE, "/a"};
static const struct asb_identity alice = {{[ASB_ROLE_PRINCIPAL] = {"alice"}}};
static struct asb_error error;

struct held {
    struct asb_grant *grant;
    struct asb_key *key;
};

static inline void release_held(struct held *held)
{
    asb_grant_free(&held->grant);
    asb_key_free(&held->key);
}

/* A first link if `parent` is NULL. */
static inline struct held grant_scope(const struct held *parent, const struct asb_scope *scope)
{
    struct asb_terms terms = {"agent", scope, .now = time(NULL), .lifetime = parent ? 0 : 3600};
    struct held held = {0};

    assert_int_equal(asb_key_generate(&held.key, &error), 0);
    terms.holder = asb_key_public(held.key);
    assert_int_equal(
        parent ? asb_grant_delegate(parent->grant, parent->key, &terms, &site, &held.grant, &error)
               : asb_grant_issue(&alice, held.key, &terms, &site, &held.grant, &error),
        0);
    return held;
}
