#include "run/network_credentials.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "policy/network.h"
#include "run/environment.h"
#include "run/network_command.h"
#include "wire/errand.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

/* Claude Code knows a key by its last 20 bytes, and asks about each that it has not seen. */
#define PLACEHOLDER ASB_PLACEHOLDER_PREFIX "%016" PRIx64 "-is-not-the-real-one"

static const struct asb_credential *find(const struct asb_context *context, const char *variable)
{
    const struct asb_network *rules = context->policy->network;

    for (size_t i = 0; i < rules->credential_count; i++)
        if (strcmp(rules->credentials[i].env, variable) == 0)
            return &rules->credentials[i];
    return NULL;
}

enum asb_credential_reach asb_credentials_reach(const struct asb_context *context,
                                                const char *variable, const char *host,
                                                uint16_t port)
{
    bool cleartext = true;

    for (; context; context = context->parent) {
        const struct asb_credential *credential = find(context, variable);

        if (!credential || !asb_credential_covers(credential, host, port))
            return ASB_CREDENTIAL_NOT_HERE;
        cleartext &= credential->allow_http;
    }
    return cleartext ? ASB_CREDENTIAL_EVEN_CLEARTEXT : ASB_CREDENTIAL_OVER_TLS;
}

const char *asb_credentials_header(const struct asb_context *context, const char *variable)
{
    while (context->parent)
        context = context->parent;
    const struct asb_credential *credential = find(context, variable);
    return credential ? credential->header : NULL;
}

static int read_file(const char *path, struct asb_buffer *value, struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int result = fd < 0 ? -errno : asb_read_all(fd, value);

    return result < 0 ? asb_fail_system(error, result, "cannot read %s", path) : 0;
}

static int read_source(const struct asb_context *context, const struct asb_credential *credential,
                       struct asb_buffer *value, struct asb_error *error)
{
    if (credential->file)
        return read_file(credential->file, value, error);
    if (credential->command.count > 0)
        return asb_credential_command_run(context, credential->command.items, value, error);
    const char *text = credential->found ?: getenv(credential->from_env);
    if (!text || text[0] == '\0')
        return asb_fail(error, ENOENT,
                        "the variable %s is not set; export it, or name another source with "
                        "from_env, file or command",
                        credential->from_env);
    asb_buffer_add_text(value, text);
    return 0;
}

static int inherit(const struct asb_credentials *inherited, const char *variable,
                   struct asb_buffer *value, struct asb_error *error)
{
    for (size_t i = 0; inherited && i < inherited->variables.count; i++) {
        if (strcmp(inherited->variables.items[i], variable) == 0) {
            asb_buffer_add_text(value, inherited->values.items[i]);
            return 0;
        }
    }
    return asb_fail(error, ENOENT, "the run that started this one has no such credential");
}

/* Returns the value without a byte order mark or the white space around it, or NULL. */
static const char *tidy(struct asb_buffer *value, struct asb_error *error)
{
    while (value->length > 0 && isspace((unsigned char)value->data[value->length - 1]))
        asb_buffer_truncate(value, value->length - 1);
    const char *text = asb_buffer_text(value);
    const char *end = text + value->length;

    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    text += strspn(text, " \t\r\n");
    if (asb_buffer_status(value) < 0 || end - text > ASB_ERRAND_SECRET_MAX ||
        end - text < ASB_ERRAND_SECRET_MIN) {
        asb_fail(error, EINVAL, "its value must have from %d to %d bytes", ASB_ERRAND_SECRET_MIN,
                 ASB_ERRAND_SECRET_MAX);
        return NULL;
    }
    for (const char *at = text; at < end; at++) {
        if (iscntrl((unsigned char)*at)) {
            asb_fail(error, EINVAL, "its value must be one line, with no control character");
            return NULL;
        }
    }
    return text;
}

static int add(const struct asb_context *context, const struct asb_credential *credential,
               const struct asb_credentials *inherited, struct asb_credentials *credentials,
               struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer value = {.limit = 2UL * ASB_ERRAND_SECRET_MAX};
    int result = context->parent ? inherit(inherited, credential->env, &value, error)
                                 : read_source(context, credential, &value, error);
    const char *text = result == 0 || result == -EFBIG ? tidy(&value, error) : NULL;
    uint64_t random;

    if (!text)
        return result < 0 ? result : -EINVAL;
    if (getrandom(&random, sizeof random, 0) < 0 ||
        asb_list_add(&credentials->variables, credential->env) < 0 ||
        asb_list_format(&credentials->placeholders, PLACEHOLDER, random) < 0 ||
        asb_list_add(&credentials->values, text) < 0)
        return asb_fail_system(error, errno, "cannot keep it");
    return 0;
}

int asb_credentials_read(const struct asb_context *context, const struct asb_credentials *inherited,
                         struct asb_credentials *credentials, struct asb_error *error)
{
    const struct asb_network *rules = context->policy->network;

    for (size_t i = 0; rules->allowed && i < rules->credential_count; i++) {
        const struct asb_credential *credential = &rules->credentials[i];
        int result = add(context, credential, inherited, credentials, error);

        if (result < 0)
            return asb_fail_within(error, result, "%s:%u: the credential %s",
                                   credential->origin.file, (unsigned)credential->origin.line,
                                   credential->env);
    }
    return 0;
}

void asb_credentials_release(struct asb_credentials *credentials)
{
    for (size_t i = 0; i < credentials->values.count; i++)
        explicit_bzero(credentials->values.items[i], strlen(credentials->values.items[i]));
    asb_list_release(&credentials->values);
    asb_list_release(&credentials->placeholders);
    asb_list_release(&credentials->variables);
}
