#include "report/wording.h"

#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"

enum {
    FAULT_WIDTH = 120,
};

void asb_wording_text(struct asb_buffer *out, const char *text, size_t most)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer kept = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer printable = {0};
    size_t length = strnlen(text, most);

    while (length > 0 && length + 3 > most && (text[length] & 0xc0) == 0x80)
        length--;
    asb_buffer_add(&kept, text, length);
    asb_text_printable(&printable, asb_buffer_text(&kept));

    /* GitHub's runner obeys "##[" anywhere in a line of a job's log. */
    const char *rest = asb_buffer_text(&printable);
    for (const char *found; (found = strstr(rest, "##[")); rest = found + 3)
        asb_buffer_format(out, "%.*s##\\x5b", (int)(found - rest), rest);
    asb_buffer_add_text(out, rest);
    asb_buffer_add_text(out, text[length] ? "..." : "");
}

void asb_wording_count(struct asb_buffer *out, uint64_t count, const char *one, const char *many)
{
    asb_buffer_format(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

void asb_wording_time(struct asb_buffer *out, int64_t time_ms)
{
    struct tm parts = {0};
    char text[40];

    gmtime_r(&(time_t){time_ms / 1000}, &parts);
    asb_buffer_add(out, text, strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts));
}

static void add_shell_word(struct asb_buffer *out, const char *word, size_t most)
{
    bool plain = word[0] != '\0' && word[strspn(word, PLAIN_IN_SHELL)] == '\0';

    asb_buffer_add_text(out, plain ? "" : "'");
    for (size_t i = 0; word[i] && i <= most; i++) {
        if (word[i] == '\'')
            asb_buffer_add_text(out, "'\\'");
        asb_buffer_add_byte(out, word[i]);
    }
    asb_buffer_add_text(out, plain ? "" : "'");
}

void asb_wording_command(struct asb_buffer *out, const char *const *argv, size_t most)
{
    size_t start = out->length;

    for (size_t i = 0; argv && argv[i] && out->length - start <= most; i++) {
        asb_buffer_add_text(out, i > 0 ? " " : "");
        add_shell_word(out, argv[i], most);
    }
}

void asb_wording_subject(struct asb_buffer *out, const struct asb_event *event, size_t most)
{
    const char *target = event->target ? event->target : "";

    if (event->argv && event->argv[0])
        asb_wording_command(out, event->argv, most);
    else
        asb_buffer_add(out, target, strnlen(target, most + 1));
}

void asb_wording_refusal(struct asb_buffer *out, enum asb_event_type type,
                         const struct asb_decision *decision)
{
    static const char *const verbs[] = {
        [ASB_EVENT_COMMAND_START] = "run",      [ASB_EVENT_PROCESS_EXEC] = "run",
        [ASB_EVENT_FILE_READ] = "read",         [ASB_EVENT_FILE_WRITE] = "change",
        [ASB_EVENT_NET_CONNECT] = "connect to", [ASB_EVENT_HOST_CONTROL] = "act on",
    };
    const char *verb = (size_t)type < ASB_COUNT(verbs) && verbs[type] ? verbs[type] : "use";

    if (type == ASB_EVENT_LIMIT)
        asb_buffer_add_text(out, "reached the limit");
    else
        asb_buffer_format(out, decision->waived ? "would be refused: %s" : "refused to %s", verb);
}

void asb_wording_fault(struct asb_buffer *out, enum asb_event_type type, const char *subject,
                       const char *target, const struct asb_run_facts *run)
{
    if (type != ASB_EVENT_COMMAND_START || target[0] == '\0' || strcmp(subject, target) == 0)
        return;
    asb_buffer_add_text(out, ", because of ");
    asb_wording_text(out, asb_wording_path(target, run), FAULT_WIDTH);
}

const char *asb_wording_path(const char *path, const struct asb_run_facts *run)
{
    const char *below =
        path[0] == '/' && run->workspace ? asb_path_below(path, run->workspace) : NULL;

    return below && *below ? below : path;
}

bool asb_wording_is_built_in(const struct asb_origin *origin)
{
    return origin->file && !strpbrk(origin->file, "./");
}

bool asb_wording_opens_tag(const char *text)
{
    return text[0] == '<' && text[1] != '\0' &&
           (isalpha((unsigned char)text[1]) || strchr("/!?", text[1]));
}
