/* The hashes of the executables that make connections. Any thread may ask. */
#pragma once

#include "base/attributes.h"
#include "crypto/sha256.h"

#include <pthread.h>
#include <sys/stat.h>

#define ASB_PROGRAM_SLOTS 16
#define ASB_PROGRAM_BYTES_MAX ((off_t)1 << 30)

/* A cache. A zeroed one is empty and ready. */
struct asb_programs {
    pthread_mutex_t lock;
    struct asb_program {
        struct stat status;
        char sha256[ASB_SHA256_HEX_SIZE];
    } slots[ASB_PROGRAM_SLOTS];
    size_t next;
};

/* Hashes the file behind `object`, which may be an O_PATH descriptor. -EFBIG past the limit. */
ASB_MUST_CHECK int asb_program_hash(struct asb_programs *programs, int object,
                                    char sha256[ASB_SHA256_HEX_SIZE]);
