#include "hook/carryover.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/format.h"
#include "crypto/sha256.h"
#include "decide/history.h"
#include "hook/conversation.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define FORMAT "agent-sandbox conversation 1"
#define DAMAGED "what was kept of this conversation is damaged; start a new one"

_Static_assert(sizeof(struct asb_carryover) == 5264, "another layout needs another FORMAT");

static bool is_text(const char *field, size_t size)
{
    return memchr(field, '\0', size);
}

int asb_carryover_read(int file, struct asb_carryover *kept, struct asb_error *error)
{
    memset(kept, 0, sizeof *kept);
    ssize_t length = pread(file, kept, sizeof *kept, 0);

    if (length < 0)
        return asb_fail_system(error, errno, "cannot read what was kept of this conversation");
    if (is_text(kept->format, sizeof kept->format) &&
        asb_format_refuse_later(kept->format, FORMAT, error) < 0)
        return asb_fail_within(error, -ENOTSUP, "cannot go on with this conversation");
    if (length == 0 ||
        (length == sizeof *kept && strncmp(kept->format, FORMAT, sizeof FORMAT) == 0 &&
         kept->history_size == asb_history_size() &&
         is_text(kept->workspace, sizeof kept->workspace) && is_text(kept->run, sizeof kept->run) &&
         is_text(kept->terms, sizeof kept->terms) &&
         is_text(kept->stopped.message, sizeof kept->stopped.message)))
        return 0;
    return asb_fail(error, EBADMSG, DAMAGED);
}

int asb_carryover_adopt(int file, struct asb_carryover *kept, struct asb_run *run,
                        const char *plan_file, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer terms = {0};
    char hash[ASB_SHA256_HEX_SIZE];
    size_t size = asb_history_size();

    asb_buffer_add_text(&terms, run->policy->hash);
    int result = plan_file ? asb_read_file(AT_FDCWD, plan_file, &terms) : terms.status;
    if (result < 0)
        return asb_fail_system(error, result, "cannot read the plan");
    asb_sha256_hex_of(terms.data, terms.length, hash);

    bool continues = strcmp(hash, kept->terms) == 0;
    if (continues && pread(file, run->context.history, size, sizeof *kept) != (ssize_t)size)
        return asb_fail(error, EBADMSG, DAMAGED);
    stpcpy(kept->format, FORMAT);
    kept->history_size = size;
    stpcpy(kept->workspace, run->place.workspace);
    stpcpy(kept->run, run->id);
    stpcpy(kept->terms, hash);
    /* Files are stamped by a clock that lags a little. */
    if (kept->since == 0)
        kept->since = asb_clock_ms(CLOCK_REALTIME_COARSE);
    return continues;
}

int asb_carryover_write(int file, const struct asb_carryover *kept, const struct asb_run *run)
{
    const struct iovec parts[] = {{(void *)kept, sizeof *kept},
                                  {run->context.history, asb_history_size()}};
    size_t size = parts[0].iov_len + parts[1].iov_len;
    bool first = lseek(file, 0, SEEK_END) == 0;
    ssize_t written = pwritev(file, parts, ASB_COUNT(parts), 0);
    int result = written == (ssize_t)size ? 0 : written < 0 ? -errno : -ENOSPC;

    /* Part of a first one would bar the conversation even once there is room again. */
    if (result < 0 && first && ftruncate(file, 0) < 0)
        return -errno;
    return result;
}

static int prune_entry(void *context, int folder, const struct dirent *entry)
{
    time_t oldest = *(const time_t *)context;
    char socket[sizeof entry->d_name + sizeof ASB_CONVERSATION_SOCKET];
    struct stat status;

    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_mtime >= oldest)
        return 0;
    ASB_AUTO_CLOSE int file = openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) < 0)
        return 0;
    /* A keeper that was killed has left its socket. */
    stpcpy(stpcpy(socket, entry->d_name), ASB_CONVERSATION_SOCKET);
    unlinkat(folder, socket, 0);
    unlinkat(folder, entry->d_name, 0);
    return 0;
}

void asb_carryover_prune(int folder)
{
    time_t oldest = time(NULL) - (time_t)ASB_STORE_MAX_DAYS * 24 * 3600;

    /* What stays is tried again after the next conversation. */
    if (asb_each_entry(folder, ".", prune_entry, &oldest) < 0)
        return;
}
