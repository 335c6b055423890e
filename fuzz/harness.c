#include "harness.h"

#include "base/file.h"
#include "base/path.h"
#include "crypto/jws.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

/* The linker puts these in place of the functions that they are named after. */
__typeof__(asb_public_key_verifies) __wrap_asb_public_key_verifies, __real_asb_public_key_verifies;
time_t __wrap_time(time_t *now);
int __wrap_fsync(int fd);

static bool signatures_trusted;
static char folder[PATH_MAX];

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "ERROR: %s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzz_same(const struct asb_buffer *one, const struct asb_buffer *other)
{
    return one->length == other->length &&
           memcmp(asb_buffer_text(one), asb_buffer_text(other), one->length) == 0;
}

bool fuzz_is_harmless(const struct asb_buffer *text)
{
    return !strpbrk(asb_buffer_text(text), "\033\a\b\r");
}

struct asb_buffer fuzz_buffer(const void *bytes, size_t length)
{
    struct asb_buffer copy = {0};

    asb_buffer_add(&copy, bytes, length);
    require(asb_buffer_reserve(&copy, 1));
    asb_buffer_commit(&copy, 0);
    return copy;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);

    require(text);
    return text;
}

int fuzz_memory_file(const void *bytes, size_t length)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    require(fd >= 0 && pwrite(fd, bytes, length, 0) == (ssize_t)length);
    return fd;
}

static void remove_folder(void)
{
    (void)!asb_remove_tree(AT_FDCWD, folder);
}

const char *fuzz_folder(void)
{
    char name[PATH_MAX];

    if (folder[0])
        return folder;
    snprintf(name, sizeof name, "%s/fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    require(mkdtemp(name) && realpath(name, folder) && atexit(remove_folder) == 0);
    return folder;
}

void fuzz_write(const char *name, const void *bytes, size_t length, char path[PATH_MAX])
{
    require(asb_path_join(path, fuzz_folder(), name) == 0);
    /* Some file systems write a file out at once if it was emptied first. */
    ASB_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    require(fd >= 0 && asb_write_all(fd, bytes, length) == 0 && ftruncate(fd, (off_t)length) == 0);
}

void fuzz_leave_home(void)
{
    static const char *const folders[][2] = {
        {"HOME", "home"}, {"AGENT_SANDBOX_HOME", "state"}, {"TMPDIR", "tmp"}, {"PATH", "bin"}};
    const char *top = fuzz_folder();
    char path[PATH_MAX];

    require(clearenv() == 0 && setenv("GIT_CONFIG_NOSYSTEM", "1", 1) == 0);
    for (size_t i = 0; i < ASB_COUNT(folders); i++)
        require(asb_path_join(path, top, folders[i][1]) == 0 && mkdir(path, 0700) == 0 &&
                setenv(folders[i][0], path, 1) == 0);
}

const struct asb_key *fuzz_key(void)
{
    static struct asb_key *key;
    struct asb_error error;

    require(key || asb_key_generate(&key, &error) == 0);
    return key;
}

void fuzz_trust_signatures(bool trusted)
{
    signatures_trusted = trusted;
}

void fuzz_add_token(struct asb_buffer *out, const char *header, const char *payload)
{
    static const uint8_t signature[ASB_SIGNATURE_SIZE];

    asb_base64url_add(out, header, strlen(header));
    asb_buffer_add_byte(out, '.');
    asb_base64url_add(out, payload, strlen(payload));
    asb_buffer_add_byte(out, '.');
    asb_base64url_add(out, signature, sizeof signature);
}

bool __wrap_asb_public_key_verifies(const struct asb_public_key *key, const void *bytes,
                                    size_t length, const uint8_t signature[ASB_SIGNATURE_SIZE])
{
    return signatures_trusted || __real_asb_public_key_verifies(key, bytes, length, signature);
}

time_t __wrap_time(time_t *now)
{
    if (now)
        *now = FUZZ_NOW;
    return FUZZ_NOW;
}

int __wrap_fsync(int fd)
{
    (void)fd;
    return 0;
}
