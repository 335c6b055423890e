#include "hook/settings.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "hook/outline.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./+,:@"
#define SPACE " \t\r\n"
#define UTF8_BOM "\xef\xbb\xbf"
#define OR_BLOCK "|| exit 2"

enum {
    END_SECONDS = 3, /* the most that Codex allows then; the keeper seals without its hook */
    COPIES_MAX = 64, /* of our hook in one event: each costs a reading of the whole text */
};

/* Pieces lie in `plain`, at the same offsets as in `text`. An edit makes them all stale. */
struct editor {
    struct asb_installation *installation;
    struct asb_buffer text;
    struct asb_buffer plain;
    struct asb_piece root;
    const char *newline;
    char indent[9];
    struct asb_error *error;
};

static int reread(struct editor *editor)
{
    return asb_outline_check(&editor->text, editor->installation->agent->comments, &editor->plain,
                             &editor->root, editor->error);
}

/* Replaces bytes of the text. Work from the end backward, and then reread it. */
static void splice_text(struct editor *editor, const char *start, const char *end,
                        const char *bytes)
{
    struct asb_buffer text = {.status = editor->text.status};

    if (text.status < 0)
        return;
    asb_buffer_add(&text, editor->text.data, (size_t)(start - editor->plain.data));
    asb_buffer_add_text(&text, bytes);
    asb_buffer_add_text(&text, editor->text.data + (end - editor->plain.data));
    asb_buffer_release(&editor->text);
    editor->text = text;
}

/* Back over white space, but not over a comment. */
static const char *back_over_space(const struct editor *editor, const char *at)
{
    while (strchr(SPACE, editor->text.data[at - 1 - editor->plain.data]))
        at--;
    return at;
}

static void add_line(const struct editor *editor, struct asb_buffer *out, int depth)
{
    asb_buffer_add_text(out, editor->newline);
    for (int i = 0; i < depth; i++)
        asb_buffer_add_text(out, editor->indent);
}

/* Makes `item` the last of a container that is `depth` deep. */
static int append(struct editor *editor, struct asb_piece container, int depth, const char *item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer lines = {0};
    const char *closing = container.end - 1;
    const char *at = back_over_space(editor, closing);
    struct asb_piece last = {0};

    while (asb_outline_next(container, &last))
        continue;
    add_line(editor, &lines, depth + 1);
    asb_buffer_add_text(&lines, item);
    if (!last.start && at == closing)
        add_line(editor, &lines, depth);
    editor->text.status = lines.status;
    splice_text(editor, at, at, asb_buffer_text(&lines));
    if (last.start)
        splice_text(editor, last.end, last.end, ",");
    return reread(editor);
}

/* Appends the comments between two places, each on a line of its own. */
static void add_comments(const struct editor *editor, const char *at, const char *end,
                         struct asb_buffer *out)
{
    while (at < end) {
        const char *text = editor->text.data + (at - editor->plain.data);
        size_t length = *at != ' ' || *text != '/' ? 0
                        : text[1] == '/'           ? strcspn(text, "\r\n")
                                                   : (size_t)(strstr(text + 2, "*/") + 2 - text);

        if (length > 0) {
            asb_buffer_add(out, text, length);
            add_line(editor, out, 0);
        }
        at += length ?: 1;
    }
}

/* The reverse of append(). Comments stay, even those within the item. */
static int take_out(struct editor *editor, struct asb_piece container, struct asb_piece item)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer comments = {0};
    const char *first = item.name ? item.name : item.start;
    const char *start = back_over_space(editor, first);
    const char *next = item.end + strspn(item.end, SPACE);
    const char *previous = first - 1;
    const char *end = item.end;

    add_comments(editor, first, item.end, &comments);
    editor->text.status = comments.status;
    while (strchr(SPACE, *previous))
        previous--;
    if (*next == ',')
        splice_text(editor, next, next + 1, "");
    if (start == container.start + 1 && back_over_space(editor, container.end - 1) == end)
        end = container.end - 1;
    /* What follows must not end up in a comment that runs to the end of its line. */
    if (comments.length > 0 || (start != previous + 1 && !strchr("\r\n", end[*end == ','])))
        start = first;
    splice_text(editor, start, end, asb_buffer_text(&comments));
    if (*next != ',' && *previous == ',')
        splice_text(editor, previous, previous + 1, "");
    return reread(editor);
}

/* Past one word of a shell's and the blanks after it. It stops at what would run anything else. */
static const char *skip_word(const char *at)
{
    for (char quote = '\0'; *at && (quote || !strchr(" \t\n;|&<>()", *at)); at++) {
        if (quote != '\'' && (*at == '`' || asb_text_starts(at, "$(")))
            break;
        if (quote != '\'' && *at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *at))
            quote = *at;
    }
    return at + strspn(at, " \t");
}

/* Whether a command is `PROGRAM hook AGENT`, with options and OR_BLOCK at most. */
static bool only_calls_us(const char *command, const char *agent)
{
    const char *const verb[] = {"hook", agent};
    const char *at = skip_word(command);

    if (command[strcspn(command, "=/ ")] == '=' ||
        !memmem(command, (size_t)(at - command), "agent-sandbox", strlen("agent-sandbox")))
        return false;
    for (size_t i = 0; i < ASB_COUNT(verb); i++, at = skip_word(at))
        if (strcspn(at, " \t") != strlen(verb[i]) || strncasecmp(at, verb[i], strlen(verb[i])) != 0)
            return false;
    while (skip_word(at) != at)
        at = skip_word(at);
    return *at == '\0' || strcmp(at, OR_BLOCK) == 0;
}

/* A command that does anything more is the user's work, and is only noted. */
static bool is_ours(const struct editor *editor, struct asb_piece handler)
{
    ASB_AUTO_FREE char *command = asb_outline_text(asb_outline_member(handler, "command"));
    const char *agent = editor->installation->agent->name;
    char pattern[64];

    if (!command)
        return false;
    bool ours = only_calls_us(command, agent);

    snprintf(pattern, sizeof pattern, "*agent-sandbox* hook %s*", agent);
    editor->installation->wrapped |= !ours && fnmatch(pattern, command, FNM_CASEFOLD) == 0;
    return ours;
}

static size_t count_items(struct asb_piece container)
{
    size_t count = 0;

    for (struct asb_piece item = {0}; asb_outline_next(container, &item);)
        count++;
    return count;
}

/* Whether two pieces of JSON differ only in the space between their tokens. */
static bool is_same(struct asb_piece piece, const char *json)
{
    const char *at = piece.start;

    for (bool quoted = false, escaped = false; *json; json++, at++) {
        if (!quoted) {
            json += strspn(json, SPACE);
            at += strspn(at, SPACE);
        }
        if (at == piece.end || *at != *json)
            return false;
        quoted ^= *at == '"' && !escaped;
        escaped = *at == '\\' && !escaped;
    }
    return at == piece.end;
}

/*
 * Takes one of our handlers out of an event, unless it is `wanted` and the first such. Returns 1 if
 * it did, and otherwise sets *present.
 */
static int weed(struct editor *editor, const char *event, const char *wanted, bool *present)
{
    struct asb_piece hooks = asb_outline_member(editor->root, "hooks");
    struct asb_piece groups = asb_outline_member(hooks, event);

    *present = false;
    for (struct asb_piece group = {0}; asb_outline_next(groups, &group);) {
        struct asb_piece handlers = asb_outline_member(group, "hooks");
        bool ours = is_ours(editor, group);

        if (wanted && !*present && is_same(group, wanted)) {
            *present = true;
            continue;
        }
        for (struct asb_piece handler = {0}; !ours && asb_outline_next(handlers, &handler);) {
            ours = is_ours(editor, handler);
            if (ours && count_items(handlers) > 1)
                return take_out(editor, handlers, handler) < 0 ? -EINVAL : 1;
        }
        if (!ours)
            continue;
        /* What held nothing else goes too, unless it holds a comment or is about to be filled. */
        bool alone = !wanted && count_items(groups) == 1 &&
                     memcmp(groups.start, editor->text.data + (groups.start - editor->plain.data),
                            (size_t)(groups.end - groups.start)) == 0;
        return take_out(editor, alone ? hooks : groups, alone ? groups : group) < 0 ? -EINVAL : 1;
    }
    return 0;
}

static void add_quoted(struct asb_buffer *out, const char *word)
{
    bool plain = word[0] && word[strspn(word, PLAIN_BYTES)] == '\0';

    asb_buffer_add_text(out, plain ? "" : "'");
    for (; *word; word++) {
        /* Gemini CLI fills in $NAME wherever it stands in its settings, even within quotes. */
        if (*word == '\'' || *word == '$')
            asb_buffer_add_text(out, *word == '$' ? "$''" : "'\\''");
        else
            asb_buffer_add_byte(out, *word);
    }
    asb_buffer_add_text(out, plain ? " " : "' ");
}

static void write_group(const struct asb_installation *installation, enum asb_moment moment,
                        struct asb_buffer *out)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer command = {0};
    const struct asb_agent *agent = installation->agent;
    bool guards = moment != ASB_MOMENT_START && moment != ASB_MOMENT_END;
    bool flat = agent->id == ASB_AGENT_CURSOR;

    for (size_t i = 0; i < installation->command->count; i++)
        add_quoted(&command, installation->command->items[i]);
    /* A crash, or a program that has gone, would otherwise let the call through. */
    asb_buffer_add_text(&command, OR_BLOCK);
    asb_buffer_add_text(out, flat ? "{" : "{\"hooks\": [{\"type\": \"command\", ");
    asb_buffer_add_text(out, "\"command\": ");
    asb_text_json(out, asb_buffer_text(&command), command.length);
    asb_buffer_format(out, ", \"timeout\": %" PRId64 "%s",
                      (moment == ASB_MOMENT_END ? END_SECONDS : installation->timeout) *
                          agent->timeout_scale,
                      !flat    ? "}]}"
                      : guards ? ", \"failClosed\": true}"
                               : "}");
    out->status = command.status < 0 ? command.status : out->status;
}

/* Gives the member of `object`, which is `depth` deep, making it empty if need be. */
static int ensure(struct editor *editor, int depth, const char *name, const char *empty)
{
    struct asb_piece object = depth == 0 ? editor->root : asb_outline_member(editor->root, "hooks");
    struct asb_piece member = asb_outline_member(object, name);
    char item[64];

    if (member.start && (asb_outline_is(member, empty[0]) || !strchr("{[", empty[0])))
        return 0;
    if (member.start)
        return asb_fail(editor->error, EINVAL, "\"%s\" must be %s", name,
                        empty[0] == '{' ? "an object" : "a list");
    snprintf(item, sizeof item, "\"%s\": %s", name, empty);
    return append(editor, object, depth, item);
}

static int edit_event(struct editor *editor, enum asb_moment moment)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer group = {0};
    const char *event = editor->installation->agent->events[moment];
    bool present = false;
    int result = 0;

    if (editor->installation->command) {
        write_group(editor->installation, moment, &group);
        result = group.status < 0 ? asb_fail_system(editor->error, ENOMEM, "cannot change it")
                                  : ensure(editor, 1, event, "[]");
    }
    if (result < 0)
        return result;
    for (int copies = 1; (result = weed(editor, event, group.data, &present)) > 0; copies++)
        if (copies > COPIES_MAX)
            return asb_fail(editor->error, EINVAL, "\"%s\" has more than %d of our hooks", event,
                            COPIES_MAX);
    if (result < 0 || present || !group.data)
        return result;
    return append(editor, asb_outline_member(asb_outline_member(editor->root, "hooks"), event), 2,
                  group.data);
}

static void learn_style(struct editor *editor)
{
    struct asb_piece first = {0};

    editor->newline = strstr(editor->text.data, "\r\n") ? "\r\n" : "\n";
    stpcpy(editor->indent, "  ");
    if (!asb_outline_next(editor->root, &first))
        return;
    const char *line = memrchr(editor->root.start, '\n', (size_t)(first.name - editor->root.start));
    if (line && first.name - line > 1)
        snprintf(editor->indent, sizeof editor->indent, "%.*s", (int)(first.name - line - 1),
                 line + 1);
}

static int edit(struct editor *editor)
{
    const struct asb_installation *installation = editor->installation;
    int result = reread(editor);

    if (result < 0)
        return result;
    size_t events = count_items(asb_outline_member(editor->root, "hooks"));

    learn_style(editor);
    if (installation->command && installation->agent->id == ASB_AGENT_CURSOR)
        result = ensure(editor, 0, "version", "1");
    if (result == 0 && installation->command)
        result = ensure(editor, 0, "hooks", "{}");
    for (enum asb_moment moment = 0; result == 0 && moment < ASB_MOMENT_COUNT; moment++)
        result = installation->agent->events[moment] ? edit_event(editor, moment) : 0;

    struct asb_piece hooks =
        result < 0 ? (struct asb_piece){0} : asb_outline_member(editor->root, "hooks");
    if (hooks.start && events > 0 && hooks.end - hooks.start == 2 &&
        installation->agent->id != ASB_AGENT_CURSOR)
        return take_out(editor, editor->root, hooks);
    return result;
}

static bool turns_hooks_off(struct asb_piece root)
{
    return asb_outline_is(asb_outline_member(root, "disableAllHooks"), 't') ||
           asb_outline_is(asb_outline_member(asb_outline_member(root, "hooksConfig"), "enabled"),
                          'f');
}

int asb_settings_edit(struct asb_installation *installation, const struct asb_buffer *before,
                      struct asb_buffer *after, struct asb_error *error)
{
    struct editor editor = {installation, .error = error};
    const char *text = asb_buffer_text(before);
    size_t mark = asb_text_starts(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    bool blank = mark + strspn(text + mark, SPACE) == before->length;
    int result = 0;

    if (blank && installation->command)
        asb_buffer_add_text(&editor.text, "{}\n");
    else
        asb_buffer_add(&editor.text, text, before->length);
    if (!blank || installation->command)
        result = edit(&editor);
    installation->disabled = result == 0 && turns_hooks_off(editor.root);
    *after = editor.text;
    asb_buffer_release(&editor.plain);
    return result;
}
