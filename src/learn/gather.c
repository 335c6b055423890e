/* The first pass of learning: remembering what the runs used. */
#include "base/path.h"
#include "base/text.h"
#include "decide/rules.h"
#include "learn/commands.h"
#include "learn/learner.h"
#include "learn/names.h"
#include "learn/network.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MADE_FILE (ASB_MARK_FILE | ASB_MARK_MADE)
#define MADE_SPECIAL (MADE_FILE | ASB_MARK_SPECIAL)

/* What an operation tells of its target, and of its source. */
static const struct {
    const char *name;
    unsigned target;
    unsigned source;
} operations[] = {
    {"create", MADE_FILE},
    {"write", ASB_MARK_FILE},
    {"truncate", ASB_MARK_FILE},
    {"delete", ASB_MARK_FILE | ASB_MARK_GONE},
    {"mkdir", ASB_MARK_FOLDER | ASB_MARK_MADE},
    {"rmdir", ASB_MARK_FOLDER | ASB_MARK_GONE},
    {"rename", ASB_MARK_MOVED, ASB_MARK_MOVED | ASB_MARK_GONE},
    {"exchange", ASB_MARK_MOVED, ASB_MARK_MOVED},
    {"link", MADE_SPECIAL, ASB_MARK_FILE},
    {"symlink", MADE_SPECIAL},
    {"mkfifo", MADE_SPECIAL},
    {"bind", MADE_SPECIAL},
};

static unsigned marks_of(const struct asb_need *need)
{
    const struct asb_event *event = need->event;
    unsigned marks = ASB_MARK_WRITTEN;

    /* Listing a folder of the workspace is not recorded. */
    if (need->kind == ASB_ACTION_FILE_READ)
        return ASB_MARK_READ | (need->relative ? ASB_MARK_FILE : 0);
    if (!need->implied && event->decision.verdict == ASB_VERDICT_ALLOW && event->decision.rule &&
        strcmp(event->decision.rule, ASB_RULE_TEMPORARY) == 0)
        marks |= ASB_MARK_TEMPORARY;
    for (size_t i = 0; event->operation && i < ASB_COUNT(operations); i++)
        if (strcmp(operations[i].name, event->operation) == 0)
            return marks | (need->implied ? operations[i].source : operations[i].target);
    return marks;
}

static bool was_stepping_stone(const struct asb_need *need, const struct asb_trail *held)
{
    const struct asb_event *event = need->event;

    if (!held || held->size > 0 || !event->source || (held->marks & MADE_SPECIAL) != MADE_FILE)
        return false;
    return (held->marks & ASB_MARK_TEMPORARY) ||
           asb_name_is_stepping_stone(event->source, event->target);
}

static int gather_file(struct asb_learner *learner, const struct asb_need *need)
{
    const char *path;
    struct asb_trail *top = asb_learner_trail(learner, need, &path);
    const struct asb_trail *held = asb_trail_find(top, path);
    unsigned marks = marks_of(need);
    struct stat status;

    if (need->relative && strstr(need->relative, "__pycache__")) {
        learner->bytecode = true;
        return 0;
    }
    /* The read that a rename implies comes with its write, since all that is written may be read.
     */
    if (need->implied && need->kind == ASB_ACTION_FILE_READ && need->event->source)
        return 0;
    if (need->implied && (marks & ASB_MARK_GONE) && path[0] && was_stepping_stone(need, held)) {
        asb_trail_forget(top, path);
        return 0;
    }
    /* The record does not always tell a file from a folder, and knowing spares an exception. */
    if (!held && !(marks & (ASB_MARK_FILE | ASB_MARK_FOLDER | ASB_MARK_MOVED)) &&
        lstat(need->path, &status) == 0 && !S_ISDIR(status.st_mode))
        marks |= ASB_MARK_FILE;
    return asb_trail_mark(top, path, marks);
}

static int sight(struct asb_map *map, const struct asb_need *need, enum asb_command_detail detail,
                 unsigned sightings)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};

    asb_command_spell(&text, need, detail);
    if (text.status < 0)
        return text.status;
    unsigned *seen = asb_map_find(map, asb_buffer_text(&text), text.length);
    if (!seen && (map->count == ASB_COMMAND_FORMS_MAX || text.length > PATH_MAX))
        return 0;
    if (!seen)
        seen = asb_map_insert(map, asb_buffer_text(&text), text.length);
    if (!seen)
        return -ENOMEM;
    *seen |= sightings;
    return 0;
}

static int gather_command(struct asb_learner *learner, const struct asb_need *need,
                          struct asb_standing standing)
{
    unsigned sightings = ASB_SIGHTING_WANTED;

    /* Only the worst objection to an entry command is recorded. Others show once they run. */
    if (standing.reasons && need->refusal &&
        asb_list_of_rule(need->refusal->rule) == ASB_LIST_DENIED_COMMANDS)
        return sight(&learner->forms, need, ASB_DETAIL_SUBCOMMAND, ASB_SIGHTING_DENIED);
    if (standing.reasons || standing.free)
        return 0;
    if (need->event->decision.verdict == ASB_VERDICT_ALLOW)
        sightings |= ASB_SIGHTING_CLEAN;
    int result = sight(&learner->forms, need, ASB_DETAIL_SUBCOMMAND, sightings);
    return result < 0 ? result : sight(&learner->commands, need, ASB_DETAIL_EXACT, sightings);
}

int asb_learner_gather(void *learner, const struct asb_need *need)
{
    if (asb_need_is_network(need))
        return asb_learner_gather_network(learner, need);
    /* What is only named in a command is learnt in the second pass, if it is still refused then. */
    if (need->whole || need->evident)
        return 0;
    struct asb_standing standing = asb_learner_assess(learner, need);
    if (standing.ignored)
        return 0;
    if (need->argv)
        return gather_command(learner, need, standing);
    return need->path && !standing.reasons && !standing.free ? gather_file(learner, need) : 0;
}
