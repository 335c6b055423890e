#include "wire/sniff.h"

#include "base/attributes.h"
#include "wire/syntax.h"

#include <strings.h>

struct opening {
    const char *text; /* in any letter case */
    enum asb_sniffed protocol;
};

/* Telnet opens with IAC, then WILL, WONT, DO or DONT. */
static const struct opening either_side[] = {
    {"SSH-", ASB_SNIFF_SSH},        {"\xff\xfb", ASB_SNIFF_TELNET}, {"\xff\xfc", ASB_SNIFF_TELNET},
    {"\xff\xfd", ASB_SNIFF_TELNET}, {"\xff\xfe", ASB_SNIFF_TELNET}, {NULL},
};

static const struct opening client_side[] = {
    {"\x16\x03", ASB_SNIFF_TLS},
    {"PRI * HTTP/2", ASB_SNIFF_HTTP2},
    {"EHLO ", ASB_SNIFF_SMTP},
    {"HELO ", ASB_SNIFF_SMTP},
    {"LHLO ", ASB_SNIFF_SMTP},
    {"MAIL FROM:", ASB_SNIFF_SMTP},
    {"USER ", ASB_SNIFF_FTP},
    {"AUTH TLS", ASB_SNIFF_FTP},
    {"AUTH SSL", ASB_SNIFF_FTP},
    {"FEAT\r", ASB_SNIFF_FTP},
    {"SYST\r", ASB_SNIFF_FTP},
    {"OPTS UTF8", ASB_SNIFF_FTP},
    {NULL},
};

static const char *const names[] = {
    [ASB_SNIFF_TLS] = "tls",       [ASB_SNIFF_HTTP] = "http", [ASB_SNIFF_HTTP2] = "http2",
    [ASB_SNIFF_SSH] = "ssh",       [ASB_SNIFF_FTP] = "ftp",   [ASB_SNIFF_SMTP] = "smtp",
    [ASB_SNIFF_TELNET] = "telnet",
};

static enum asb_sniffed match(const struct opening *table, const char *bytes, size_t length)
{
    enum asb_sniffed result = ASB_SNIFF_UNKNOWN;

    for (; table->text; table++) {
        size_t size = strlen(table->text);

        if (strncasecmp(bytes, table->text, length < size ? length : size) != 0)
            continue;
        if (length >= size)
            return table->protocol;
        result = ASB_SNIFF_MORE;
    }
    return result;
}

static bool mentions(const char *line, size_t length, const char *word)
{
    size_t size = strlen(word);

    for (size_t i = 0; i + size <= length; i++)
        if (strncasecmp(line + i, word, size) == 0)
            return true;
    return false;
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* A word, white space, and then a path, a URL, or a line that names a version of HTTP. */
static enum asb_sniffed match_request(const char *bytes, size_t length, bool last)
{
    /* Padding must not carry a request past what we look at. */
    enum asb_sniffed undecided = last ? ASB_SNIFF_HTTP : ASB_SNIFF_MORE;
    size_t at = 0;

    while (at < length && is_space(bytes[at]))
        at++;
    while (at < length && asb_syntax_token(bytes[at]))
        at++;
    if (at < length && !is_space(bytes[at]))
        return ASB_SNIFF_UNKNOWN;
    for (size_t target = at; at < length; at++) {
        if (bytes[at] == '\n')
            return ASB_SNIFF_UNKNOWN;
        if (at == target && is_space(bytes[at]))
            target++;
        else if (bytes[at] == '/' &&
                 (at == target || bytes[at - 1] == ':' ||
                  (at >= target + 4 && strncasecmp(bytes + at - 4, "HTTP", 4) == 0)))
            return ASB_SNIFF_HTTP;
        else if (!asb_syntax_value(bytes[at]) && !is_space(bytes[at]))
            return ASB_SNIFF_UNKNOWN;
    }
    return undecided;
}

/* Servers skip other records before a hello, overlook its version, or take one in SSL 2's form. */
static enum asb_sniffed match_lenient_tls(const unsigned char *bytes, size_t length)
{
    enum {
        FIRST_RECORD_TYPE = 20,
        LAST_RECORD_TYPE = 24,
        SSL2_LENGTH_MARK = 0x80,
        SSL2_HELLO = 1
    };

    if (bytes[0] >= FIRST_RECORD_TYPE && bytes[0] <= LAST_RECORD_TYPE)
        return ASB_SNIFF_TLS;
    if (!(bytes[0] & SSL2_LENGTH_MARK))
        return ASB_SNIFF_UNKNOWN;
    if (length < 3)
        return ASB_SNIFF_MORE;
    return bytes[2] == SSL2_HELLO ? ASB_SNIFF_TLS : ASB_SNIFF_UNKNOWN;
}

enum asb_sniffed asb_sniff_client(const void *bytes, size_t length, uint16_t port)
{
    if (length == 0)
        return ASB_SNIFF_MORE;
    if (length > ASB_SNIFF_MAX)
        length = ASB_SNIFF_MAX;

    enum asb_sniffed result = match(either_side, bytes, length);
    if (result == ASB_SNIFF_UNKNOWN && port == 443)
        result = match_lenient_tls(bytes, length);
    if (result == ASB_SNIFF_UNKNOWN)
        result = match(client_side, bytes, length);
    if (result == ASB_SNIFF_UNKNOWN)
        result = match_request(bytes, length, length == ASB_SNIFF_MAX);
    return result;
}

static enum asb_sniffed match_greeting(const char *line, size_t length, uint16_t port)
{
    /* A mail server may be called ftp.example.com, but then it also says SMTP. */
    if (mentions(line, length, "SMTP ") || mentions(line, length, " ESMTP") ||
        mentions(line, length, " LMTP"))
        return ASB_SNIFF_SMTP;
    if (mentions(line, length, "FTP") || mentions(line, length, "FileZilla") || port == 21)
        return ASB_SNIFF_FTP;
    if (mentions(line, length, "SMTP") || port == 25 || port == 587 || port == 2525)
        return ASB_SNIFF_SMTP;
    return ASB_SNIFF_UNKNOWN;
}

enum asb_sniffed asb_sniff_server(const void *bytes, size_t length, uint16_t port)
{
    static const struct opening ready[] = {
        {"220 ", ASB_SNIFF_FTP}, {"220-", ASB_SNIFF_FTP}, {NULL}};

    if (length == 0)
        return ASB_SNIFF_MORE;
    if (length > ASB_SNIFF_MAX)
        length = ASB_SNIFF_MAX;

    enum asb_sniffed result = match(either_side, bytes, length);
    if (result != ASB_SNIFF_UNKNOWN)
        return result;
    result = match(ready, bytes, length);
    if (result != ASB_SNIFF_FTP)
        return result;

    const char *feed = memchr(bytes, '\n', length);
    if (!feed && length < ASB_SNIFF_MAX)
        return ASB_SNIFF_MORE;
    return match_greeting(bytes, feed ? (size_t)(feed - (const char *)bytes) : length, port);
}

const char *asb_sniff_name(enum asb_sniffed protocol)
{
    return protocol < ASB_COUNT(names) && names[protocol] ? names[protocol] : "unknown";
}
