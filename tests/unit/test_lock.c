/* The lock between processes, under holders that race, linger and die. */
#include "base/lock.h"
#include "base/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    PROCESSES = 3,
    ROUNDS = 300,
    /* Many times the wait after which a holder's life is looked into. */
    LINGER_US = 50 * 1000,
};

struct scene {
    struct asb_lock *lock;
    volatile int count;
};

static int set_up(void **state)
{
    struct scene *scene = *state = asb_shared_new(sizeof *scene);

    /* A waiter that never gets the lock is a failure too. */
    alarm(120);
    return scene ? asb_lock_new(&scene->lock) : -1;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;

    asb_lock_free(&scene->lock);
    asb_shared_free(state, sizeof *scene);
    return 0;
}

static void *count_slowly(void *argument)
{
    struct scene *scene = argument;

    for (int i = 0; i < ROUNDS && asb_lock_take(scene->lock) == 0; i++) {
        int seen = scene->count;

        usleep(1);
        scene->count = seen + 1;
        asb_lock_release(scene->lock);
    }
    return NULL;
}

static void count_on_two_threads(struct scene *scene)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, count_slowly, scene) != 0)
        return;
    count_slowly(scene);
    pthread_join(thread, NULL);
}

static void one_thread_of_one_process_holds_it(void **state)
{
    struct scene *scene = *state;

    for (int i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            count_on_two_threads(scene);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    assert_int_equal(scene->count, 2 * PROCESSES * ROUNDS);
}

/* As a link that a sandbox has planted might lead a keeper to do. */
static void open_again(int fd)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    close(open(path, O_RDONLY | O_CLOEXEC));
    close(open(path, O_PATH | O_CLOEXEC));
}

/* Returns once the child holds the lock and has stopped. Continued, it counts and lets go. */
static pid_t start_holder(struct scene *scene)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || asb_lock_take(scene->lock) < 0 ||
            raise(SIGSTOP) != 0)
            _exit(1);
        open_again(asb_lock_descriptor(scene->lock));
        usleep(LINGER_US);
        scene->count++;
        asb_lock_release(scene->lock);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    return child;
}

static void a_slow_holder_keeps_it(void **state)
{
    struct scene *scene = *state;
    pid_t holder = start_holder(scene);

    kill(holder, SIGCONT);
    assert_int_equal(asb_lock_take(scene->lock), 0);
    assert_int_equal(scene->count, 1);
    asb_lock_release(scene->lock);
    waitpid(holder, NULL, 0);
}

static void a_dead_holder_loses_it_to_one_waiter_at_a_time(void **state)
{
    struct scene *scene = *state;

    /* Were the seat inherited, the holder would live on in this process. */
    count_slowly(scene);
    pid_t holder = start_holder(scene);
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            _exit(count_slowly(scene) != NULL);
    usleep(LINGER_US);
    assert_int_equal(scene->count, ROUNDS);
    kill(holder, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    assert_int_equal(scene->count, (1 + PROCESSES) * ROUNDS);
}

/* Nobody could tell that such a process is alive. */
static void a_fork_without_the_descriptor_neither_takes_nor_frees_it(void **state)
{
    struct scene *scene = *state;
    pid_t holder = start_holder(scene);
    pid_t child = fork();
    int status;

    if (child == 0) {
        close(asb_lock_descriptor(scene->lock));
        int result = asb_lock_take(scene->lock);

        asb_lock_release(scene->lock);
        _exit(-result);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, W_EXITCODE(EBADF, 0));
    kill(holder, SIGCONT);
    assert_int_equal(asb_lock_take(scene->lock), 0);
    assert_int_equal(scene->count, 1);
    asb_lock_release(scene->lock);
    waitpid(holder, NULL, 0);
}

#define WITH_LOCK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LOCK(one_thread_of_one_process_holds_it),
        WITH_LOCK(a_slow_holder_keeps_it),
        WITH_LOCK(a_dead_holder_loses_it_to_one_waiter_at_a_time),
        WITH_LOCK(a_fork_without_the_descriptor_neither_takes_nor_frees_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
