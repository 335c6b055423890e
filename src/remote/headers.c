#include "remote/remote.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

#define TOKEN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static const struct {
    const char *methods;
    const char *member;
} names[] = {{"tools/call", "name"},
             {"prompts/get", "name"},
             {"resources/read", "uri"},
             {"tasks/", "taskId"},
             {"events/", "name"}};

static bool is_plain(const char *value)
{
    for (const char *at = value; *at; at++)
        if (*at < ' ' || *at > '~')
            return false;
    return value[0] != '\0' && value[0] != ' ' && !asb_text_ends(value, " ") &&
           !asb_text_starts(value, "=?base64?");
}

/* What a header cannot hold goes in base64, as the protocol says. */
void add_header(struct curl_slist **headers, const char *name, const char *value)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};
    size_t size = sodium_base64_encoded_len(strlen(value), sodium_base64_VARIANT_ORIGINAL);
    ASB_AUTO_FREE char *encoded = is_plain(value) ? NULL : malloc(size);

    if (encoded)
        asb_buffer_format(&line, "%s: =?base64?%s?=", name,
                          sodium_bin2base64(encoded, size, (const unsigned char *)value,
                                            strlen(value), sodium_base64_VARIANT_ORIGINAL));
    else if (is_plain(value))
        asb_buffer_format(&line, "%s: %s", name, value);
    if (line.length > 0)
        *headers = curl_slist_append(*headers, line.data) ?: *headers;
}

static void mirror_arguments(json_t *schema, const json_t *value, struct curl_slist **headers)
{
    const char *label = json_string_value(json_object_get(schema, "x-mcp-header"));
    json_t *properties = json_object_get(schema, "properties");
    char name[HEADER_BYTES_MAX];

    for (void *at = json_object_iter(properties); at && json_is_object(value);
         at = json_object_iter_next(properties, at))
        mirror_arguments(json_object_iter_value(at),
                         json_object_get(value, json_object_iter_key(at)), headers);
    if (!label || label[strspn(label, TOKEN_BYTES)] != '\0' ||
        !(json_is_string(value) || json_is_boolean(value) || json_is_number(value)))
        return;
    ASB_AUTO_FREE char *spelled = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    snprintf(name, sizeof name, "Mcp-Param-%s", label);
    add_header(headers, name, json_string_value(value) ?: spelled ?: "");
}

bool mirror(const struct remote *remote, const json_t *message, struct curl_slist **headers)
{
    const json_t *params = json_object_get(message, "params");
    const char *method = json_string_value(json_object_get(message, "method"));
    const char *version = json_string_value(json_object_get(
        json_object_get(params, "_meta"), "io.modelcontextprotocol/protocolVersion"));

    if (!method || !version)
        return false;
    add_header(headers, "MCP-Protocol-Version", version);
    add_header(headers, "Mcp-Method", method);
    for (size_t i = 0; i < ASB_COUNT(names); i++) {
        const char *name = json_string_value(json_object_get(params, names[i].member));

        if (name && asb_text_starts(method, names[i].methods))
            add_header(headers, "Mcp-Name", name);
        if (name && i == 0 && strcmp(method, names[i].methods) == 0)
            mirror_arguments(json_object_get(remote->schemas, name),
                             json_object_get(params, "arguments"), headers);
    }
    return true;
}
