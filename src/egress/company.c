#include "egress/company.h"

#include "base/text.h"
#include "egress/credentials.h"
#include "policy/addresses.h"
#include "wire/errand.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define SEPARATORS ", \t"

static int read_user(const char *text, size_t length, struct asb_company *company,
                     struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pair = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};

    for (size_t i = 0; i < length; i++) {
        unsigned char byte;

        if (text[i] == '%' && i + 2 < length &&
            sodium_hex2bin(&byte, 1, text + i + 1, 2, NULL, NULL, NULL) == 0)
            i += 2;
        else
            byte = (unsigned char)text[i];
        asb_buffer_add_byte(&pair, (char)byte);
    }
    if (!memchr(text, ':', length))
        asb_buffer_add_byte(&pair, ':');
    asb_basic_encode(&value, &pair);
    if (asb_buffer_status(&value) < 0 || value.length >= sizeof company->authorization)
        return asb_fail(error, E2BIG, "its user name and password are too long");
    memcpy(company->authorization, value.data, value.length + 1);
    return 0;
}

int asb_company_parse(const char *url, struct asb_company *company, struct asb_error *error)
{
    *company = (struct asb_company){0};
    url += strspn(url, " ");
    if (!*url)
        return 0;
    if (strncasecmp(url, "http://", strlen("http://")) == 0)
        url += strlen("http://");
    else if (strstr(url, "://"))
        return asb_fail(error, EINVAL, "only an http:// proxy can be used, for HTTPS too");

    const char *at = strrchr(url, '@');
    const char *authority = at ? at + 1 : url;

    if (asb_authority_parse(authority, strcspn(authority, "/ "), &company->host, &company->port,
                            error) < 0)
        return asb_fail(error, EINVAL, "write it as http://[USER:PASSWORD@]HOST:PORT");
    if (company->port == 0)
        company->port = 80;
    return at ? read_user(url, (size_t)(at - url), company, error) : 0;
}

const char *asb_company_secret(const struct asb_company *company)
{
    const char *space = company ? strchr(company->authorization, ' ') : NULL;

    if (!space)
        return NULL;
    return strlen(space + 1) >= ASB_ERRAND_SECRET_MIN ? space + 1 : company->authorization;
}

static bool in_range(const char *entry, size_t length, const char *slash,
                     const struct asb_host *host)
{
    struct asb_host range;
    struct asb_error ignored;
    char *end;
    unsigned long bits = strtoul(slash + 1, &end, 10);

    if (end == slash + 1 || end != entry + length || host->family == AF_UNSPEC ||
        asb_host_parse(entry, (size_t)(slash - entry), &range, &ignored) < 0 ||
        range.family != host->family || bits > (range.family == AF_INET ? 32U : 128U))
        return false;
    for (unsigned long bit = 0; bit < bits; bit++)
        if ((range.address[bit / 8] ^ host->address[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

static bool covers(const char *entry, size_t length, const struct asb_host *host, uint16_t port)
{
    const char *slash = memchr(entry, '/', length);
    struct asb_host listed;
    struct asb_error ignored;
    uint16_t listed_port = 0;

    if (length == 1 && *entry == '*')
        return true;
    if (slash)
        return in_range(entry, length, slash, host);

    size_t skipped = asb_text_starts(entry, "*.") ? 2 : *entry == '.';

    if (asb_host_parse(entry + skipped, length - skipped, &listed, &ignored) < 0 &&
        asb_authority_parse(entry + skipped, length - skipped, &listed, &listed_port, &ignored) < 0)
        return false;
    if ((listed_port && listed_port != port) || listed.family != host->family ||
        !asb_text_ends(host->text, listed.text))
        return false;

    size_t above = strlen(host->text) - strlen(listed.text);

    return above == 0 || (host->family == AF_UNSPEC && host->text[above - 1] == '.');
}

static bool listed_in(const char *list, const struct asb_host *host, uint16_t port)
{
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        size_t length = strcspn(list, SEPARATORS);

        if (covers(list, length, host, port))
            return true;
        list += length;
    }
    return false;
}

bool asb_company_bypassed(const char *no_proxy, const struct asb_host *host, uint16_t port)
{
    struct asb_ip ip;

    /* Through a proxy, these would mean the proxy's own machine, link or cloud identity. */
    if (listed_in("localhost 127.0.0.0/8 ::1 0.0.0.0 ::", host, port) ||
        (asb_ip_parse(host->text, &ip) && asb_address_is_off_limits(&ip)))
        return true;
    return listed_in(no_proxy, host, port);
}
