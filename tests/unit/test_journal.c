/* The journal under writers that race, die and run out of room. */
#include "base/cleanup.h"
#include "base/file.h"
#include "ledger/receipt.h"
#include "ledger/record.h"
#include "ledger/store.h"

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmocka.h>

enum {
    WRITERS = 3,
    FORKS = 20,
    EVENTS_EACH = 2000,
    /* More instructions than lie between the write and the store that commits it. */
    MOST_STEPS = 400,
};

struct run {
    char home[32];
    char id[ASB_RUN_ID_SIZE];
    int folder;
    struct asb_state state;
    struct asb_key *key;
    struct asb_receipt receipt;
    struct asb_record record;
    struct asb_error error;
};

static const struct asb_event short_event = {.type = ASB_EVENT_FILE_READ, .target = "a"};
static const struct asb_event long_event = {
    .type = ASB_EVENT_FILE_WRITE,
    .target = "a name long enough for its line to stick out from under a short event's",
};

static int begin_run(void **state)
{
    struct run *run = *state = calloc(1, sizeof *run);

    snprintf(run->home, sizeof run->home, "/var/tmp/asb-test-XXXXXX");
    assert_non_null(mkdtemp(run->home));
    setenv("AGENT_SANDBOX_HOME", run->home, 1);
    assert_int_equal(asb_state_open(&run->state, &run->error), 0);
    assert_int_equal(asb_key_load(&run->state, &run->key, &run->error), 0);
    run->folder = asb_store_create(&run->state, run->id, &run->error);
    run->receipt = (struct asb_receipt){.key = run->key, .run.id = run->id};
    assert_int_equal(asb_journal_create(run->folder, NULL, &run->receipt.journal, &run->error), 0);
    return asb_receipt_sign_opening(&run->receipt, &run->error)
               ?: asb_journal_publish(run->receipt.journal, &run->error);
}

static int end_run(void **state)
{
    ASB_AUTO_FREE struct run *run = *state;

    asb_record_release(&run->record);
    asb_receipt_release(&run->receipt);
    asb_journal_free(&run->receipt.journal);
    asb_key_free(&run->key);
    asb_close(&run->folder);
    asb_state_release(&run->state);
    return asb_remove_tree(AT_FDCWD, run->home);
}

static void read_back(struct run *run)
{
    asb_record_release(&run->record);
    if (asb_record_open_stored(&run->state, run->id, &run->record, &run->error) < 0 ||
        asb_record_read(&run->record, NULL, NULL, &run->error) < 0)
        fail_msg("%s", run->error.message);
}

static int seal(struct run *run)
{
    const struct asb_changes none = {0};

    return asb_receipt_seal(&run->receipt, &none, NULL, NULL, &run->error);
}

static off_t journal_size(const struct run *run)
{
    struct stat status;

    assert_int_equal(fstat(asb_journal_descriptor(run->receipt.journal), &status), 0);
    return status.st_size;
}

static void *append_many(void *journal)
{
    for (int i = 0; i < EVENTS_EACH; i++)
        if (asb_journal_append(journal, &short_event) < 0)
            break;
    return NULL;
}

static void processes_and_threads_append_at_once(void **state)
{
    struct run *run = *state;
    pthread_t threads[WRITERS];

    for (int i = 0; i < WRITERS; i++)
        if (fork() == 0)
            _exit(append_many(run->receipt.journal) != NULL);
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, append_many, run->receipt.journal), 0);
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
        wait(NULL);
    }
    assert_int_equal(seal(run), 0);
    read_back(run);
    assert_int_equal(run->record.events, 2 * WRITERS * EVENTS_EACH + 2);
    assert_true(asb_record_is_complete(&run->record));
}

/* The parent's threads hold the journal's mutex at nearly every one of these forks. */
static void a_process_may_fork_while_its_threads_append(void **state)
{
    struct run *run = *state;
    pthread_t thread;
    int status;

    assert_int_equal(pthread_create(&thread, NULL, append_many, run->receipt.journal), 0);
    for (int i = 0; i < FORKS; i++) {
        if (fork() != 0)
            continue;
        alarm(60);
        _exit(asb_journal_append(run->receipt.journal, &long_event) < 0);
    }
    pthread_join(thread, NULL);
    while (wait(&status) > 0)
        assert_int_equal(status, 0);
    assert_int_equal(seal(run), 0);
    read_back(run);
    assert_int_equal(run->record.events, EVENTS_EACH + FORKS + 2);
}

static void resume(pid_t child, int request)
{
    int status;

    assert_int_equal(ptrace(request, child, NULL, NULL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSTOPPED(status));
}

/* Kills a writer this many instructions after its line has reached the file. */
static void kill_a_writer(const struct run *run, int steps)
{
    off_t before = journal_size(run);
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0 &&
            asb_journal_append(run->receipt.journal, &long_event) == 0)
            for (;;)
                getppid();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFSTOPPED(status)) {
        print_message("skipped: this host does not allow ptrace\n");
        skip();
    }
    while (journal_size(run) == before)
        resume(child, PTRACE_SYSCALL);
    while (steps-- > 0)
        resume(child, PTRACE_SINGLESTEP);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void a_writer_may_die_at_any_instruction(void **state)
{
    struct run *run = *state;
    uint64_t events = 1;
    int committed = 0;
    int steps = 0;

    for (; committed < 10 && steps < MOST_STEPS; steps++) {
        kill_a_writer(run, steps);
        read_back(run);
        assert_int_equal(asb_journal_append(run->receipt.journal, &short_event), 0);
        read_back(run);
        assert_false(run->record.torn);
        assert_in_range(run->record.events, events + 1, events + 2);
        committed += run->record.events == events + 2;
        events = run->record.events;
    }
    assert_in_range(committed, 1, steps - 1);
    assert_int_equal(seal(run), 0);
}

static void a_write_that_fails_half_way_is_a_marked_gap(void **state)
{
    struct run *run = *state;
    pid_t child = fork();
    int status;

    if (child == 0) {
        rlim_t size = (rlim_t)journal_size(run) + 50;

        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size});
        _exit(asb_journal_append(run->receipt.journal, &long_event) == -EFBIG);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 1);
    assert_int_equal(asb_journal_status(run->receipt.journal, &run->error), -EFBIG);
    assert_int_equal(asb_journal_append(run->receipt.journal, &short_event), -EFBIG);
    assert_int_equal(seal(run), 0);
    read_back(run);
    assert_int_equal(run->record.lost, 2);
    assert_false(asb_record_is_complete(&run->record));
}

static void a_journal_edited_behind_its_writers_is_not_signed(void **state)
{
    struct run *run = *state;
    int fd = asb_journal_descriptor(run->receipt.journal);

    assert_int_equal(asb_journal_append(run->receipt.journal, &short_event), 0);
    off_t inside = journal_size(run) - (off_t)strlen("d\"}\n");
    assert_int_equal(asb_journal_append(run->receipt.journal, &short_event), 0);
    assert_int_equal(pwrite(fd, "x", 1, inside), 1);
    assert_int_equal(seal(run), -EBADMSG);
}

/* No later event vouches for the last one, and the seal has yet to read that far. */
static int edit_the_last_event(void *context, const struct asb_event *event)
{
    static const char ending[] = "0,\"type\":\"run.end\"}\n";
    const struct run *run = context;
    int fd = asb_journal_descriptor(run->receipt.journal);
    off_t last_digit = journal_size(run) - (off_t)strlen(ending);
    char digit = 0;

    if (event->index > 0)
        return 0;
    assert_int_equal(pread(fd, &digit, 1, last_digit), 1);
    assert_int_equal(pwrite(fd, digit == '0' ? "1" : "0", 1, last_digit), 1);
    return 0;
}

static void nor_is_one_edited_while_it_is_sealed(void **state)
{
    const struct asb_changes none = {0};
    struct run *run = *state;

    append_many(run->receipt.journal);
    assert_int_equal(asb_receipt_seal(&run->receipt, &none, edit_the_last_event, run, &run->error),
                     -EBADMSG);
}

static void a_run_is_live_while_any_process_holds_its_folder(void **state)
{
    struct run *run = *state;
    pid_t child = fork();

    if (child == 0)
        _exit(pause());
    asb_close(&run->folder);
    read_back(run);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_true(run->record.live);
    read_back(run);
    assert_false(run->record.live);
}

#define WITH_RUN(test) cmocka_unit_test_setup_teardown(test, begin_run, end_run)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RUN(processes_and_threads_append_at_once),
        WITH_RUN(a_process_may_fork_while_its_threads_append),
        WITH_RUN(a_writer_may_die_at_any_instruction),
        WITH_RUN(a_write_that_fails_half_way_is_a_marked_gap),
        WITH_RUN(a_journal_edited_behind_its_writers_is_not_signed),
        WITH_RUN(nor_is_one_edited_while_it_is_sealed),
        WITH_RUN(a_run_is_live_while_any_process_holds_its_folder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
