#include "mcp/pins.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define FOLDER "mcp-pins"

enum {
    VERSION = 1,
    FILE_BYTES_MAX = 8 << 20,
};

int asb_pins_open(struct asb_pins *pins, const struct asb_state *state, const char *id,
                  struct asb_error *error)
{
    *pins = (struct asb_pins){.folder = -1, .lock = -1};
    if (strlen(id) != ASB_PINS_ID_SIZE - 1 || strspn(id, "0123456789abcdefABCDEF") != strlen(id))
        return asb_fail(error, EINVAL, "'%.60s' is no server's id, which has 16 hex digits", id);
    for (size_t i = 0; id[i]; i++)
        pins->id[i] = (char)(id[i] | 0x20);
    pins->folder = asb_state_folder(state, FOLDER, error);
    int result = pins->folder < 0 ? pins->folder : asb_pins_load(pins, error);
    return result < 0 ? result : asb_pins_save(pins, error);
}

static int read_pins(struct asb_pins *pins, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {.limit = FILE_BYTES_MAX};
    int result = asb_read_file(pins->folder, pins->id, &text);
    json_auto_t *stored = result == -ENOENT ? json_pack("{si s{}}", "version", VERSION, "tools")
                                            : json_loadb(text.data, text.length, 0, NULL);
    json_t *tools = json_object_get(stored, "tools");

    if (json_integer_value(json_object_get(stored, "version")) != VERSION || !json_is_object(tools))
        return asb_fail(error, EBADMSG,
                        "the pinned tools are damaged, or of a later version; to pin them anew, "
                        "remove " ASB_STATE_VERSION "/" FOLDER "/%s from the state folder",
                        pins->id);
    json_decref(pins->tools);
    pins->tools = json_incref(tools);
    return 0;
}

int asb_pins_load(struct asb_pins *pins, struct asb_error *error)
{
    if (pins->lock >= 0)
        return 0;
    ASB_AUTO_CLOSE int lock = openat(pins->folder, ".", O_RDONLY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return asb_fail_system(error, errno, "cannot lock the pinned tools");
    int result = read_pins(pins, error);
    if (result == 0)
        pins->lock = asb_take_fd(&lock);
    return result;
}

int asb_pins_save(struct asb_pins *pins, struct asb_error *error)
{
    ASB_AUTO_CLOSE int lock = asb_take_fd(&pins->lock);

    if (lock < 0 || !pins->altered)
        return 0;
    json_auto_t *stored = json_pack("{si sO}", "version", VERSION, "tools", pins->tools);
    ASB_AUTO_FREE char *text = json_dumps(stored, JSON_INDENT(1));
    int result =
        text ? asb_replace_file(pins->folder, pins->id, text, strlen(text), 0600) : -ENOMEM;

    pins->altered = false;
    return result < 0 ? asb_fail_system(error, result, "cannot save the pinned tools") : 0;
}

bool asb_pins_check(struct asb_pins *pins, const char *tool, const char *sha256)
{
    json_t *pin = json_object_get(pins->tools, tool);
    const char *pinned = json_string_value(json_object_get(pin, "pinned"));

    if (!pin) {
        pins->altered = true;
        return json_object_size(pins->tools) < ASB_PINS_MAX &&
               json_object_set_new(pins->tools, tool, json_pack("{ss}", "pinned", sha256)) == 0;
    }
    if (pinned && strcmp(pinned, sha256) == 0) {
        pins->altered |= json_object_del(pin, "seen") == 0;
        return true;
    }
    pins->altered |= json_object_set_new(pin, "seen", json_string(sha256)) == 0;
    return false;
}

int asb_pins_accept(struct asb_pins *pins, struct asb_list *tools)
{
    for (void *at = json_object_iter(pins->tools); at;
         at = json_object_iter_next(pins->tools, at)) {
        json_t *pin = json_object_iter_value(at);
        json_t *seen = json_object_get(pin, "seen");

        if (!seen)
            continue;
        if (json_object_set(pin, "pinned", seen) < 0 ||
            asb_list_add(tools, json_object_iter_key(at)) < 0)
            return -ENOMEM;
        json_object_del(pin, "seen");
        pins->altered = true;
    }
    return 0;
}

bool asb_pins_differ(const struct asb_pins *pins, const char *tool)
{
    return json_object_get(json_object_get(pins->tools, tool), "seen") != NULL;
}

void asb_pins_release(struct asb_pins *pins)
{
    asb_close(&pins->lock);
    asb_close(&pins->folder);
    json_decref(pins->tools);
    pins->tools = NULL;
}
