/* The ClientHello that opens a TLS connection (RFC 8446 and 6066), read without ending TLS. */
#pragma once

#include "wire/host.h"

#include <sys/types.h>

enum {
    ASB_HELLO_MAX = 32 << 10, /* with the headers of its records */
};

struct asb_hello {
    struct asb_host server_name; /* its text is empty if the client sent none */
};

/*
 * Reads all the bytes that the client has sent so far; the hello may span records. Returns the size
 * of those records, 0 if more bytes are needed (never once there are ASB_HELLO_MAX), or a negative
 * errno. Refuses repeated extensions, several names, and anything that two readers could differ on.
 */
ASB_MUST_CHECK ssize_t asb_hello_read(const void *bytes, size_t length, struct asb_hello *hello,
                                      struct asb_error *error);
