#include "run/profile_login.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "run/environment.h"
#include "run/profile_store.h"

#include <string.h>

#define FORMAT "agent-sandbox.login/1"

enum {
    /* A field lies deeper in the store, which would bar every workspace if it did not parse. */
    OPENERS_MAX = JSON_PARSER_MAX_DEPTH / 2,
};

/* A missing file is an empty object. */
static int read_object(int top, const char *path, json_t **object)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = ASB_LOGIN_FILE_BYTES_MAX};
    ASB_AUTO_CLOSE int file = asb_home_open_file(top, path);
    int result = file < 0 ? file : asb_read_all(file, &text);

    *object = result == -ENOENT ? json_object()
              : result == 0     ? json_loadb(asb_buffer_text(&text), text.length, 0, NULL)
                                : NULL;
    return json_is_object(*object) ? 0 : result ?: -EPROTO;
}

static int write_object(int top, const char *path, const json_t *object)
{
    ASB_AUTO_CLOSE int folder = asb_home_open_parent(top, path);
    ASB_AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);

    if (folder < 0 || !text)
        return folder < 0 ? folder : -ENOMEM;
    if (strlen(text) > ASB_LOGIN_FILE_BYTES_MAX)
        return -EFBIG;
    return asb_replace_file(folder, asb_path_name(path), text, strlen(text), 0600);
}

/* The object that holds the end of "a.b.c", at which *field is left. NULL if absent, unless `make`.
 */
static json_t *descend(json_t *object, const char **field, bool make)
{
    for (const char *dot; object && (dot = strchr(*field, '.')); *field = dot + 1) {
        ASB_AUTO_FREE char *name = strndup(*field, (size_t)(dot - *field));

        if (name && make && !json_is_object(json_object_get(object, name)))
            json_object_set_new(object, name, json_object());
        object = json_object_get(object, name);
    }
    return object;
}

static json_t *get_field(json_t *object, const char *field)
{
    json_t *holder = descend(object, &field, false);

    return json_object_get(holder, field);
}

/* Sets a member, or with NULL removes it. */
static int assign(json_t *object, const char *name, json_t *value)
{
    if (value)
        return json_object_set(object, name, value) < 0 ? -ENOMEM : 0;
    json_object_del(object, name);
    return 0;
}

static int set_field(json_t *object, const char *field, json_t *value)
{
    json_t *holder = descend(object, &field, value != NULL);

    return assign(holder, field, value);
}

static bool same(json_t *one, json_t *other)
{
    return one == other || json_equal(one, other);
}

static json_t *member(json_t *object, const char *name)
{
    if (!json_is_object(json_object_get(object, name)))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

int asb_login_load(int store, json_t **login)
{
    int result = read_object(store, ASB_HOME_LOGIN, login);

    if (result == 0 && json_object_size(*login) == 0)
        json_object_set_new(*login, "format", json_string(FORMAT));
    const char *format = json_string_value(json_object_get(*login, "format"));
    return result ?: format && strcmp(format, FORMAT) == 0 ? 0 : -EPROTO;
}

static size_t count_openers(const char *text)
{
    size_t count = 0;

    for (; (text = strpbrk(text, "[{")); text++)
        count++;
    return count;
}

/* Whether what has changed since `before` can be kept. A placeholder is no use to a later run. */
static bool is_fit(json_t *object, json_t *before, const struct asb_list *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        json_t *value = get_field(object, fields->items[i]);
        ASB_AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);

        if (text && !same(value, json_object_get(before, fields->items[i])) &&
            (strlen(text) > ASB_LOGIN_FIELD_BYTES_MAX || strstr(text, ASB_PLACEHOLDER_PREFIX) ||
             count_openers(text) > OPENERS_MAX))
            return false;
    }
    return true;
}

enum step {
    RESTORE,
    EXCHANGE,
    LAST_EXCHANGE,
};

/* Returns whether `files`, the store's, has changed. */
static int exchange_file(struct asb_login *login, int home, const struct asb_furnishing *file,
                         json_t *files, enum step step)
{
    json_t *inside = member(login->inside, file->name);
    json_t *before = member(login->stored, file->name);
    json_t *stored = member(files, file->name);
    json_auto_t *object = NULL;
    bool taken = false;
    bool given = false;
    int result = 0;

    /* It may be half written, or be a link, and is then left for another time. */
    if (read_object(home, file->name, &object) < 0 ||
        (step >= EXCHANGE && !is_fit(object, inside, &file->texts)))
        return 0;
    for (size_t i = 0; result == 0 && i < file->texts.count; i++) {
        const char *field = file->texts.items[i];
        json_t *ours = get_field(object, field);
        json_t *theirs = json_object_get(stored, field);
        bool we_moved = step >= EXCHANGE && !same(ours, json_object_get(inside, field));
        bool they_moved = !same(theirs, json_object_get(before, field));

        if (we_moved && !ours && step != LAST_EXCHANGE)
            continue;
        if (we_moved && (ours || !they_moved)) {
            taken |= !same(ours, theirs);
            result = assign(stored, field, theirs = ours);
        } else if (they_moved && theirs && step != LAST_EXCHANGE) {
            given = true;
            result = set_field(object, field, ours = theirs);
        }
        result = result ?: assign(inside, field, ours) ?: assign(before, field, theirs);
    }
    if (result == 0 && given)
        result = write_object(home, file->name, object);
    return result < 0 && result != -ELOOP ? result : taken;
}

static int exchange(struct asb_login *login, int home, enum step step)
{
    ASB_AUTO_CLOSE int lock = asb_home_lock(login->store, step != EXCHANGE);
    json_auto_t *kept = NULL;
    bool taken = false;
    int result = lock < 0 ? lock : asb_login_load(login->store, &kept);

    /* What was taken counts as stored only once it is. */
    struct asb_login next = *login;
    next.inside = json_deep_copy(login->inside) ?: json_object();
    next.stored = json_deep_copy(login->stored) ?: json_object();
    for (size_t i = 0; result >= 0 && i < login->files->count; i++) {
        result = exchange_file(&next, home, &login->files->items[i], member(kept, "files"), step);
        taken |= result > 0;
    }
    if (result >= 0 && taken) {
        json_object_set_new(kept, "workspace", json_string(login->workspace) ?: json_null());
        result = write_object(login->store, ASB_HOME_LOGIN, kept);
    }
    json_decref(result < 0 ? next.inside : login->inside);
    json_decref(result < 0 ? next.stored : login->stored);
    if (result < 0)
        return result;
    next.changed |= taken;
    *login = next;
    return 0;
}

int asb_login_strip(const struct asb_login *login, int home)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < login->files->count; i++) {
        const struct asb_furnishing *file = &login->files->items[i];
        json_auto_t *object = NULL;

        if (read_object(home, file->name, &object) < 0 || json_object_size(object) == 0)
            continue;
        for (size_t j = 0; result == 0 && j < file->texts.count; j++)
            result = set_field(object, file->texts.items[j], NULL);
        result = result ?: write_object(home, file->name, object);
    }
    return result;
}

int asb_login_restore(struct asb_login *login, int home)
{
    return exchange(login, home, RESTORE);
}

int asb_login_exchange(struct asb_login *login, int home, bool last)
{
    return exchange(login, home, last ? LAST_EXCHANGE : EXCHANGE);
}
