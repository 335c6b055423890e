#include "learn/trail.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

static const char *after(const char *path, size_t length)
{
    return path + length + (path[length] == '/');
}

int asb_trail_mark(struct asb_trail *top, const char *path, unsigned marks)
{
    struct asb_trail *way[ASB_TRAIL_DEPTH_MAX + 1] = {top};
    size_t depth = 0;

    for (size_t length = 0; *path; path = after(path, length)) {
        struct asb_trail *folder = way[depth];

        length = strcspn(path, "/");
        struct asb_trail *child = asb_map_find(&folder->children, path, length);
        /* A crowded folder takes no more, but its neighbours still may. */
        bool full = depth == ASB_TRAIL_DEPTH_MAX || top->size >= ASB_TRAIL_PATHS_MAX ||
                    (depth > 0 && way[1]->size >= ASB_TRAIL_FOLDER_MAX);
        if (!child && full) {
            folder->overflow |= marks;
            return 0;
        }
        if (!child) {
            folder->children.value_size = sizeof *child;
            child = asb_map_insert(&folder->children, path, length);
            if (!child)
                return -ENOMEM;
            for (size_t i = 0; i <= depth; i++)
                way[i]->size++;
        }
        way[++depth] = child;
    }
    way[depth]->marks |= marks;
    return 0;
}

const struct asb_trail *asb_trail_find(const struct asb_trail *top, const char *path)
{
    for (size_t length = 0; top && *path; path = after(path, length)) {
        length = strcspn(path, "/");
        top = asb_map_find(&top->children, path, length);
    }
    return top;
}

void asb_trail_forget(struct asb_trail *top, const char *path)
{
    size_t length = strcspn(path, "/");
    struct asb_trail *child = asb_map_find(&top->children, path, length);

    top->size--;
    if (path[length] == '/') {
        asb_trail_forget(child, path + length + 1);
        return;
    }
    asb_trail_release(child);
    asb_map_remove(&top->children, path, length);
}

static int release_child(void *context, const char *name, void *child)
{
    (void)context;
    (void)name;
    asb_trail_release(child);
    return 0;
}

void asb_trail_release(struct asb_trail *trail)
{
    asb_map_each(&trail->children, release_child, NULL);
    asb_map_release(&trail->children);
    *trail = (struct asb_trail){0};
}
