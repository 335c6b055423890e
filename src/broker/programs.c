#include "broker/programs.h"

#include "base/cleanup.h"
#include "broker/proc.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

enum {
    /* File times are coarse, so a file as young as this could change again and not show it. */
    SETTLING_SECONDS = 2
};

/* The sandbox can set a file's mtime, but never its ctime. */
static bool is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino &&
           one->st_size == other->st_size && one->st_ctim.tv_sec == other->st_ctim.tv_sec &&
           one->st_ctim.tv_nsec == other->st_ctim.tv_nsec;
}

static int hash_file(int object, struct asb_program *program)
{
    ASB_AUTO_CLOSE int fd = open(asb_fd_path(object).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct asb_sha256 hash;
    struct stat after;
    char block[64 << 10];

    if (fd < 0)
        return -errno;
    asb_sha256_start(&hash);
    for (off_t left = program->status.st_size; left > 0;) {
        ssize_t length = read(fd, block, sizeof block);

        if (length <= 0)
            return length < 0 ? -errno : -ESTALE;
        asb_sha256_add(&hash, block, (size_t)length);
        left -= length;
    }
    asb_sha256_finish_hex(&hash, program->sha256);
    return fstat(fd, &after) == 0 && is_same(&program->status, &after) ? 0 : -ESTALE;
}

static int look_up(struct asb_programs *programs, int object, struct asb_program *program)
{
    bool settled = program->status.st_ctim.tv_sec + SETTLING_SECONDS < time(NULL);

    for (size_t i = 0; i < ASB_PROGRAM_SLOTS; i++) {
        if (is_same(&programs->slots[i].status, &program->status)) {
            *program = programs->slots[i];
            return 0;
        }
    }
    int result = hash_file(object, program);
    if (result == 0 && settled)
        programs->slots[programs->next++ % ASB_PROGRAM_SLOTS] = *program;
    return result;
}

int asb_program_hash(struct asb_programs *programs, int object, char sha256[ASB_SHA256_HEX_SIZE])
{
    struct asb_program program;

    if (fstat(object, &program.status) < 0)
        return -errno;
    if (program.status.st_size > ASB_PROGRAM_BYTES_MAX)
        return -EFBIG;
    pthread_mutex_lock(&programs->lock);
    int result = look_up(programs, object, &program);
    pthread_mutex_unlock(&programs->lock);
    if (result == 0)
        memcpy(sha256, program.sha256, sizeof program.sha256);
    return result;
}
