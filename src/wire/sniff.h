/* Telling a connection's protocol from its first bytes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    ASB_SNIFF_MAX = 512, /* with this many bytes, the answer is never ASB_SNIFF_MORE */
};

enum asb_sniffed {
    ASB_SNIFF_MORE, /* too few bytes to tell */
    ASB_SNIFF_UNKNOWN,
    ASB_SNIFF_TLS,
    ASB_SNIFF_HTTP,
    ASB_SNIFF_HTTP2, /* the preface, in the clear */
    ASB_SNIFF_SSH,
    ASB_SNIFF_FTP,
    ASB_SNIFF_SMTP,
    ASB_SNIFF_TELNET,
};

/*
 * Each takes all that one side has sent so far. Whatever a lenient server might take for a request
 * counts as HTTP, and on port 443 the same goes for TLS, so that it meets the strict parser. FTP
 * and SMTP servers greet alike: the words of the greeting decide, then `port`; failing both, the
 * client's first command tells.
 */
enum asb_sniffed asb_sniff_client(const void *bytes, size_t length, uint16_t port);
enum asb_sniffed asb_sniff_server(const void *bytes, size_t length, uint16_t port);

/* "tls", "http", "http2", "ssh", "ftp", "smtp", "telnet" or "unknown". */
const char *asb_sniff_name(enum asb_sniffed protocol);
