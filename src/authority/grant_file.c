#include "authority/grant_file.h"

#include "base/list.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

#define FORMAT_FAMILY "agent-sandbox.grant/"
#define FORMAT FORMAT_FAMILY "1"
#define BLANK " \t\r\n"

static int read_words(struct asb_list *words, const char *text, const char *end,
                      struct asb_error *error)
{
    for (size_t size; (text += strspn(text, BLANK)) < end; text += size) {
        size = strcspn(text, BLANK);
        if (size > (size_t)(end - text))
            size = (size_t)(end - text);
        if (words->count > ASB_LINKS_MAX)
            return asb_fail(error, EBADMSG, "a chain has at most %d links", ASB_LINKS_MAX);
        if (asb_list_format(words, "%.*s", (int)size, text) < 0)
            return asb_fail_system(error, ENOMEM, "cannot keep the chain");
    }
    if (words->count == 0 || strcmp(words->items[0], FORMAT) != 0)
        return asb_fail(error, EBADMSG, "this version reads only " FORMAT);
    return 0;
}

int asb_grant_file_parse(struct asb_grant_file *file, const struct asb_buffer *text,
                         const struct asb_site *site, struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list words = {0};
    const char *start = asb_buffer_text(text);
    const char *pem = strstr(start, "-----BEGIN ");

    if (asb_text_starts(start, "\xef\xbb\xbf"))
        start += 3;
    start += strspn(start, BLANK);
    if (!asb_text_starts(start, FORMAT_FAMILY) || strlen(text->data) != text->length)
        return asb_fail(error, EBADMSG,
                        "this is not a grant; 'agent-sandbox grant issue' makes one");
    int result = read_words(&words, start, pem ? pem : strchr(start, '\0'), error);
    if (result == 0)
        result = asb_grant_verify((const char *const *)words.items + 1, words.count - 1, site,
                                  &file->grant, error);
    if (result < 0 || !pem)
        return result;
    result = asb_key_parse(pem, "what follows the chain", &file->holder, error);
    if (result < 0)
        return result == -EINVAL ? -EBADMSG : result;
    if (!asb_public_key_equal(asb_key_public(file->holder), &asb_grant_leaf(file->grant)->holder))
        return asb_fail(error, EBADMSG,
                        "its key is not the one that its last link names: the chain is cut, or "
                        "another's");
    return 0;
}

int asb_grant_file_read(struct asb_grant_file *file, const char *path, const struct asb_site *site,
                        struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_GRANT_FILE_LIMIT};

    if (strstr(path, "-----BEGIN "))
        return asb_fail(error, EINVAL, "a grant was given in place of the name of its file");
    int result = asb_key_file_read(path, &text, error);
    if (result < 0)
        return result;
    result = asb_grant_file_parse(file, &text, site, error);
    return result < 0 ? asb_fail_within(error, result, "%s", path) : 0;
}

int asb_grant_file_check_held(const struct asb_grant_file *file, const char *path,
                              struct asb_error *error)
{
    if (file->holder)
        return 0;
    return asb_fail(error, EBADMSG,
                    "%s: it lacks its holder's key: it is cut short, or only a copy of the chain",
                    path);
}

void asb_grant_file_write(struct asb_buffer *out, const struct asb_grant_file *file)
{
    asb_buffer_add_text(out, FORMAT "\n");
    for (size_t i = 0; i < file->grant->count; i++)
        asb_buffer_format(out, "%s\n", file->grant->links[i].token);
    asb_key_write(out, file->holder);
}

void asb_grant_file_release(struct asb_grant_file *file)
{
    asb_grant_free(&file->grant);
    asb_key_free(&file->holder);
}
