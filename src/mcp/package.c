#include "mcp/package.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "reach/planted.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define CACHE "agent-sandbox/servers/v1"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

enum {
    DEPTH_MAX = 100
};

/* A path, an archive, a URL or a repository is no registry's package. */
static bool read_name(struct asb_npx *npx)
{
    static const char *const archives[] = {"*.[tT][gG][zZ]", "*.[tT][aA][rR]",
                                           "*.[tT][aA][rR].[gG][zZ]", NULL};
    const char *at = npx->spec;

    if (asb_text_among(at, archives))
        return false;
    if (*at == '@') {
        at += 1 + strspn(at + 1, NAME_BYTES);
        if (*at++ != '/')
            return false;
    }
    if (*at == '\0' || strchr("._-@", *at))
        return false;
    at += strspn(at, NAME_BYTES);
    snprintf(npx->name, sizeof npx->name, "%.*s", (int)(at - npx->spec), npx->spec);
    return strlen(npx->spec) < sizeof npx->name &&
           (*at == '\0' || (*at == '@' && at[1] != '.' && !strpbrk(at, "/:\\")));
}

static bool read_npx(char *const *argv, struct asb_npx *npx)
{
    static const char *const consent[] = {"-y", "--yes", "--yes=true", NULL};
    static const char *const idle[] = {"-q", "--quiet", "-s", "--silent", "--prefer-*", "--", NULL};

    if (strcmp(asb_path_name(*argv), "npx") != 0)
        return false;
    for (argv++; *argv && (*argv)[0] == '-'; argv++) {
        if (asb_text_among(*argv, consent))
            npx->consents = true;
        else if (!npx->spec && asb_text_starts(*argv, "--package="))
            npx->spec = strchr(*argv, '=') + 1;
        else if (!npx->spec && argv[1] && (!strcmp(*argv, "-p") || !strcmp(*argv, "--package")))
            npx->spec = *++argv;
        else if (!asb_text_among(*argv, idle))
            return false;
    }
    if (!*argv)
        return false;
    *(npx->spec ? &npx->command : &npx->spec) = *argv;
    npx->arguments = argv + 1;
    return read_name(npx) && !(npx->command && strchr(npx->command, '/'));
}

/* With -y this is never asked, or a server could leave a copy in the workspace for its next start.
 */
static bool is_in_workspace(const struct asb_run *run, const struct asb_npx *npx)
{
    static const char *const places[] = {"node_modules", "node_modules/.bin"};
    char path[PATH_MAX];

    for (size_t i = 0; i < ASB_COUNT(places); i++)
        if (asb_path_join(path, run->place.workspace, places[i]) == 0 &&
            asb_path_join(path, path, npx->spec) == 0 && access(path, F_OK) == 0)
            return true;
    return false;
}

static bool is_refused(const struct asb_run *run, char *const *argv)
{
    struct asb_context context = run->context;
    struct asb_firewall_answer answer;

    context.serving = true;
    asb_firewall_argv(&context, run->place.workspace, (const char *const *)argv, &answer);
    return run->barred ||
           !(asb_decision_permits(&answer.decision) || asb_decision_holds(&answer.decision));
}

static int locate_cache(const struct asb_run *run, char cache[PATH_MAX], struct asb_error *error)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    char named[PATH_MAX];

    if (asb_path_join(named, run->place.home, chosen && chosen[0] == '/' ? chosen : ".cache") < 0 ||
        asb_path_join(named, named, CACHE) < 0)
        return asb_fail(error, ENAMETOOLONG, "the name of the cache is too long");
    if (asb_leads_through(run->place.workspace, named))
        return asb_fail(
            error, EINVAL,
            "servers are kept in %s, which is in the workspace; set XDG_CACHE_HOME to a "
            "folder outside it",
            named);
    int result = asb_make_folders(AT_FDCWD, named, 0700) ?: realpath(named, cache) ? 0 : -errno;
    return result < 0 ? asb_fail_system(error, result, "cannot make %s", named) : 0;
}

struct listing {
    struct asb_list lines; /* one for each entry of a folder */
    int depth;
};

static int hash_folder(int parent, const char *name, int depth, char hex[ASB_SHA256_HEX_SIZE]);

static int hash_file(int folder, const char *name, char hex[ASB_SHA256_HEX_SIZE])
{
    ASB_AUTO_CLOSE int file = asb_open_no_links(folder, name, O_RDONLY | O_NONBLOCK, 0);
    struct asb_sha256 hash;
    char block[16 << 10];
    ssize_t size;

    asb_sha256_start(&hash);
    while ((size = read(file, block, sizeof block)) > 0)
        asb_sha256_add(&hash, block, (size_t)size);
    asb_sha256_finish_hex(&hash, hex);
    return size < 0 ? -EIO : 0;
}

static int list_entry(void *context, int folder, const struct dirent *entry)
{
    struct listing *listing = context;
    char contents[PATH_MAX] = "";
    struct stat status;
    int result = 0;

    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (S_ISLNK(status.st_mode) && readlinkat(folder, entry->d_name, contents, PATH_MAX - 1) < 0))
        return -errno;
    if (S_ISDIR(status.st_mode))
        result = hash_folder(folder, entry->d_name, listing->depth + 1, contents);
    else if (S_ISREG(status.st_mode))
        result = hash_file(folder, entry->d_name, contents);
    return result
               ?: asb_list_format(&listing->lines, "%s/%o/%s", entry->d_name,
                                  status.st_mode & (S_IFMT | S_IXUSR), contents);
}

/* Not a snapshot, from which a planted .gitignore could hide files. */
static int hash_folder(int parent, const char *name, int depth, char hex[ASB_SHA256_HEX_SIZE])
{
    struct listing listing = {.depth = depth};
    int result = depth > DEPTH_MAX ? -ELOOP : asb_each_entry(parent, name, list_entry, &listing);
    struct asb_sha256 hash;

    asb_list_sort(&listing.lines);
    asb_sha256_start(&hash);
    for (size_t i = 0; i < listing.lines.count; i++)
        asb_sha256_add(&hash, listing.lines.items[i], strlen(listing.lines.items[i]) + 1);
    asb_sha256_finish_hex(&hash, hex);
    asb_list_release(&listing.lines);
    return result;
}

/* Another run's policy may let it write to the cache, but none can reach the state folder. */
static int describe(const char *folder, struct asb_buffer *record)
{
    char hex[ASB_SHA256_HEX_SIZE];
    int result = hash_folder(AT_FDCWD, folder, 0, hex);

    asb_buffer_format(record, "1 %s ", hex);
    return result ?: asb_buffer_status(record);
}

/* The record is a version, the hash of what was installed, and the run that did it. */
static int ensure(const struct asb_run *run, const struct asb_npx *npx, const char *folder,
                  bool refetch, char id[ASB_RUN_ID_SIZE], struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer kept = {.limit = 1024};
    ASB_AUTO(asb_buffer_release) struct asb_buffer found = {0};
    ASB_AUTO_CLOSE int records = asb_state_folder(&run->state, "mcp-packages", error);
    const char *name = asb_path_name(folder);
    char lock_path[PATH_MAX + 8];

    if (records < 0)
        return records;
    snprintf(lock_path, sizeof lock_path, "%s.lock", folder);
    ASB_AUTO_CLOSE int lock = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return asb_fail_system(error, errno, "cannot lock %s", lock_path);
    if (!refetch && asb_read_file(records, name, &kept) == 0 && describe(folder, &found) == 0 &&
        asb_text_starts(asb_buffer_text(&kept), found.data)) {
        snprintf(id, ASB_RUN_ID_SIZE, "%s", kept.data + found.length);
        return 0;
    }
    asb_buffer_truncate(&found, 0);
    int result = asb_remove_tree(AT_FDCWD, folder) ?: asb_make_folders(AT_FDCWD, folder, 0700);
    if (result < 0)
        return asb_fail_system(error, result, "cannot make %s", folder);
    result = asb_package_fetch(run, npx, folder, id, error);
    if (result < 0)
        return result;
    result = describe(folder, &found);
    asb_buffer_add_text(&found, id);
    if (result == 0)
        result = asb_replace_file(records, name, found.data, found.length, 0600);
    return result < 0 ? asb_fail_system(error, result, "cannot note what was installed") : 0;
}

/* As npx chooses: the one that is named as the package is, or else the only one. */
static const char *choose_command(const struct asb_npx *npx, json_t *bin)
{
    const char *own = asb_path_name(npx->name);
    void *first = json_object_iter(bin);

    if (npx->command || json_is_string(bin) || json_object_get(bin, own))
        return npx->command ? npx->command : own;
    for (void *at = first; at; at = json_object_iter_next(bin, at))
        if (!json_equal(json_object_iter_value(at), json_object_iter_value(first)))
            return NULL;
    return first ? asb_path_name(json_object_iter_key(first)) : NULL;
}

static int spell_program(const struct asb_npx *npx, const char *folder, const char *id,
                         struct asb_package *package, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer path = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = 1 << 20};
    char real[PATH_MAX];

    asb_buffer_format(&path, "%s/node_modules/%s/package.json", folder, npx->name);
    ASB_AUTO_CLOSE int file =
        asb_open_no_links(AT_FDCWD, asb_buffer_text(&path), O_RDONLY | O_NONBLOCK, 0);
    json_auto_t *manifest = file < 0 || asb_read_all(file, &text) < 0
                                ? NULL
                                : json_loadb(text.data, text.length, 0, NULL);
    const char *command = choose_command(npx, json_object_get(manifest, "bin"));

    if (!command)
        return asb_fail(error, ENOENT,
                        "cannot tell which program of %s to run; write npx -y -p %s PROGRAM",
                        npx->name, npx->spec);
    snprintf(package->origin, sizeof package->origin, "%s %.64s was fetched by run %s", npx->name,
             json_string_value(json_object_get(manifest, "version")) ?: "", id);
    asb_buffer_truncate(&path, 0);
    asb_buffer_format(&path, "%s/node_modules/.bin/%s", folder, command);
    /* What a run starts becomes readable, and an install script can point the link anywhere. */
    if (!realpath(asb_buffer_text(&path), real) || !asb_path_below(real, folder))
        return asb_fail(error, ENOENT, "%s has no program %.100s of its own", npx->name, command);
    int result = asb_list_add(&package->program, path.data);
    for (char *const *word = npx->arguments; result == 0 && *word; word++)
        result = asb_list_add(&package->program, *word);
    return result < 0 ? asb_fail_system(error, result, "cannot keep the command") : 0;
}

int asb_package_provide(struct asb_run *run, char *const *argv, bool refetch,
                        struct asb_package *package, struct asb_error *error)
{
    struct asb_npx npx = {0};
    char key[ASB_SHA256_HEX_SIZE];
    char id[ASB_RUN_ID_SIZE] = "";
    char cache[PATH_MAX];
    char folder[PATH_MAX];

    if (!read_npx(argv, &npx) || (!npx.consents && is_in_workspace(run, &npx)) ||
        is_refused(run, argv))
        return 0;
    asb_sha256_hex_of(npx.spec, strlen(npx.spec), key);
    key[32] = '\0';
    int result = locate_cache(run, cache, error);
    if (result == 0 && asb_path_join(folder, cache, key) < 0)
        result = asb_fail(error, ENAMETOOLONG, "the name of the cache is too long");
    if (result == 0)
        result = ensure(run, &npx, folder, refetch, id, error);
    if (result < 0)
        return asb_fail_within(error, result, "cannot fetch %s", npx.spec);
    if (asb_survey_add_toolchain(&run->survey, folder) < 0 ||
        asb_list_add(&run->survey.layout.sealed, cache) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start %s", npx.spec);
    return spell_program(&npx, folder, id, package, error);
}

void asb_package_release(struct asb_package *package)
{
    asb_list_release(&package->program);
}
