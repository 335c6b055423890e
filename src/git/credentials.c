#include "git/credentials.h"

#include "base/text.h"
#include "scan/scrub.h"

#include <string.h>
#include <strings.h>

#define WORD_ENDS " \t\n"

enum {
    SHORTEST_SHAPE = 16, /* spares most configurations the making of a scrubber */
};

/* Of sections and of settings. Subsections are names of branches and the like, and do not count. */
static const char *const secret_names[] = {
    "credential*", "*token*", "*passw*",    "*pass",       "*passphrase*", "*secret*",
    "*api*key*",   "*oauth*", "*accesskey", "extraheader", "*cookie*",     "key",
    "auth",        "pat",     "pwd",        NULL,
};

/* These give away a secret in an alias, a command or a URL's query. */
static const char *const secret_phrases[] = {
    "authorization:", "token=",  "token:",  "password=", "secret=",
    "api_key=",       "apikey=", "bearer ", "sshpass ",
};

static const char *const signing_names[] = {"gpgsign", "forcesignannotated", NULL};

static bool has_secret_phrase(const char *text)
{
    for (size_t i = 0; text && i < ASB_COUNT(secret_phrases); i++)
        if (strcasestr(text, secret_phrases[i]))
            return true;
    return false;
}

/* Whatever the setting is called. If that cannot be found out, it may be so. */
static bool has_secret_shape(struct asb_git_cleaner *cleaner, const struct asb_buffer *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer scrubbed = {0};
    struct asb_error unused;

    if (text->length < SHORTEST_SHAPE)
        return false;
    return (!cleaner->scrubber && asb_scrubber_new(NULL, NULL, &cleaner->scrubber, &unused) < 0) ||
           asb_scrub_text(cleaner->scrubber, text->data, text->length, &scrubbed) > 0 ||
           scrubbed.status < 0;
}

/* The length of "user:password@" at the start of a URL's authority, or 0. */
static size_t userinfo_length(const char *authority)
{
    size_t length = strcspn(authority, "/" WORD_ENDS);
    const char *at = memrchr(authority, '@', length);
    const char *colon = memchr(authority, ':', length);

    /* What follows the colon is no port, so it is a password with a bare slash in it. */
    if (!at && colon && authority[0] != '[' &&
        colon + 1 + strspn(colon + 1, "0123456789") < authority + length) {
        length = strnlen(authority, 256);
        at = memchr(authority, '@', length);
        if (at && (memchr(authority, ' ', (size_t)(at - authority))))
            at = NULL;
    }
    return at ? (size_t)(at - authority) + 1 : 0;
}

static bool follows_ssh(const char *text, const char *separator)
{
    return (separator - text >= 3 && strncasecmp(separator - 3, "ssh", 3) == 0) ||
           (separator - text >= 7 && strncasecmp(separator - 7, "ssh+git", 7) == 0);
}

/* An ssh user is part of the address. Any other may be a token. */
static void strip_urls(struct asb_buffer *out, const char *text)
{
    for (const char *separator; (separator = strstr(text, "://"));) {
        const char *authority = separator + strlen("://");
        size_t length = userinfo_length(authority);

        asb_buffer_add(out, text, (size_t)(authority - text));
        if (length > 0 && follows_ssh(text, separator)) {
            const char *colon = memchr(authority, ':', length);

            asb_buffer_add(out, authority, colon ? (size_t)(colon - authority) : length - 1);
            asb_buffer_add_byte(out, '@');
        }
        text = authority + length;
    }
    asb_buffer_add_text(out, text);
}

static void strip_value(struct asb_buffer *out, const struct asb_git_item *item)
{
    const char *at = strrchr(item->value, '@');

    /* A proxy needs no scheme. */
    if (at && asb_text_ends(item->name, "proxy") && !strstr(item->value, "://"))
        asb_buffer_add_text(out, at + 1);
    else
        strip_urls(out, item->value);
}

/* Fills the buffers with what may be shown, and returns false if nothing may. */
static bool strip(struct asb_git_cleaner *cleaner, const struct asb_git_item *item,
                  struct asb_buffer *subsection, struct asb_buffer *value)
{
    if (asb_text_among(item->section, secret_names) || asb_text_among(item->name, secret_names))
        return false;
    if (item->subsection)
        strip_urls(subsection, item->subsection);
    if (item->value)
        strip_value(value, item);
    return subsection->status == 0 && value->status == 0 && !has_secret_phrase(subsection->data) &&
           !has_secret_phrase(value->data) && !has_secret_shape(cleaner, subsection) &&
           !has_secret_shape(cleaner, value);
}

bool asb_git_has_credentials(const struct asb_git_item *item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subsection = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};
    ASB_AUTO(asb_git_cleaner_release) struct asb_git_cleaner cleaner = {0};

    return !strip(&cleaner, item, &subsection, &value) ||
           (item->subsection && subsection.length != strlen(item->subsection)) ||
           (item->value && value.length != strlen(item->value));
}

void asb_git_clean(struct asb_git_cleaner *cleaner, const struct asb_git_item *item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer subsection = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer value = {0};

    if (!item->name) {
        cleaner->header_written = false;
        return;
    }
    /* Git can address no setting that lacks a section. */
    if (!item->section[0] || asb_text_among(item->name, signing_names) ||
        !strip(cleaner, item, &subsection, &value))
        return;
    struct asb_git_item clean = {
        .section = item->section,
        .subsection = item->subsection ? asb_buffer_text(&subsection) : NULL,
    };
    if (!cleaner->header_written)
        asb_git_write(cleaner->out, &clean);
    cleaner->header_written = true;
    clean.name = item->name;
    clean.value = item->value ? asb_buffer_text(&value) : NULL;
    asb_git_write(cleaner->out, &clean);
}

void asb_git_cleaner_release(struct asb_git_cleaner *cleaner)
{
    asb_scrubber_free(&cleaner->scrubber);
}
