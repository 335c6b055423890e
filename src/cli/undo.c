#include "cli/verbs.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/history.h"
#include "workspace/undo.h"

#include <string.h>
#include <sys/stat.h>

enum {
    OPTION_FORCE,
    OPTION_JSON,
};

enum {
    LINES_PER_OUTCOME = 20
};

static const struct asb_option options[] = {
    [OPTION_FORCE] = {"force", NULL, "also overwrite what has changed since the run"},
    [OPTION_JSON] = {"json", NULL, "report every path as JSON"},
    {0},
};

static const struct {
    const char *name;
    const char *why_kept; /* NULL if it was undone */
    bool falls_short;
} outcomes[] = {
    [ASB_UNDO_RESTORED] = {"restored"},
    [ASB_UNDO_REMOVED] = {"removed"},
    [ASB_UNDO_NOT_EMPTY] = {"not_empty", "the folder holds other files"},
    [ASB_UNDO_EDITED] = {"edited", "it has changed since the run; --force overwrites it", true},
    [ASB_UNDO_MAYBE_EDITED] = {"maybe_edited",
                               "the run did not record how it left this, so the last change may be "
                               "yours; --force overwrites it",
                               true},
    [ASB_UNDO_REPOSITORY] =
        {"repository_used",
         "git has been used since the run, so commits and the index stay; --force rewinds them",
         true},
    [ASB_UNDO_NEW_REPOSITORY] =
        {"new_repository_used",
         "the run made this repository, but it has been used since; remove it yourself", true},
    [ASB_UNDO_UNSAVED] =
        {"not_restorable",
         "it cannot be restored, since the original was too large to save, unreadable, or a socket",
         true},
    [ASB_UNDO_ONLY_COPY] =
        {"only_copy", "it is the new name of a file that was not saved; move it back yourself",
         true},
    [ASB_UNDO_FAILED] = {"failed", "undoing it failed", true},
};

struct tally {
    bool json;
    struct asb_buffer answer;
    size_t counts[ASB_COUNT(outcomes)];
    bool falls_short;
};

static void release_tally(struct tally *tally)
{
    asb_buffer_release(&tally->answer);
}

static void note_path(void *context, const char *path, enum asb_undo_outcome outcome, int failure)
{
    struct tally *tally = context;
    const char *name = path[0] ? path : ".";

    tally->counts[outcome]++;
    tally->falls_short |= outcomes[outcome].falls_short;
    if (tally->json) {
        asb_json_raw(&tally->answer, NULL, "{");
        asb_json_text(&tally->answer, "path", name);
        asb_json_text(&tally->answer, "outcome", outcomes[outcome].name);
        asb_json_text(&tally->answer, "error", failure ? strerror(failure) : NULL);
        asb_buffer_add_byte(&tally->answer, '}');
    } else if (outcomes[outcome].why_kept && tally->counts[outcome] <= LINES_PER_OUTCOME) {
        asb_cli_say("left %s: %s%s%s", name, outcomes[outcome].why_kept, failure ? ": " : "",
                    failure ? strerror(failure) : "");
    }
}

static void summarise(const struct tally *tally, const struct asb_cli_history *run,
                      struct asb_buffer *out)
{
    size_t restored = tally->counts[ASB_UNDO_RESTORED];
    size_t removed = tally->counts[ASB_UNDO_REMOVED];
    size_t left = 0;
    struct asb_saved git;

    for (size_t i = 0; i < ASB_COUNT(outcomes); i++) {
        left += outcomes[i].why_kept ? tally->counts[i] : 0;
        if (outcomes[i].why_kept && tally->counts[i] > LINES_PER_OUTCOME)
            asb_cli_say("left %zu more, which --json lists: %s",
                        tally->counts[i] - LINES_PER_OUTCOME, outcomes[i].why_kept);
    }
    if (run->history.count > 0 && asb_history_look(&run->history, ".git", &git) == 0 &&
        S_ISREG(git.mode))
        asb_cli_say("the repository lies outside the workspace, so any commits of the run stay");
    asb_buffer_add_text(out, "Run ");
    asb_text_printable(out, run->record.run.id);
    if (restored + removed + left == 0)
        asb_buffer_add_text(out, ": nothing to undo.\n");
    else
        asb_buffer_format(out, ": %zu restored, %zu removed, %zu left.\n", restored, removed, left);
}

static int run_undo(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_cli_history_release) struct asb_cli_history run;
    ASB_AUTO(release_tally) struct tally tally = {.json = arguments->options[OPTION_JSON] != NULL};
    bool force = arguments->options[OPTION_FORCE] != NULL;
    struct asb_error error;

    if (asb_cli_history_open(&run, arguments->operands[0], &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (run.record.live) {
        asb_cli_say("run %s is still going: wait for it to end, or stop it", run.record.run.id);
        return ASB_EXIT_REFUSED;
    }
    asb_buffer_add_text(&tally.answer, tally.json ? "{\"paths\":[" : "");
    if (asb_history_undo(&run.history, force, note_path, &tally, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    tally.falls_short |= asb_cli_history_overflowed(&run);
    if (tally.json) {
        asb_buffer_add_byte(&tally.answer, ']');
        asb_json_text(&tally.answer, "run", run.record.run.id);
        asb_json_flag(&tally.answer, "complete", !tally.falls_short);
        asb_buffer_add_text(&tally.answer, "}\n");
    } else {
        summarise(&tally, &run, &tally.answer);
    }
    return asb_cli_print(&tally.answer, tally.falls_short ? ASB_EXIT_REFUSED : ASB_EXIT_OK);
}

const struct asb_verb asb_verb_undo = {
    .name = "undo",
    .operands = "RUN",
    .summary = "put back what a run changed in its workspace",
    .options = options,
    .least = 1,
    .most = 1,
    .run = run_undo,
};
