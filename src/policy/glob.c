#include "policy/glob.h"

#include "base/effort.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define WILDCARDS "*?["

static const struct {
    const char *name;
    int (*holds)(int);
} classes[] = {
    {"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank},
    {"[:cntrl:]", iscntrl}, {"[:digit:]", isdigit}, {"[:graph:]", isgraph},
    {"[:lower:]", islower}, {"[:print:]", isprint}, {"[:punct:]", ispunct},
    {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit},
};

/* Returns the end of the named class at `at`, or NULL if there is no such class. */
static const char *scan_class(const char *at, unsigned char byte, bool *found)
{
    for (size_t i = 0; i < ASB_COUNT(classes); i++) {
        size_t length = strlen(classes[i].name);

        if (strncmp(at, classes[i].name, length) == 0) {
            *found |= byte < 0x80 && classes[i].holds(byte);
            return at + length;
        }
    }
    return NULL;
}

static unsigned char take_member(const char **at)
{
    if (**at == '\\' && (*at)[1] != '\0')
        ++*at;
    return (unsigned char)*(*at)++;
}

/* Returns the length of the bracket expression at `glob`, or 0 if it is malformed. */
static size_t scan_set(const char *glob, unsigned char byte, bool *accepted)
{
    bool inverted = glob[1] == '!' || glob[1] == '^';
    const char *at = glob + 1 + inverted;
    bool found = false;

    do {
        if (at[0] == '\0')
            return 0;
        if (at[0] == '[' && at[1] == ':') {
            at = scan_class(at, byte, &found);
            if (!at)
                return 0;
            continue;
        }
        unsigned char low = take_member(&at);
        found |= byte == low;
        if (at[0] == '-' && at[1] != '\0' && at[1] != ']') {
            at++;
            unsigned char high = take_member(&at);
            found |= byte >= low && byte <= high;
        }
    } while (*at != ']');
    *accepted = found != inverted;
    return (size_t)(at + 1 - glob);
}

size_t asb_glob_token(const char *glob)
{
    bool accepted;

    if (glob[0] == '[')
        return scan_set(glob, 0, &accepted) ?: 1;
    return glob[0] == '\\' && glob[1] != '\0' ? 2 : 1;
}

int asb_glob_check(const char *glob, struct asb_error *error)
{
    for (; (glob = strpbrk(glob, "\\[")); glob += asb_glob_token(glob)) {
        if (glob[0] == '\\' && glob[1] == '\0')
            return asb_fail(error, EINVAL, "a backslash escapes nothing; remove it, or double it");
        if (glob[0] == '[' && asb_glob_token(glob) == 1)
            return asb_fail(error, EINVAL,
                            "a '[' starts no valid set such as [a-z]; for the character itself, "
                            "write [[]");
    }
    return 0;
}

bool asb_glob_accepts(const char *glob, char byte)
{
    bool accepted = false;

    switch (glob[0]) {
    case '\0':
        return false;
    case '?':
        return true;
    case '\\':
        return glob[1] == byte;
    case '[':
        scan_set(glob, (unsigned char)byte, &accepted);
        return accepted;
    default:
        return glob[0] == byte;
    }
}

/* Only the latest star is ever retried: it can take up whatever an earlier one could. */
static bool accepts_any_case(const char *glob, char byte)
{
    bool letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';

    return asb_glob_accepts(glob, byte) || (letter && asb_glob_accepts(glob, (char)(byte ^ 0x20)));
}

/* The glob ends at its NUL, or at a token that is `stop`. */
static inline bool match(const char *glob, char stop, const char *text, size_t length,
                         bool (*accepts)(const char *glob, char byte))
{
    const char *after_star = NULL;
    size_t retry = 0;

    if (asb_effort_is_spent_on(glob))
        return false;
    for (size_t at = 0; at < length;) {
        if (*glob == '*') {
            after_star = ++glob;
            retry = at;
            if (*glob == '\0' || *glob == stop)
                return true;
        } else if (accepts(glob, text[at])) {
            glob += asb_glob_token(glob);
            at++;
        } else if (after_star && !asb_effort_is_spent_on(after_star)) {
            glob = after_star;
            at = ++retry;
        } else {
            return false;
        }
    }
    glob += strspn(glob, "*");
    return *glob == '\0' || *glob == stop;
}

bool asb_glob_match(const char *glob, const char *text, size_t length)
{
    return match(glob, '\0', text, length, asb_glob_accepts);
}

bool asb_glob_match_any_case(const char *glob, const char *text, size_t length)
{
    return match(glob, '\0', text, length, accepts_any_case);
}

/* What follows a part of `length` bytes and its slash; NULL after the last. */
static const char *after_part(const char *text, size_t length)
{
    return text[length] ? text + length + 1 : NULL;
}

bool asb_glob_match_path(const char *glob, const char *path)
{
    const char *after_stars = NULL;
    const char *retry = NULL;

    while (path) {
        size_t length = strcspn(path, "/");

        if (glob && strcmp(glob, "**") == 0)
            return true;
        if (glob && strncmp(glob, "**/", 3) == 0) {
            after_stars = glob += 3;
            retry = path;
        } else if (glob && match(glob, '/', path, length, asb_glob_accepts)) {
            glob = after_part(glob, asb_glob_span(glob, "/"));
            path = after_part(path, length);
        } else if (after_stars && !asb_effort_is_spent_on(retry)) {
            glob = after_stars;
            path = retry = after_part(retry, strcspn(retry, "/"));
        } else {
            return false;
        }
    }
    return !glob;
}

size_t asb_glob_span(const char *glob, const char *bytes)
{
    size_t at = strcspn(glob, bytes);

    /* Only an escape or a set can hide one of the bytes. */
    if (strcspn(glob, "\\[") >= at)
        return at;
    for (at = 0; glob[at] != '\0' && !strchr(bytes, glob[at]);)
        at += asb_glob_token(glob + at);
    return at;
}

bool asb_glob_has_wildcard(const char *glob)
{
    return glob[asb_glob_span(glob, WILDCARDS)] != '\0';
}

void asb_glob_escape(struct asb_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(WILDCARDS "\\", *text))
            asb_buffer_add_byte(out, '\\');
        asb_buffer_add_byte(out, *text);
    }
}

void asb_glob_fill(struct asb_buffer *out, const char *glob, const char *filler)
{
    for (; *glob; glob += asb_glob_token(glob)) {
        if (strchr(WILDCARDS, *glob))
            asb_buffer_add_text(out, filler);
        else
            asb_buffer_add_byte(out, glob[*glob == '\\']);
    }
}
