/*
 * What a conversation carries over. The file has a fixed size and is mostly zeros, so an input is
 * laid over a sound one, in pieces: a place of 16 bits, a length of 8, and that many bytes. A
 * length of 0 cuts the file at the place. What is accepted must bear decisions, and be read again.
 */
#include "base/file.h"
#include "decide/history.h"
#include "harness.h"
#include "hook/carryover.h"

#include <unistd.h>

#define POLICY                                                                                     \
    "rules:\n"                                                                                     \
    "- {id: a, effect: deny, action: tool.call, when: {count: 3}}\n"                               \
    "- {id: b, effect: deny, action: file.read, when: {count: {at_least: 2, window_seconds: "      \
    "60}}}\n"                                                                                      \
    "- {id: c, effect: deny, action: tool.call, when: {after: {action: file.read}}}\n"

enum {
    PIECE_HEAD = 3
};

static struct asb_run *the_run(void)
{
    static const struct asb_layout layout = {"/nonexistent/home/project", "/nonexistent/home"};
    static struct asb_run run = {.id = "run"};
    struct asb_error error;
    char path[PATH_MAX];

    if (run.policy)
        return &run;
    struct asb_policy_request request = {
        .file = path, .workspace = layout.workspace, .home = layout.home};

    fuzz_write("carryover.yaml", POLICY, strlen(POLICY), path);
    require(asb_policy_load(&request, &run.policy, &error) == 0);
    stpcpy(run.place.workspace, layout.workspace);
    run.context = (struct asb_context){run.policy, &layout, .history = asb_history_new()};
    require(run.context.history);
    return &run;
}

static void lay_over(int file, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at + PIECE_HEAD <= size; at += PIECE_HEAD + data[at + 2]) {
        off_t place = data[at] << 8 | data[at + 1];
        size_t left = size - at - PIECE_HEAD;
        size_t length = data[at + 2] < left ? data[at + 2] : left;

        require(length == 0 ? ftruncate(file, place) == 0
                            : pwrite(file, data + at + PIECE_HEAD, length, place) > 0);
    }
}

static void decide_some(const struct asb_run *run)
{
    static const struct {
        enum asb_action_kind kind;
        const char *target;
    } actions[] = {
        {ASB_ACTION_TOOL_CALL, "send"},
        {ASB_ACTION_FILE_READ, "/nonexistent/home/project/notes"},
        {ASB_ACTION_FILE_READ, "/nonexistent/home/.ssh/id"},
        {ASB_ACTION_NET_CONNECT, "a.example:443"},
    };
    struct asb_judgement judgement;

    for (size_t i = 0; i < ASB_COUNT(actions); i++) {
        struct asb_action action = {actions[i].kind, actions[i].target,
                                    .time = (int64_t)FUZZ_NOW * 1000};

        asb_history_decide(&run->context, &action, &judgement);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO_CLOSE int file = fuzz_memory_file("", 0);
    struct asb_run *run = the_run();
    struct asb_carryover kept = {.since = 1};
    struct asb_error error;

    memset(run->context.history, 0, asb_history_size());
    require(asb_carryover_adopt(file, &kept, run, NULL, &error) == 0);
    require(asb_carryover_write(file, &kept, run) == 0);
    lay_over(file, data, size);
    if (asb_carryover_read(file, &kept, &error) < 0)
        return 0;
    require(strlen(kept.workspace) < sizeof kept.workspace && strlen(kept.run) < sizeof kept.run &&
            strlen(kept.stopped.message) < sizeof kept.stopped.message);
    if (asb_carryover_adopt(file, &kept, run, NULL, &error) < 0)
        return 0;
    decide_some(run);
    require(asb_carryover_write(file, &kept, run) == 0);
    require(asb_carryover_read(file, &kept, &error) == 0);
    require(asb_carryover_adopt(file, &kept, run, NULL, &error) == 1);
    return 0;
}
