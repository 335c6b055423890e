#include "broker/claims.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "broker/proc.h"
#include "crypto/sha256.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>

struct claim_name {
    char text[1 + ASB_SHA256_HEX_SIZE];
};

static struct claim_name name_of(enum asb_claim_kind kind, const char *key)
{
    struct claim_name name = {{(char)kind}};

    asb_sha256_hex_of(key, strlen(key), name.text + 1);
    return name;
}

struct asb_claim_key asb_claim_key_of_file(int folder, const char *name)
{
    struct asb_claim_key key = {""};
    struct statx status;

    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
              STATX_INO | STATX_BTIME | STATX_MTIME, &status) == 0) {
        struct statx_timestamp born =
            status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;

        snprintf(key.text, sizeof key.text, "%x:%x:%llx:%llx:%x", status.stx_dev_major,
                 status.stx_dev_minor, (unsigned long long)status.stx_ino,
                 (unsigned long long)born.tv_sec, born.tv_nsec);
    }
    return key;
}

struct asb_claim_key asb_claim_key_of_number(unsigned long long number)
{
    struct asb_claim_key key;

    snprintf(key.text, sizeof key.text, "%llu", number);
    return key;
}

int asb_claim_add(int claims, enum asb_claim_kind kind, const char *key)
{
    return symlinkat(key, claims, name_of(kind, key).text) == 0 || errno == EEXIST ? 0 : -errno;
}

bool asb_claim_exists(int claims, enum asb_claim_kind kind, const char *key)
{
    struct stat status;

    return fstatat(claims, name_of(kind, key).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

void asb_claim_drop(int claims, enum asb_claim_kind kind, const char *key)
{
    unlinkat(claims, name_of(kind, key).text, 0);
}

struct clearing {
    void (*removed)(void *context, const char *path);
    void *context;
};

typedef int folder_step(int folder, const char *name);

static int enter(int folder, const char *name)
{
    return asb_open_no_links(folder, name, O_PATH | O_DIRECTORY, 0);
}

static int remove_file(int folder, const char *name)
{
    return unlinkat(folder, name, 0) < 0 ? -errno : 0;
}

/* The sandbox may have closed the folder, so that its file would stay. */
static int insist(folder_step *step, int folder, const char *name)
{
    struct stat status;
    int result = step(folder, name);

    if (result != -EACCES || fstat(folder, &status) < 0 ||
        chmod(asb_fd_path(folder).text, status.st_mode | S_IRWXU) < 0)
        return result;
    result = step(folder, name);
    chmod(asb_fd_path(folder).text, status.st_mode);
    return result;
}

static int remove_path(const char *path, folder_step *remove)
{
    char components[PATH_MAX];
    char *rest = components;
    ASB_AUTO_CLOSE int folder = enter(AT_FDCWD, "/");

    stpcpy(components, path + 1);
    while (folder >= 0 && strchr(rest, '/')) {
        ASB_AUTO_CLOSE int outer = folder;

        folder = insist(enter, outer, strsep(&rest, "/"));
    }
    return folder < 0 ? folder : insist(remove, folder, rest);
}

static int clear_claim(void *context, int claims, const struct dirent *entry)
{
    const struct clearing *clearing = context;
    char key[PATH_MAX];
    ssize_t length = readlinkat(claims, entry->d_name, key, sizeof key - 1);

    if (length < 0)
        return 0;
    key[length] = '\0';
    int id = (int)strtol(key, NULL, 10);

    switch (entry->d_name[0]) {
    case ASB_CLAIM_ENTRY:
        remove_path(key, asb_remove_tree);
        break;
    case ASB_CLAIM_TEMPORARY:
        if (remove_path(key, remove_file) == 0 && clearing->removed)
            clearing->removed(clearing->context, key);
        break;
    case ASB_CLAIM_MEMORY:
        shmctl(id, IPC_RMID, NULL);
        break;
    case ASB_CLAIM_QUEUE:
        msgctl(id, IPC_RMID, NULL);
        break;
    case ASB_CLAIM_SEMAPHORE:
        semctl(id, 0, IPC_RMID);
        break;
    default:
        break;
    }
    unlinkat(claims, entry->d_name, 0);
    return 0;
}

void asb_claims_clear(int claims, void (*removed)(void *context, const char *path), void *context)
{
    struct clearing clearing = {removed, context};

    /* What cannot be listed cannot be cleared, and there is nobody left to refuse. */
    if (asb_each_entry(claims, ".", clear_claim, &clearing) < 0)
        return;
}
