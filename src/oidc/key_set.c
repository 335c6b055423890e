/* Getting the issuer's keys, from a file or over HTTPS. */
#include "oidc/check.h"

#include "base/text.h"
#include "oidc/protocol.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    DOCUMENT_LIMIT = 1 << 20,
    HTTP_OK = 200,
};

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct asb_buffer *body = context;

    asb_buffer_add(body, bytes, size * count);
    return body->status < 0 ? 0 : size * count;
}

static CURLcode perform(CURL *client, const char *url, struct asb_buffer *body, char *fault)
{
    const char *bundle = getenv("SSL_CERT_FILE");
    const char *folder = getenv("SSL_CERT_DIR");
    CURLcode code = curl_easy_setopt(client, CURLOPT_URL, url);

    curl_easy_setopt(client, CURLOPT_ERRORBUFFER, fault);
    curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(client, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(client, CURLOPT_TIMEOUT, (long)ASB_OIDC_FETCH_SECONDS);
    curl_easy_setopt(client, CURLOPT_USERAGENT, "agent-sandbox/" ASB_VERSION);
    if (code == CURLE_OK && bundle && *bundle)
        code = curl_easy_setopt(client, CURLOPT_CAINFO, bundle);
    if (code == CURLE_OK && folder && *folder)
        code = curl_easy_setopt(client, CURLOPT_CAPATH, folder);
    return code == CURLE_OK ? curl_easy_perform(client) : code;
}

/* It follows no redirect, so the keys come from the very host that was named. */
static int fetch(const char *url, struct asb_buffer *body, struct asb_error *error)
{
    char fault[CURL_ERROR_SIZE] = "";
    long status = 0;

    if (strncasecmp(url, "https://", strlen("https://")) != 0)
        return asb_fail(error, EINVAL, "'%.200s' is not an https URL, and keys come from no other",
                        url);
    CURL *client = curl_easy_init();
    if (!client)
        return asb_fail_system(error, ENOMEM, "cannot fetch %s", url);
    CURLcode code = perform(client, url, body, fault);
    curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(client);
    if (body->status < 0)
        return asb_fail(error, EFBIG, "%s is larger than %d bytes", url, DOCUMENT_LIMIT);
    if (code != CURLE_OK)
        return asb_fail(error, EIO, "cannot fetch %s: %s", url,
                        fault[0] ? fault : curl_easy_strerror(code));
    return status == HTTP_OK ? 0 : asb_fail(error, EIO, "%s answered with status %ld", url, status);
}

static json_t *load(const char *place, bool remote, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = DOCUMENT_LIMIT};
    json_error_t fault;

    if ((remote ? fetch(place, &text, error) : asb_key_file_read(place, &text, error)) < 0)
        return NULL;
    size_t mark = asb_text_starts(asb_buffer_text(&text), "\xef\xbb\xbf") ? 3 : 0;
    json_t *json = json_loadb(asb_buffer_text(&text) + mark, text.length - mark,
                              JSON_REJECT_DUPLICATES, &fault);
    if (!json)
        asb_fail(error, EINVAL, "%s:%d: this is not JSON: %s", place, fault.line, fault.text);
    return json;
}

/* OpenID Connect Discovery, section 4. */
static int discover(const char *issuer, struct asb_buffer *place, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};

    asb_buffer_format(&url, "%s%s.well-known/openid-configuration", issuer,
                      asb_text_ends(issuer, "/") ? "" : "/");
    json_auto_t *settings = load(asb_buffer_text(&url), true, error);
    if (!settings)
        return -EIO;
    if (strcmp(text_of(settings, "issuer"), issuer) != 0)
        return asb_fail(error, EINVAL, "%s is for the issuer '%.200s'", url.data,
                        text_of(settings, "issuer"));
    asb_buffer_add_text(place, text_of(settings, "jwks_uri"));
    return 0;
}

int load_key_set(const struct question *question, json_t **keys, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer discovered = {0};
    const char *place = question->key_set;
    bool remote = !place || place[0] != '/';

    if (!place && discover(question->issuer, &discovered, error) < 0)
        return -EIO;
    place = place ? place : asb_buffer_text(&discovered);
    json_auto_t *set = load(place, remote, error);
    if (!set)
        return -EIO;
    if (!json_is_array(json_object_get(set, "keys")))
        return asb_fail(error, EINVAL, "%s is not a key set: it has no list \"keys\"", place);
    *keys = json_incref(json_object_get(set, "keys"));
    return 0;
}
