#include "policy/pin.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <nettle/sha2.h>
#include <sodium/utils.h>
#include <string.h>

#define PIN_FORMAT "agent-sandbox.pin/1"
#define PIN_FOLDER "pins"

enum {
    HEX_SIZE = 2 * SHA256_DIGEST_SIZE + 1
};

static void hash(char hex[HEX_SIZE], const char *bytes, size_t length)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;

    sha256_init(&context);
    sha256_update(&context, length, (const uint8_t *)bytes);
    sha256_digest(&context, sizeof digest, digest);
    sodium_bin2hex(hex, HEX_SIZE, digest, sizeof digest);
}

void asb_pin_add(struct asb_buffer *pin, const struct asb_buffer *contents)
{
    char hex[HEX_SIZE];

    hash(hex, asb_buffer_text(contents), contents->length);
    asb_buffer_format(pin, "%s%s\n", pin->length == 0 ? PIN_FORMAT "\n" : "", hex);
}

int asb_pin_read(const struct asb_state *state, const char *path, struct asb_buffer *pin)
{
    char name[sizeof PIN_FOLDER + HEX_SIZE] = PIN_FOLDER "/";

    hash(name + sizeof PIN_FOLDER, path, strlen(path));
    return asb_read_file(state->fd, name, pin);
}

int asb_pin_write(const struct asb_state *state, const char *path, const struct asb_buffer *pin,
                  struct asb_error *error)
{
    ASB_AUTO_CLOSE int folder = asb_state_folder(state, PIN_FOLDER, error);
    char name[HEX_SIZE];

    if (folder < 0)
        return folder;
    hash(name, path, strlen(path));
    int result = asb_buffer_status(pin);
    if (result == 0)
        result = asb_replace_file(folder, name, pin->data, pin->length, 0600);
    return result < 0 ? asb_fail_system(error, result, "cannot pin %s in %s", path, state->path)
                      : 0;
}
