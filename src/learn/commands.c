#include "learn/commands.h"

#include "base/path.h"
#include "base/text.h"
#include "learn/spelling.h"
#include "policy/glob.h"
#include "policy/programs.h"

#include <string.h>

enum {
    SUBCOMMAND_BYTES_MAX = 120,
    EXACT_BYTES_MAX = 800,
};

/* What these do is all in their first operand. */
static const char *const interpreters[] = {
    "python", "python[0-9]*", "pypy*", "node", "deno", "ruby", "perl", "php",     "lua*",   "sh",
    "bash",   "dash",         "zsh",   "npx",  "bunx", "uvx",  "mvn",  "gradle*", "dotnet", NULL,
};
/* After these comes program text, which is seldom the same twice. */
static const char *const inline_options[] = {"-[ceEpr]", "--eval", "--print", NULL};
/* These subcommands say little without the next word. */
static const char *const dispatchers[] = {"run", "run-script", "exec", "dlx", "tool", NULL};

/* The number of words up to the first that the text does not settle. */
static size_t count_known(const struct asb_need *need)
{
    size_t count = 1;

    while (need->argv[count] && !(need->entry && need->entry->traits[count]))
        count++;
    return count;
}

static void spell_program(struct asb_buffer *out, const char *program)
{
    char path[PATH_MAX];

    /* No pattern can hold "..". */
    if (!strchr(program, '/') || asb_text_starts(program, "../") || strstr(program, "/../") ||
        asb_path_join(path, "/", program) < 0) {
        program = asb_path_name(program);
        asb_buffer_add_text(out, program[0] == '!' ? "\\" : "");
    } else {
        asb_buffer_add_text(out, program[0] == '/' ? "" : ".");
        asb_path_normalise(path);
        program = path;
    }
    asb_spell_literal(out, program, strlen(program));
}

/* Appends words [first, end) as far as they fit, and returns whether all did. */
static bool spell_words(struct asb_buffer *out, const char *const *argv, size_t first, size_t end,
                        size_t limit)
{
    for (size_t i = first; i < end; i++) {
        size_t before = out->length;

        /* A pattern has no way to spell an empty word. */
        if (argv[i][0] == '\0' || strlen(argv[i]) > limit)
            return false;
        asb_buffer_add_byte(out, ' ');
        asb_spell_literal(out, argv[i], strlen(argv[i]));
        if (out->length > limit) {
            asb_buffer_truncate(out, before);
            return false;
        }
    }
    return true;
}

/* Finds the words [*first, result) that say what the program is to do. */
static size_t find_subcommand(const char *const *argv, size_t known, size_t *first)
{
    const char *name = asb_path_name(argv[0]);
    const struct asb_program *program = asb_program_find(name);
    size_t at = 1;

    while (program && at < known) {
        enum asb_word_kind kind = asb_program_word(program, argv + at);

        if (kind != ASB_WORD_ALONE && kind != ASB_WORD_VALUED)
            break;
        at += kind == ASB_WORD_VALUED ? 2 : 1;
    }
    *first = at;
    if (!program && !asb_text_among(name, interpreters))
        return at;
    /* An allow list does not see past other options, so they are part of the pattern. */
    for (; at < known && argv[at][0] == '-'; at++)
        if (!program && asb_text_among(argv[at], inline_options))
            return at + 1;
    if (program && at + 1 < known && asb_text_among(argv[at], dispatchers) &&
        argv[at + 1][0] != '-')
        at++;
    return at < known ? at + 1 : known;
}

void asb_command_spell(struct asb_buffer *out, const struct asb_need *need,
                       enum asb_command_detail detail)
{
    size_t known = count_known(need);
    size_t first = 1;

    spell_program(out, need->argv[0]);
    size_t bare = out->length;
    if (detail == ASB_DETAIL_SUBCOMMAND) {
        size_t end = find_subcommand(need->argv, known, &first);

        spell_words(out, need->argv, first, end, bare + SUBCOMMAND_BYTES_MAX);
        asb_buffer_add_text(out, out->length > bare ? " *" : "");
    } else if (detail == ASB_DETAIL_EXACT &&
               (!spell_words(out, need->argv, first, known, EXACT_BYTES_MAX) ||
                need->argv[known])) {
        asb_buffer_add_text(out, " *");
    }
}

static bool takes_code(const char *pattern)
{
    static const char *const patterns[] = {"python* -c [*]", "node -[ep] [*]", "perl -[eE] [*]",
                                           "ruby -e [*]", NULL};

    return asb_text_among(pattern, patterns);
}

static int list_commands(const struct asb_list *patterns, bool bare, struct asb_draft_list *list)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    size_t first = list->count;

    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];

        asb_buffer_truncate(&text, 0);
        asb_buffer_add(&text, pattern, asb_glob_span(pattern, " "));
        /* A program's own entry sorts just before those of its subcommands, and covers them. */
        if (list->count > first &&
            asb_draft_list_has(list, list->count - 1, asb_buffer_text(&text)))
            continue;
        if (!bare)
            asb_buffer_add_text(&text, pattern + text.length);
        const char *note = !bare && takes_code(pattern) ? "runs any program text" : "";
        int result = text.length > 0 ? asb_draft_list_add(list, &text, "%s", note) : text.status;
        if (result < 0)
            return result;
    }
    return 0;
}

int asb_generalise_commands(const struct asb_list *patterns, size_t most,
                            struct asb_draft_list *list)
{
    size_t first = list->count;
    int result = list_commands(patterns, false, list);

    if (result == 0 && list->count - first > most) {
        asb_draft_list_cut(list, first);
        result = list_commands(patterns, true, list);
    }
    asb_draft_list_cut(list, first + most);
    return result;
}
