#include "classifier/download.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <zip.h>

#if defined(__aarch64__)
#define ARCHITECTURE "aarch64"
#else
#define ARCHITECTURE "x86_64"
#endif

#define HUB "https://huggingface.co"
#define WHEEL "onnxruntime-" ASB_RUNTIME_VERSION "-*linux*" ARCHITECTURE ".whl"

enum {
    NOT_FOUND = 127,
    COMPLAINT_BYTES = 600,
    STALL_SECONDS = 300,
    REDIRECTS = 8
};

/* One wheel, whichever Python is here: only its C library is used, and nothing of it is run. */
#define PIP_ARGUMENTS                                                                              \
    "download", "--quiet", "--no-input", "--disable-pip-version-check", "--no-deps",               \
        "--only-binary=:all:", "--python-version=3.11", "--implementation=cp", "--abi=cp311",      \
        "--platform=manylinux_2_28_" ARCHITECTURE, "--dest=.",                                     \
        "onnxruntime==" ASB_RUNTIME_VERSION, NULL

/* In `folder`, since `python3 -m` would take a pip.py from the current one. Returns its status. */
static int run_in(const char *folder, const char *const *argv, int output)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(folder) == 0 &&
            dup2(output, STDERR_FILENO) >= 0)
            execvp(argv[0], (char *const *)argv);
        _exit(NOT_FOUND);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int quote_pip(int output, struct asb_error *error)
{
    char words[COMPLAINT_BYTES + 1] = "";
    off_t size = lseek(output, 0, SEEK_END);
    ssize_t length =
        pread(output, words, COMPLAINT_BYTES, size > COMPLAINT_BYTES ? size - COMPLAINT_BYTES : 0);

    while (length > 0 && words[length - 1] == '\n')
        words[--length] = '\0';
    const char *line = strrchr(words, '\n');
    return asb_fail(error, EIO, "pip could not get onnxruntime " ASB_RUNTIME_VERSION ": %s",
                    line ? line + 1 : words);
}

int asb_download_wheel(const char *folder, struct asb_error *error)
{
    // NOLINTBEGIN(bugprone-suspicious-missing-comma)
    static const char *const program[] = {"pip3", PIP_ARGUMENTS};
    static const char *const module[] = {"python3", "-m", "pip", PIP_ARGUMENTS};
    // NOLINTEND(bugprone-suspicious-missing-comma)
    ASB_AUTO_CLOSE int output = memfd_create("pip", MFD_CLOEXEC);
    int status = output < 0 ? -errno : run_in(folder, program, output);

    if (status == NOT_FOUND)
        status = run_in(folder, module, output);
    if (status < 0)
        return asb_fail_system(error, status, "cannot start pip");
    if (status == NOT_FOUND)
        return asb_fail(
            error, ENOENT,
            "ONNX Runtime is fetched with pip, which is not on PATH: install it, or set "
            "up from a folder");
    return status == 0 ? 0 : quote_pip(output, error);
}

static int find_wheel(void *name, int folder, const struct dirent *entry)
{
    (void)folder;
    if (fnmatch(WHEEL, entry->d_name, 0) != 0)
        return 0;
    memcpy(name, entry->d_name, strlen(entry->d_name) + 1);
    return 1;
}

static bool unpack(zip_t *wheel, const char *name, struct asb_buffer *bytes)
{
    zip_stat_t entry;

    if (zip_stat(wheel, name, 0, &entry) < 0 || entry.size > ASB_PART_LIMIT)
        return false;
    char *room = asb_buffer_reserve(bytes, entry.size);
    zip_file_t *file = room ? zip_fopen(wheel, name, 0) : NULL;
    if (!file)
        return false;
    zip_int64_t size = zip_fread(file, room, entry.size);
    zip_fclose(file);
    if (size >= 0)
        asb_buffer_commit(bytes, (size_t)size);
    return size >= 0;
}

int asb_unpack_runtime(const char *folder, struct asb_buffer *bytes, struct asb_error *error)
{
    ASB_AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char name[NAME_MAX + 1];
    char path[PATH_MAX];

    if (fd < 0)
        return asb_fail_system(error, errno, "cannot read %s", folder);
    if (asb_each_entry(fd, ".", find_wheel, name) != 1 || asb_path_join(path, folder, name) < 0)
        return asb_fail(error, ENOENT, "%s holds neither " WHEEL " nor %s", folder,
                        asb_part_name(ASB_PART_RUNTIME));
    zip_t *wheel = zip_open(path, ZIP_RDONLY, NULL);
    bool unpacked = wheel && unpack(wheel, asb_part_origin(ASB_PART_RUNTIME), bytes);
    if (wheel)
        zip_discard(wheel);
    return unpacked ? 0 : asb_fail(error, EBADMSG, "%s is not a whole wheel of ONNX Runtime", path);
}

static size_t keep(char *data, size_t size, size_t count, void *context)
{
    struct asb_buffer *bytes = context;

    asb_buffer_add(bytes, data, size * count);
    return bytes->status < 0 ? 0 : size * count;
}

static CURLcode get(CURL *client, const char *url, struct asb_buffer *bytes, char *complaint)
{
    const char *authorities = getenv("SSL_CERT_FILE");

    curl_easy_setopt(client, CURLOPT_URL, url);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(client, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(client, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(client, CURLOPT_USERAGENT, "agent-sandbox/" ASB_VERSION);
    curl_easy_setopt(client, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(client, CURLOPT_MAXREDIRS, (long)REDIRECTS);
    curl_easy_setopt(client, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(client, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(client, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(client, CURLOPT_WRITEDATA, bytes);
    curl_easy_setopt(client, CURLOPT_ERRORBUFFER, complaint);
    if (authorities && authorities[0])
        curl_easy_setopt(client, CURLOPT_CAINFO, authorities);
    return curl_easy_perform(client);
}

int asb_download_part(enum asb_part part, struct asb_buffer *bytes, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer url = {0};
    char complaint[CURL_ERROR_SIZE] = "";
    const char *chosen = getenv("HF_ENDPOINT");
    const char *hub = chosen && chosen[0] ? chosen : HUB;
    int length = (int)strlen(hub);

    asb_buffer_format(&url, "%.*s/" ASB_ENCODER_REPOSITORY "/resolve/" ASB_ENCODER_REVISION "/%s",
                      length - (hub[length - 1] == '/'), hub, asb_part_origin(part));
    CURL *client = curl_easy_init();
    CURLcode code =
        client ? get(client, asb_buffer_text(&url), bytes, complaint) : CURLE_FAILED_INIT;
    curl_easy_cleanup(client);
    if (code == CURLE_OK)
        return 0;
    /* HF_ENDPOINT is named and not quoted, as it may hold a password. */
    return asb_fail(error, EIO, "cannot download %s from %s: %s", asb_part_name(part),
                    hub == chosen ? "HF_ENDPOINT" : HUB,
                    bytes->status < 0 ? "it is too large"
                    : complaint[0]    ? complaint
                                      : curl_easy_strerror(code));
}
