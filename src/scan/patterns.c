#include "scan/patterns.h"

#include <errno.h>
#include <string.h>

enum {
    LOOK_BEHIND_MOST = ASB_LOOK_BEHIND / 2,
    STEPS_PER_LINE = 10000,
    STEPS_PER_BYTE = 200,
    BYTES_PER_STEP = 16, /* a simple repeat runs over many bytes between two callouts */
    HEAP_KIB = 8192,
};

/* Part of a line. A long line is cut at fixed columns, so that splits of the input do not count. */
struct stretch {
    size_t subject; /* the first byte that a look-behind may see */
    size_t end;
    bool starts_line;
    bool ends_line;
};

int asb_pattern_compile(const char *text, pcre2_code **pattern, struct asb_error *error)
{
    PCRE2_UCHAR reason[160];
    PCRE2_SIZE offset;
    uint32_t behind = 0;
    int code;

    if (text[0] == '\0')
        return asb_fail(error, EINVAL, "it is empty");
    if (strlen(text) > ASB_PATTERN_BYTES_MOST)
        return asb_fail(error, EINVAL, "it is longer than %d bytes", ASB_PATTERN_BYTES_MOST);
    *pattern = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                             PCRE2_AUTO_CALLOUT | PCRE2_NEVER_UTF, &code, &offset, NULL);
    if (!*pattern) {
        pcre2_get_error_message(code, reason, sizeof reason);
        return asb_fail(error, EINVAL, "%s at offset %zu", (const char *)reason, offset);
    }
    pcre2_pattern_info(*pattern, PCRE2_INFO_MAXLOOKBEHIND, &behind);
    if (behind > LOOK_BEHIND_MOST)
        return asb_fail(error, EINVAL, "it looks behind more than %d bytes", LOOK_BEHIND_MOST);
    /* Where executable memory is refused, the interpreter does the work. */
    pcre2_jit_compile(*pattern, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    return 0;
}

/* PCRE2's own match limit starts afresh at each position, so it does not bound a whole search. */
static int count_step(pcre2_callout_block *step, void *context)
{
    struct asb_pattern_runner *runner = context;

    if (step->current_position > runner->position)
        runner->budget -= (int64_t)((step->current_position - runner->position) / BYTES_PER_STEP);
    runner->position = step->current_position;
    return --runner->budget < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

int asb_pattern_runner_open(struct asb_pattern_runner *runner)
{
    runner->match = pcre2_match_data_create(1, NULL);
    runner->context = pcre2_match_context_create(NULL);
    if (!runner->match || !runner->context)
        return -ENOMEM;
    pcre2_set_callout(runner->context, count_step, runner);
    pcre2_set_heap_limit(runner->context, HEAP_KIB);
    return 0;
}

void asb_pattern_runner_release(struct asb_pattern_runner *runner)
{
    pcre2_match_data_free(runner->match);
    pcre2_match_context_free(runner->context);
    *runner = (struct asb_pattern_runner){0};
}

static void move(struct asb_pattern_cursor *cursor, size_t to)
{
    cursor->column += to - cursor->resume;
    cursor->resume = to;
}

/* Hides the matches in a stretch, and stops at one that may go on. Returns false past a limit. */
static bool search(const pcre2_code *pattern, struct asb_pattern_runner *runner,
                   struct asb_pattern_cursor *cursor, const unsigned char *bytes,
                   struct stretch stretch, unsigned char *hidden)
{
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(runner->match);
    uint32_t options = PCRE2_NOTEMPTY | (stretch.starts_line ? 0 : PCRE2_NOTBOL) |
                       (stretch.ends_line ? 0 : PCRE2_PARTIAL_HARD);

    runner->budget = STEPS_PER_LINE + STEPS_PER_BYTE * (int64_t)(stretch.end - cursor->resume);
    while (cursor->resume < stretch.end) {
        runner->position = cursor->resume - stretch.subject;
        int result = pcre2_match(pattern, bytes + stretch.subject, stretch.end - stretch.subject,
                                 runner->position, options, runner->match, runner->context);

        if (result == PCRE2_ERROR_JIT_STACKLIMIT && !(options & PCRE2_NO_JIT)) {
            options |= PCRE2_NO_JIT;
        } else if (result == PCRE2_ERROR_NOMATCH) {
            move(cursor, stretch.end);
        } else if (result == PCRE2_ERROR_PARTIAL) {
            move(cursor, stretch.subject + pcre2_get_startchar(runner->match));
            break;
        } else if (result < 0 || found[1] <= found[0] ||
                   stretch.subject + found[0] < cursor->resume) {
            return false;
        } else {
            memset(hidden + stretch.subject + found[0], 1, found[1] - found[0]);
            move(cursor, stretch.subject + found[1]);
        }
    }
    return true;
}

/* The stretch from the cursor to the first line end at or after `from`, or else to `most`. */
static struct stretch find_stretch(const struct asb_pattern_cursor *cursor,
                                   const struct asb_window *window, size_t from, size_t most)
{
    size_t behind = cursor->column < ASB_LOOK_BEHIND ? cursor->column : ASB_LOOK_BEHIND;
    size_t end = most < window->length ? most : window->length;
    const unsigned char *newline = memchr(window->bytes + from, '\n', end - from);

    if (newline)
        end = newline - window->bytes;
    const unsigned char *carriage = memchr(window->bytes + from, '\r', end - from);
    if (carriage)
        end = carriage - window->bytes;
    return (struct stretch){cursor->resume - behind, end, behind == cursor->column,
                            newline || carriage};
}

bool asb_pattern_advance(const pcre2_code *pattern, struct asb_pattern_runner *runner,
                         struct asb_pattern_cursor *cursor, const struct asb_window *window,
                         bool ended, unsigned char *hidden)
{
    bool within_limits = true;
    size_t from = cursor->resume;

    do {
        size_t column = cursor->column + (from - cursor->resume);
        size_t cut = from + ASB_PATTERN_MATCH_MOST - column % ASB_PATTERN_MATCH_MOST;
        struct stretch stretch = find_stretch(cursor, window, from, cut);

        stretch.ends_line |= ended && stretch.end == window->length;
        if (!cursor->gave_up &&
            (!search(pattern, runner, cursor, window->bytes, stretch, hidden) ||
             (stretch.end == cut && cut - cursor->resume > ASB_PATTERN_MATCH_MOST))) {
            cursor->gave_up = true;
            within_limits = false;
        }
        if (cursor->gave_up) {
            memset(hidden + cursor->resume, 1, stretch.end - cursor->resume);
            move(cursor, stretch.end);
        }
        from = stretch.end;
        if (stretch.ends_line && from < window->length)
            *cursor = (struct asb_pattern_cursor){.resume = ++from};
    } while (from < window->length);
    return within_limits;
}
