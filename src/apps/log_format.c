#include "apps/log_format.h"

#include "base/file.h"
#include "base/format.h"
#include "base/json.h"
#include "base/text.h"
#include "crypto/dsse.h"

#include <errno.h>
#include <string.h>

int asb_log_head_sign(const struct asb_app_log *log, const struct asb_log_head *head,
                      struct asb_buffer *envelope)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer payload = {0};
    char signer[ASB_PUBLIC_KEY_TEXT_SIZE];

    asb_public_key_to_text(asb_key_public(log->key), signer);
    asb_json_raw(&payload, NULL, "{");
    asb_json_text(&payload, "format", ASB_LOG_FORMAT);
    asb_json_text(&payload, "app", log->app);
    asb_json_text(&payload, "signer", signer);
    asb_json_integer(&payload, "oldest", head->oldest);
    asb_json_integer(&payload, "newest", head->newest);
    asb_json_integer(&payload, "bytes", head->bytes);
    asb_json_integer(&payload, "count", head->count);
    asb_json_text(&payload, "hash", head->hash);
    asb_buffer_add_byte(&payload, '}');
    return payload.status ?: asb_dsse_sign(envelope, ASB_LOG_HEAD_TYPE, &payload, log->key);
}

bool asb_log_owns(const char *name)
{
    return asb_text_ends(name, ".jsonl") || strcmp(name, ASB_LOG_HEAD_FILE) == 0;
}

static int find_file(void *context, int folder, const struct dirent *entry)
{
    (void)context;
    (void)folder;
    return asb_log_owns(entry->d_name);
}

static bool unpack(json_t *root, const char *app, struct asb_log_head *head,
                   struct asb_public_key *signer)
{
    const char *format, *named, *key, *hash;
    json_int_t oldest, newest, bytes, count;

    if (json_unpack(root, "{s:s,s:s,s:s,s:I,s:I,s:I,s:I,s:s}", "format", &format, "app", &named,
                    "signer", &key, "oldest", &oldest, "newest", &newest, "bytes", &bytes, "count",
                    &count, "hash", &hash) < 0)
        return false;
    *head = (struct asb_log_head){oldest, newest, bytes, count};
    snprintf(head->hash, sizeof head->hash, "%s", hash);
    return strcmp(format, ASB_LOG_FORMAT) == 0 && strcmp(named, app) == 0 &&
           asb_public_key_from_text(key, signer) && oldest > 0 && newest >= oldest &&
           newest - oldest < ASB_LOG_FILES && newest < INT32_MAX && bytes >= 0 && count >= 0;
}

int asb_log_head_read(int folder, const char *app, struct asb_log_head *head,
                      struct asb_public_key *signer, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_LOG_LINE_MAX};
    ASB_AUTO(asb_buffer_release) struct asb_buffer payload = {0};
    int result = asb_read_file(folder, ASB_LOG_HEAD_FILE, &text);

    if (result == -ENOENT && asb_each_entry(folder, ".", find_file, NULL) == 0)
        return asb_fail(error, ENOENT, "%s has no log", app);
    if (result == -ENOENT)
        return asb_fail(error, EBADMSG, ASB_LOG_HEAD_FILE " is missing");
    if (result < 0 && result != -EFBIG)
        return asb_fail_system(error, result, "cannot read " ASB_LOG_HEAD_FILE);
    json_auto_t *envelope = json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES, NULL);
    json_auto_t *root =
        result < 0 || asb_dsse_payload(envelope, &payload) < 0
            ? NULL
            : json_loadb(payload.data, payload.length, JSON_REJECT_DUPLICATES, NULL);

    if (asb_format_refuse_later(json_string_value(json_object_get(root, "format")), ASB_LOG_FORMAT,
                                error) < 0)
        return asb_fail_within(error, -ENOTSUP, "the log of %s", app);
    if (!unpack(root, app, head, signer))
        return asb_fail(error, EBADMSG, ASB_LOG_HEAD_FILE " is no head of this app's log");
    if (asb_dsse_check(envelope, ASB_LOG_HEAD_TYPE, &payload, signer, error) < 0)
        return asb_fail_within(error, -EBADMSG, ASB_LOG_HEAD_FILE);
    return 0;
}

void asb_log_advance(struct asb_log_head *end, const char *line, size_t length)
{
    asb_sha256_hex_of(line, length, end->hash);
    end->bytes += (int64_t)length;
    end->count++;
}

json_t *asb_log_follow(struct asb_log_head *end, const char *line, size_t length)
{
    json_auto_t *event = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
    const char *previous, *name;
    json_int_t index;

    if (json_unpack(event, "{s:I,s:s,s:s}", "index", &index, "prev", &previous, "event", &name) < 0)
        return NULL;
    /* A file begins by naming itself, so that none can lose its first lines unnoticed. */
    if (end->bytes == 0 && (strcmp(name, ASB_LOG_OPENED) != 0 ||
                            json_integer_value(json_object_get(event, "file")) != end->newest))
        return NULL;
    /* What came before the oldest event is gone. */
    if (end->count < 0 && index >= 0 && index < INT64_MAX / 2)
        end->count = index;
    else if (index != end->count || strcmp(previous, end->hash) != 0)
        return NULL;
    asb_log_advance(end, line, length);
    return json_incref(event);
}
