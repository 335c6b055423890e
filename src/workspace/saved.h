/* The stored form of a run's originals, shared by the code that writes it and that reads it. */
#pragma once

#include "base/attributes.h"
#include "crypto/sha256.h"
#include "workspace/parent.h"

#include <limits.h>
#include <stdio.h>

/* The files in ASB_ORIGINALS_FOLDER. */
#define ASB_SAVED_PATHS "paths"       /* the magic, then first states, each followed by its path */
#define ASB_SAVED_FINAL "final"       /* the magic, then a final state for each of those */
#define ASB_SAVED_CONTENTS "contents" /* of files and links, end to end */
#define ASB_SAVED_UNDOING "undoing"   /* empty; it exists while an undo is under way */

#define ASB_SAVED_MAGIC "asb-originals/1\n"
#define ASB_SAVED_MAGIC_SIZE (sizeof ASB_SAVED_MAGIC - 1)

#define ASB_SAVED_FILE_LIMIT ((uint64_t)256 << 20)
#define ASB_SAVED_TOTAL_LIMIT ((uint64_t)2 << 30) /* final contents get as much again */
#define ASB_SAVED_PATHS_LIMIT ((uint64_t)128 << 20)

enum asb_saved_flag {
    ASB_SAVED_STORED = 1 << 0,   /* its contents are at `offset` */
    ASB_SAVED_OVERFLOW = 1 << 1, /* no path: from here on nothing was recorded */
    ASB_SAVED_SHOWN = 1 << 2,    /* among the run's changes */
    ASB_SAVED_INDEX = 1 << 3,    /* at `offset` is the digest of what a git index stages */
    ASB_SAVED_UNKNOWN = 1 << 4,  /* it could not be looked at */
};

/* What was at a path. Times are nanoseconds since 1970. */
struct asb_saved {
    uint32_t mode; /* type and permissions; 0 if nothing was there */
    uint32_t links;
    uint32_t owner;
    uint32_t group;
    uint64_t device;
    uint64_t inode;
    uint64_t born; /* tells reused inodes apart; 0 if the file system does not say */
    uint64_t modified;
    uint64_t changed;
    uint64_t size;
    uint64_t offset;
    uint32_t flags;
    uint32_t path_length;
};

/*
 * Fills `state`, but for its contents. `parent` is what asb_parent_open() returned, even a
 * failure: there is nothing below a file, a link or a missing folder.
 */
ASB_MUST_CHECK int asb_saved_look(int parent, const char *name, struct asb_saved *state);

/* Opens the regular file that `state` describes. -ESTALE if something else is there by now. */
ASB_MUST_CHECK int asb_saved_open(int parent, const char *name, int flags,
                                  const struct asb_saved *state);

/*
 * Appends a file's or link's contents to `contents`, and notes where. It stores nothing, and
 * succeeds, if they cannot be read or are too large, or `contents` would grow past `limit`.
 */
ASB_MUST_CHECK int asb_saved_store(int parent, const char *name, int contents, uint64_t limit,
                                   struct asb_saved *state);

/* Writes a state and its path, shorter than PATH_MAX, at *end, and on success moves *end on. */
ASB_MUST_CHECK int asb_saved_append(int fd, uint64_t *end, struct asb_saved state,
                                    const char *path);

/* Opens a file of states, past its magic. -EBADMSG if it has another. */
ASB_MUST_CHECK int asb_saved_begin(int folder, const char *name, FILE **file);

/* Reads a state and its path: 1, or 0 at the end, even a torn one, or -EBADMSG. */
ASB_MUST_CHECK int asb_saved_next(FILE *file, struct asb_saved *state, char path[PATH_MAX]);

/* Closes *file, which may be NULL. Suits ASB_AUTO(). */
void asb_saved_end(FILE **file);

/* The length of `path` up to the end of its first ".git" component, or 0. */
size_t asb_saved_repository(const char *path);

/*
 * If `path` is a sound git index, gives a digest of what it stages. Even `git status` rewrites the
 * file, so its own contents do not tell whether the user has worked since.
 */
bool asb_saved_index_digest(int workspace, const char *path, uint8_t digest[ASB_SHA256_SIZE]);
