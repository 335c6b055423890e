/* Judging names and values by how they read. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What a name says of its value, weakest first. */
enum asb_secrecy {
    ASB_SECRECY_NONE,
    ASB_SECRECY_POSSIBLE, /* DEPLOY_KEY, but also row_key */
    ASB_SECRECY_TOKEN,    /* made by a machine, so long and random */
    ASB_SECRECY_PASSWORD, /* perhaps made up by a person */
};

/* Judges the words of a name, which punctuation, digits or camelCase part. */
enum asb_secrecy asb_name_secrecy(const char *name, size_t length);

/* Whether text reads as chance rather than as words, a number or a repetition. */
bool asb_looks_random(const char *text, size_t length);

/* Whether text is a switch or a small number, as in USE_TOKEN=true. */
bool asb_is_setting(const char *text, size_t length);

/* Whether text stands in for a secret: "password", "****", "$TOKEN", "{secret}", "%s". */
bool asb_is_placeholder(const char *text, size_t length);

/* Whether removing this value wherever it occurs would shred ordinary output. */
bool asb_is_trivial(const char *text, size_t length);
