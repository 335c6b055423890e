/* The secrets that are known by their shape or their setting, whatever the environment holds. */
#pragma once

#include "scan/window.h"

struct asb_shape;

/* Judges the text at `at`. It never claims any of the first three bytes there. */
typedef void asb_shape_matcher(const struct asb_shape *shape, struct asb_window *window, size_t at,
                               struct asb_claim *claim);

struct asb_shape {
    const char *prefix; /* at least three bytes */
    asb_shape_matcher *match;
    /* For tokens: what follows the prefix, and how much of it there must be. */
    enum asb_alphabet alphabet;
    unsigned least;
};

extern const struct asb_shape asb_shapes[];
extern const size_t asb_shape_count;

/* The value of a name that holds the prefix, as in api_key=VALUE or --password VALUE. */
asb_shape_matcher asb_match_named_value;
/* The credential after "Bearer ". */
asb_shape_matcher asb_match_bearer;
/* The password of scheme://user:password@host. */
asb_shape_matcher asb_match_url_password;
/* The token of scheme://token@host. */
asb_shape_matcher asb_match_url_token;
/* The password of curl -u user:password. */
asb_shape_matcher asb_match_curl_password;
/* The first line of a private key. It claims no bytes, and sets `opens_key`. */
asb_shape_matcher asb_match_key_header;

/*
 * Claims the next piece of a private key, given the end of the last piece or, if `first`, of the
 * header. With no claim, the key is over.
 */
void asb_match_key_piece(struct asb_window *window, size_t at, bool first, struct asb_claim *claim);
