/*
 * The stat cache: whatever it holds, a snapshot comes out as it does without one. No input can
 * guess a stamp, so each is tried as the whole file, and then as damage to a sound one.
 */
#include "base/file.h"
#include "base/path.h"
#include "harness.h"
#include "workspace/inventory.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

static const char *const folders[] = {"work", "work/a", "work/a/b", "work/c", "work/empty"};
static const char *const files[][2] = {
    {"work/.gitignore", "*.o\n"}, {"work/a/.gitignore", "b/two\n"},
    {"work/a/b/one", "1"},        {"work/a/b/two", "2"},
    {"work/a/stale", "old"},      {"work/a/x.o", "3"},
    {"work/c/gone", "4"},         {"work/top", "5"},
};

static char workspace[PATH_MAX];
static char cache_name[PATH_MAX];
static struct asb_state state;
static struct asb_buffer sound;
static struct asb_snapshot *truth;

static struct asb_snapshot *take(const struct asb_state *cache, const struct asb_snapshot *before)
{
    struct asb_snapshot_scope scope = {workspace, fuzz_folder(), cache};
    struct asb_snapshot *snapshot;
    struct asb_error error;

    require(asb_snapshot_take(&scope, before, &snapshot, &error) == 0);
    return snapshot;
}

/* What has only just changed gets no stamp. */
static void await_stamps(int top, const char *latest)
{
    struct asb_snapshot now = {0};
    struct stat status;

    require(fstatat(top, latest, &status, AT_SYMLINK_NOFOLLOW) == 0);
    while (!asb_inventory_is_settled(&now, &status)) {
        poll(NULL, 0, 5);
        clock_gettime(CLOCK_REALTIME_COARSE, &now.started);
    }
}

/* The workspace moves on once the cache is made, so that to believe all of that is wrong. */
static void prepare(void)
{
    ASB_AUTO_CLOSE int top = open(fuzz_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char hash[ASB_SHA256_HEX_SIZE];
    char path[PATH_MAX];
    struct asb_error error;

    fuzz_leave_home();
    require(asb_state_open(&state, &error) == 0);
    require(asb_path_join(workspace, fuzz_folder(), "work") == 0);
    for (size_t i = 0; i < ASB_COUNT(folders); i++)
        require(mkdirat(top, folders[i], 0700) == 0);
    for (size_t i = 0; i < ASB_COUNT(files); i++)
        fuzz_write(files[i][0], files[i][1], strlen(files[i][1]), path);
    require(symlinkat("a", top, "work/link") == 0);
    await_stamps(top, "work/link");
    truth = take(&state, NULL);
    asb_snapshot_release(&truth);

    asb_sha256_hex_of(workspace, strlen(workspace), hash);
    snprintf(cache_name, sizeof cache_name, "state/" ASB_STATE_VERSION "/snapshots/%s", hash);
    require(asb_read_file(top, cache_name, &sound) == 0);
    require(unlinkat(top, "work/c/gone", 0) == 0);
    fuzz_write("work/c/new", "6", 1, path);
    fuzz_write("work/a/stale", "new", 3, path);
    await_stamps(top, "work/a/stale");
    truth = take(NULL, NULL);
}

static bool stays_inside(const struct asb_inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        if (asb_inventory_path(inventory, i)[0] == '/' ||
            strstr(asb_inventory_path(inventory, i), ".."))
            return false;
    return true;
}

static void try_cache(const void *bytes, size_t length)
{
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *known = calloc(1, sizeof *known);
    ASB_AUTO(asb_changes_release) struct asb_changes changes = {0};
    char path[PATH_MAX];

    require(known);
    fuzz_write(cache_name, bytes, length, path);
    asb_inventory_load(known, &state, workspace);
    /* A snapshot would ask for the status of these. */
    if (!stays_inside(&known->files) || !stays_inside(&known->folders))
        return;
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *before = take(&state, NULL);
    ASB_AUTO(asb_snapshot_release) struct asb_snapshot *after = take(NULL, before);

    require(strcmp(before->hash, truth->hash) == 0 && strcmp(after->hash, truth->hash) == 0);
    require(asb_snapshot_compare(before, after, &changes) == 0);
    require(changes.added.count + changes.modified.count + changes.deleted.count == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!truth)
        prepare();
    ASB_AUTO(asb_buffer_release) struct asb_buffer damaged = fuzz_buffer(sound.data, sound.length);

    for (size_t i = 0; i < size && i < damaged.length; i++)
        damaged.data[i] = (char)((uint8_t)damaged.data[i] ^ data[i]);
    try_cache(data, size);
    try_cache(damaged.data, damaged.length);
    return 0;
}
