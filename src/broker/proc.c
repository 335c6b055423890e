#include "broker/proc.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/list.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
    /* Fields of /proc/PID/stat, numbered as in proc(5). */
    FIELD_PARENT = 4,
    FIELD_GROUP = 5,
    FIELD_TERMINAL = 7,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_REAPED_USER_TIME = 16,
    FIELD_REAPED_SYSTEM_TIME = 17,
    FIELD_THREADS = 20,
    FIELD_BORN = 22,

    MAX_ANCESTORS = 4096,
    MAX_DESCENDANTS = 1 << 22, /* the kernel's own most */
};

struct asb_fd_path asb_fd_path(int fd)
{
    struct asb_fd_path path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int asb_proc_open(pid_t pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int asb_proc_read_afresh(int fd, struct asb_proc_text *text)
{
    text->data[0] = '\0';
    if (fd < 0)
        return fd;
    ssize_t size = pread(fd, text->data, sizeof text->data - 1, 0);
    if (size < 0)
        return -errno;
    text->data[size] = '\0';
    return 0;
}

int asb_proc_read(pid_t pid, const char *name, struct asb_proc_text *text)
{
    ASB_AUTO_CLOSE int fd = asb_proc_open(pid, name);

    return asb_proc_read_afresh(fd, text);
}

uint64_t asb_proc_field(const struct asb_proc_text *text, const char *name, int base)
{
    char label[32];
    int length = snprintf(label, sizeof label, "\n%s:", name);
    const char *found = strstr(text->data, label);

    return found ? strtoull(found + length, NULL, base) : 0;
}

int asb_proc_stat(pid_t pid, struct asb_proc_stat *stat)
{
    struct asb_proc_text text;
    uint64_t fields[FIELD_BORN + 1];
    int result = asb_proc_read(pid, "stat", &text);

    *stat = (struct asb_proc_stat){0};
    if (result < 0)
        return result;
    /* The name before the last parenthesis is the process's own choice. */
    char *next = strrchr(text.data, ')');
    if (!next || strlen(next) < sizeof ") S")
        return -ESRCH;
    stat->state = next[2];
    next += strlen(") S");
    for (int field = FIELD_PARENT; field <= FIELD_BORN; field++)
        fields[field] = strtoull(next, &next, 10);

    stat->parent = (pid_t)fields[FIELD_PARENT];
    stat->group = (pid_t)fields[FIELD_GROUP];
    stat->terminal = (uint32_t)fields[FIELD_TERMINAL];
    stat->threads = fields[FIELD_THREADS];
    stat->own_ticks = fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME];
    stat->reaped_ticks = fields[FIELD_REAPED_USER_TIME] + fields[FIELD_REAPED_SYSTEM_TIME];
    stat->born = fields[FIELD_BORN];
    return 0;
}

/* A process or thread that has gone has no children, so only a failure of our own counts. */
static int own_failure(int result)
{
    return result == -EMFILE || result == -ENFILE || result == -ENOMEM ? result : 0;
}

struct visit {
    asb_pid_visitor *visit;
    void *context;
    int result;
};

static int visit_thread(void *context, int folder, const struct dirent *thread)
{
    struct visit *visit = context;
    ASB_AUTO(asb_buffer_release) struct asb_buffer children = {0};
    char path[sizeof thread->d_name + sizeof "/children"];

    snprintf(path, sizeof path, "%s/children", thread->d_name);
    int result = asb_read_file(folder, path, &children);
    if (result < 0)
        return own_failure(result);
    for (char *next = children.data; next && visit->result == 0;) {
        pid_t child = (pid_t)strtol(next, &next, 10);

        if (child <= 0)
            break;
        visit->result = visit->visit(visit->context, child);
    }
    return visit->result;
}

int asb_proc_each_child(pid_t parent, asb_pid_visitor *visit, void *context)
{
    struct visit state = {visit, context, 0};
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/task", parent);
    int result = asb_each_entry(AT_FDCWD, path, visit_thread, &state);
    return state.result != 0 ? state.result : own_failure(result);
}

struct queue {
    pid_t *pids;
    size_t count;
};

static int enqueue(void *context, pid_t pid)
{
    struct queue *queue = context;

    if (queue->count == MAX_DESCENDANTS ||
        asb_array_grow(&queue->pids, queue->count, sizeof *queue->pids) < 0)
        return -ENOMEM;
    queue->pids[queue->count++] = pid;
    return 0;
}

int asb_proc_each_descendant(asb_pid_visitor *visit, void *context)
{
    struct queue queue = {0};
    int result = asb_proc_each_child(getpid(), enqueue, &queue);

    for (size_t i = 0; result == 0 && i < queue.count; i++) {
        result = visit(context, queue.pids[i]);
        if (result == 0)
            result = asb_proc_each_child(queue.pids[i], enqueue, &queue);
    }
    free(queue.pids);
    return result;
}

bool asb_proc_is_descendant(pid_t pid)
{
    pid_t self = getpid();
    pid_t next = pid;

    for (int step = 0; next > 1 && next != self && step < MAX_ANCESTORS; step++) {
        struct asb_proc_stat stat;

        if (asb_proc_stat(next, &stat) == 0)
            next = stat.parent;
        else if (next == pid)
            return false;
        else
            next = pid; /* an ancestor has just died, so the line now runs another way */
    }
    return pid != self && next == self;
}
