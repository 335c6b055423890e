/*
 * An app's log, made of the input's lines. One that starts with "=" is signed as the head, and one
 * with "!" is the head's file as it stands; "+" begins the next file, and any other is an event.
 * "@" stands for the hash of the event before, and "$" for the signer, which no fuzzer would find.
 */
#include "apps/log_format.h"
#include "base/file.h"
#include "base/path.h"
#include "crypto/dsse.h"
#include "harness.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define APP "app"

struct making {
    int folder;
    struct asb_log_head end;
    struct asb_buffer file;
};

static void put(const struct making *making, const char *name, const struct asb_buffer *text)
{
    require(asb_replace_file(making->folder, name, text->data, text->length, 0600) == 0);
}

static void end_file(struct making *making)
{
    char name[ASB_LOG_NAME_SIZE];

    snprintf(name, sizeof name, ASB_LOG_FILE_NAME, ++making->end.newest);
    if (making->file.length > 0 && making->end.newest <= 2 * (int64_t)ASB_LOG_FILES)
        put(making, name, &making->file);
    asb_buffer_release(&making->file);
}

static void add_line(struct making *making, const char *line, size_t length)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer envelope = {0};
    char signer[ASB_PUBLIC_KEY_TEXT_SIZE];

    asb_public_key_to_text(asb_key_public(fuzz_key()), signer);
    for (size_t i = *line == '=' || *line == '!'; i < length; i++) {
        if (line[i] == '@' || line[i] == '$')
            asb_buffer_add_text(&text, line[i] == '@' ? making->end.hash : signer);
        else
            asb_buffer_add_byte(&text, line[i]);
    }
    if (*line == '=') {
        require(asb_dsse_sign(&envelope, ASB_LOG_HEAD_TYPE, &text, fuzz_key()) == 0);
        put(making, ASB_LOG_HEAD_FILE, &envelope);
    } else if (*line == '!') {
        put(making, ASB_LOG_HEAD_FILE, &text);
    } else if (*line == '+') {
        end_file(making);
    } else {
        asb_buffer_add(&making->file, text.data, text.length);
        asb_log_advance(&making->end, text.data, text.length);
    }
}

struct seen {
    int64_t count;
    int64_t next;
};

static void visit(void *context, const char *line, json_t *event)
{
    struct seen *seen = context;
    int64_t index = json_integer_value(json_object_get(event, "index"));

    require(!strchr(line, '\n') && json_is_string(json_object_get(event, "event")));
    require(seen->count++ == 0 || index == seen->next);
    seen->next = index + 1;
}

/* Events come in order, and those that are said to be signed end where the head does. */
static void check_log(int folder)
{
    struct asb_log_verdict verdict;
    struct asb_log_head head;
    struct asb_error error;
    struct seen seen = {0};
    int result = asb_app_log_read(folder, APP, visit, &seen, &verdict, &error);

    require(verdict.count == seen.count && verdict.first + verdict.count == seen.next);
    require(verdict.unsigned_count <= verdict.count);
    if (result < 0)
        return;
    require(asb_log_head_read(folder, APP, &head, &verdict.signer, &error) == 0);
    require(verdict.count == verdict.unsigned_count ||
            seen.next - verdict.unsigned_count == head.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[PATH_MAX];

    require(asb_path_join(path, fuzz_folder(), "app-log") == 0 && mkdir(path, 0700) == 0);
    ASB_AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct making making = {folder};

    for (size_t at = 0, length; at < size; at += length) {
        const uint8_t *end = memchr(data + at, '\n', size - at);

        length = end ? (size_t)(end + 1 - data) - at : size - at;
        add_line(&making, (const char *)data + at, length);
    }
    end_file(&making);
    check_log(folder);
    require(asb_remove_tree(AT_FDCWD, path) == 0);
    return 0;
}
