/* The request itself. It follows no redirect, so the key goes only to the host that was named. */
#include "judge/hearing.h"

#include "base/text.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>

enum {
    HTTP_OK = 200,
};

static size_t keep(char *bytes, size_t size, size_t count, void *reply)
{
    asb_buffer_add(reply, bytes, size * count);
    return asb_buffer_status(reply) < 0 ? 0 : size * count;
}

static CURLcode trust(CURL *client, const struct hearing *hearing)
{
    const char *bundle = hearing->ca_file ? hearing->ca_file : getenv("SSL_CERT_FILE");
    const char *folder = hearing->ca_file ? NULL : getenv("SSL_CERT_DIR");
    CURLcode code = bundle && *bundle ? curl_easy_setopt(client, CURLOPT_CAINFO, bundle) : CURLE_OK;

    if (code == CURLE_OK && (hearing->ca_file || (folder && *folder)))
        code = curl_easy_setopt(client, CURLOPT_CAPATH, folder);
    return code;
}

static CURLcode perform(CURL *client, const struct hearing *hearing, const char *request)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer authorization = {0};
    struct curl_slist headers[] = {
        {"Content-Type: application/json", &headers[1]},
        {"Expect:", hearing->key ? &headers[2] : NULL},
        {0},
    };

    asb_buffer_add_text(&url, hearing->url);
    while (asb_text_ends(asb_buffer_text(&url), "/"))
        asb_buffer_truncate(&url, url.length - 1);
    if (!asb_text_ends(asb_buffer_text(&url), "/chat/completions"))
        asb_buffer_add_text(&url, "/chat/completions");
    asb_buffer_format(&authorization, "Authorization: Bearer %s", hearing->key ? hearing->key : "");
    headers[2].data = authorization.data;
    if (url.status < 0 || authorization.status < 0)
        return CURLE_OUT_OF_MEMORY;

    curl_easy_setopt(client, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(client, CURLOPT_POSTFIELDS, request);
    curl_easy_setopt(client, CURLOPT_TIMEOUT, (long)hearing->seconds);
    curl_easy_setopt(client, CURLOPT_USERAGENT, "agent-sandbox/" ASB_VERSION);
    CURLcode code = curl_easy_setopt(client, CURLOPT_URL, url.data);

    if (code == CURLE_OK)
        code = trust(client, hearing);
    return code == CURLE_OK ? curl_easy_perform(client) : code;
}

int post(const struct hearing *hearing, const char *request, struct asb_buffer *reply,
         struct asb_error *error)
{
    CURL *client = curl_easy_init();
    long status = 0;

    if (!client)
        return asb_fail_system(error, ENOMEM, "cannot ask it");
    curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(client, CURLOPT_WRITEDATA, reply);
    CURLcode code = perform(client, hearing, request);

    curl_easy_getinfo(client, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(client);
    if (reply->status < 0)
        return asb_fail(error, EPROTO, "its reply is larger than %zu bytes", reply->limit);
    if (code != CURLE_OK)
        return asb_fail(error, EIO, "%s", curl_easy_strerror(code));
    if (status == HTTP_OK)
        return 0;
    /* A text can draw these upon itself, and must not take the judge out for the texts after it. */
    bool of_the_text = status == 400 || status == 413 || status == 422;
    return asb_fail(error, of_the_text ? EPROTO : EIO, "it answered with status %ld", status);
}
