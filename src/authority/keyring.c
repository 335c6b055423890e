#include "authority/keyring.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/origin.h"

#include <string.h>

#define LABEL "Principal"
#define BLANK " \t\r"

enum {
    FILE_LIMIT = 16384
};

/*
 * A key that names nobody speaks for anybody, so a line that is not understood must not be passed
 * over: it may be a mistyped name.
 */
static int read_line(struct asb_known_key *known, char *line, struct asb_error *error)
{
    size_t length = strlen(line);

    while (length > 0 && strchr(BLANK, line[length - 1]))
        line[--length] = '\0';
    line += strspn(line, BLANK);
    if (line[0] == '\0' || line[0] == '#')
        return 0;
    if (strncasecmp(line, LABEL ":", strlen(LABEL ":")) != 0)
        return asb_fail(error, EINVAL,
                        "beside its key, the file holds only lines of '" LABEL
                        ": NAME'; start a comment with #");
    line += strlen(LABEL ":");
    line += strspn(line, BLANK);
    if (asb_principal_pattern_check(line, error) < 0)
        return -EINVAL;
    return asb_list_add(&known->principals, line) < 0
               ? asb_fail_system(error, ENOMEM, "cannot keep it")
               : 0;
}

static int read_principals(struct asb_known_key *known, char *text, struct asb_error *error)
{
    struct asb_origin origin = {known->file, 0};
    bool inside = false;
    bool seen = false;

    if (asb_text_starts(text, "\xef\xbb\xbf"))
        text += 3;
    for (char *line; (line = strsep(&text, "\n"));) {
        origin.line++;
        if (strstr(line, "-----BEGIN ")) {
            if (seen)
                return asb_fail_at(error, origin, "a second key; give each a file of its own");
            inside = seen = true;
        }
        if (inside)
            inside = !strstr(line, "-----END ");
        else if (read_line(known, line, error) < 0)
            return asb_fail_within(error, -EINVAL, "%s:%u", origin.file, origin.line);
    }
    return 0;
}

static void release_known(struct asb_known_key *known)
{
    free(known->file);
    asb_list_release(&known->principals);
}

/* Two files for one key would make who it speaks for depend on their order. */
static int check_same(const struct asb_known_key *known, const struct asb_known_key *earlier,
                      struct asb_error *error)
{
    bool same = known->principals.count == earlier->principals.count;

    for (size_t i = 0; same && i < known->principals.count; i++)
        same = strcmp(known->principals.items[i], earlier->principals.items[i]) == 0;
    return same ? 0
                : asb_fail(error, EINVAL, "%s and %s hold one key, but name different principals",
                           earlier->file, known->file);
}

int asb_keyring_add(struct asb_keyring *ring, const char *file, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = FILE_LIMIT};
    ASB_AUTO(release_known) struct asb_known_key known = {.file = strdup(file)};

    if (ring->count == ASB_KEYRING_MAX)
        return asb_fail(error, EINVAL, "%s: more than %d keys", file, ASB_KEYRING_MAX);
    if (!known.file || asb_array_grow(&ring->keys, ring->count, sizeof known) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep %s", file);
    int result = asb_key_file_read(file, &text, error);
    if (result == 0)
        result = asb_public_key_parse(asb_buffer_text(&text), file, &known.key, error);
    if (result == 0)
        result = read_principals(&known, text.data, error);
    if (result < 0)
        return result;
    asb_list_sort(&known.principals);
    const struct asb_known_key *earlier = asb_keyring_find(ring, &known.key);
    if (earlier)
        return check_same(&known, earlier, error);
    asb_public_key_id(&known.key, known.id);
    ring->keys[ring->count++] = known;
    known = (struct asb_known_key){0};
    return 0;
}

const struct asb_known_key *asb_keyring_find(const struct asb_keyring *ring,
                                             const struct asb_public_key *key)
{
    for (size_t i = 0; i < ring->count; i++)
        if (asb_public_key_equal(&ring->keys[i].key, key))
            return &ring->keys[i];
    return NULL;
}

int asb_keyring_vouch(const struct asb_keyring *ring, const struct asb_grant *grant,
                      struct asb_error *error)
{
    const struct asb_known_key *known = asb_keyring_find(ring, &grant->root);
    char id[ASB_KEY_ID_SIZE];

    asb_public_key_id(&grant->root, id);
    if (!known)
        return asb_fail(error, EKEYREJECTED, "it was issued by a key that is not trusted (%s)", id);
    for (size_t i = 0; i < known->principals.count; i++)
        if (asb_glob_match(known->principals.items[i], grant->principal, strlen(grant->principal)))
            return 0;
    if (known->principals.count == 0)
        return 0;
    return asb_fail(error, EKEYREJECTED, "%s is not trusted to speak for '%s'", known->file,
                    grant->principal);
}

int asb_principal_pattern_check(const char *glob, struct asb_error *error)
{
    return asb_name_check(ASB_ROLE_PRINCIPAL, glob, error) < 0 ? -EINVAL
                                                               : asb_glob_check(glob, error);
}

void asb_known_key_write(struct asb_buffer *out, const struct asb_public_key *key,
                         const struct asb_list *principals)
{
    for (size_t i = 0; i < principals->count; i++)
        asb_buffer_format(out, LABEL ": %s\n", principals->items[i]);
    asb_public_key_write(out, key);
}

void asb_keyring_release(struct asb_keyring *ring)
{
    for (size_t i = 0; i < ring->count; i++)
        release_known(&ring->keys[i]);
    free(ring->keys);
    *ring = (struct asb_keyring){0};
}
