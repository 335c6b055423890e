#include "git/ignore.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    PART_LIMIT = 1024, /* of one component of a glob */
    /* For one path. A run may leave rules behind that would take hours to match. */
    STEP_LIMIT = 1 << 20,
};

struct pattern {
    const char *glob;
    unsigned short length;
    /* What a path must start with, or NUL, and end with. Most patterns fail on these alone. */
    char first;
    char ending[2];
    bool anchored;
    bool folder_only;
    bool negated;
};

struct asb_ignore {
    const struct asb_ignore *outer;
    size_t base;
    bool ignore_case;
    size_t count;
    struct pattern patterns[]; /* then their text */
};

void asb_git_fold_case(char *text)
{
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text += 'a' - 'A';
}

static bool part_matches(const char *glob, size_t glob_length, const char *name, size_t length)
{
    char part[PART_LIMIT];

    if (glob_length >= sizeof part)
        return false;
    *(char *)mempcpy(part, glob, glob_length) = '\0';
    return asb_glob_match(part, name, length);
}

/* The component after the one of `length` bytes at `text`, or NULL. */
static const char *after(const char *text, size_t length)
{
    return text[length] == '/' ? text + length + 1 : NULL;
}

/* Only the latest double star is ever retried: it can take up whatever an earlier one could. */
bool asb_git_path_match(const char *glob, const char *path)
{
    const char *retry_glob = NULL;
    const char *retry_path = NULL;

    while (path) {
        size_t glob_length = glob ? asb_glob_span(glob, "/") : 0;
        size_t length = strcspn(path, "/");

        if (glob_length > 1 && strspn(glob, "*") == glob_length) {
            glob = retry_glob = after(glob, glob_length);
            retry_path = path;
            if (!glob)
                return true;
        } else if (glob && part_matches(glob, glob_length, path, length)) {
            glob = after(glob, glob_length);
            path = after(path, length);
        } else if (retry_glob) {
            glob = retry_glob;
            path = retry_path = after(retry_path, strcspn(retry_path, "/"));
        } else {
            return false;
        }
    }
    return !glob;
}

static void trim(char *line)
{
    char *end = line;
    size_t length = strlen(line);

    if (length > 0 && line[length - 1] == '\r')
        line[length - 1] = '\0';
    for (char *at = line; *at; at++) {
        if (*at == '\\' && at[1] != '\0')
            end = ++at + 1;
        else if (*at != ' ')
            end = at + 1;
    }
    *end = '\0';
}

/* From the end backward, and only as long as each character can stand for nothing but itself. */
static void note_ending(struct pattern *pattern, const char *glob, size_t length)
{
    memset(pattern->ending, 0, sizeof pattern->ending);
    for (size_t i = 0; i < sizeof pattern->ending && i < length; i++) {
        if (strchr("*?]\\/", glob[length - 1 - i]))
            break;
        pattern->ending[i] = glob[length - 1 - i];
    }
}

static bool may_end_so(const struct pattern *pattern, const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof pattern->ending && pattern->ending[i]; i++)
        if (i >= length || pattern->ending[i] != name[length - 1 - i])
            return false;
    return true;
}

static bool parse_line(char *line, struct pattern *pattern)
{
    struct asb_error unused;

    trim(line);
    if (line[0] == '#')
        return false;
    pattern->negated = line[0] == '!';
    line += pattern->negated;
    size_t length = strlen(line);
    pattern->folder_only = length > 0 && line[length - 1] == '/';
    length -= pattern->folder_only;
    line[length] = '\0';
    pattern->anchored = strchr(line, '/') != NULL;
    pattern->glob = line + (line[0] == '/');
    if (pattern->glob[0] == '\0' || length >= PATH_MAX || asb_glob_check(line, &unused) < 0)
        return false;
    pattern->length = (unsigned short)length;
    pattern->first = strchr("*?[\\", pattern->glob[0]) ? '\0' : pattern->glob[0];
    note_ending(pattern, line, length);
    return true;
}

struct asb_ignore *asb_ignore_parse(const struct asb_buffer *text, size_t base, bool ignore_case,
                                    const struct asb_ignore *outer)
{
    size_t lines = 1;

    for (size_t i = 0; i < text->length; i++)
        lines += text->data[i] == '\n';
    struct asb_ignore *rules =
        malloc(sizeof *rules + lines * sizeof *rules->patterns + text->length + 1);
    if (!rules)
        return NULL;
    *rules = (struct asb_ignore){.outer = outer, .base = base, .ignore_case = ignore_case};

    char *line = memcpy(rules->patterns + lines, asb_buffer_text(text), text->length + 1);
    const char *end = line + text->length;
    if (asb_text_starts(line, "\xef\xbb\xbf"))
        line += 3;
    while (line) {
        char *next = memchr(line, '\n', (size_t)(end - line));

        if (next)
            *next++ = '\0';
        if (ignore_case)
            asb_git_fold_case(line);
        rules->count += parse_line(line, &rules->patterns[rules->count]);
        line = next;
    }
    return rules;
}

/* Takes the most that each try may cost out of *steps, and gives up once that is negative. */
static const struct pattern *find_exact(const struct asb_ignore *rules, const char *path,
                                        bool folder, long *steps)
{
    const char *name = asb_path_name(path);
    size_t length = strlen(name);
    size_t path_length = (size_t)(name - path) + length;

    for (size_t i = length > 0 ? rules->count : 0; i-- > 0 && --*steps >= 0;) {
        const struct pattern *pattern = &rules->patterns[i];

        if (!may_end_so(pattern, name, length) ||
            (pattern->first && pattern->first != (pattern->anchored ? path : name)[0]) ||
            (pattern->folder_only && !folder))
            continue;
        *steps -= (long)(pattern->length * (pattern->anchored ? path_length : length));
        if (*steps >= 0 && (pattern->anchored ? asb_git_path_match(pattern->glob, path)
                                              : asb_glob_match(pattern->glob, name, length)))
            return pattern;
    }
    return NULL;
}

static const struct pattern *find_folded(const struct asb_ignore *rules, const char *path,
                                         bool folder, long *steps)
{
    char folded[PATH_MAX];

    if (!memccpy(folded, path, '\0', sizeof folded))
        return NULL;
    asb_git_fold_case(folded);
    return find_exact(rules, folded, folder, steps);
}

bool asb_ignore_covers(const struct asb_ignore *rules, const char *path, bool folder)
{
    for (long steps = STEP_LIMIT; rules && steps >= 0; rules = rules->outer) {
        const char *below = path + rules->base;
        const struct pattern *pattern = rules->ignore_case
                                            ? find_folded(rules, below, folder, &steps)
                                            : find_exact(rules, below, folder, &steps);
        if (pattern)
            return !pattern->negated;
    }
    return false;
}
