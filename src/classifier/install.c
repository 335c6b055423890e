#include "classifier/install.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "classifier/download.h"
#include "screen/model_protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

/* One name will do, under the lock, and the next set-up clears away an interrupted one. */
#define STAGE ".setup"
#define STAGED STAGE "/" ASB_MODEL_BUNDLE

struct job {
    const char *folder, *from;
    void (*progress)(const char *step);
    int fd;
    struct asb_buffer parts[ASB_PART_COUNT];
    bool sound[ASB_PART_COUNT];
};

static int copy_part(const char *from, enum asb_part part, struct asb_buffer *bytes,
                     struct asb_error *error)
{
    int result = asb_read_model_file(from, asb_part_name(part), bytes, error);

    if (result == -ENOENT && part == ASB_PART_RUNTIME)
        return asb_unpack_runtime(from, bytes, error);
    if (result == -ENOENT)
        return asb_read_model_file(from, asb_part_origin(part), bytes, error);
    return result;
}

static int fetch_runtime(const struct job *job, struct asb_buffer *bytes, struct asb_error *error)
{
    char stage[PATH_MAX];

    job->progress("downloading ONNX Runtime " ASB_RUNTIME_VERSION " with pip (17 MB)");
    if (asb_path_join(stage, job->folder, STAGE) < 0)
        return asb_fail_system(error, ENAMETOOLONG, "cannot use %s", job->folder);
    int result = asb_download_wheel(stage, error);
    return result < 0 ? result : asb_unpack_runtime(stage, bytes, error);
}

static int obtain(struct job *job, enum asb_part part, struct asb_error *error)
{
    struct asb_buffer *bytes = &job->parts[part];
    const char *where = job->from;
    int result;

    asb_buffer_truncate(bytes, 0);
    if (job->from) {
        result = copy_part(job->from, part, bytes, error);
    } else if (part == ASB_PART_RUNTIME) {
        where = "the package index";
        result = fetch_runtime(job, bytes, error);
    } else {
        where = "the model hub";
        job->progress(part == ASB_PART_ENCODER ? "downloading " ASB_ENCODER_REPOSITORY " (23 MB)"
                                               : "downloading its tokenizer");
        result = asb_download_part(part, bytes, error);
    }
    return result < 0 ? result : asb_part_check(part, bytes, where, error);
}

static int publish(const struct job *job)
{
    ASB_AUTO_CLOSE int staged = openat(job->fd, STAGED, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int result = staged < 0 ? -errno : 0;

    for (enum asb_part part = 0; part < ASB_PART_COUNT && result == 0; part++)
        result = asb_replace_file(staged, asb_part_name(part), job->parts[part].data,
                                  job->parts[part].length, 0644);
    if (result < 0)
        return result;
    /* Whatever is in the way was found damaged. */
    if (renameat(job->fd, ASB_MODEL_BUNDLE, job->fd, STAGE "/damaged") < 0 && errno != ENOENT)
        return -errno;
    return renameat(job->fd, STAGED, job->fd, ASB_MODEL_BUNDLE) < 0 ? -errno : 0;
}

static int install(struct job *job, struct asb_error *error)
{
    bool whole = true;

    for (enum asb_part part = 0; part < ASB_PART_COUNT; part++) {
        job->sound[part] = asb_part_read(part, job->folder, &job->parts[part], error) == 0;
        whole &= job->sound[part];
    }
    if (whole)
        return 0;
    int result = asb_remove_tree(job->fd, STAGE);
    if (result == 0)
        result = asb_make_folders(job->fd, STAGED, 0755);
    if (result < 0)
        return asb_fail_system(error, result, "cannot write in %s", job->folder);
    for (enum asb_part part = 0; part < ASB_PART_COUNT; part++)
        if (!job->sound[part] && (result = obtain(job, part, error)) < 0)
            return result;
    result = publish(job);
    return result < 0 ? asb_fail_system(error, result, "cannot write in %s", job->folder) : 1;
}

int asb_install(const char *folder, const char *from, void (*progress)(const char *step),
                struct asb_error *error)
{
    struct job job = {folder, from, progress};
    int result = asb_make_folders(AT_FDCWD, folder, 0755);

    if (result < 0)
        return asb_fail_system(error, result, "cannot make %s", folder);
    ASB_AUTO_CLOSE int fd = job.fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return asb_fail_system(error, errno, "cannot use %s", folder);
    result = install(&job, error);
    for (enum asb_part part = 0; part < ASB_PART_COUNT; part++)
        asb_buffer_release(&job.parts[part]);
    int cleared = asb_remove_tree(fd, STAGE);
    if (cleared < 0 && result > 0)
        return asb_fail_system(error, cleared, "cannot remove %s/" STAGE, folder);
    return result;
}
