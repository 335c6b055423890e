#include "ledger/journal.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/shared.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define UNPUBLISHED "starting"

enum {
    /* Disk space held past the last event, for the closing ones and the seal. */
    RESERVE = 12 << 10,
    LEAST_GROWTH = 8 << 10,
    MOST_GROWTH = 1 << 20,
    /* Giving back less than this would cost more than it is worth. */
    WASTE = 64 << 10,
};

struct position {
    uint64_t size;
    struct asb_hash_chain_end end;
};

/*
 * What all writers share. A writer fills the position that is not current, and then makes it so
 * with one store: if it dies before that, its event was never recorded, nor its action done.
 */
struct shared {
    struct position positions[2];
    atomic_uint current;
    atomic_bool writing; /* if the lock's last holder left this set, bytes may lie past the end */
    atomic_int failure;
    _Atomic enum asb_level worst;
    _Atomic uint64_t lost;
    _Atomic uint64_t allocated;
    uint64_t checkpoint_bytes; /* of the opening one, which the seal repeats */
    struct asb_journal_lineage lineage;
};

/* For the holder of the lock. A fork finds it empty, whatever another thread was doing. */
struct local {
    int lock_result;
    struct asb_buffer line;
    struct asb_censor censor;
};

struct asb_journal {
    int fd;
    int folder;
    struct asb_journal_options options;
    struct asb_lock *lock;
    struct shared *shared;
    struct local *local;
};

int asb_journal_create(int folder, const struct asb_journal_options *options,
                       struct asb_journal **journal, struct asb_error *error)
{
    ASB_AUTO(asb_journal_free) struct asb_journal *made = calloc(1, sizeof *made);

    *journal = NULL;
    if (!made)
        return asb_fail_system(error, ENOMEM, "cannot make the run's journal");
    made->folder = folder;
    made->fd = asb_open_no_links(folder, UNPUBLISHED, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (made->fd < 0)
        return asb_fail_system(error, made->fd,
                               "cannot make the run's journal in the state folder");
    made->shared = asb_shared_new(sizeof *made->shared);
    made->local = asb_unshared_new(sizeof *made->local);
    int result = made->shared && made->local ? asb_lock_new(&made->lock) : -ENOMEM;
    if (result < 0)
        return asb_fail_system(error, result, "cannot make the run's journal");

    if (options)
        made->options = *options;
    if (made->options.max_bytes == 0 || made->options.max_bytes > ASB_JOURNAL_MAX_BYTES)
        made->options.max_bytes = ASB_JOURNAL_MAX_BYTES;
    *journal = made;
    made = NULL;
    return 0;
}

int asb_journal_publish(const struct asb_journal *journal, struct asb_error *error)
{
    if (renameat(journal->folder, UNPUBLISHED, journal->folder, ASB_JOURNAL_FILE) < 0)
        return asb_fail_system(error, errno, "cannot make the run's journal in the state folder");
    return 0;
}

int asb_journal_descriptor(const struct asb_journal *journal)
{
    return journal->fd;
}

int asb_journal_lock_descriptor(const struct asb_journal *journal)
{
    return asb_lock_descriptor(journal->lock);
}

static struct position current_position(const struct asb_journal *journal)
{
    return journal->shared->positions[journal->shared->current];
}

/* Also gives back the space held past `size`. */
static int cut_file(const struct asb_journal *journal, uint64_t size)
{
    journal->shared->allocated = size;
    return TEMP_FAILURE_RETRY(ftruncate(journal->fd, (off_t)size)) < 0 ? -errno : 0;
}

static int allocate(const struct asb_journal *journal, uint64_t end)
{
    uint64_t start = journal->shared->allocated;

    /* Where the file system cannot hold space ahead, the write itself finds the disk full. */
    if (TEMP_FAILURE_RETRY(
            fallocate(journal->fd, FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start))) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return -errno;
    journal->shared->allocated = end;
    return 0;
}

static int keep_reserve(const struct asb_journal *journal, uint64_t size)
{
    uint64_t growth = size > MOST_GROWTH ? MOST_GROWTH : size < LEAST_GROWTH ? LEAST_GROWTH : size;

    if (size > journal->options.max_bytes)
        return -EFBIG;
    size += journal->shared->checkpoint_bytes;
    if (size + RESERVE <= journal->shared->allocated ||
        allocate(journal, size + RESERVE + growth) == 0)
        return 0;
    return allocate(journal, size + RESERVE);
}

/* Writes a line at the current end and moves that to `next`. The caller holds the lock. */
static int commit(const struct asb_journal *journal, const struct asb_buffer *line,
                  struct position next, bool may_use_reserve)
{
    struct shared *shared = journal->shared;
    int result = shared->writing ? cut_file(journal, next.size) : 0;

    if (result == 0 && !may_use_reserve)
        result = keep_reserve(journal, next.size + line->length);
    if (result < 0)
        return result;
    shared->writing = true;
    for (size_t done = 0; done < line->length;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            pwrite(journal->fd, line->data + done, line->length - done, (off_t)next.size));

        if (size < 0)
            return -errno;
        done += (size_t)size;
        next.size += (uint64_t)size;
    }
    shared->positions[!shared->current] = next;
    shared->current = !shared->current;
    shared->writing = false;
    return 0;
}

static void add_lineage(const struct asb_journal_lineage *lineage, struct asb_event *event)
{
    event->principal = lineage->principal[0] ? lineage->principal : NULL;
    event->chain = lineage->chain[0] ? lineage->chain : NULL;
    if (!event->agent && lineage->agent[0])
        event->agent = lineage->agent;
}

static int write_event(struct asb_journal *journal, struct asb_event *event)
{
    bool closes = event->type == ASB_EVENT_LIMIT || event->type == ASB_EVENT_COMMAND_END ||
                  event->type == ASB_EVENT_RUN_END || event->type == ASB_EVENT_CONTAINMENT;
    struct position next = current_position(journal);
    struct asb_buffer *line = &journal->local->line;

    if (journal->shared->failure < 0 && !closes)
        return journal->shared->failure;
    /* Closing events may pass the limit, but not without end. */
    if (next.size > journal->options.max_bytes + RESERVE && event->type != ASB_EVENT_RUN_END)
        return -EFBIG;
    if (asb_finding_kind(event->decision.finding)->level > journal->shared->worst)
        journal->shared->worst = asb_finding_kind(event->decision.finding)->level;
    event->index = next.end.count++;
    event->lost = journal->shared->lost;
    add_lineage(&journal->shared->lineage, event);
    line->limit = ASB_LINE_MAX_BYTES;
    asb_buffer_truncate(line, 0);
    asb_line_encode(line, event, next.end.head);
    asb_merkle_leaf(line->data, line->length, next.end.head);
    asb_buffer_add_byte(line, '\n');
    if (line->status < 0)
        return line->status == -EFBIG ? -EMSGSIZE : line->status;
    return commit(journal, line, next, closes);
}

static void note_loss(const struct asb_journal *journal, int failure)
{
    journal->shared->lost++;
    atomic_compare_exchange_strong(&journal->shared->failure, &(int){0}, failure);
}

void asb_journal_lock(struct asb_journal *journal)
{
    journal->local->lock_result = asb_lock_take(journal->lock);
}

void asb_journal_unlock(struct asb_journal *journal)
{
    asb_lock_release(journal->lock);
}

int asb_journal_append_locked(struct asb_journal *journal, struct asb_event *event)
{
    struct asb_event recorded = *event;
    int result = journal->local->lock_result;

    if (result == 0)
        result = asb_censor_event(&journal->local->censor, journal->options.filter,
                                  journal->options.context, &recorded);
    if (result == 0)
        result = write_event(journal, &recorded);
    /* Before the lock is let go, so that no other writer's event can follow the gap unmarked. */
    if (result < 0)
        note_loss(journal, result);
    event->index = recorded.index;
    return result;
}

int asb_journal_append(struct asb_journal *journal, const struct asb_event *event)
{
    struct asb_event timed = *event;

    asb_journal_lock(journal);
    timed.time = asb_clock_ms(CLOCK_REALTIME);
    int result = asb_journal_append_locked(journal, &timed);
    asb_journal_unlock(journal);
    return result;
}

int asb_journal_status(const struct asb_journal *journal, struct asb_error *error)
{
    int failure = journal->shared->failure;

    if (failure == -EFBIG &&
        current_position(journal).size + ASB_LINE_MAX_BYTES > journal->options.max_bytes)
        return asb_fail(error, EFBIG, "the run's journal reached its limit of %" PRIu64 " bytes",
                        journal->options.max_bytes);
    if (failure < 0)
        return asb_fail_system(error, failure,
                               "cannot write the run's journal in the state folder");
    return 0;
}

enum asb_level asb_journal_worst(const struct asb_journal *journal)
{
    return journal->shared->worst;
}

void asb_journal_head(struct asb_journal *journal, char hex[ASB_SHA256_HEX_SIZE])
{
    asb_journal_lock(journal);
    struct position position = current_position(journal);
    asb_journal_unlock(journal);
    asb_sha256_to_hex(position.end.head, hex);
}

struct asb_journal_lineage *asb_journal_lineage(struct asb_journal *journal)
{
    return &journal->shared->lineage;
}

void asb_journal_end(const struct asb_journal *journal, uint64_t *size,
                     struct asb_hash_chain_end *end)
{
    struct position position = current_position(journal);

    *size = position.size;
    *end = position.end;
}

int asb_journal_add_line(struct asb_journal *journal, const struct asb_buffer *line)
{
    asb_journal_lock(journal);
    int result = line->status < 0 ? line->status : journal->local->lock_result;
    if (result == 0)
        result = commit(journal, line, current_position(journal), true);
    journal->shared->checkpoint_bytes = line->length;
    uint64_t size = current_position(journal).size;
    if (result == 0 && journal->shared->allocated > size + WASTE)
        result = cut_file(journal, size);
    asb_journal_unlock(journal);
    return result;
}

int asb_journal_filter_argv(struct asb_journal *journal, const char *const *argv,
                            struct asb_list *words, char sha256[ASB_SHA256_HEX_SIZE])
{
    ASB_AUTO(asb_censor_release) struct asb_censor censor = {0};
    struct asb_event event = {.argv = argv};
    int result =
        asb_censor_event(&censor, journal->options.filter, journal->options.context, &event);

    for (size_t i = 0; result == 0 && argv && event.argv[i]; i++)
        result = asb_list_add(words, event.argv[i]);
    snprintf(sha256, ASB_SHA256_HEX_SIZE, "%s", event.argv_sha256 ? event.argv_sha256 : "");
    return result;
}

void asb_journal_free(struct asb_journal **journal)
{
    struct asb_journal *freed = *journal;

    if (!freed)
        return;
    if (freed->local) {
        asb_buffer_release(&freed->local->line);
        asb_censor_release(&freed->local->censor);
    }
    asb_shared_free(&freed->local, sizeof *freed->local);
    asb_shared_free(&freed->shared, sizeof *freed->shared);
    asb_lock_free(&freed->lock);
    asb_close(&freed->fd);
    free(freed);
    *journal = NULL;
}
