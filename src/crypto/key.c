#include "crypto/key.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/shared.h"
#include "crypto/sha256.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#define PUBLIC_FILE ASB_KEY_FILE ".pub"
#define PEM_START "-----BEGIN "
#define ID_PREFIX "SHA256:"

enum {
    KEY_SIZE = 32,
    FILE_LIMIT = 16384,
    DER_LIMIT = 128,
    STACK_TO_WIPE = 16384,
};

/* An Ed25519 key's DER is a fixed prefix and its 32 bytes (RFC 8410). */
struct key_form {
    const char *label;
    const char *prefix;
    size_t prefix_length;
    /* Leading bytes that differ in a later version of the form, which adds to its end. */
    size_t loose;
    const char *advice;
};

static const struct key_form private_form = {
    "PRIVATE KEY", "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", 16, 5,
    "an unencrypted Ed25519 private key in PEM form ('openssl genpkey -algorithm ed25519' makes "
    "one)"};
static const struct key_form public_form = {
    "PUBLIC KEY", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00", 12, 0,
    "an Ed25519 public key in PEM form ('openssl pkey -pubout' makes one from a private key)"};

/* It fills a mapping of its own, so in a forked child every member is zero. */
struct asb_key {
    bool present;
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    struct asb_public_key public;
    char file[PATH_MAX];
};

static void encode(const struct key_form *form, const uint8_t bytes[KEY_SIZE], char *text,
                   size_t size)
{
    uint8_t der[DER_LIMIT];

    memcpy(der, form->prefix, form->prefix_length);
    memcpy(der + form->prefix_length, bytes, KEY_SIZE);
    sodium_bin2base64(text, size, der, form->prefix_length + KEY_SIZE,
                      sodium_base64_VARIANT_ORIGINAL);
}

static bool decode(const struct key_form *form, const char *text, size_t length,
                   uint8_t bytes[KEY_SIZE])
{
    uint8_t der[DER_LIMIT];
    size_t size;

    if (sodium_base642bin(der, sizeof der, text, length, " \t\r\n", &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0 ||
        size < form->prefix_length + KEY_SIZE ||
        memcmp(der + form->loose, form->prefix + form->loose, form->prefix_length - form->loose) !=
            0)
        return false;
    memcpy(bytes, der + form->prefix_length, KEY_SIZE);
    return true;
}

static void add_pem(struct asb_buffer *out, const struct key_form *form,
                    const uint8_t bytes[KEY_SIZE])
{
    char text[DER_LIMIT];

    encode(form, bytes, text, sizeof text);
    asb_buffer_format(out, PEM_START "%s-----\n%s\n-----END %s-----\n", form->label, text,
                      form->label);
}

static int parse_pem(const struct key_form *form, const char *pem, const char *source,
                     uint8_t bytes[KEY_SIZE], struct asb_error *error)
{
    char opening[32];
    int length = snprintf(opening, sizeof opening, PEM_START "%s-----", form->label);
    const char *start = strstr(pem, opening);
    const char *end = start ? strstr(start + length, "-----END ") : NULL;

    if (!end || !decode(form, start + length, (size_t)(end - start - length), bytes))
        return asb_fail(error, EINVAL, "%s is not %s", source, form->advice);
    return 0;
}

/* A FIFO that nobody writes to reads as empty, while one that a shell made for <(...) works. */
static int read_text(int folder, const char *path, struct asb_buffer *out)
{
    ASB_AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

    return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -errno : asb_read_all(fd, out);
}

int asb_key_file_read(const char *path, struct asb_buffer *out, struct asb_error *error)
{
    int result = read_text(AT_FDCWD, path, out);

    if (result == -EFBIG)
        return asb_fail(error, EFBIG, "%s is larger than %zu bytes", path, out->limit);
    return result < 0 ? asb_fail_system(error, result, "cannot read %s", path) : 0;
}

static int read_pem(const struct key_form *form, int folder, const char *path, const char *source,
                    uint8_t bytes[KEY_SIZE], struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pem = {.limit = FILE_LIMIT};
    int result = read_text(folder, path, &pem);

    if (result < 0)
        return asb_fail_system(error, result, "cannot read %s", source);
    return parse_pem(form, asb_buffer_text(&pem), source, bytes, error);
}

static int read_stored_seed(const struct asb_state *state, uint8_t seed[KEY_SIZE],
                            struct asb_error *error)
{
    char source[PATH_MAX + 32];

    snprintf(source, sizeof source, "%s/" ASB_STATE_VERSION "/" ASB_KEY_FILE, state->path);
    return read_pem(&private_form, state->fd, ASB_KEY_FILE, source, seed, error);
}

/* No message quotes the value, which may be a key in some other form. */
static int read_given_seed(const char *value, uint8_t seed[KEY_SIZE], struct asb_error *error)
{
    /* An unset CI secret gives this, and the runner's own key would sign what nobody can verify. */
    if (value[0] == '\0')
        return asb_fail(error, EINVAL, ASB_KEY_VARIABLE " is empty: give a key, or unset it");
    if (strstr(value, PEM_START))
        return parse_pem(&private_form, value, ASB_KEY_VARIABLE, seed, error);
    return read_pem(&private_form, AT_FDCWD, value, "the file that " ASB_KEY_VARIABLE " names",
                    seed, error);
}

/* Of several first runs at once, one wins, and all then read the winner's key. */
static int make_stored_key(const struct asb_state *state)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pem = {0};
    uint8_t random[KEY_SIZE + sizeof(unsigned long)];
    unsigned long unique;
    char name[64];

    if (getrandom(random, sizeof random, 0) != sizeof random)
        return -errno;
    memcpy(&unique, random + KEY_SIZE, sizeof unique);
    snprintf(name, sizeof name, "." ASB_KEY_FILE "-%lx", unique);
    add_pem(&pem, &private_form, random);

    ASB_AUTO_CLOSE int fd = asb_open_no_links(state->fd, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return fd;
    int result = pem.status < 0 ? pem.status : asb_write_all(fd, pem.data, pem.length);
    /* The one sync, once ever: an empty key file after a power cut would stop every run. */
    if (result == 0 && fdatasync(fd) < 0)
        result = -errno;
    /* Some file systems lack hard links, and others this kind of rename. */
    if (result == 0 && renameat2(state->fd, name, state->fd, ASB_KEY_FILE, RENAME_NOREPLACE) < 0 &&
        linkat(state->fd, name, state->fd, ASB_KEY_FILE, 0) < 0 && errno != EEXIST)
        result = -errno;
    unlinkat(state->fd, name, 0);
    return result;
}

static int load_stored(const struct asb_state *state, struct asb_key *key, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pem = {0};
    uint8_t seed[KEY_SIZE];
    int result = read_stored_seed(state, seed, error);
    bool is_new = result == -ENOENT;

    if (is_new) {
        result = make_stored_key(state);
        if (result < 0)
            return asb_fail_system(error, result, "cannot make a signing key in %s", state->path);
        result = read_stored_seed(state, seed, error);
    }
    if (result < 0)
        return result;
    crypto_sign_seed_keypair(key->public.bytes, key->secret, seed);
    if (!is_new && faccessat(state->fd, PUBLIC_FILE, F_OK, 0) == 0)
        return 0;

    add_pem(&pem, &public_form, key->public.bytes);
    result = pem.status < 0 ? pem.status
                            : asb_replace_file(state->fd, PUBLIC_FILE, pem.data, pem.length, 0644);
    return result < 0
               ? asb_fail_system(error, result, "cannot write the public key in %s", state->path)
               : 0;
}

static int load_given(char *value, struct asb_key *key, struct asb_error *error)
{
    uint8_t seed[KEY_SIZE];
    int result = read_given_seed(value, seed, error);

    if (result == 0)
        crypto_sign_seed_keypair(key->public.bytes, key->secret, seed);
    if (strstr(value, PEM_START) || !realpath(value, key->file))
        key->file[0] = '\0';
    /* Unsetting alone would leave the text in every forked child, and in /proc/PID/environ. */
    explicit_bzero(value, strlen(value));
    return result;
}

/* Never inlined, so that the seed lies in the part of the stack that its caller wipes. */
__attribute__((noinline)) static int load(const struct asb_state *state, struct asb_key *key,
                                          struct asb_error *error)
{
    char *value = getenv(ASB_KEY_VARIABLE);
    int result = value ? load_given(value, key, error) : load_stored(state, key, error);

    unsetenv(ASB_KEY_VARIABLE);
    key->present = result == 0;
    return result;
}

static int allocate(struct asb_key **key, struct asb_error *error)
{
    *key = asb_unshared_new(sizeof **key);
    if (*key && madvise(*key, sizeof **key, MADV_DONTDUMP) == 0 && sodium_init() >= 0)
        return 0;
    asb_key_free(key);
    return asb_fail_system(error, ENOMEM, "cannot set memory aside for a key");
}

/* Ends every way of loading a key. */
static int settle(struct asb_key **key, int result)
{
    sodium_stackzero(STACK_TO_WIPE);
    if (result < 0)
        asb_key_free(key);
    return result;
}

int asb_key_load(const struct asb_state *state, struct asb_key **key, struct asb_error *error)
{
    int result = allocate(key, error);

    return settle(key, *key ? load(state, *key, error) : result);
}

/* Wipes the seed. */
static int grow(uint8_t seed[KEY_SIZE], struct asb_key **key, struct asb_error *error)
{
    int result = allocate(key, error);

    if (*key) {
        crypto_sign_seed_keypair((*key)->public.bytes, (*key)->secret, seed);
        (*key)->present = true;
    }
    explicit_bzero(seed, KEY_SIZE);
    return result;
}

int asb_key_parse(const char *pem, const char *source, struct asb_key **key,
                  struct asb_error *error)
{
    uint8_t seed[KEY_SIZE];
    int result = parse_pem(&private_form, pem, source, seed, error);

    *key = NULL;
    return settle(key, result < 0 ? result : grow(seed, key, error));
}

int asb_key_read(const char *path, struct asb_key **key, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer pem = {.limit = FILE_LIMIT};

    *key = NULL;
    if (strstr(path, PEM_START))
        return asb_fail(error, EINVAL, "a key was given in place of the name of its file");
    int result = asb_key_file_read(path, &pem, error);
    if (result == 0)
        result = asb_key_parse(asb_buffer_text(&pem), path, key, error);
    if (*key && !realpath(path, (*key)->file))
        (*key)->file[0] = '\0';
    return result;
}

int asb_key_generate(struct asb_key **key, struct asb_error *error)
{
    uint8_t seed[KEY_SIZE];

    *key = NULL;
    if (getrandom(seed, sizeof seed, 0) != sizeof seed)
        return asb_fail_system(error, errno, "cannot make a key");
    return settle(key, grow(seed, key, error));
}

void asb_key_write(struct asb_buffer *out, const struct asb_key *key)
{
    /* libsodium's secret key starts with its seed. */
    add_pem(out, &private_form, key->secret);
    sodium_stackzero(STACK_TO_WIPE);
}

int asb_key_bequeath(struct asb_key *key, bool inherited)
{
    return madvise(key, sizeof *key, inherited ? MADV_KEEPONFORK : MADV_WIPEONFORK) < 0 ? -errno
                                                                                        : 0;
}

const char *asb_key_file(const struct asb_key *key)
{
    return key->file[0] ? key->file : NULL;
}

const struct asb_public_key *asb_key_public(const struct asb_key *key)
{
    return &key->public;
}

int asb_key_sign(const struct asb_key *key, const void *bytes, size_t length,
                 uint8_t signature[ASB_SIGNATURE_SIZE])
{
    if (!key->present)
        return -ENOKEY;
    crypto_sign_detached(signature, NULL, bytes, length, key->secret);
    sodium_stackzero(STACK_TO_WIPE);
    return 0;
}

void asb_key_free(struct asb_key **key)
{
    if (!*key)
        return;
    explicit_bzero((*key)->secret, sizeof(*key)->secret);
    asb_shared_free(key, sizeof **key);
}

/* Wipes the seed. */
static bool is_seed_of(uint8_t seed[KEY_SIZE], const struct asb_public_key *signer)
{
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    struct asb_public_key own;

    crypto_sign_seed_keypair(own.bytes, secret, seed);
    explicit_bzero(secret, sizeof secret);
    explicit_bzero(seed, KEY_SIZE);
    return asb_public_key_equal(&own, signer);
}

int asb_key_is_own(const struct asb_state *state, const struct asb_public_key *signer,
                   struct asb_error *error)
{
    const char *value = getenv(ASB_KEY_VARIABLE);
    uint8_t seed[KEY_SIZE];

    if (state && read_stored_seed(state, seed, error) == 0 && is_seed_of(seed, signer))
        return 1;
    if (!value)
        return 0;
    int result = read_given_seed(value, seed, error);
    return result < 0 ? result : is_seed_of(seed, signer);
}

int asb_public_key_read(const char *path, struct asb_public_key *key, struct asb_error *error)
{
    return read_pem(&public_form, AT_FDCWD, path, path, key->bytes, error);
}

int asb_public_key_parse(const char *pem, const char *source, struct asb_public_key *key,
                         struct asb_error *error)
{
    return parse_pem(&public_form, pem, source, key->bytes, error);
}

void asb_public_key_write(struct asb_buffer *out, const struct asb_public_key *key)
{
    add_pem(out, &public_form, key->bytes);
}

void asb_public_key_to_text(const struct asb_public_key *key, char text[ASB_PUBLIC_KEY_TEXT_SIZE])
{
    encode(&public_form, key->bytes, text, ASB_PUBLIC_KEY_TEXT_SIZE);
}

bool asb_public_key_from_text(const char *text, struct asb_public_key *key)
{
    return decode(&public_form, text, strlen(text), key->bytes);
}

void asb_public_key_id(const struct asb_public_key *key, char id[ASB_KEY_ID_SIZE])
{
    /* RFC 8709: the algorithm's name and the key, each after its length. */
    static const char ssh_prefix[] = "\0\0\0\x0bssh-ed25519\0\0\0\x20";
    uint8_t digest[ASB_SHA256_SIZE];
    struct asb_sha256 hash;

    asb_sha256_start(&hash);
    asb_sha256_add(&hash, ssh_prefix, sizeof ssh_prefix - 1);
    asb_sha256_add(&hash, key->bytes, sizeof key->bytes);
    asb_sha256_finish(&hash, digest);
    sodium_bin2base64(stpcpy(id, ID_PREFIX), ASB_KEY_ID_SIZE - strlen(ID_PREFIX), digest,
                      sizeof digest, sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
}

bool asb_public_key_equal(const struct asb_public_key *one, const struct asb_public_key *other)
{
    return memcmp(one->bytes, other->bytes, sizeof one->bytes) == 0;
}

bool asb_public_key_verifies(const struct asb_public_key *key, const void *bytes, size_t length,
                             const uint8_t signature[ASB_SIGNATURE_SIZE])
{
    return sodium_init() >= 0 &&
           crypto_sign_verify_detached(signature, bytes, length, key->bytes) == 0;
}
