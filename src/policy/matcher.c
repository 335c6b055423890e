#include "policy/matcher.h"

#include "base/text.h"
#include "policy/glob.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SPECIAL "*?[]\\"

enum {
    KEY_ALWAYS = 0,
    KEY_BITS = 11,
};

_Static_assert(sizeof(struct asb_signature) * 8 == 1 << KEY_BITS, "a key is a bit's number");

static unsigned make_key(char first, char second, size_t salt)
{
    uint32_t mixed = (uint8_t)first | (uint32_t)(uint8_t)second << 8 | (uint32_t)salt << 16;

    return mixed * 0x9e3779b1U >> (32 - KEY_BITS);
}

static unsigned name_key(const char *name, size_t length)
{
    return make_key(name[0], name[length - 1], length << 8 | (uint8_t)name[length / 2]);
}

static unsigned head_key(const char *name)
{
    return make_key(name[0], name[1], 1);
}

static unsigned tail_key(const char *name, size_t length)
{
    return make_key(name[length - 2], name[length - 1], 2);
}

static void set_key(struct asb_signature *signature, unsigned key)
{
    signature->bits[key / 64] |= (uint64_t)1 << (key % 64);
}

size_t asb_signature_add(struct asb_signature *signature, const char *path)
{
    size_t count = 0;

    set_key(signature, KEY_ALWAYS);
    while (*path) {
        size_t length = (size_t)(strchrnul(path, '/') - path);

        if (length > 0) {
            set_key(signature, name_key(path, length));
            count++;
        }
        if (length > 1) {
            set_key(signature, head_key(path));
            set_key(signature, tail_key(path, length));
        }
        path += length ? length : 1;
    }
    return count;
}

/* Later parts tell paths apart best, and whole names better than their ends. */
static unsigned choose_key(const struct asb_matcher *matcher)
{
    unsigned key = KEY_ALWAYS;
    bool whole = false;

    for (const char *const *next = matcher->parts; *next; next++) {
        const char *part = *next;
        size_t length = strlen(part);
        size_t plain = strcspn(part, SPECIAL);

        whole |= plain == length;
        if (plain == length)
            key = name_key(part, length);
        else if (!whole && length > 1 && !strpbrk(part + length - 2, SPECIAL))
            key = tail_key(part, length);
        else if (!whole && plain > 1)
            key = head_key(part);
    }
    return key;
}

static bool is_deep(const struct asb_matcher *matcher, unsigned part)
{
    return matcher->deep >> part & 1;
}

static int add_part(struct asb_matcher *matcher, const char *part, struct asb_error *error)
{
    bool deep = strlen(part) > 1 && part[strspn(part, "*")] == '\0';

    if (strcmp(part, ".") == 0 || (deep && matcher->count && is_deep(matcher, matcher->count - 1)))
        return 0;
    if (strcmp(part, "..") == 0)
        return asb_fail(error, EINVAL,
                        "'..' never matches; name a path outside the workspace from / or ~/");
    if (matcher->count == ASB_MATCHER_PARTS_MAX)
        return asb_fail(error, EINVAL, "it has more than %d components", ASB_MATCHER_PARTS_MAX);
    matcher->deep |= (uint64_t)deep << matcher->count;
    matcher->parts[matcher->count++] = deep ? "**" : part;
    return asb_glob_check(part, error);
}

/* `prefix` is zeroed, and has room for the glob and a slash. */
static void find_prefix(struct asb_matcher *matcher, char *prefix)
{
    matcher->pattern.prefix = prefix;
    if (matcher->pattern.anchor == ASB_ANCHOR_HOST)
        *prefix++ = '/';
    while (matcher->fixed < matcher->count && !is_deep(matcher, matcher->fixed) &&
           !asb_glob_has_wildcard(matcher->parts[matcher->fixed])) {
        if (matcher->fixed > 0)
            *prefix++ = '/';
        for (const char *at = matcher->parts[matcher->fixed++]; *at; at++) {
            at += *at == '\\';
            *prefix++ = *at;
        }
    }
}

/* Splits `glob` into parts, and works out all that follows from them. */
static int build(struct asb_matcher *matcher, const struct asb_buffer *glob,
                 struct asb_error *error)
{
    /* One more than the slashes, a "*" after a final "**", and the NULL. */
    size_t slots = 3;
    char *rest = NULL;
    int result = 0;

    for (size_t i = 0; i < glob->length; i++)
        slots += glob->data[i] == '/';
    matcher->parts = calloc(1, slots * sizeof *matcher->parts + 2 * (glob->length + sizeof "/"));
    if (glob->status < 0 || !matcher->parts)
        return asb_fail_system(error, ENOMEM, "cannot compile it");
    char *copy = memcpy(matcher->parts + slots, asb_buffer_text(glob), glob->length);

    for (const char *part = strtok_r(copy, "/", &rest); part && result == 0;
         part = strtok_r(NULL, "/", &rest))
        result = add_part(matcher, part, error);
    if (result == 0 && matcher->count == 0) {
        matcher->folder_only = false;
        result = add_part(matcher, "**", error);
    }
    if (result == 0 && is_deep(matcher, matcher->count - 1))
        result = add_part(matcher, "*", error);
    if (result < 0)
        return result;
    matcher->key = choose_key(matcher);
    find_prefix(matcher, copy + glob->length + 1);
    return 0;
}

/* Habits from shells and other systems that would otherwise match nothing, in silence. */
static int refuse_habits(const char *body, struct asb_error *error)
{
    if (!strpbrk(body, "~${\\"))
        return 0;
    const char *brace = body + asb_glob_span(body, "{");

    if (body[0] == '~' && isalpha((unsigned char)body[1]) && strchr(body, '/'))
        return asb_fail(error, EINVAL, "only ~/ is expanded; spell out that home folder from /");
    if (body[0] == '$' && (body[1] == '{' || isupper((unsigned char)body[1])))
        return asb_fail(error, EINVAL,
                        "variables are not expanded; start from ~/ or /, or write [$] for a "
                        "dollar sign");
    if (brace[asb_glob_span(brace, ",}")] == ',' && strchr(brace, '}'))
        return asb_fail(error, EINVAL,
                        "braces are not expanded; list each choice, or write [{] for a brace");
    for (const char *at = body; (at = strpbrk(at, "\\[")); at += asb_glob_token(at))
        if (at[0] == '\\' &&
            (isalnum((unsigned char)at[1]) || at[1] == '.' || (at[1] == '*' && at[2] == '*')))
            return asb_fail(error, EINVAL, "a backslash does not separate folders; write /");
    return 0;
}

/* As in git, final spaces do not count unless they are escaped. */
static size_t trimmed_length(const char *body)
{
    size_t length = 0;

    if (!strchr(body, ' '))
        return strlen(body);
    for (size_t at = 0; body[at] != '\0'; at += asb_glob_token(body + at))
        if (body[at] != ' ')
            length = at + asb_glob_token(body + at);
    return length;
}

int asb_matcher_compile(struct asb_matcher *matcher, const char *text, struct asb_origin origin,
                        const char *home, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};
    struct asb_pattern *pattern = &matcher->pattern;
    const char *body = text + (text[0] == '!');

    *matcher = (struct asb_matcher){.pattern = {text, origin, .negated = body != text}};
    if (asb_glob_check(body, error) < 0 || refuse_habits(body, error) < 0)
        return -EINVAL;
    size_t length = trimmed_length(body);
    if (length == 0)
        return asb_fail(error, EINVAL, "it names no path; remove it");
    pattern->literal = !asb_glob_has_wildcard(body);
    matcher->folder_only = body[length - 1] == '/';

    bool from_home = body[0] == '~' && (length == 1 || body[1] == '/');
    bool top = body[0] == '.' && length - matcher->folder_only == 1;
    if (from_home || body[0] == '/')
        pattern->anchor = ASB_ANCHOR_HOST;
    else if (top || (memchr(body, '/', length - 1) && !asb_text_starts(body, "**/")))
        pattern->anchor = ASB_ANCHOR_WORKSPACE;

    if (from_home)
        asb_glob_escape(&glob, home);
    else if (pattern->anchor == ASB_ANCHOR_ANYWHERE)
        asb_buffer_add_text(&glob, "**/");
    asb_buffer_add(&glob, body + from_home, length - from_home);
    return build(matcher, &glob, error);
}

int asb_matcher_move(struct asb_matcher *copy, const struct asb_matcher *original,
                     const char *place, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};

    *copy = (struct asb_matcher){original->pattern, .folder_only = original->folder_only};
    asb_glob_escape(&glob, place);
    for (unsigned i = original->fixed; i < original->count; i++)
        asb_buffer_format(&glob, "/%s", original->parts[i]);
    return build(copy, &glob, error);
}

void asb_matcher_release(struct asb_matcher *matcher)
{
    free(matcher->parts);
    *matcher = (struct asb_matcher){0};
}

/* A "**" may match nothing. No two are adjacent, so one shift is enough. */
static uint64_t skip_deep(const struct asb_matcher *matcher, uint64_t states)
{
    return states | (states & matcher->deep) << 1;
}

uint64_t asb_matcher_start(const struct asb_matcher *matcher)
{
    return skip_deep(matcher, 1);
}

uint64_t asb_matcher_spell(const struct asb_matcher *matcher, uint64_t states, const char *name,
                           size_t length)
{
    uint64_t reached = 0;

    states &= ~(matcher->deep | asb_matcher_final(matcher));
    for (; states; states &= states - 1) {
        int part = __builtin_ctzll(states);

        if (asb_glob_match(matcher->parts[part], name, length))
            reached |= (uint64_t)2 << part;
    }
    return reached;
}

uint64_t asb_matcher_follow(const struct asb_matcher *matcher, uint64_t states, uint64_t spelled)
{
    return skip_deep(matcher, (states & matcher->deep) | spelled);
}

bool asb_matcher_takes_rest(const struct asb_matcher *matcher, uint64_t states)
{
    return matcher->count > 1 && !matcher->folder_only &&
           ((states & matcher->deep) >> (matcher->count - 2) & 1) &&
           strcmp(matcher->parts[matcher->count - 1], "*") == 0;
}
