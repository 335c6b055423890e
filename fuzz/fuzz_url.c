/* A libFuzzer target for hosts and URLs: what is passed on must read as what was judged. */
#include "base/cleanup.h"
#include "wire/url.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_authority(const char *text, size_t length)
{
    char spelled[ASB_AUTHORITY_SIZE];
    struct asb_host host;
    struct asb_host again;
    struct asb_error error;
    uint16_t port;

    if (asb_authority_parse(text, length, &host, &port, &error) < 0)
        return;
    asb_authority_format(spelled, &host, port);
    if (asb_authority_parse(spelled, strlen(spelled), &again, &port, &error) < 0 ||
        strcmp(host.text, again.text) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO_FREE char *text = strndup((const char *)data, size);
    ASB_AUTO(asb_url_release) struct asb_url url = {0};
    ASB_AUTO(asb_url_release) struct asb_url again = {0};
    struct asb_http_head head = {.method = "GET", .target = text};
    struct asb_error error;

    check_authority((const char *)data, size);
    if (asb_url_of_request(&url, &head, &error) < 0)
        return 0;
    head.target = url.target;
    if (strstr(url.path, "/../") || strstr(url.path, "//") || strpbrk(url.path, "\\;?# ") ||
        strlen(url.path) > ASB_URL_PATH_MAX || asb_url_of_request(&again, &head, &error) < 0 ||
        strcmp(url.path, again.path) != 0 || strcmp(url.target, again.target) != 0)
        abort();
    return 0;
}
