/* From a word to the file that it names. Links are the broker's business. */
#include "base/path.h"
#include "shell/walk.h"

#include <string.h>

/* What a decision about a file costs, in the arena's steps. */
enum {
    FILE_STEPS = 256
};

struct asb_location asb_locate_unknown(struct asb_walk *walk)
{
    return asb_locate(walk, (struct asb_location){0}, ASB_UNKNOWN_TEXT);
}

/* Follows one component from `path`, whose root is written as the empty string. */
static size_t step(const char *workspace, struct asb_location *location, char *path, size_t length,
                   const char *component, size_t size)
{
    if (size == 0 || (size == 1 && component[0] == '.'))
        return length;
    if (size != 2 || component[0] != '.' || component[1] != '.') {
        path[length] = '/';
        memcpy(path + length + 1, component, size);
        return length + 1 + size;
    }

    const char *slash = memrchr(path, '/', length);
    size_t parent = slash ? (size_t)(slash - path) : 0;
    /* An unknown part may be any number of components. */
    if (memchr(path + parent, ASB_UNKNOWN, length - parent)) {
        location->floating = true;
        return length;
    }
    location->climbed |= strlen(workspace) == length && memcmp(path, workspace, length) == 0;
    return parent;
}

struct asb_location asb_locate(struct asb_walk *walk, struct asb_location folder, const char *name)
{
    const char *workspace = walk->observer->workspace;
    struct asb_location location = folder;

    if (name[0] == '/') {
        location = (struct asb_location){"/"};
    } else if (name[0] == ASB_HOME && (name[1] == '/' || name[1] == '\0')) {
        location = (struct asb_location){walk->observer->home, .from_home = true};
        name++;
    } else if (name[0] == ASB_UNKNOWN || name[0] == ASB_HOME) {
        location = (struct asb_location){workspace, .floating = true};
    }

    size_t length = strcmp(location.path, "/") == 0 ? 0 : strlen(location.path);
    char *path = asb_arena_take(walk->arena, length + strlen(name) + sizeof "//");
    memcpy(path, location.path, length);
    while (*name) {
        size_t size = strcspn(name, "/");

        length = step(workspace, &location, path, length, name, size);
        name += size + (name[size] == '/');
    }
    path[0] = '/';
    path[length ? length : 1] = '\0';
    /* The system takes no longer name. */
    if (length >= PATH_MAX)
        return location.floating ? (struct asb_location){workspace, .floating = true}
                                 : asb_locate_unknown(walk);
    location.path = path;
    location.climbed &= !asb_path_below(path, workspace);
    return location;
}

struct asb_location asb_locate_folder(struct asb_walk *walk, const struct asb_field *name)
{
    struct asb_location location = asb_locate(walk, walk->scope.folder, name->text.bytes);

    location.floating |= (name->traits & ASB_WORD_GLOB) && !location.climbed;
    return location;
}

void asb_note_tested(struct asb_walk *walk, const struct asb_field *test,
                     const struct asb_field *name)
{
    if (asb_name_among(test->text.bytes, "-e -f -r -s"))
        walk->tested = asb_locate(walk, walk->scope.folder, name->text.bytes).path;
}

unsigned asb_report_file(struct asb_walk *walk, const struct asb_field *name, unsigned use)
{
    const char *text = name->text.bytes;

    if (name->feed || text[0] == '\0' || asb_field_is(name, "-") ||
        asb_field_is(name, ASB_UNKNOWN_TEXT))
        return name->taint;
    asb_arena_spend(walk->arena, FILE_STEPS + name->text.length);
    if (text[name->text.length - 1] == '/' || asb_name_among(asb_path_name(text), ". .."))
        use |= ASB_USE_FOLDER;

    struct asb_shell_file file = {asb_locate(walk, walk->scope.folder, text), use,
                                  name->traits & ASB_WORD_GLOB, name->span};
    if (walk->tested && strcmp(walk->tested, file.location.path) == 0)
        file.use |= ASB_USE_IF_PRESENT;

    bool secret = walk->observer->file(walk->observer->context, &file);
    return name->taint | (secret && (use & ASB_USE_READ) ? ASB_TAINT_SECRET : 0);
}
