#include "git/patch.h"

#include "base/text.h"
#include "crypto/sha256.h"
#include "git/lines.h"

#include <errno.h>
#include <nettle/sha1.h>
#include <stdio.h>
#include <string.h>

enum {
    CONTEXT_LINES = 3,
    BINARY_LINE_BYTES = 52,
    STORED_BLOCK_LIMIT = 65535,
    ADLER_MODULUS = 65521,
};

/* Anything but plain ASCII is quoted as in C, so no name can be misread or reach a terminal. */
static void add_name(struct asb_buffer *out, const char *prefix, const char *path)
{
    bool quoted = false;

    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        quoted |= *at <= ' ' || *at > '~' || *at == '"' || *at == '\\';
    asb_buffer_format(out, "%s%s", quoted ? "\"" : "", prefix);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < ' ' || *at > '~')
            asb_buffer_format(out, "\\%03o", *at);
        else
            asb_buffer_format(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    asb_buffer_add_text(out, quoted ? "\"" : "");
}

/* `git apply` checks a binary patch against these, and `--3way` uses them. */
static void add_object_name(struct asb_patch *patch, const struct asb_patch_side *side)
{
    uint8_t digest[ASB_SHA256_SIZE] = {0};
    char hex[ASB_SHA256_HEX_SIZE];
    char header[32];
    size_t header_size = (size_t)snprintf(header, sizeof header, "blob %zu", side->size) + 1;

    if (side->mode && patch->sha256) {
        struct asb_sha256 hash;

        asb_sha256_start(&hash);
        asb_sha256_add(&hash, header, header_size);
        asb_sha256_add(&hash, side->bytes, side->size);
        asb_sha256_finish(&hash, digest);
    } else if (side->mode) {
        struct sha1_ctx hash;

        sha1_init(&hash);
        sha1_update(&hash, header_size, (const uint8_t *)header);
        sha1_update(&hash, side->size, (const uint8_t *)side->bytes);
        sha1_digest(&hash, SHA1_DIGEST_SIZE, digest);
    }
    asb_sha256_to_hex(digest, hex);
    asb_buffer_add(&patch->output.text, hex,
                   2 * (size_t)(patch->sha256 ? ASB_SHA256_SIZE : SHA1_DIGEST_SIZE));
}

/* The lines of git's base 85, each with a letter for its length. */
struct encoder {
    struct asb_patch *patch;
    uint8_t line[BINARY_LINE_BYTES];
    size_t used;
};

static void end_encoded_line(struct encoder *encoder)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    char text[1 + BINARY_LINE_BYTES / 4 * 5 + 1];
    size_t length = 0;

    if (encoder->used == 0)
        return;
    text[length++] = digits[9 + encoder->used];
    for (size_t at = 0; at < encoder->used; at += 4, length += 5) {
        uint32_t group = 0;

        for (size_t i = at; i < at + 4; i++)
            group = group << 8 | (i < encoder->used ? encoder->line[i] : 0);
        for (size_t i = 5; i-- > 0; group /= 85)
            text[length + i] = digits[group % 85];
    }
    text[length++] = '\n';
    asb_buffer_add(&encoder->patch->output.text, text, length);
    asb_output_pace(&encoder->patch->output);
    encoder->used = 0;
}

static void encode(struct encoder *encoder, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        encoder->line[encoder->used++] = ((const uint8_t *)bytes)[i];
        if (encoder->used == BINARY_LINE_BYTES)
            end_encoded_line(encoder);
    }
}

/* A zlib stream (RFC 1950) of stored blocks (RFC 1951), which needs no compressor. */
static void add_literal(struct asb_patch *patch, const struct asb_patch_side *side)
{
    struct encoder encoder = {.patch = patch};
    uint64_t low = 1;
    uint64_t high = 0;
    size_t done = 0;

    asb_buffer_format(&patch->output.text, "literal %zu\n", side->size);
    encode(&encoder, "\x78\x01", 2);
    do {
        size_t size =
            side->size - done < STORED_BLOCK_LIMIT ? side->size - done : STORED_BLOCK_LIMIT;
        uint8_t header[] = {done + size == side->size, size, size >> 8, ~size, ~size >> 8};

        encode(&encoder, header, sizeof header);
        encode(&encoder, side->bytes + done, size);
        for (; size > 0; size--) {
            low += (uint8_t)side->bytes[done++];
            high += low;
        }
        low %= ADLER_MODULUS;
        high %= ADLER_MODULUS;
    } while (done < side->size && patch->output.status == 0);
    encode(&encoder, (uint8_t[]){high >> 8, high, low >> 8, low}, 4);
    end_encoded_line(&encoder);
    asb_buffer_add_byte(&patch->output.text, '\n');
}

static void add_binary(struct asb_patch *patch, const struct asb_patch_side *old,
                       const struct asb_patch_side *new)
{
    if (patch->for_terminal) {
        asb_buffer_format(&patch->output.text, "Binary contents differ: %zu bytes, were %zu\n",
                          new->size, old->size);
        return;
    }
    asb_buffer_add_text(&patch->output.text, "GIT binary patch\n");
    add_literal(patch, new);
    add_literal(patch, old);
}

/* Tabs stay tabs, or indented code would be unreadable. */
static void add_harmless(struct asb_patch *patch, const char *bytes, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        char character[5] = {0};
        uint32_t unused;

        length = asb_text_decode(bytes + at, size - at, &unused);
        length += length == 0;
        memcpy(character, bytes + at, length);
        if (character[0] == '\t' || character[0] == '\n')
            asb_buffer_add_byte(&patch->output.text, character[0]);
        else
            asb_text_printable(&patch->output.text, character);
        asb_output_pace(&patch->output);
    }
}

static void add_line(struct asb_patch *patch, char sign, const struct asb_lines *lines, size_t line)
{
    const char *bytes = lines->text + lines->starts[line];
    size_t size = lines->starts[line + 1] - lines->starts[line];

    asb_buffer_add_byte(&patch->output.text, sign);
    if (patch->for_terminal)
        add_harmless(patch, bytes, size);
    else
        asb_buffer_add(&patch->output.text, bytes, size);
    if (bytes[size - 1] != '\n')
        asb_buffer_add_text(&patch->output.text, "\n\\ No newline at end of file\n");
    asb_output_pace(&patch->output);
}

struct position {
    size_t old;
    size_t new;
};

/* How many lines from `at` on are the same in both texts. */
static size_t count_common(const struct asb_lines *old, const struct asb_lines *new,
                           struct position at)
{
    size_t count = 0;

    while (at.old + count < old->count && at.new + count < new->count &&
           !old->changed[at.old + count] && !new->changed[at.new + count])
        count++;
    return count;
}

/* `at` is at a change. Changes whose contexts would meet share a hunk. */
static struct position find_hunk_end(const struct asb_lines *old, const struct asb_lines *new,
                                     struct position at)
{
    for (;;) {
        while (old->changed[at.old])
            at.old++;
        while (new->changed[at.new])
            at.new ++;
        size_t common = count_common(old, new, at);
        bool last = common > 2 * (size_t)CONTEXT_LINES ||
                    (at.old + common == old->count && at.new + common == new->count);
        if (last && common > CONTEXT_LINES)
            common = CONTEXT_LINES;
        at = (struct position){at.old + common, at.new + common};
        if (last)
            return at;
    }
}

static void add_hunk(struct asb_patch *patch, const struct asb_lines *old,
                     const struct asb_lines *new, struct position at, struct position end)
{
    asb_buffer_format(&patch->output.text, "@@ -%zu,%zu +%zu,%zu @@\n", at.old + (end.old > at.old),
                      end.old - at.old, at.new + (end.new > at.new), end.new - at.new);
    while (patch->output.status == 0 && (at.old < end.old || at.new < end.new)) {
        if (old->changed[at.old]) {
            add_line(patch, '-', old, at.old++);
        } else if (new->changed[at.new]) {
            add_line(patch, '+', new, at.new ++);
        } else {
            add_line(patch, ' ', old, at.old++);
            at.new ++;
        }
    }
}

static void add_hunks(struct asb_patch *patch, const struct asb_lines *old,
                      const struct asb_lines *new)
{
    for (struct position at = {0, 0}; patch->output.status == 0;) {
        size_t common = count_common(old, new, at);
        struct position change = {at.old + common, at.new + common};
        size_t context = common < CONTEXT_LINES ? common : CONTEXT_LINES;

        if (change.old == old->count && change.new == new->count)
            return;
        at = find_hunk_end(old, new, change);
        add_hunk(patch, old, new, (struct position){change.old - context, change.new - context},
                 at);
    }
}

static void add_label(struct asb_buffer *out, const char *marks, const char *prefix,
                      const char *path, const struct asb_patch_side *side)
{
    asb_buffer_add_text(out, marks);
    if (side->mode)
        add_name(out, prefix, path);
    asb_buffer_add_text(out, side->mode ? "\n" : "/dev/null\n");
}

static void add_contents(struct asb_patch *patch, const char *path,
                         const struct asb_patch_side *old, const struct asb_patch_side *new)
{
    ASB_AUTO(asb_lines_release) struct asb_lines old_lines = {0};
    ASB_AUTO(asb_lines_release) struct asb_lines new_lines = {0};

    if (memchr(old->bytes, '\0', old->size) || memchr(new->bytes, '\0', new->size) ||
        asb_lines_split(&old_lines, old->bytes, old->size) < 0 ||
        asb_lines_split(&new_lines, new->bytes, new->size) < 0 ||
        asb_lines_compare(&old_lines, &new_lines) < 0) {
        add_binary(patch, old, new);
        return;
    }
    add_label(&patch->output.text, "--- ", "a/", path, old);
    add_label(&patch->output.text, "+++ ", "b/", path, new);
    add_hunks(patch, &old_lines, &new_lines);
}

static bool same_bytes(const struct asb_patch_side *old, const struct asb_patch_side *new)
{
    return old->size == new->size &&memcmp(old->bytes, new->bytes, old->size) == 0;
}

static void add_file(struct asb_patch *patch, const char *path, const struct asb_patch_side *old,
                     const struct asb_patch_side *new)
{
    struct asb_buffer *out = &patch->output.text;
    bool same = same_bytes(old, new);

    asb_buffer_add_text(out, "diff --git ");
    add_name(out, "a/", path);
    asb_buffer_add_byte(out, ' ');
    add_name(out, "b/", path);
    if (!old->mode)
        asb_buffer_format(out, "\nnew file mode %o", new->mode);
    else if (!new->mode)
        asb_buffer_format(out, "\ndeleted file mode %o", old->mode);
    else if (old->mode != new->mode)
        asb_buffer_format(out, "\nold mode %o\nnew mode %o", old->mode, new->mode);
    if (!same || !old->mode || !new->mode) {
        asb_buffer_add_text(out, "\nindex ");
        add_object_name(patch, old);
        asb_buffer_add_text(out, "..");
        add_object_name(patch, new);
    }
    if (old->mode == new->mode)
        asb_buffer_format(out, " %o", new->mode);
    asb_buffer_add_byte(out, '\n');
    if (!same)
        add_contents(patch, path, old, new);
}

bool asb_patch_differs(const struct asb_patch_side *old, const struct asb_patch_side *new)
{
    return old->mode != new->mode || !same_bytes(old, new);
}

int asb_patch_add(struct asb_patch *patch, const char *path, const struct asb_patch_side *old,
                  const struct asb_patch_side *new)
{
    const struct asb_patch_side absent = {ASB_PATCH_ABSENT, "", 0};

    /* One line may be as long as the longest file. */
    patch->output.text.limit = SIZE_MAX / 4;
    if (old->mode && new->mode && (old->mode == ASB_PATCH_LINK) != (new->mode == ASB_PATCH_LINK)) {
        add_file(patch, path, old, &absent);
        add_file(patch, path, &absent, new);
    } else if (asb_patch_differs(old, new)) {
        add_file(patch, path, old, new);
    }
    return asb_output_flush(&patch->output);
}
