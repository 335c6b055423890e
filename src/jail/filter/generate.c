/*
 * Writes the seccomp programs as C, so that starting a jail costs no compiling. What calls.h lists
 * goes straight to the kernel, and so does what meets a condition here. Every other call is
 * trapped, and src/broker/table.c says what happens.
 */
#include "jail/filter.h"
#include "jail/filter/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/ioprio.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#if __SIZEOF_POINTER__ != 8
#error "the broker knows only the system calls of 64-bit Linux"
#endif

#define CALL_NUMBERS 512

/* Allowed if the argument, under the mask, has the value. */
struct condition {
    const char *call;
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

#define INT 0xffffffffU
#define NAMESPACES                                                                                 \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

static const struct condition conditions[] = {
    {"clone", 0, NAMESPACES, 0},
    {"unshare", 0, ~(uint64_t)(CLONE_FILES | CLONE_FS | CLONE_SYSVSEM), 0},
    {"seccomp", 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0},
    /* RLIMIT_FSIZE does not bind space that is reserved past the end of a file. */
    {"fallocate", 1, FALLOC_FL_KEEP_SIZE, 0},
    {"fallocate", 1, FALLOC_FL_PUNCH_HOLE, FALLOC_FL_PUNCH_HOLE},
    {"sendmsg", 2, MSG_FASTOPEN, 0},
    {"sendmmsg", 3, MSG_FASTOPEN, 0},
    {"sendto", 4, UINT64_MAX, 0},
    {"prlimit64", 0, INT, 0},
    {"sched_setaffinity", 0, INT, 0},
    {"sched_setattr", 0, INT, 0},
    {"sched_setparam", 0, INT, 0},
    {"sched_setscheduler", 0, INT, 0},

    /* Not F_SETOWN (8), F_SETSIG (10), F_SETOWN_EX (15), F_SETLEASE (1024), F_SETDELEG (1040). */
    {"fcntl", 1, INT & ~7U, 0},
    {"fcntl", 1, INT, F_GETOWN},
    {"fcntl", 1, INT, F_GETSIG},
    {"fcntl", 1, INT, F_GETOWN_EX},
    {"fcntl", 1, INT & ~3U, F_OFD_GETLK},
    {"fcntl", 1, INT, F_GETLEASE},
    {"fcntl", 1, INT & ~1U, 1026},
    {"fcntl", 1, INT & ~3U, 1028},
    {"fcntl", 1, INT & ~7U, 1032},

    /* Terminals, but for TIOCSTI, TIOCLINUX, TIOCCONS, line disciplines and serial hardware. */
    {"ioctl", 1, INT & ~15U, TCGETS & ~15U},
    {"ioctl", 1, INT & ~1U, TIOCSPGRP},
    {"ioctl", 1, INT, TIOCGWINSZ},
    {"ioctl", 1, INT & ~1U, TIOCSWINSZ},
    {"ioctl", 1, INT, FIONREAD},
    {"ioctl", 1, INT & ~1U, TIOCPKT},
    {"ioctl", 1, INT, TIOCNOTTY},
    {"ioctl", 1, INT, TIOCGETD},
    {"ioctl", 1, INT, TCSBRKP},
    {"ioctl", 1, INT, TIOCGSID},
    {"ioctl", 1, 0xfffe, 0x542a}, /* TCGETS2 and TCSETS2 */
    {"ioctl", 1, 0xfffe, 0x542c}, /* TCSETSW2 and TCSETSF2 */
    {"ioctl", 1, INT, TIOCGPTN},
    {"ioctl", 1, INT, TIOCSPTLCK},
    {"ioctl", 1, INT, TIOCGPTPEER},
    {"ioctl", 1, INT & ~3U, FIONCLEX}, /* and FIOCLEX, FIOASYNC */
    /* Network interfaces, which take a capability to change. */
    {"ioctl", 1, INT, SIOCATMARK},
    {"ioctl", 1, INT & ~15U, SIOCGIFNAME},
    {"ioctl", 1, INT & ~31U, 0x8920},
    {"ioctl", 1, INT & ~15U, 0x8940},
    /* Files: these only read, or need the descriptor to be open for writing. */
    {"ioctl", 1, INT, FICLONE},
    {"ioctl", 1, INT, FICLONERANGE},
    {"ioctl", 1, INT, FIGETBSZ},
    {"ioctl", 1, INT, FS_IOC_FIEMAP},
    {"ioctl", 1, INT, FS_IOC_GETFLAGS},
    {"ioctl", 1, INT, FS_IOC_GETVERSION},
    {"ioctl", 1, INT, FS_IOC_FSGETXATTR},
};

static void check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, strerror(-result));
        exit(EXIT_FAILURE);
    }
}

/* Negative for a call that this architecture lacks. */
static int number_of(const char *name)
{
    int number = seccomp_syscall_resolve_name(name);

    check(number == __NR_SCMP_ERROR || number >= CALL_NUMBERS ? -ENOENT : 0, name);
    return number;
}

static void add(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
                const struct scmp_arg_cmp *comparisons)
{
    int number = number_of(name);

    if (number >= 0)
        check(seccomp_rule_add_array(filter, action, number, count, comparisons), name);
}

static void add_each(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    char name[32];

    for (int length; sscanf(names, "%31s%n", name, &length) == 1; names += length)
        add(filter, action, name, 0, NULL);
}

static void allow_each(bool allowed[CALL_NUMBERS], const char *names)
{
    char name[32];

    for (int length; sscanf(names, "%31s%n", name, &length) == 1; names += length) {
        int number = number_of(name);

        if (number >= 0)
            allowed[number] = true;
    }
}

static void allow_if(scmp_filter_ctx filter, struct condition condition)
{
    add(filter, SCMP_ACT_ALLOW, condition.call, 1,
        &SCMP_CMP(condition.argument, SCMP_CMP_MASKED_EQ, condition.mask, condition.value));
}

static void allow_pair(scmp_filter_ctx filter, const char *call, uint64_t first, uint64_t mask,
                       uint64_t second)
{
    struct scmp_arg_cmp both[] = {SCMP_CMP(0, SCMP_CMP_MASKED_EQ, INT, first),
                                  SCMP_CMP(1, SCMP_CMP_MASKED_EQ, mask, second)};

    add(filter, SCMP_ACT_ALLOW, call, 2, both);
}

/*
 * Allows the call unless the argument's low byte is `value`'s. "Not equal" takes no mask, and the
 * kernel ignores the upper half: so, any bit that differs.
 */
static void allow_unless(scmp_filter_ctx filter, const char *call, unsigned argument,
                         uint64_t value)
{
    for (uint64_t bit = 1; bit <= UINT8_MAX; bit <<= 1)
        allow_if(filter, (struct condition){call, argument, bit, ~value & bit});
}

/* The broker could not read an undumpable process. It is told that it succeeded. */
static void add_prctl(scmp_filter_ctx filter)
{
    add(filter, SCMP_ACT_ERRNO(0), "prctl", 1,
        &SCMP_CMP(0, SCMP_CMP_MASKED_EQ, INT, PR_SET_DUMPABLE));
    allow_unless(filter, "prctl", 0, PR_SET_DUMPABLE);
}

static void allow_open_if(scmp_filter_ctx filter, uint64_t mask, uint64_t flags)
{
    allow_if(filter, (struct condition){"open", 1, mask, flags});
    allow_if(filter, (struct condition){"openat", 2, mask, flags});
}

static void add_opens(scmp_filter_ctx filter, enum asb_containment containment)
{
    /*
     * Such a descriptor cannot be injected, and is of no use but through trapped calls. Where some
     * of those may come to be continued, the broker must hear of one for a file; see its reads.h.
     */
    uint64_t path_only = O_PATH | (containment == ASB_CONTAINED_ALL ? O_DIRECTORY : 0);

    allow_open_if(filter, path_only, path_only);
    /* Folders above the workspace may be listed, which no Landlock rule can say. */
    if (containment == ASB_CONTAINED_READS)
        allow_open_if(filter, O_ACCMODE | O_CREAT | O_TRUNC | O_DIRECTORY, O_RDONLY);
}

static void add_rules(scmp_filter_ctx filter, bool allowed[CALL_NUMBERS],
                      enum asb_containment containment)
{
    allow_each(allowed, harmless);
    add_each(filter, SCMP_ACT_ERRNO(ENOSYS), absent);
    for (size_t i = 0; i < ASB_COUNT(harmless_numbers); i++)
        allowed[harmless_numbers[i]] = true;
    for (size_t i = 0; i < ASB_COUNT(conditions); i++)
        allow_if(filter, conditions[i]);
    allow_pair(filter, "socketpair", AF_UNIX, 0xf, SOCK_STREAM);
    allow_pair(filter, "socketpair", AF_UNIX, 0xf, SOCK_SEQPACKET);
    allow_pair(filter, "setpriority", PRIO_PROCESS, INT, 0);
    allow_pair(filter, "ioprio_set", IOPRIO_WHO_PROCESS, INT, 0);

    allow_unless(filter, "setsockopt", 2, SO_LINGER);
    /* The kernel takes no offset for a socket or a terminal; see asb_serve_splice(). */
    add(filter, SCMP_ACT_ALLOW, "sendfile", 1, &SCMP_CMP(2, SCMP_CMP_NE, 0));
    add_prctl(filter);
    add_opens(filter, containment);

    if (containment >= ASB_CONTAINED_SIGNALS) {
        allow_each(allowed, signals);
        allow_if(filter, (struct condition){"fcntl", 1, INT, F_SETOWN});
        allow_if(filter, (struct condition){"fcntl", 1, INT, F_SETSIG});
        allow_if(filter, (struct condition){"fcntl", 1, INT, F_SETOWN_EX});
    }
    if (containment >= ASB_CONTAINED_ALL)
        allow_each(allowed, namespaced);
}

static void write_step(FILE *out, struct sock_filter step)
{
    fprintf(out, "    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
}

enum {
    LOAD = BPF_LD | BPF_W | BPF_ABS,
    IF_EQUAL = BPF_JMP | BPF_JEQ | BPF_K,
    IF_AT_LEAST = BPF_JMP | BPF_JGE | BPF_K,
};

/* A binary search, with a step for each edge. The step that allows comes right after it. */
struct search {
    FILE *out;
    uint32_t edges[CALL_NUMBERS + 1]; /* by turns, the first of a range and the first after it */
    int count;
    int written;
};

/* The jump for a number that has passed `passed` edges, and so lies in a range if that is odd. */
static int jump_to_answer(const struct search *search, int passed)
{
    return search->count - search->written + (passed % 2 == 0);
}

/* For a number that has passed the edges before `first`, and none from `end` on. */
static void write_search(struct search *search, int first, int end)
{
    int middle = first + (end - first) / 2;

    if (first == end)
        return;
    search->written++;
    int above = middle + 1 < end ? middle - first : jump_to_answer(search, end);
    int below = first < middle ? 0 : jump_to_answer(search, first);

    write_step(search->out, (struct sock_filter){IF_AT_LEAST, above, below, search->edges[middle]});
    write_search(search, first, middle);
    write_search(search, middle + 1, end);
}

/*
 * Every run waits while the kernel compiles its filter and tries it on each call, and libseccomp
 * spends a step on each. So those that are always allowed go first, as ranges. Any other reaches
 * what follows these steps.
 */
static void write_ranges(FILE *out, const bool allowed[CALL_NUMBERS])
{
    struct search search = {out};

    for (uint32_t number = 0; number <= CALL_NUMBERS; number++)
        if ((number < CALL_NUMBERS && allowed[number]) != search.count % 2)
            search.edges[search.count++] = number;
    check(search.count + 2 > UINT8_MAX ? -E2BIG : 0, "the length of a jump");

    write_step(out, (struct sock_filter){LOAD, .k = offsetof(struct seccomp_data, arch)});
    write_step(out, (struct sock_filter){IF_EQUAL, 0, search.count + 2, seccomp_arch_native()});
    write_step(out, (struct sock_filter){LOAD, .k = offsetof(struct seccomp_data, nr)});
    write_search(&search, 0, search.count);
    write_step(out, (struct sock_filter){BPF_RET | BPF_K, .k = SCMP_ACT_ALLOW});
}

static scmp_filter_ctx start_filter(uint32_t otherwise)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);

    check(filter ? 0 : -ENOMEM, "starting a filter");
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "other ABIs");
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), "a binary tree");
    return filter;
}

/* Writes its steps, and ends their array. */
static void finish_filter(FILE *out, scmp_filter_ctx filter)
{
    FILE *program = tmpfile();
    struct sock_filter step;

    check(program ? seccomp_export_bpf(filter, fileno(program)) : -errno, "exporting");
    seccomp_release(filter);
    rewind(program);
    while (fread(&step, sizeof step, 1, program) == 1)
        write_step(out, step);
    fprintf(out, "};\n");
    fclose(program);
}

static void write_program(FILE *out, enum asb_containment containment)
{
    scmp_filter_ctx filter = start_filter(SCMP_ACT_NOTIFY);
    bool allowed[CALL_NUMBERS] = {0};

    add_rules(filter, allowed, containment);
    fprintf(out, "static const struct sock_filter steps_%d[] = {\n", containment);
    write_ranges(out, allowed);
    finish_filter(out, filter);
}

/* It lies under one of the others, and its refusals come first. */
static void write_solitary(FILE *out)
{
    scmp_filter_ctx filter = start_filter(SCMP_ACT_ALLOW);

    add_each(filter, SCMP_ACT_ERRNO(EAGAIN), "fork vfork");
    add(filter, SCMP_ACT_ERRNO(EAGAIN), "clone", 1,
        &SCMP_CMP(0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
    add_each(filter, SCMP_ACT_ERRNO(ENOSPC), "shmget");
    fprintf(out, "static const struct sock_filter solitary[] = {\n");
    finish_filter(out, filter);
}

int main(int count, char **words)
{
    FILE *out = count == 2 ? fopen(words[1], "w") : NULL;

    check(out ? 0 : -EINVAL, "usage: generate-filters OUTPUT");
    /* The machine that builds need not be able to run the result. */
    check(seccomp_api_set(6), "choosing the kernel's features");
    for (int i = 0; i < ASB_CONTAINMENT_COUNT; i++)
        write_program(out, (enum asb_containment)i);
    write_solitary(out);
    fprintf(out, "static const struct sock_fprog programs[] = {\n");
    for (int i = 0; i < ASB_CONTAINMENT_COUNT; i++)
        fprintf(out, "    {ASB_COUNT(steps_%d), (struct sock_filter *)steps_%d},\n", i, i);
    fprintf(out, "};\n");
    check(fclose(out) == 0 ? 0 : -errno, words[1]);
    return EXIT_SUCCESS;
}
