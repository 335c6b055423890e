#include "policy/commands.h"

#include "base/effort.h"
#include "base/list.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/programs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct asb_command_pattern pattern;
    bool negated;
    bool refuses;
    char *line;            /* the whole glob, with single spaces */
    char *program;         /* its first word */
    const char *arguments; /* the rest of `line`; NULL if there is none */
    const char *folder;    /* if `program` is a path, where that starts */
    const char *path;      /* and the part of `program` below there */
};

struct asb_commands {
    enum asb_commands_role role;
    char *workspace;
    char *home;
    struct entry *entries;
    size_t count;
};

struct command {
    const char *program;
    const char *name;
    const char *const *arguments;
};

/* A place in some words, read as one line with a space between each two. */
struct cursor {
    const char *at;
    const char *const *rest;
};

enum outcome {
    MATCHED,
    FAILED,
    EXHAUSTED, /* it failed after a star, so it would fail from any later word too */
};

struct asb_commands *asb_commands_new(enum asb_commands_role role, const char *workspace,
                                      const char *home)
{
    struct asb_commands *commands = calloc(1, sizeof *commands);

    if (!commands)
        return NULL;
    *commands = (struct asb_commands){role, strdup(workspace), strdup(home)};
    if (!commands->workspace || !commands->home)
        asb_commands_free(&commands);
    return commands;
}

void asb_commands_free(struct asb_commands **commands)
{
    if (!*commands)
        return;
    for (size_t i = 0; i < (*commands)->count; i++) {
        free((*commands)->entries[i].line);
        free((*commands)->entries[i].program);
    }
    free((*commands)->entries);
    free((*commands)->workspace);
    free((*commands)->home);
    free(*commands);
    *commands = NULL;
}

/* A copy of the glob with one space between words, and none around them. */
static char *tidy_spaces(const char *glob)
{
    char *line = calloc(strlen(glob) + 1, 1);
    size_t length = 0;

    for (glob += strspn(glob, " "); line && *glob; glob += strspn(glob, " ")) {
        size_t size = asb_glob_span(glob, " ");

        if (length > 0)
            line[length++] = ' ';
        memcpy(line + length, glob, size);
        length += size;
        glob += size;
    }
    return line;
}

/* Most systems link /bin and /sbin into /usr, so a program there has two paths. */
static const char *without_usr(const char *path)
{
    bool merged = asb_text_starts(path, "/usr/bin/") || asb_text_starts(path, "/usr/sbin/");

    return merged ? path + strlen("/usr") : path;
}

static void locate_program(const struct asb_commands *commands, struct entry *entry)
{
    const char *path = entry->program;

    if (path[asb_glob_span(path, "/*?[")] != '/')
        return;
    if (path[0] == '/') {
        entry->folder = "/";
        path = without_usr(path) + 1;
    } else if (asb_text_starts(path, "~/")) {
        entry->folder = commands->home;
        path += 2;
    } else {
        entry->folder = commands->workspace;
    }
    while (asb_text_starts(path, "./"))
        path += 2;
    entry->path = path;
}

int asb_commands_add(struct asb_commands *commands, const char *text, struct asb_origin origin,
                     struct asb_error *error)
{
    struct entry entry = {{text, origin}, .negated = text[0] == '!'};
    const char *glob = text + entry.negated;

    glob += strspn(glob, " ");
    if (asb_glob_check(glob, error) < 0)
        return -EINVAL;
    if (glob[0] == '\0')
        return asb_fail(error, EINVAL, "it names no command; remove it");
    size_t first = asb_glob_span(glob, " ");
    if (asb_text_starts(glob, "../") || memmem(glob, first, "/../", 4))
        return asb_fail(error, EINVAL, "'..' never matches; name the program from / or ~/");

    entry.refuses = (commands->role == ASB_COMMANDS_DENY) != entry.negated;
    entry.line = tidy_spaces(glob);
    entry.program = strndup(glob, first);
    if (!entry.line || !entry.program ||
        asb_array_grow(&commands->entries, commands->count, sizeof entry) < 0) {
        free(entry.line);
        free(entry.program);
        return asb_fail_system(error, ENOMEM, "cannot keep it");
    }
    entry.arguments = entry.line[first] ? entry.line + first + 1 : NULL;
    locate_program(commands, &entry);
    commands->entries[commands->count++] = entry;
    return 0;
}

size_t asb_commands_count(const struct asb_commands *commands)
{
    return commands->count;
}

const struct asb_command_pattern *asb_commands_at(const struct asb_commands *commands, size_t index)
{
    return &commands->entries[index].pattern;
}

static bool only_stars(const char *glob)
{
    return glob[strspn(glob, "* ")] == '\0';
}

bool asb_commands_match_all(const struct asb_commands *commands)
{
    for (size_t i = commands->count; i-- > 0 && !commands->entries[i].negated;)
        if (only_stars(commands->entries[i].line))
            return true;
    return false;
}

static bool at_end(struct cursor cursor)
{
    return cursor.at[0] == '\0' && !cursor.rest[0];
}

static struct cursor next_byte(struct cursor cursor)
{
    if (cursor.at[0] != '\0')
        return (struct cursor){cursor.at + 1, cursor.rest};
    return (struct cursor){cursor.rest[0], cursor.rest + 1};
}

/* As asb_glob_match(). If `open_ended`, the glob may stop at the end of any word. */
static enum outcome match_words(const char *glob, struct cursor cursor, bool open_ended)
{
    const char *after_star = NULL;
    struct cursor retry = cursor;

    while (!at_end(cursor)) {
        if (*glob == '\0' && open_ended && cursor.at[0] == '\0')
            return MATCHED;
        if (*glob == '*') {
            after_star = ++glob;
            retry = cursor;
            if (*glob == '\0')
                return MATCHED;
        } else if (asb_glob_accepts(glob, cursor.at[0] ? cursor.at[0] : ' ')) {
            glob += asb_glob_token(glob);
            cursor = next_byte(cursor);
        } else if (after_star && !asb_effort_is_spent_on(after_star)) {
            glob = after_star;
            retry = next_byte(retry);
            cursor = retry;
        } else {
            return FAILED;
        }
    }
    if (only_stars(glob))
        return MATCHED;
    return after_star ? EXHAUSTED : FAILED;
}

static bool is_boolean(const char *word)
{
    return word && (strcmp(word, "true") == 0 || strcmp(word, "false") == 0);
}

/*
 * Tries the entry's arguments from each word that only global options precede. Where an option may
 * or may not take a value, an entry that refuses tries both, and one that permits gives up: so a
 * value can neither hide a subcommand nor pose as one.
 */
static bool match_arguments(const struct entry *entry, const struct command *command)
{
    const struct asb_program *program = asb_program_find(command->name);
    unsigned starts = 1; /* bit n: the word n places on is a possible start */

    if (!command->arguments[0])
        return only_stars(entry->arguments);
    for (const char *const *words = command->arguments; *words && starts; words++, starts >>= 1) {
        if (!(starts & 1))
            continue;
        enum outcome outcome =
            match_words(entry->arguments, (struct cursor){words[0], words + 1}, entry->refuses);
        if (outcome != FAILED || asb_effort_is_spent_on(entry->arguments))
            return outcome == MATCHED;

        enum asb_word_kind kind = asb_program_word(program, words);
        /* npm lets any switch take "true" or "false". */
        if (kind == ASB_WORD_ALONE && is_boolean(words[1]))
            kind = ASB_WORD_UNKNOWN;
        if (kind == ASB_WORD_ALONE || (kind == ASB_WORD_UNKNOWN && entry->refuses))
            starts |= 1 << 1;
        if (kind == ASB_WORD_VALUED || (kind == ASB_WORD_UNKNOWN && entry->refuses))
            starts |= 1 << 2;
    }
    return false;
}

static bool match_text(const char *glob, const char *text)
{
    return asb_glob_match(glob, text, strlen(text));
}

/* For an entry whose program is written as a path. */
static bool match_path(const struct asb_commands *commands, const struct entry *entry,
                       const struct command *command)
{
    const char *name = asb_path_name(entry->program);
    bool named = asb_glob_span(name, "*?[") > 0 && match_text(name, command->name);
    bool absolute = entry->program[0] == '/';
    char path[PATH_MAX];

    /* A refusal holds for every copy of the program. */
    if (entry->refuses && named)
        return true;
    /* PATH has yet to be searched. The exec that follows is judged by the path that was found. */
    if (!strchr(command->program, '/'))
        return named && entry->folder != commands->workspace;
    if (asb_path_join(path, commands->workspace, command->program) < 0)
        return entry->refuses;
    asb_path_normalise(path);
    const char *below = asb_path_below(absolute ? without_usr(path) : path, entry->folder);
    return below && match_text(entry->path, below);
}

/* Git runs "git-push" for "git push", and the first can be run directly. */
static bool match_dashed(const struct entry *entry, const struct command *command)
{
    if (!entry->arguments || !asb_text_starts(command->name, "git-") ||
        !match_text(asb_path_name(entry->program), "git") || (entry->folder && !entry->refuses))
        return false;
    struct cursor cursor = {command->name + strlen("git-"), command->arguments};
    return match_words(entry->arguments, cursor, entry->refuses) == MATCHED;
}

static bool match_entry(const struct asb_commands *commands, const struct entry *entry,
                        const struct command *command)
{
    /* A slash after a wildcard reaches back into the program's path. */
    const char *first = strchr(entry->program, '/') ? command->program : command->name;
    bool program =
        entry->folder ? match_path(commands, entry, command) : match_text(entry->program, first);

    if (program && (!entry->arguments || match_arguments(entry, command)))
        return true;
    if (match_dashed(entry, command))
        return true;
    /*
     * A star in the first word may run on into the arguments. But "python* -m pytest" must not
     * permit "python -c code -m pytest".
     */
    if (entry->folder || !asb_glob_has_wildcard(entry->program) ||
        (entry->arguments && !entry->refuses))
        return false;
    struct cursor line = {first, command->arguments};
    return match_words(entry->line, line, entry->refuses) == MATCHED;
}

const struct asb_command_pattern *asb_commands_match(const struct asb_commands *commands,
                                                     const char *program,
                                                     const char *const *arguments)
{
    static const char *const none[] = {NULL};
    struct command command = {program, asb_path_name(program), arguments ? arguments : none};

    for (size_t i = commands->count; i-- > 0 && !asb_effort_is_spent_on(program);) {
        const struct entry *entry = &commands->entries[i];

        if (match_entry(commands, entry, &command))
            return entry->negated ? NULL : &entry->pattern;
    }
    return NULL;
}
