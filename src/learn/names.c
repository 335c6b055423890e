#include "learn/names.h"

#include "base/path.h"
#include "base/text.h"
#include "decide/places.h"
#include "learn/spelling.h"

#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    LONG_NUMBER = 3,
    EXTENSION_MAX = 10,
    MKSTEMP_LENGTH = 6,
};

/* What is enough to take a name for random. Nearly any template also fits some word. */
enum evidence {
    BY_LETTERS, /* its letters are ones that no person would have typed */
    BY_PREFIX,  /* or its prefix is seldom that of a word */
    BY_SHAPE,   /* or it fits a template at all */
};

/* Those of sed, mktemp, Python, Rust, binutils and ln. A suffix may follow, after a dot. */
static const struct {
    const char *prefix;
    size_t length;
    enum evidence needed;
} templates[] = {
    {"sed", 6, BY_PREFIX},   {"tmp.", 10, BY_LETTERS}, {"tmp", 8, BY_PREFIX},
    {".tmp", 6, BY_LETTERS}, {"st", 6, BY_SHAPE},      {"Cu", 6, BY_SHAPE},
};

static bool is_jumble(const char *part)
{
    return strspn(part, DIGITS LOWER UPPER) == MKSTEMP_LENGTH && strpbrk(part, LOWER) &&
           strpbrk(part + 1, UPPER);
}

/* Returns the length of the name's random part, or 0, and sets where it starts. */
static size_t find_random(const char *name, enum evidence evidence, size_t *start)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < ASB_COUNT(templates); i++) {
        *start = strlen(templates[i].prefix);
        if (evidence >= templates[i].needed && asb_text_starts(name, templates[i].prefix) &&
            strspn(name + *start, DIGITS LOWER UPPER "_") == templates[i].length &&
            strchr(".", name[*start + templates[i].length]))
            return templates[i].length;
    }
    if (length <= MKSTEMP_LENGTH)
        return 0;
    *start = length - MKSTEMP_LENGTH;
    return strchr("._-", name[*start - 1]) && is_jumble(name + *start) ? MKSTEMP_LENGTH : 0;
}

static bool extends(const char *name, const char *stem)
{
    return asb_text_starts(name, stem) && asb_is_temporary_ending(name + strlen(stem));
}

bool asb_name_is_stepping_stone(const char *source, const char *target)
{
    const char *name = asb_path_name(source);
    size_t folder = (size_t)(name - source);
    size_t start;

    if (strncmp(source, target, folder) != 0)
        return false;
    return extends(name, target + folder) ||
           (name[0] == '.' && extends(name + 1, target + folder)) ||
           find_random(name, BY_PREFIX, &start) > 0;
}

void asb_name_stencil(struct asb_buffer *out, const char *name, bool transient)
{
    size_t start;
    size_t length = find_random(name, transient ? BY_SHAPE : BY_LETTERS, &start);

    if (length > 0) {
        asb_spell_literal(out, name, start);
        asb_buffer_add(out, "??????????", length);
        name += start + length;
    }
    while (*name) {
        size_t digits = strspn(name, DIGITS);

        length = digits ? digits : strcspn(name, DIGITS);
        if (transient && digits >= LONG_NUMBER)
            asb_buffer_add_text(out, "[0-9]*");
        else
            asb_spell_literal(out, name, length);
        name += length;
    }
}

const char *asb_name_extension(const char *name)
{
    const char *dot = strrchr(name, '.');

    if (!dot || dot == name)
        return NULL;
    size_t length = strspn(dot + 1, DIGITS LOWER UPPER "_+");
    bool plain = dot[1 + length] == '\0' && length <= EXTENSION_MAX;
    return plain && strspn(dot + 1, DIGITS) < length ? dot : NULL;
}
