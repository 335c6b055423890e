/* Parses a call, and keeps the deeds that the other parts find in it within their limits. */
#include "crypto/sha256.h"
#include "decide/tool_call_reader.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUES_MAX = 200000,
    SPENT_MAX = 16 << 20,
};

void asb_reader_refuse(struct asb_tool_reader *reader, const char *format, ...)
{
    va_list arguments;

    if (reader->status < 0)
        return;
    va_start(arguments, format);
    vsnprintf(reader->error->message, sizeof reader->error->message, format, arguments);
    va_end(arguments);
    reader->status = -EINVAL;
}

static bool is_new(struct asb_tool_reader *reader, const struct asb_deed *deed, const char *target)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer key = {0};

    asb_buffer_format(&key, "%d %u %s %s", deed->kind, deed->traits, deed->method, target);
    bool *seen = key.status < 0 ? NULL : asb_map_insert(&reader->seen, key.data, key.length);
    if (seen && *seen)
        return false;
    if (seen)
        *seen = true;
    return true;
}

void asb_reader_add(struct asb_tool_reader *reader, enum asb_deed_kind kind, unsigned traits,
                    const char *target, const char *const *argv)
{
    struct asb_tool_call *call = reader->call;
    struct asb_deed deed = {kind, traits};

    if (kind == ASB_DEED_REQUEST)
        snprintf(deed.method, sizeof deed.method, "%s", reader->method ? reader->method : "GET");
    if (reader->status < 0 || (!argv && !is_new(reader, &deed, target)))
        return;
    for (const char *const *word = argv; word && *word; word++)
        reader->spent += strlen(*word) + 1;
    if (call->count == ASB_TOOL_DEEDS_MAX || reader->spent > SPENT_MAX) {
        asb_reader_refuse(reader,
                          "it names more than %d commands, files and places, or %d MiB of "
                          "commands; split it up",
                          ASB_TOOL_DEEDS_MAX, SPENT_MAX >> 20);
        return;
    }
    int result = asb_array_grow(&call->deeds, call->count, sizeof deed);
    if (result == 0) {
        deed.target = strdup(target);
        for (; result == 0 && argv && *argv; argv++)
            result = asb_list_add(&deed.argv, *argv);
        call->deeds[call->count++] = deed;
    }
    if (result < 0 || !deed.target)
        asb_reader_refuse(reader, "there is no memory to judge it");
}

bool asb_reader_has_too_many_values(const char *bytes, size_t length)
{
    size_t count = 0;
    bool quoted = false;

    for (size_t i = 0; i < length; i++) {
        count += !quoted && (bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{');
        quoted ^= bytes[i] == '"';
        i += bytes[i] == '\\';
    }
    return count > VALUES_MAX;
}

/*
 * Arguments that no rule can rely on, such as a large file or a 64-bit id, are still ordinary. They
 * are known to rules only by the hash of their bytes.
 */
static json_t *parse(struct asb_tool_call *call, const char *bytes, size_t length,
                     struct asb_error *error)
{
    json_error_t fault;

    if (asb_args_parse(&call->args, bytes, length, error) == 0)
        return json_incref(call->args.value);
    if (length > ASB_TOOL_ARGS_BYTES_MAX || asb_reader_has_too_many_values(bytes, length)) {
        asb_fail(error, EINVAL, "its arguments pass %zu MiB, or %d values",
                 ASB_TOOL_ARGS_BYTES_MAX >> 20, VALUES_MAX);
        return NULL;
    }
    asb_sha256_hex_of(bytes, length, call->args.sha256);
    json_t *value = json_loadb(
        bytes, length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
    if (json_is_object(value))
        return value;
    asb_fail(error, EINVAL, "its arguments must be one JSON object%s%s", value ? "" : ": ",
             value ? "" : fault.text);
    json_decref(value);
    return NULL;
}

int asb_tool_call_read(struct asb_tool_call *call, const struct asb_context *context,
                       const struct asb_tool_use *use, struct asb_error *error)
{
    struct asb_tool_reader reader = {
        .call = call,
        .context = context,
        .folder = use->folder ? use->folder : context->layout->workspace,
        .seen.value_size = sizeof(bool),
        .error = error,
    };
    size_t length = strlen(use->name);

    snprintf(call->name, sizeof call->name, "%s", use->name);
    for (size_t i = 0; i < length; i++)
        if (!isprint((unsigned char)use->name[i]))
            length = 0;
    if (length == 0 || length > ASB_TOOL_NAME_MAX)
        return asb_fail(error, EINVAL, "a tool's name has 1 to %d characters of printable ASCII",
                        ASB_TOOL_NAME_MAX);
    if (reader.folder[0] != '/')
        return asb_fail(error, EINVAL, "its working folder is no absolute path");
    json_auto_t *args =
        use->args ? parse(call, use->args, use->length, error) : parse(call, "{}", 2, error);
    if (!args)
        return -EINVAL;
    reader.kind = asb_tool_kind_of(call->name);
    if (!use->opaque)
        asb_reader_arguments(&reader, args);
    asb_map_release(&reader.seen);
    return reader.status;
}

void asb_tool_call_release(struct asb_tool_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        free(call->deeds[i].target);
        asb_list_release(&call->deeds[i].argv);
    }
    free(call->deeds);
    asb_args_release(&call->args);
    memset(call, 0, sizeof *call);
}
