/*
 * Request targets and http(s) URLs. A path is taken only if a rule and a server cannot be led to
 * read it differently: dot segments, backslashes, control bytes, double encoding and bad UTF-8 are
 * refused however they are spelled, and doubled slashes are merged in what is passed on.
 */
#pragma once

#include "wire/host.h"
#include "wire/http.h"

enum {
    ASB_URL_MAX = 32 << 10,
    ASB_URL_PATH_MAX = 3 << 10, /* without the query */
};

enum asb_url_form {
    ASB_URL_ORIGIN,    /* /path?query */
    ASB_URL_ABSOLUTE,  /* http://host/path?query */
    ASB_URL_AUTHORITY, /* host:port, for CONNECT; the strings below are empty */
    ASB_URL_ASTERISK,  /* *, for OPTIONS; `target` and `path` are "*" */
};

/* A zeroed URL is ready, and may be parsed into again and again. */
struct asb_url {
    enum asb_url_form form;
    bool secure;          /* the absolute form said https */
    struct asb_host host; /* its text is empty only for HTTP/1.0 without Host */
    uint16_t port;        /* as stated, else the scheme's; 0 if the origin form's Host has none */

    const char *target; /* the path and query to send upstream */
    /*
     * Servers differ on whether %2F parts segments and whether ";x" belongs to one. `path` is read
     * as by those that decode the first and drop the second. `alias` is read as by those that do
     * neither, and is NULL if that is the same. A request must pass the rules under both.
     * npm's /@scope%2fname is just /@scope/name. Both lack the query, and have every escape decoded
     * but those of space, "%", "?", "#" and bytes past ASCII, which are in upper case.
     */
    const char *path;
    const char *alias;

    struct asb_buffer text; /* private */
};

/*
 * Reads the target and Host of a complete request, which must agree if both name a host.
 * Fails with -ENAMETOOLONG (answer 414), -ENOMEM, or -EINVAL (answer 400).
 */
ASB_MUST_CHECK int asb_url_of_request(struct asb_url *url, const struct asb_http_head *head,
                                      struct asb_error *error);

/* Reads an absolute http or https URL with no user name or fragment. */
ASB_MUST_CHECK int asb_url_parse(struct asb_url *url, const char *text, struct asb_error *error);

void asb_url_release(struct asb_url *url);
