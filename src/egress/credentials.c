#include "egress/credentials.h"

#include "base/text.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>

#define BASIC "Basic "

enum {
    /* Replies are searched for what is made of such fields, at a cost that the client would set. */
    FIELD_MAX = 1024,
    FIELDS_MAX = 4,
};

static const char *const usual_fields[] = {
    "authorization",
    "x-api-key",
    "api-key",
    "apikey",
    "x-goog-api-key",
    "x-auth-token",
    "x-access-token",
    "private-token",
    "job-token",
    "x-vault-token",
    "ocp-apim-subscription-key",
};

static void release_one(struct asb_credential *credential)
{
    asb_buffer_release(&credential->placeholder);
    asb_buffer_release(&credential->value);
    asb_buffer_release(&credential->header);
}

int asb_credentials_define(struct asb_credentials *credentials, const struct asb_errand *errand)
{
    struct asb_credential *credential = &credentials->items[errand->index];
    uint64_t bit = (uint64_t)1 << errand->index;

    credentials->defined &= ~bit;
    release_one(credential);
    asb_buffer_add_text(&credential->placeholder, errand->placeholder);
    asb_buffer_add_text(&credential->value, errand->value);
    asb_buffer_add_text(&credential->header, errand->header);
    if (credential->placeholder.status || credential->value.status || credential->header.status)
        return -ENOMEM;
    credentials->defined |= bit;
    return 0;
}

void asb_credentials_release(struct asb_credentials *credentials)
{
    for (size_t i = 0; i < ASB_COUNT(credentials->items); i++)
        release_one(&credentials->items[i]);
    credentials->defined = 0;
}

void asb_basic_encode(struct asb_buffer *out, const struct asb_buffer *pair)
{
    size_t size = sodium_base64_encoded_len(pair->length, sodium_base64_VARIANT_ORIGINAL);

    asb_buffer_add_text(out, BASIC);
    if (asb_buffer_status(pair) < 0)
        out->status = pair->status;

    char *digits = asb_buffer_reserve(out, size);

    if (!digits)
        return;
    sodium_bin2base64(digits, size, (const unsigned char *)asb_buffer_text(pair), pair->length,
                      sodium_base64_VARIANT_ORIGINAL);
    asb_buffer_commit(out, size - 1);
}

static bool decode_basic(const char *value, struct asb_buffer *pair)
{
    size_t length = strlen(value);

    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return false;

    char *room = asb_buffer_reserve(pair, length);

    if (!room || sodium_base642bin((unsigned char *)room, length, value + strlen(BASIC),
                                   length - strlen(BASIC), " =", &length, NULL,
                                   sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0)
        return false;
    asb_buffer_commit(pair, length);
    return strlen(pair->data) == length;
}

static bool belongs_in(const struct asb_credential *credential, const struct asb_http_field *field)
{
    if (field->hop_by_hop || strlen(field->value) > FIELD_MAX)
        return false;
    if (credential->header.length > 0)
        return strcasecmp(field->name, credential->header.data) == 0;
    for (size_t i = 0; i < ASB_COUNT(usual_fields); i++)
        if (strcasecmp(field->name, usual_fields[i]) == 0)
            return true;
    return false;
}

static bool substitute(const struct asb_credential *credential, const char *text,
                       struct asb_buffer *out)
{
    const char *found = strstr(text, credential->placeholder.data);

    if (!found)
        return false;
    asb_buffer_add(out, text, (size_t)(found - text));
    asb_buffer_add_text(out, credential->value.data);
    asb_buffer_add_text(out, found + credential->placeholder.length);
    return true;
}

/* Whether the field has the placeholder; if so, appends what its value should become. */
static bool rewrite(const struct asb_credential *credential, const struct asb_http_field *field,
                    struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pair = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer real = {0};

    if (!belongs_in(credential, field))
        return false;
    if (substitute(credential, field->value, out))
        return true;
    if (!decode_basic(field->value, &pair) || !substitute(credential, pair.data, &real))
        return false;
    asb_basic_encode(out, &real);
    return true;
}

uint64_t asb_credentials_carried(const struct asb_credentials *credentials,
                                 const struct asb_http_head *head)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer unused = {0};
    uint64_t carried = 0;

    for (uint64_t left = credentials->defined; left; left &= left - 1)
        for (size_t i = 0; i < head->field_count; i++) {
            if (rewrite(&credentials->items[__builtin_ctzll(left)], &head->fields[i], &unused))
                carried |= left & -left;
            asb_buffer_truncate(&unused, 0);
        }
    return carried;
}

int asb_credentials_insert(const struct asb_credentials *credentials, uint64_t chosen,
                           struct asb_http_head *head, struct asb_list *storage,
                           struct asb_secrets *secrets)
{
    for (uint64_t left = chosen & credentials->defined; left; left &= left - 1)
        for (size_t i = 0, done = 0; i < head->field_count && done < FIELDS_MAX; i++) {
            ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};

            if (!rewrite(&credentials->items[__builtin_ctzll(left)], &head->fields[i], &value))
                continue;
            if (asb_buffer_status(&value) < 0 || asb_list_add(storage, value.data) < 0)
                return -ENOMEM;
            if (asb_text_starts(value.data, BASIC) &&
                asb_secrets_add(secrets, value.data + strlen(BASIC)) < 0)
                return -ENOMEM;
            head->fields[i].value = storage->items[storage->count - 1];
            done++;
        }
    return 0;
}

int asb_credentials_watch(const struct asb_credentials *credentials, uint64_t chosen,
                          struct asb_secrets *secrets)
{
    int result = 0;

    for (uint64_t left = chosen & credentials->defined; left && result == 0; left &= left - 1)
        result = asb_secrets_add(secrets, credentials->items[__builtin_ctzll(left)].value.data);
    return result;
}
