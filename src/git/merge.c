#include "git/config.h"

#include "git/harmless.h"

#include <errno.h>
#include <string.h>

/* Keys and their new values, in one write. Git itself changes one key or one section. */
enum {
    CHANGE_LIMIT = 256
};

struct change {
    const struct asb_git_item *key;
    struct asb_git_values values;     /* none, to remove the key */
    const struct asb_git_item *after; /* where in the real file they go; NULL for a new section */
};

struct merge {
    struct asb_git_document real;
    struct asb_git_document served;
    struct asb_git_document written;
    struct change changes[CHANGE_LIMIT];
    size_t count;
    size_t weight;
    bool anything;
};

static void release_merge(struct merge *merge)
{
    asb_git_document_release(&merge->real);
    asb_git_document_release(&merge->served);
    asb_git_document_release(&merge->written);
}

static struct asb_git_values values_of(const struct asb_git_document *document,
                                       const struct asb_git_item *key)
{
    return asb_git_document_find(document, key->section, key->subsection, key->name);
}

static struct asb_git_values headers_of(const struct asb_git_document *document,
                                        const struct asb_git_item *key)
{
    return asb_git_document_find(document, key->section, key->subsection, NULL);
}

static bool same_values(struct asb_git_values left, struct asb_git_values right)
{
    for (size_t i = 0; left.count == right.count && i < left.count; i++)
        if (asb_git_compare(left.items[i]->value, right.items[i]->value) != 0)
            return false;
    return left.count == right.count;
}

static bool same_section(const struct asb_git_item *left, const struct asb_git_item *right)
{
    return strcmp(left->section, right->section) == 0 &&
           asb_git_compare(left->subsection, right->subsection) == 0;
}

/* The last setting under `header`, or the header itself. */
static const struct asb_git_item *section_end(const struct asb_git_document *document,
                                              const struct asb_git_item *header)
{
    while (header + 1 < document->items + document->count && header[1].name)
        header++;
    return header;
}

/* Such a remote gets a marked header of its own, by which later merges know not to trust it. */
static bool is_extra_remote(const struct asb_git_document *real, const struct asb_git_item *key)
{
    return strcmp(key->section, "remote") == 0 && strcmp(key->name, "url") == 0 &&
           asb_git_has_remotes(real);
}

static const struct asb_git_item *find_place(const struct asb_git_document *real,
                                             const struct asb_git_item *key)
{
    struct asb_git_values old = values_of(real, key);
    struct asb_git_values headers = headers_of(real, key);

    if (old.count > 0)
        return old.items[old.count - 1];
    if (headers.count == 0 || is_extra_remote(real, key))
        return NULL;
    return section_end(real, headers.items[headers.count - 1]);
}

static int note_change(struct merge *merge, const struct asb_git_item *key, struct asb_error *error)
{
    struct asb_git_values values = values_of(&merge->written, key);

    if (same_values(values, values_of(&merge->served, key)) ||
        same_values(values, values_of(&merge->real, key)))
        return 0;
    merge->weight += values.count > 0 ? values.count : 1;
    if (merge->weight > CHANGE_LIMIT)
        return asb_fail(error, EPERM, "at most %d git settings may change at once", CHANGE_LIMIT);
    const char *objection = asb_git_objection(&merge->real, &merge->written, key);
    if (objection && !merge->anything)
        return asb_fail(error, EPERM, "the git setting %s.%s%s%s may not change: %s", key->section,
                        key->subsection ? key->subsection : "", key->subsection ? "." : "",
                        key->name, objection);
    merge->changes[merge->count++] = (struct change){key, values, find_place(&merge->real, key)};
    return 0;
}

static int find_changes(struct merge *merge, struct asb_error *error)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < merge->written.count; i++) {
        const struct asb_git_item *item = &merge->written.items[i];

        if (item->name && values_of(&merge->written, item).items[0] == item)
            result = note_change(merge, item, error);
    }
    for (size_t i = 0; result == 0 && i < merge->served.count; i++) {
        const struct asb_git_item *item = &merge->served.items[i];

        if (item->name && values_of(&merge->served, item).items[0] == item &&
            values_of(&merge->written, item).count == 0)
            result = note_change(merge, item, error);
    }
    return result;
}

static bool is_replaced(const struct merge *merge, const struct asb_git_item *setting)
{
    for (size_t i = 0; i < merge->count; i++)
        if (strcmp(merge->changes[i].key->name, setting->name) == 0 &&
            same_section(merge->changes[i].key, setting))
            return true;
    return false;
}

/* A header goes when the sandbox dropped it and nothing under it stays. */
static bool is_removed(const struct merge *merge, const struct asb_git_item *item)
{
    if (item->name)
        return is_replaced(merge, item);
    const struct asb_git_item *last = section_end(&merge->real, item);
    if (last == item || headers_of(&merge->written, item).count > 0)
        return false;
    while (last > item && is_replaced(merge, last))
        last--;
    return last == item;
}

/* The blank line ends a value that a backslash would otherwise continue into what we add. */
static void end_line(struct asb_buffer *out)
{
    if (out->length > 0 && out->data[out->length - 1] != '\n')
        asb_buffer_add_byte(out, '\n');
    size_t end = out->length - (out->length > 0);
    end -= end > 0 && out->data[end - 1] == '\r';
    if (end > 0 && out->data[end - 1] == '\\')
        asb_buffer_add_byte(out, '\n');
}

static void write_values(struct asb_buffer *out, const struct change *change)
{
    for (size_t i = 0; i < change->values.count; i++) {
        end_line(out);
        asb_git_write(out, change->values.items[i]);
    }
}

/* Where `item` ends, with the rest of a header's line if no other item starts there. */
static size_t line_end(const struct asb_git_document *real, const struct asb_git_item *item)
{
    size_t end = item->end + strcspn(real->text + item->end, "\n");

    if (item->name || (item + 1 < real->items + real->count && item[1].start < end))
        return item->end;
    return end + (real->text[end] == '\n');
}

static void write_old_sections(const struct merge *merge, struct asb_buffer *out)
{
    const char *text = merge->real.text;
    size_t done = 0;

    for (size_t i = 0; i < merge->real.count; i++) {
        const struct asb_git_item *item = &merge->real.items[i];
        bool removed = is_removed(merge, item);
        size_t end = line_end(&merge->real, item);
        size_t kept = removed ? item->start : end;

        while (removed && kept > done && strchr(" \t", text[kept - 1]))
            kept--;
        asb_buffer_add(out, text + done, kept - done);
        done = end;
        for (size_t j = 0; j < merge->count; j++)
            if (merge->changes[j].after == item)
                write_values(out, &merge->changes[j]);
    }
    asb_buffer_add_text(out, text + done);
}

static void write_header(const struct asb_git_item *key, bool marked, struct asb_buffer *out)
{
    end_line(out);
    asb_git_write(out, &(struct asb_git_item){key->section, key->subsection});
    if (marked && asb_buffer_status(out) == 0) {
        asb_buffer_truncate(out, out->length - 1);
        asb_buffer_add_text(out, ASB_GIT_SANDBOX_MARK "\n");
    }
}

static void write_new_sections(const struct merge *merge, struct asb_buffer *out)
{
    const struct asb_git_item *previous = NULL;

    for (size_t i = 0; i < merge->count; i++) {
        const struct change *change = &merge->changes[i];

        if (change->after || change->values.count == 0)
            continue;
        bool marked = is_extra_remote(&merge->real, change->key);
        if (marked || !previous || !same_section(previous, change->key))
            write_header(change->key, marked, out);
        write_values(out, change);
        previous = change->key;
    }
}

int asb_git_config_merge(const struct asb_buffer *real, const struct asb_buffer *served,
                         const struct asb_buffer *written, bool anything, struct asb_buffer *out,
                         struct asb_error *error)
{
    ASB_AUTO(release_merge) struct merge merge = {.anything = anything};
    int result = asb_git_document_load(&merge.real, real, error);

    if (result == 0)
        result = asb_git_document_load(&merge.served, served, error);
    if (result == 0)
        result = asb_git_document_load(&merge.written, written, error);
    if (result == 0)
        result = find_changes(&merge, error);
    if (result < 0)
        return result;
    write_old_sections(&merge, out);
    write_new_sections(&merge, out);
    if (asb_buffer_status(out) < 0)
        return asb_fail_system(error, out->status, "cannot merge git configuration");
    /* Or the next view would fail, and git with it. */
    ASB_AUTO(asb_git_document_release) struct asb_git_document merged = {0};
    return asb_git_document_load(&merged, out, error);
}
