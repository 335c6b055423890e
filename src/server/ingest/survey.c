#include "server/ingest/survey.h"

#include "base/json.h"
#include "crypto/canonical.h"
#include "ledger/cursor.h"
#include "server/runs/contents.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    NAME_BYTES = 1024,
    SMALL_MEMBER_BYTES = 64 << 10,
    KINDS = 3,
};

struct walk {
    struct asb_receipt_survey *survey;
    struct asb_cursor cursor;
    size_t run_limit;
    uint64_t lists[KINDS]; /* where each list of changes starts; 0 if it was not seen */
    bool has_changes;
    struct asb_sha256 hash;
    struct asb_buffer path;
    struct asb_error *error;
};

static void release_walk(struct walk *walk)
{
    asb_cursor_release(&walk->cursor);
    asb_buffer_release(&walk->path);
}

static int take_parsed(struct walk *walk, size_t limit, json_t **value)
{
    struct asb_piece piece;
    json_error_t fault;
    int result = asb_cursor_value(&walk->cursor, limit, &piece, walk->error);

    if (result < 0)
        return result;
    *value =
        json_loadb(piece.bytes, piece.length, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);
    if (*value)
        return 0;
    return asb_fail(walk->error, EINVAL, "it is damaged: %s at byte %" PRIu64, fault.text,
                    walk->cursor.offset - piece.length + (uint64_t)fault.position);
}

/* Returns 1 if the list or object has another element, and 0 after its last. */
static int has_more(struct walk *walk, bool is_first, const char brackets[2])
{
    struct asb_cursor *cursor = &walk->cursor;

    if (is_first && !asb_cursor_take(cursor, brackets[0]))
        return asb_cursor_expected(cursor, brackets[0] == '[' ? "a list" : "an object",
                                   walk->error);
    if (asb_cursor_take(cursor, brackets[1]))
        return 0;
    if (!is_first && !asb_cursor_take(cursor, ','))
        return asb_cursor_expected(cursor, "','", walk->error);
    return 1;
}

static int each_member(struct walk *walk, int (*take)(struct walk *walk, const char *name))
{
    for (bool is_first = true;; is_first = false) {
        json_auto_t *name = NULL;
        int result = has_more(walk, is_first, "{}");

        if (result <= 0)
            return result;
        if (asb_cursor_peek(&walk->cursor) != '"')
            return asb_cursor_expected(&walk->cursor, "a member's name", walk->error);
        result = take_parsed(walk, NAME_BYTES, &name);
        if (result == 0 && !asb_cursor_take(&walk->cursor, ':'))
            result = asb_cursor_expected(&walk->cursor, "':'", walk->error);
        if (result == 0)
            result = take(walk, json_string_value(name));
        if (result < 0)
            return result;
    }
}

/* Passes over a list, and adds it to the layout with a mark in each part that it reaches. */
static int mark_list(struct walk *walk, const char *name, size_t limit, int64_t *count)
{
    struct asb_buffer *layout = &walk->survey->layout;
    uint64_t marked = UINT64_MAX;
    int64_t number = 0;
    int result;

    asb_json_raw(layout, name, "{\"marks\":[");
    for (; (result = has_more(walk, number == 0, "[]")) > 0; number++) {
        struct asb_piece element;

        result = asb_cursor_value(&walk->cursor, limit, &element, walk->error);
        if (result < 0)
            return result;
        uint64_t offset = walk->cursor.offset - element.length;
        if (offset / ASB_PART_BYTES != marked) {
            asb_json_raw(layout, NULL, "");
            asb_buffer_format(layout, "[%" PRId64 ",%" PRIu64 "]", number, offset);
            marked = offset / ASB_PART_BYTES;
        }
    }
    asb_buffer_format(layout, "],\"count\":%" PRId64 "}", number);
    *count += number;
    return result;
}

static int refuse_member(struct walk *walk, const char *name, bool repeated)
{
    return asb_fail(walk->error, EBADMSG, "the member '%.40s' %s", name,
                    repeated ? "is repeated" : "was added");
}

static int take_change_list(struct walk *walk, const char *name)
{
    size_t kind = 0;

    while (kind < KINDS && strcmp(name, asb_change_kinds[kind]) != 0)
        kind++;
    if (kind == KINDS || walk->lists[kind] != 0)
        return refuse_member(walk, name, kind < KINDS);
    walk->lists[kind] = walk->cursor.offset;
    int result = mark_list(walk, name, ASB_SERVED_PATH_BYTES, &walk->survey->changes);
    if (result == 0 && walk->survey->changes > ASB_CHANGES_MAX_PATHS)
        return asb_fail(walk->error, EFBIG, "it lists more than %d changes", ASB_CHANGES_MAX_PATHS);
    return result;
}

/* `verify` holds them whole. What it cannot read would spoil every export that has it. */
static int take_changes(struct walk *walk)
{
    uint64_t start = walk->cursor.offset;
    int result = each_member(walk, take_change_list);

    walk->has_changes = true;
    if (result == 0 && walk->cursor.offset - start > ASB_CHANGES_READ_BYTES)
        return asb_fail(walk->error, EFBIG, "'changes' is too large: the limit is %zu MiB",
                        ASB_CHANGES_READ_BYTES >> 20);
    return result;
}

static int take_member(struct walk *walk, const char *name)
{
    struct asb_receipt_survey *survey = walk->survey;
    bool is_events = strcmp(name, "events") == 0;
    bool is_changes = strcmp(name, "changes") == 0;
    bool is_run = strcmp(name, "run") == 0;
    uint64_t start = walk->cursor.offset;
    json_t *value = NULL;

    if (json_object_get(survey->members, name) || (is_events && survey->file.end > 0) ||
        (is_changes && walk->has_changes))
        return refuse_member(walk, name, true);
    if (is_changes)
        return take_changes(walk);
    if (is_events) {
        int result = mark_list(walk, name, ASB_SERVED_EVENT_BYTES, &(int64_t){0});

        survey->file.start = start;
        survey->file.end = walk->cursor.offset;
        return result;
    }
    if (json_object_size(survey->members) == 8)
        return asb_fail(walk->error, EINVAL, "it is not a receipt: it has too many members");
    int result = take_parsed(walk, is_run ? walk->run_limit : SMALL_MEMBER_BYTES, &value);
    if (result == 0 && json_object_set_new(survey->members, name, value) < 0)
        return asb_fail_system(walk->error, ENOMEM, "cannot read it");
    if (is_run) {
        asb_json_raw(&survey->layout, name, "");
        asb_buffer_format(&survey->layout, "[%" PRIu64 ",%" PRIu64 "]", start, walk->cursor.offset);
    }
    return result;
}

static void hash_text(struct walk *walk, const char *text)
{
    asb_sha256_add(&walk->hash, text, strlen(text));
}

static int hash_list(struct walk *walk, uint64_t start)
{
    int result;

    asb_cursor_release(&walk->cursor);
    walk->cursor = asb_event_file_cursor(&walk->survey->file, start, walk->cursor.end);
    for (bool is_first = true; (result = has_more(walk, is_first, "[]")) > 0; is_first = false) {
        json_auto_t *path = NULL;

        result = take_parsed(walk, ASB_SERVED_PATH_BYTES, &path);
        if (result < 0)
            return result;
        asb_buffer_truncate(&walk->path, 0);
        if (!json_is_string(path) ||
            asb_canonical_json(&walk->path, path, ASB_JSON_INTEGERS_ONLY) < 0)
            return asb_fail(walk->error, EBADMSG, "'changes' holds something other than paths");
        hash_text(walk, is_first ? "" : ",");
        hash_text(walk, walk->path.data);
    }
    return result;
}

/* The hash of their canonical form. */
static int hash_changes(struct walk *walk, char hex[ASB_SHA256_HEX_SIZE])
{
    int result = 0;

    asb_sha256_start(&walk->hash);
    for (size_t kind = 0; result == 0 && kind < KINDS; kind++) {
        /* A sender can sign any hash, so no mismatch can be relied on to refuse this. */
        if (walk->lists[kind] == 0)
            return asb_fail(walk->error, EBADMSG, "'changes' has no list '%s'",
                            asb_change_kinds[kind]);
        hash_text(walk, kind == 0 ? "{\"" : "],\"");
        hash_text(walk, asb_change_kinds[kind]);
        hash_text(walk, "\":[");
        result = hash_list(walk, walk->lists[kind]);
    }
    hash_text(walk, "]}");
    asb_sha256_finish_hex(&walk->hash, hex);
    return result;
}

static int take_all(struct walk *walk)
{
    struct asb_cursor *cursor = &walk->cursor;
    char start[3];

    if (cursor->read(cursor->source, 0, start, 3) == 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        cursor->offset = 3;
    if (asb_cursor_peek(cursor) != '{')
        return asb_fail(walk->error, EINVAL, "it is not a receipt: %s",
                        asb_cursor_peek(cursor) < 0 ? "it is empty"
                                                    : "it does not hold a JSON object in UTF-8");
    asb_json_raw(&walk->survey->layout, NULL, "{");
    int result = each_member(walk, take_member);
    asb_buffer_add_byte(&walk->survey->layout, '}');
    if (result == 0 && asb_cursor_peek(cursor) != -ENODATA)
        return asb_cursor_expected(cursor, "its end", walk->error);
    return result;
}

int asb_receipt_survey_take(struct asb_receipt_survey *survey, uint64_t size, size_t run_limit,
                            struct asb_error *error)
{
    ASB_AUTO(release_walk)
    struct walk walk = {survey, asb_event_file_cursor(&survey->file, 0, size), run_limit,
                        .error = error};
    char changes_hash[ASB_SHA256_HEX_SIZE];

    survey->members = json_object();
    int result = take_all(&walk);
    /* Without any, the check below says whether it is a receipt at all. */
    if (result == 0 && walk.has_changes)
        result = hash_changes(&walk, changes_hash);
    if (result == 0)
        result = asb_checkpoint_check_apart(&survey->checkpoint, survey->members,
                                            walk.has_changes ? changes_hash : NULL, error);
    if (result < 0)
        return result;
    /* It may be large, and decoding makes yet another copy. */
    asb_buffer_release(&survey->checkpoint.run);
    result =
        asb_facts_decode(json_object_get(survey->members, "run"), &survey->facts, &survey->storage);
    if (result == -EBADMSG)
        return asb_fail(error, EBADMSG, "'run' is not in the form of a receipt");
    if (result == 0)
        result = survey->layout.status;
    return result < 0 ? asb_fail_system(error, result, "cannot read it") : 0;
}

int asb_receipt_survey_first_event(const struct asb_receipt_survey *survey, struct asb_buffer *out,
                                   struct asb_error *error)
{
    const struct asb_event_file *file = &survey->file;
    ASB_AUTO(release_walk)
    struct walk walk = {.cursor = asb_event_file_cursor(file, file->start, file->end),
                        .error = error};
    json_auto_t *event = NULL;
    int result = has_more(&walk, true, "[]");

    if (result >= 0)
        result = take_parsed(&walk, ASB_SERVED_EVENT_BYTES, &event);
    if (result == 0 && asb_canonical_json(out, event, ASB_JSON_INTEGERS_ONLY) < 0)
        return asb_fail_system(error, ENOMEM, "cannot keep the first event");
    return result;
}

void asb_receipt_survey_release(struct asb_receipt_survey *survey)
{
    asb_checkpoint_release(&survey->checkpoint);
    asb_buffer_release(&survey->layout);
    asb_facts_storage_release(&survey->storage);
    json_decref(survey->members);
    survey->members = NULL;
}
