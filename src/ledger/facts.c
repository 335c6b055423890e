#include "ledger/facts.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

enum kind {
    TEXT,
    WORDS,
    CONTROLS,
    TIME,
    EXIT_CODE,
};

struct member {
    const char *name;
    size_t offset;
    enum kind kind;
    bool only_sealed;
};

#define MEMBER(field) #field, offsetof(struct asb_run_facts, field)

/* In the order of their names, as RFC 8785 wants. */
static const struct member members[] = {
    {MEMBER(command), WORDS},
    {MEMBER(command_sha256), TEXT},
    {MEMBER(controls), CONTROLS},
    {MEMBER(differences), WORDS},
    {MEMBER(ended), TIME, true},
    {MEMBER(excluded), WORDS},
    {MEMBER(exit_code), EXIT_CODE, true},
    {MEMBER(id), TEXT},
    {MEMBER(mode), TEXT},
    {MEMBER(policy_hash), TEXT},
    {MEMBER(policy_name), TEXT},
    {MEMBER(policy_version), TEXT},
    {MEMBER(run_later), WORDS, true},
    {MEMBER(started), TIME},
    {MEMBER(workspace), TEXT},
    {MEMBER(workspace_after), TEXT, true},
    {MEMBER(workspace_before), TEXT},
};

bool asb_facts_lack_changes(const struct asb_run_facts *facts)
{
    return facts->ended != 0 && facts->workspace_before && !facts->workspace_after;
}

/* The control whose name comes next after that of `last`, or first if that is NULL. */
static const struct asb_control *next_control(const struct asb_control *controls,
                                              const struct asb_control *last)
{
    const struct asb_control *next = NULL;

    for (; controls && controls->name; controls++)
        if (controls->value && (!last || strcmp(controls->name, last->name) > 0) &&
            (!next || strcmp(controls->name, next->name) < 0))
            next = controls;
    return next;
}

static void add_controls(struct asb_buffer *out, const char *name,
                         const struct asb_control *controls)
{
    asb_json_raw(out, name, "{");
    for (const struct asb_control *at = NULL; (at = next_control(controls, at));)
        asb_json_text(out, at->name, at->value);
    asb_buffer_add_byte(out, '}');
}

void asb_facts_encode(struct asb_buffer *out, const struct asb_run_facts *facts)
{
    asb_buffer_add_byte(out, '{');
    for (const struct member *member = members; member < members + ASB_COUNT(members); member++) {
        const void *field = (const char *)facts + member->offset;

        if (member->only_sealed && facts->ended == 0)
            continue;
        if (member->kind == TEXT)
            asb_json_text(out, member->name, *(const char *const *)field);
        else if (member->kind == WORDS)
            asb_json_words(out, member->name, *(const char *const *const *)field);
        else if (member->kind == CONTROLS)
            add_controls(out, member->name, facts->controls);
        else if (member->kind == TIME)
            asb_json_integer(out, member->name, *(const int64_t *)field);
        else
            asb_json_integer(out, member->name, facts->exit_code);
    }
    asb_buffer_add_byte(out, '}');
}

void asb_changes_encode(struct asb_buffer *out, const struct asb_changes *changes)
{
    asb_buffer_add_byte(out, '{');
    asb_json_words(out, "added", (const char *const *)changes->added.items);
    asb_json_words(out, "deleted", (const char *const *)changes->deleted.items);
    asb_json_words(out, "modified", (const char *const *)changes->modified.items);
    asb_buffer_add_byte(out, '}');
}

/* Adds the raw bytes that a stored string stands for, and points `kept` at them. */
static int keep(struct asb_list *list, const char *text, const char **kept)
{
    int result = text ? asb_list_add(list, text) : -EBADMSG;

    if (result < 0)
        return result;
    asb_text_restore(list->items[list->count - 1]);
    *kept = list->items[list->count - 1];
    return 0;
}

static int decode_list(json_t *array, struct asb_list *list)
{
    int result = json_is_array(array) ? 0 : -EBADMSG;
    const char *kept;

    for (size_t i = 0; result == 0 && i < json_array_size(array); i++)
        result = keep(list, json_string_value(json_array_get(array, i)), &kept);
    return result;
}

static int decode_controls(json_t *object, struct asb_facts_storage *storage)
{
    struct asb_control *control = calloc(json_object_size(object) + 1, sizeof *control);
    int result = !control ? -ENOMEM : json_is_object(object) ? 0 : -EBADMSG;

    storage->controls = control;
    for (void *at = json_object_iter(object); at && result == 0; control++) {
        result = keep(&storage->strings, json_object_iter_key(at), &control->name);
        if (result == 0)
            result = keep(&storage->strings, json_string_value(json_object_iter_value(at)),
                          &control->value);
        at = json_object_iter_next(object, at);
    }
    return result;
}

int asb_facts_decode(json_t *run, struct asb_run_facts *facts, struct asb_facts_storage *storage)
{
    struct asb_list *list = storage->lists;
    int result = 0;

    for (size_t i = 0; i < ASB_COUNT(members) && result == 0; i++) {
        json_t *value = json_object_get(run, members[i].name);
        void *field = (char *)facts + members[i].offset;

        if (!value)
            continue;
        if (members[i].kind == TEXT) {
            result = keep(&storage->strings, json_string_value(value), field);
        } else if (members[i].kind == WORDS) {
            result = decode_list(value, list);
            *(const char *const **)field = (const char *const *)list++->items;
        } else if (members[i].kind == CONTROLS) {
            result = decode_controls(value, storage);
            facts->controls = storage->controls;
        } else if (!json_is_integer(value)) {
            result = -EBADMSG;
        } else if (members[i].kind == TIME) {
            *(int64_t *)field = json_integer_value(value);
        } else {
            facts->exit_code = (int)json_integer_value(value);
        }
    }
    return result == 0 && !json_object_get(run, "id") ? -EBADMSG : result;
}

int asb_changes_decode(json_t *object, struct asb_changes *changes)
{
    int result = decode_list(json_object_get(object, "added"), &changes->added);

    if (result == 0)
        result = decode_list(json_object_get(object, "modified"), &changes->modified);
    return result < 0 ? result : decode_list(json_object_get(object, "deleted"), &changes->deleted);
}

void asb_facts_storage_release(struct asb_facts_storage *storage)
{
    asb_list_release(&storage->strings);
    for (size_t i = 0; i < ASB_COUNT(storage->lists); i++)
        asb_list_release(&storage->lists[i]);
    free(storage->controls);
    storage->controls = NULL;
}

void asb_changes_release(struct asb_changes *changes)
{
    asb_list_release(&changes->added);
    asb_list_release(&changes->modified);
    asb_list_release(&changes->deleted);
}
