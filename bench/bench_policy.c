/* Times loading the default policy, and matching paths against its lists. */
#include "base/path.h"
#include "policy/policy.h"

#include <stdio.h>
#include <time.h>

#define WORKSPACE "/nonexistent/user/project"

enum {
    LOADS = 300,
    ROUNDS = 50000,
};

static const char *const samples[] = {
    WORKSPACE "/README.md",
    WORKSPACE "/src/server/handlers/session.c",
    WORKSPACE "/node_modules/@babel/core/lib/config/files/index.js",
    WORKSPACE "/.venv/lib/python3.11/site-packages/requests/__init__.py",
    WORKSPACE "/target/debug/deps/libserde-0123456789abcdef.rlib",
    WORKSPACE "/.git/objects/ab/cdef0123456789abcdef0123456789abcdef01",
    "/usr/lib/x86_64-linux-gnu/libc.so.6",
    "/usr/include/x86_64-linux-gnu/bits/types.h",
};

static double now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Microseconds a path, or a negative number if one of these ordinary paths was refused. */
static double time_paths(const struct asb_policy *policy, bool write)
{
    double start = now_us();
    size_t asked = 0;

    for (; asked < ROUNDS * ASB_COUNT(samples); asked++) {
        const char *absolute = samples[asked % ASB_COUNT(samples)];
        struct asb_path path = {absolute, asb_path_below(absolute, WORKSPACE), false};

        if (asb_paths_forbid(policy->denied_paths, &path) ||
            (write && asb_paths_forbid(policy->protected_paths, &path)) ||
            (path.relative && !asb_paths_permit(policy->allowed_paths_read, &path)))
            return -1;
    }
    return (now_us() - start) / (double)asked;
}

int main(void)
{
    ASB_AUTO(asb_policy_free) struct asb_policy *policy = NULL;
    struct asb_policy_request request = {.workspace = WORKSPACE, .home = "/nonexistent/user"};
    struct asb_error error;
    double start = now_us();

    for (int i = 0; i <= LOADS; i++) {
        asb_policy_free(&policy);
        if (asb_policy_load(&request, &policy, &error) < 0) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
        /* A run loads it once, and pays for the page faults. */
        if (i == 0) {
            printf("load the default policy, cold: %.0f us\n", now_us() - start);
            start = now_us();
        }
    }
    printf("load it again: %.0f us\n", (now_us() - start) / LOADS);
    double reading = time_paths(policy, false);
    double writing = time_paths(policy, true);
    printf("match a path for reading: %.2f us\nmatch a path for writing: %.2f us\n", reading,
           writing);
    return reading < 0 || writing < 0;
}
