/* What the fuzz targets share. All of it aborts rather than fail. */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/list.h"
#include "crypto/key.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* What time(2) always says here, so that no seed expires. */
#define FUZZ_NOW 1800000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

bool fuzz_same(const struct asb_buffer *one, const struct asb_buffer *other);

/* Whether the text holds nothing that a terminal would act on. */
bool fuzz_is_harmless(const struct asb_buffer *text);

/* A copy for the caller to release, whose `data` is never NULL. */
struct asb_buffer fuzz_buffer(const void *bytes, size_t length);

/* The input up to its first NUL, for the caller to free. */
char *fuzz_text(const uint8_t *data, size_t size);

/* A new file in memory that holds the bytes, with its offset at their start. */
int fuzz_memory_file(const void *bytes, size_t length);

/* A private folder, without links in its path, that is removed at exit. */
const char *fuzz_folder(void);

/* Puts the bytes in the file `name` of that folder, and gives its path. */
void fuzz_write(const char *name, const void *bytes, size_t length, char path[PATH_MAX]);

/* Leaves an environment whose home, state and temporary folders all lie in that folder. */
void fuzz_leave_home(void);

/* One key for the whole process. */
const struct asb_key *fuzz_key(void);

/* Makes every Ed25519 signature hold for the rest of this input, as its signer may be hostile. */
void fuzz_trust_signatures(bool trusted);

/* Appends a JWS with this header and payload, and a signature of zeros. */
void fuzz_add_token(struct asb_buffer *out, const char *header, const char *payload);
