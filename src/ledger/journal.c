#include "ledger/journal.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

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
};

struct asb_journal {
    int fd;
    struct asb_journal_options options;
    struct shared *shared;
    pthread_mutex_t mutex; /* a record lock keeps out other processes, but not other threads */

    /* Kept between events, to spare allocations. */
    struct asb_buffer line;
    struct asb_buffer target;
    struct asb_buffer source;
    struct asb_buffer detail;
    struct asb_buffer word;
    struct asb_buffer words;
    struct asb_buffer argv;
    char argv_sha256[ASB_SHA256_HEX_SIZE];
};

int asb_journal_create(int folder, const struct asb_journal_options *options,
                       struct asb_journal **journal, struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd =
        asb_open_no_links(folder, ASB_JOURNAL_FILE, O_RDWR | O_CREAT | O_EXCL, 0600);

    *journal = NULL;
    if (fd < 0)
        return asb_fail_system(error, fd, "cannot make the run's journal in the state folder");
    ASB_AUTO_FREE struct asb_journal *made = calloc(1, sizeof *made);
    void *shared = made ? mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                        : MAP_FAILED;
    if (shared == MAP_FAILED)
        return asb_fail_system(error, ENOMEM, "cannot make the run's journal");

    made->fd = asb_take_fd(&fd);
    made->shared = shared;
    made->line.limit = ASB_LINE_MAX_BYTES;
    if (options)
        made->options = *options;
    if (made->options.max_bytes == 0 || made->options.max_bytes > ASB_JOURNAL_MAX_BYTES)
        made->options.max_bytes = ASB_JOURNAL_MAX_BYTES;
    pthread_mutex_init(&made->mutex, NULL);
    *journal = made;
    made = NULL;
    return 0;
}

int asb_journal_descriptor(const struct asb_journal *journal)
{
    return journal->fd;
}

/* Cuts `text` to at most `length` bytes, and not within a character. */
static void cut(struct asb_buffer *text, size_t length)
{
    for (int back = 0; back < 3 && length > 0 && length < text->length; back++)
        if ((text->data[length] & 0xc0) == 0x80)
            length--;
    asb_buffer_truncate(text, length);
}

static int filter(const struct asb_journal *journal, const char *previous, const char *text,
                  struct asb_buffer *out)
{
    asb_buffer_truncate(out, 0);
    if (journal->options.filter)
        journal->options.filter(journal->options.context, previous, text, out);
    else
        asb_buffer_add_text(out, text);
    return asb_buffer_status(out);
}

/* Cutting comes second, since half a secret would not be recognised. */
static int prepare_text(const struct asb_journal *journal, const char **text,
                        struct asb_buffer *out)
{
    if (!*text)
        return 0;
    int result = filter(journal, NULL, *text, out);
    cut(out, ASB_JOURNAL_TEXT_BYTES);
    *text = asb_buffer_text(out);
    return result;
}

static int prepare_argv(struct asb_journal *journal, struct asb_event *event)
{
    struct asb_buffer *words = &journal->words;
    struct asb_sha256 whole;
    bool was_cut = false;

    asb_buffer_truncate(words, 0);
    asb_buffer_truncate(&journal->argv, 0);
    asb_sha256_start(&whole);
    for (size_t i = 0; event->argv[i]; i++) {
        int result =
            filter(journal, i > 0 ? event->argv[i - 1] : NULL, event->argv[i], &journal->word);
        if (result < 0)
            return result;
        size_t length = strlen(asb_buffer_text(&journal->word));
        asb_sha256_add(&whole, asb_buffer_text(&journal->word), length + 1);
        if (was_cut)
            continue;
        size_t room = ASB_JOURNAL_TEXT_BYTES - words->length;
        was_cut = length >= room;
        if (room == 0)
            continue;
        cut(&journal->word, was_cut ? room - 1 : length);
        asb_buffer_add(words, asb_buffer_text(&journal->word), journal->word.length + 1);
    }

    const char *word;
    for (size_t at = 0; at < words->length; at += strlen(word) + 1) {
        word = words->data + at;
        asb_buffer_add(&journal->argv, &word, sizeof word);
    }
    word = NULL;
    asb_buffer_add(&journal->argv, &word, sizeof word);
    event->argv = (const void *)journal->argv.data;
    if (was_cut) {
        asb_sha256_finish_hex(&whole, journal->argv_sha256);
        event->argv_sha256 = journal->argv_sha256;
    }
    return words->status < 0 ? words->status : journal->argv.status;
}

static int prepare(struct asb_journal *journal, struct asb_event *event)
{
    int result = prepare_text(journal, &event->detail, &journal->detail);

    event->argv_sha256 = NULL;
    if (result == 0 && event->argv)
        result = prepare_argv(journal, event);
    if (result == 0)
        result = prepare_text(journal, &event->target, &journal->target);
    if (result == 0)
        result = prepare_text(journal, &event->source, &journal->source);
    return result;
}

/* Not a shared mutex: that knows its owner by a thread id, which PID namespaces make ambiguous. */
static int set_lock(const struct asb_journal *journal, short type)
{
    struct flock whole = {.l_type = type, .l_whence = SEEK_SET};

    return TEMP_FAILURE_RETRY(fcntl(journal->fd, F_SETLKW, &whole)) < 0 ? -errno : 0;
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

static int append_locked(struct asb_journal *journal, struct asb_event *event)
{
    bool closes = event->type == ASB_EVENT_LIMIT || event->type == ASB_EVENT_COMMAND_END ||
                  event->type == ASB_EVENT_RUN_END;
    struct position next = current_position(journal);
    struct asb_buffer *line = &journal->line;

    if (journal->shared->failure < 0 && !closes)
        return journal->shared->failure;
    /* Closing events may pass the limit, but not without end. */
    if (next.size > journal->options.max_bytes + RESERVE && event->type != ASB_EVENT_RUN_END)
        return -EFBIG;
    if (asb_finding_kind(event->decision.finding)->level > journal->shared->worst)
        journal->shared->worst = asb_finding_kind(event->decision.finding)->level;
    event->index = next.end.count++;
    event->time = asb_clock_ms(CLOCK_REALTIME);
    event->lost = journal->shared->lost;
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

int asb_journal_append(struct asb_journal *journal, const struct asb_event *event)
{
    struct asb_event recorded = *event;

    pthread_mutex_lock(&journal->mutex);
    int result = prepare(journal, &recorded);
    if (result == 0)
        result = set_lock(journal, F_WRLCK);
    if (result == 0)
        result = append_locked(journal, &recorded);
    /* Before the lock is let go, so that no other writer's event can follow the gap unmarked. */
    if (result < 0)
        note_loss(journal, result);
    set_lock(journal, F_UNLCK);
    pthread_mutex_unlock(&journal->mutex);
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

void asb_journal_end(const struct asb_journal *journal, uint64_t *size,
                     struct asb_hash_chain_end *end)
{
    struct position position = current_position(journal);

    *size = position.size;
    *end = position.end;
}

int asb_journal_add_line(struct asb_journal *journal, const struct asb_buffer *line)
{
    pthread_mutex_lock(&journal->mutex);
    int result = line->status < 0 ? line->status : set_lock(journal, F_WRLCK);
    if (result == 0)
        result = commit(journal, line, current_position(journal), true);
    uint64_t size = current_position(journal).size;
    if (result == 0 && journal->shared->allocated > size + WASTE)
        result = cut_file(journal, size);
    set_lock(journal, F_UNLCK);
    pthread_mutex_unlock(&journal->mutex);
    return result;
}

int asb_journal_filter_argv(struct asb_journal *journal, const char *const *argv,
                            struct asb_list *words, char sha256[ASB_SHA256_HEX_SIZE])
{
    struct asb_event event = {.argv = argv};

    pthread_mutex_lock(&journal->mutex);
    int result = prepare(journal, &event);
    for (size_t i = 0; result == 0 && argv && event.argv[i]; i++)
        result = asb_list_add(words, event.argv[i]);
    snprintf(sha256, ASB_SHA256_HEX_SIZE, "%s", event.argv_sha256 ? event.argv_sha256 : "");
    pthread_mutex_unlock(&journal->mutex);
    return result;
}

void asb_journal_free(struct asb_journal **journal)
{
    struct asb_journal *freed = *journal;

    if (!freed)
        return;
    struct asb_buffer *buffers[] = {&freed->line, &freed->target, &freed->source, &freed->detail,
                                    &freed->word, &freed->words,  &freed->argv};
    for (size_t i = 0; i < ASB_COUNT(buffers); i++)
        asb_buffer_release(buffers[i]);
    munmap(freed->shared, sizeof *freed->shared);
    asb_close(&freed->fd);
    free(freed);
    *journal = NULL;
}
