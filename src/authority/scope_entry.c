/* Bringing a scope's entries into their one normal spelling. */
#include "authority/scope.h"

#include "base/list.h"
#include "base/text.h"
#include "policy/glob.h"
#include "wire/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct draft {
    struct asb_buffer text;
    struct asb_buffer stem;
    struct asb_scope_entry entry;
};

static void release_draft(struct draft *draft)
{
    asb_buffer_release(&draft->text);
    asb_buffer_release(&draft->stem);
}

static int add_components(struct draft *draft, const char *path, bool rooted,
                          struct asb_error *error)
{
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        if (strcmp(path, "**") == 0) {
            draft->entry.open = true;
        } else if (strcspn(path, "*?") < size) {
            return asb_fail(error, EINVAL,
                            "a scope has no wildcards; write an exact path, dir/** or **");
        } else if (size == 2 && strncmp(path, "..", 2) == 0) {
            return asb_fail(error, EINVAL, "'..' never matches; write the path from / or ~/");
        } else if (size > 1 || path[0] != '.') {
            if (rooted || draft->stem.length > 0)
                asb_buffer_add_byte(&draft->stem, '/');
            asb_buffer_add(&draft->stem, path, size);
        }
    }
    return 0;
}

static int draft_path(struct draft *draft, const char *text, const struct asb_site *site,
                      struct asb_error *error)
{
    bool from_home = asb_text_starts(text, "~/");
    bool rooted = from_home || text[0] == '/';
    int result = from_home ? add_components(draft, site->home, true, error) : 0;

    if (result == 0)
        result = add_components(draft, text + from_home, rooted, error);
    if (result < 0)
        return result;
    const char *stem = asb_buffer_text(&draft->stem);
    if (stem[0] == '~' || stem[0] == '!')
        return asb_fail(error, EINVAL, "a path cannot start with %c; write it from / or ~/", *stem);
    if (asb_text_ends(text, "/") || (!draft->entry.open && stem[0] == '\0'))
        return asb_fail(error, EINVAL, "for a folder and all that is in it, end with /**");
    draft->entry.length = draft->stem.length;
    asb_buffer_add_text(&draft->text, stem);
    if (draft->entry.open)
        asb_buffer_add_text(&draft->text, rooted || stem[0] ? "/**" : "**");
    return 0;
}

static int draft_host(struct draft *draft, const char *text, const struct asb_site *site,
                      struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer sample = {0};
    char normal[ASB_AUTHORITY_SIZE];
    bool open = text[0] == '*';
    struct asb_host host;
    uint16_t port;

    (void)site;
    if (strchr(text, '/'))
        return asb_fail(error, EINVAL,
                        "write the host alone, with no scheme, path or prefix length");
    if (strchr(text + open, '*') || (open && !strchr(".:", text[1])))
        return asb_fail(error, EINVAL, "a star stands for whole labels; write *.example.com or *");
    /* A letter in place of the star makes a name of it. */
    asb_buffer_format(&sample, "%s%s", open ? "x" : "", text + open);
    int result = asb_authority_parse(asb_buffer_text(&sample), sample.length, &host, &port, error);
    if (result < 0)
        return result;
    asb_authority_format(normal, &host, port);
    asb_buffer_format(&draft->text, "%s%s", open ? "*" : "", normal + open);
    asb_buffer_add_text(&draft->stem, host.text + open);
    draft->entry.length = draft->stem.length;
    draft->entry.open = open;
    draft->entry.port = port;
    return 0;
}

static int draft_tool(struct draft *draft, const char *text, const struct asb_site *site,
                      struct asb_error *error)
{
    (void)site;
    asb_buffer_add_text(&draft->text, text);
    draft->entry.length = draft->text.length;
    return asb_glob_check(text, error);
}

/* The stem always has arguments, so that a star in the program's name stays within the name. */
static int draft_command(struct draft *draft, const char *text, const struct asb_site *site,
                         struct asb_error *error)
{
    size_t words = 0;

    (void)site;
    if (asb_glob_check(text, error) < 0)
        return -EINVAL;
    for (size_t size; *(text += strspn(text, " ")); text += size) {
        size = asb_glob_span(text, " ");
        if (words++ == 0)
            draft->entry.length = size;
        else
            asb_buffer_add_byte(&draft->text, ' ');
        asb_buffer_add(&draft->text, text, size);
    }
    asb_buffer_format(&draft->stem, "%s%s", asb_buffer_text(&draft->text), words > 1 ? "" : " *");
    return 0;
}

static int check_text(const char *text, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer printable = {0};
    const char *start = text + strspn(text, " ");

    asb_text_printable(&printable, text);
    if (*start == '\0')
        return asb_fail(error, EINVAL, "it is empty; remove it");
    if (*start == '!')
        return asb_fail(error, EINVAL, "a scope has no exceptions; list only what is granted");
    if (strlen(text) > ASB_SCOPE_ENTRY_LIMIT)
        return asb_fail(error, EINVAL, "it has more than %d bytes", ASB_SCOPE_ENTRY_LIMIT);
    if (strcmp(asb_buffer_text(&printable), text) != 0 || strstr(text, "\xef\xbf\xbd"))
        return asb_fail(error, EINVAL, "it has a control or invisible character; remove that");
    return 0;
}

static int compile_command(struct asb_scope *scope, const struct asb_scope_entry *entry,
                           const struct asb_site *site, struct asb_error *error)
{
    if (!scope->commands)
        scope->commands = asb_commands_new(ASB_COMMANDS_ALLOW, site->workspace, site->home);
    if (!scope->commands)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    return asb_commands_add(scope->commands, entry->stem, entry->origin, error);
}

int asb_scope_add(struct asb_scope *scope, enum asb_right right, const char *text,
                  struct asb_origin origin, const struct asb_site *site, struct asb_error *error)
{
    static int (*const drafters[])(struct draft *, const char *, const struct asb_site *,
                                   struct asb_error *) = {
        [ASB_RIGHT_READ] = draft_path,        [ASB_RIGHT_WRITE] = draft_path,
        [ASB_RIGHT_COMMANDS] = draft_command, [ASB_RIGHT_HOSTS] = draft_host,
        [ASB_RIGHT_TOOLS] = draft_tool,
    };
    ASB_AUTO(release_draft) struct draft draft = {.entry.origin = origin};
    struct asb_scope_list *list = &scope->lists[right];

    if (list->count == ASB_SCOPE_ENTRIES_MAX)
        return asb_fail(error, EINVAL, "%s has more than %d entries", asb_right_name(right),
                        ASB_SCOPE_ENTRIES_MAX);
    if (check_text(text, error) < 0 || drafters[right](&draft, text, site, error) < 0)
        return -EINVAL;
    if (draft.text.status < 0 || draft.stem.status < 0 ||
        asb_array_grow(&list->entries, list->count, sizeof draft.entry) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep it");

    struct asb_scope_entry *entry = &list->entries[list->count++];
    *entry = draft.entry;
    entry->text = strdup(asb_buffer_text(&draft.text));
    entry->stem = strdup(asb_buffer_text(&draft.stem));
    if (!entry->text || !entry->stem)
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    return right == ASB_RIGHT_COMMANDS ? compile_command(scope, entry, site, error) : 0;
}

void asb_scope_release(struct asb_scope *scope)
{
    for (enum asb_right right = 0; right < ASB_RIGHT_COUNT; right++) {
        struct asb_scope_list *list = &scope->lists[right];

        for (size_t i = 0; i < list->count; i++) {
            free(list->entries[i].text);
            free(list->entries[i].stem);
        }
        free(list->entries);
    }
    asb_commands_free(&scope->commands);
    *scope = (struct asb_scope){0};
}
