/*
 * file_calls FIRST_SEED LAST_SEED CALLS
 * For each seed, makes random file system calls in a folder of that name, and prints each outcome.
 * It leaves out what is known to differ in the sandbox: folders that their owner cannot read or
 * search, paths from a deleted folder, set-id bits, and O_PATH descriptors given to fchmod(2).
 */
#include "base/attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

enum {
    SLOTS = 6,
    FIRST_SLOT = 100,
    PADDING = 12, /* folders above the start, for ".." to climb through */
};

/*
 * One letter an argument. d: folder descriptor, f: descriptor, p: path, o: open flags, m: mode,
 * n: mode with a type, a: AT_ flags, r: rename flags, u: unlink flags, l: link flags, s: size,
 * P: path that may start at /dev/fd, q: path of no FIFO,
 * i: owner, t: times, x: attribute name, v: its value, c: its flags, k: umask, 0: zero.
 */
static const struct {
    long number;
    const char *name;
    const char *arguments;
} forms[] = {
#define FORM(name, arguments)                                                                      \
    {                                                                                              \
        SYS_##name, #name, arguments                                                               \
    }
    FORM(openat, "dPom"),     FORM(openat, "dPom"),     FORM(openat, "dPom"),
    FORM(mkdirat, "dpm"),     FORM(mkdirat, "dpm"),     FORM(mknodat, "dpn0"),
    FORM(symlinkat, "pdp"),   FORM(unlinkat, "dpu"),    FORM(linkat, "dpdpl"),
    FORM(renameat, "dpdp"),   FORM(renameat2, "dpdpr"), FORM(renameat2, "dpdpr"),
    FORM(truncate, "Ps"),     FORM(fchmod, "fm"),       FORM(fchmodat, "dPm"),
    FORM(fchmodat2, "dpma"),  FORM(fchown, "fii"),      FORM(fchownat, "dpiia"),
    FORM(utimensat, "dpta"),  FORM(utimensat, "f0t0"),  FORM(setxattr, "Pxvsc"),
    FORM(lsetxattr, "pxvsc"), FORM(fsetxattr, "fxvsc"), FORM(removexattr, "px"),
    FORM(lremovexattr, "px"), FORM(fremovexattr, "fx"), FORM(umask, "k"),
    FORM(write, "fvs"),       FORM(write, "fvs"),
#ifdef SYS_open
    FORM(open, "Pom"),        FORM(creat, "qm"),        FORM(mkdir, "pm"),
    FORM(mknod, "pn0"),       FORM(symlink, "pp"),      FORM(unlink, "p"),
    FORM(rmdir, "p"),         FORM(link, "pp"),         FORM(rename, "pp"),
    FORM(chmod, "pm"),        FORM(chown, "Pii"),       FORM(lchown, "pii"),
    FORM(utime, "pt"),        FORM(utimes, "Pt"),       FORM(futimesat, "dpt"),
#endif
};

static unsigned roll(uint64_t *state, unsigned sides)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33) % sides;
}

#define PICK(state, ...)                                                                           \
    ((const long[]){__VA_ARGS__}[roll(state, sizeof((long[]){__VA_ARGS__}) / sizeof(long))])

static void make_path(uint64_t *state, char path[static 400], bool by_descriptor)
{
    static const char *const names[] = {"a", "b", "c", "d", "a", "b", "c", "d", "a", ".", ".."};
    long kind = roll(state, 60);

    path[0] = '\0';
    if (kind == 0)
        return;
    if (kind == 1) {
        *(char *)(memset(path, 'n', 300) + 300) = '\0';
        return;
    }
    if (kind < 15 && by_descriptor) {
        path += sprintf(path, "/dev/fd/%u", FIRST_SLOT + roll(state, SLOTS));
        if (kind < 10)
            return;
        *path++ = '/';
    }
    for (long left = PICK(state, 1, 1, 1, 1, 2, 2, 3); left > 0; left--) {
        path = stpcpy(path, names[roll(state, ASB_COUNT(names))]);
        if (left > 1 || roll(state, 10) == 0)
            path = stpcpy(path, roll(state, 8) ? "/" : "//");
    }
}

static long make_open_flags(uint64_t *state)
{
    static const long extras[] = {O_EXCL, O_TRUNC, O_APPEND, O_NOFOLLOW, O_DIRECTORY, O_CLOEXEC};
    /* Nothing is at the other end of a FIFO. */
    long flags = O_NONBLOCK | PICK(state, O_RDONLY, O_RDONLY, O_WRONLY, O_RDWR);

    flags |= PICK(state, 0, 0, 0, 0, O_CREAT, O_CREAT, O_CREAT, O_TMPFILE);
    for (size_t i = 0; i < ASB_COUNT(extras); i++)
        flags |= roll(state, 7) ? 0 : extras[i];
    /* Kernels before 6.4 make a file of this, and fail. */
    return flags & O_CREAT ? flags & ~O_DIRECTORY : flags;
}

static long make_number(uint64_t *state, char letter)
{
    long slot = FIRST_SLOT + roll(state, SLOTS);

    switch (letter) {
    case 'd':
        return roll(state, 3) ? AT_FDCWD : slot;
    case 'f':
        return slot;
    case 'o':
        return make_open_flags(state);
    case 'm':
        return PICK(state, 0777, 0755, 0700, 0750, 01777, 0555);
    case 'n':
        return 0666 | PICK(state, 0, S_IFREG, S_IFIFO, S_IFSOCK, S_IFDIR, S_IFLNK);
    case 'a':
        return PICK(state, 0, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, AT_REMOVEDIR);
    case 'r':
        return PICK(state, 0, RENAME_NOREPLACE, RENAME_EXCHANGE, RENAME_EXCHANGE, 3);
    case 'u':
        return PICK(state, 0, 0, AT_REMOVEDIR, AT_REMOVEDIR, 1);
    case 'l':
        return PICK(state, 0, 0, AT_SYMLINK_FOLLOW, AT_SYMLINK_FOLLOW, 1);
    case 's':
        return PICK(state, 0, 1, 3, 8);
    case 'i':
        return PICK(state, -1, -1, -1, getuid());
    case 'c':
        return roll(state, 3);
    case 'k':
        return PICK(state, 0, 022, 027, 077);
    default:
        return 0;
    }
}

static long make_argument(uint64_t *state, char letter, char path[static 400])
{
    static const long times[] = {1000, 1, 2000, 2};
    struct stat status;
    long number;

    switch (letter) {
    case 'p':
    case 'P':
    case 'q':
        do
            make_path(state, path, letter == 'P');
        while (letter == 'q' && stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
        printf(" '%.20s'", path);
        return (long)path;
    case 't':
        return roll(state, 3) ? (long)times : 0;
    case 'x':
        return (long)(roll(state, 2) ? "user.one" : "user.two");
    case 'v':
        return (long)"contents";
    default:
        number = make_number(state, letter);
        printf(letter == 'd' || letter == 'f' ? " %ld" : " %#lo", number);
        return number;
    }
}

static void keep_descriptor(uint64_t *state, int fd)
{
    struct stat status;

    fstat(fd, &status);
    printf(" mode %o size %ld flags %o %o", status.st_mode,
           S_ISREG(status.st_mode) ? (long)status.st_size : 0, fcntl(fd, F_GETFD),
           fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK));
    if (!S_ISFIFO(status.st_mode))
        dup2(fd, FIRST_SLOT + (int)roll(state, SLOTS));
    close(fd);
}

static void drop_deleted_folders(void)
{
    struct stat status;

    for (int fd = FIRST_SLOT; fd < FIRST_SLOT + SLOTS; fd++)
        if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) && status.st_nlink == 0)
            close(fd);
}

static bool is_odd(const char *path)
{
    return path[0] == 'n' || (path[0] != '\0' && path[strlen(path) - 1] == '/');
}

static void make_call(uint64_t *state)
{
    size_t form = roll(state, ASB_COUNT(forms));
    const char *name = forms[form].name;
    char paths[5][400] = {""};
    long values[5] = {0};

    printf("%s", name);
    for (size_t i = 0; forms[form].arguments[i]; i++)
        values[i] = make_argument(state, forms[form].arguments[i], paths[i]);
    long result =
        syscall(forms[form].number, values[0], values[1], values[2], values[3], values[4]);
    /* Which of two faults in two paths is reported has changed between kernels. */
    bool doubtful = strchr(forms[form].arguments, 'p') != strrchr(forms[form].arguments, 'p') &&
                    (is_odd(paths[0]) || is_odd(paths[1]) || is_odd(paths[3]));
    printf(" = %s", result >= 0 ? "ok" : doubtful ? "failed" : strerrorname_np(errno));
    if (result >= 0 && (strstr(name, "open") || strcmp(name, "creat") == 0))
        keep_descriptor(state, (int)result);
    printf("\n");
    drop_deleted_folders();
}

static int descend(const char *name)
{
    return mkdir(name, 0755) < 0 ? -1 : chdir(name);
}

int main(int count, char **words)
{
    int top = open(".", O_PATH | O_CLOEXEC);

    if (count != 4)
        return 2;
    for (long seed = strtol(words[1], NULL, 10); seed <= strtol(words[2], NULL, 10); seed++) {
        uint64_t state = (uint64_t)seed;
        char name[32];

        umask(022);
        sprintf(name, "%ld", seed);
        if (fchdir(top) < 0)
            return 1;
        for (int level = 0; level <= PADDING; level++)
            if (descend(level == 0 ? name : "p") < 0)
                return 1;
        printf("seed %ld\n", seed);
        for (long left = strtol(words[3], NULL, 10); left > 0; left--)
            make_call(&state);
        close_range(FIRST_SLOT, FIRST_SLOT + SLOTS, 0);
    }
    return 0;
}
