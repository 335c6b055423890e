/* A glob and a text, on two lines. Plain matchers that try every way must agree with ours. */
#include "harness.h"
#include "policy/glob.h"

#include <fnmatch.h>

enum {
    LENGTH_MAX = 64,
    STARS_MAX = 5, /* as the plain matchers take exponential time */
};

static bool matches(const char *glob, const char *glob_end, const char *text, const char *end)
{
    if (glob == glob_end)
        return text == end;
    if (*glob == '*')
        return matches(glob + 1, glob_end, text, end) ||
               (text < end && matches(glob, glob_end, text + 1, end));
    return text < end && asb_glob_accepts(glob, *text) &&
           matches(glob + asb_glob_token(glob), glob_end, text + 1, end);
}

static bool matches_path(const char *glob, const char *path)
{
    const char *end = strchrnul(path, '/');
    const char *glob_end = glob;

    while (*glob_end && *glob_end != '/')
        glob_end += asb_glob_token(glob_end);
    if (glob_end == glob + 2 && glob[0] == '*' && glob[1] == '*')
        return !*glob_end || matches_path(glob_end + 1, path) ||
               (*end && matches_path(glob, end + 1));
    return matches(glob, glob_end, path, end) && *glob_end == *end &&
           (!*end || matches_path(glob_end + 1, end + 1));
}

static void check_escaped(const char *text)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer glob = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer filled = {0};
    struct asb_error error;

    asb_glob_escape(&glob, text);
    require(asb_glob_check(asb_buffer_text(&glob), &error) == 0);
    require(!asb_glob_has_wildcard(asb_buffer_text(&glob)));
    require(asb_glob_match_path(asb_buffer_text(&glob), text));
    asb_glob_fill(&filled, asb_buffer_text(&glob), ASB_GLOB_FILLER);
    require(strcmp(asb_buffer_text(&filled), text) == 0);
}

/* To git and to us its first member still counts, and to the C library nothing does. */
static bool may_have_backward_range(const char *glob)
{
    for (const char *dash = strchr(glob, '-'); dash; dash = strchr(dash + 1, '-'))
        if (dash > glob && dash[1] != ']' &&
            (uint8_t)dash[-1] > (uint8_t)dash[1 + (dash[1] == '\\')])
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ASB_AUTO_FREE char *glob = fuzz_text(data, size);
    char *text = glob;
    struct asb_error error;
    size_t stars = 0;

    strsep(&text, "\n");
    if (!text || asb_glob_check(glob, &error) < 0)
        return 0;
    size_t length = strlen(text);
    bool found = asb_glob_match(glob, text, length);
    bool found_path = asb_glob_match_path(glob, text);

    check_escaped(text);
    require(asb_glob_match_any_case(glob, text, length) || !found);
    for (const char *at = glob; (at = strchr(at, '*')); at++)
        stars++;
    if (stars > STARS_MAX || length > LENGTH_MAX)
        return 0;
    require(found == matches(glob, strchr(glob, '\0'), text, text + length));
    require(found_path == matches_path(glob, text));
    /* The C library also has equivalence classes and collating symbols. */
    if (!strstr(glob, "[=") && !strstr(glob, "[.") && !strstr(glob, "-[") &&
        !may_have_backward_range(glob))
        require(found == (fnmatch(glob, text, 0) == 0));
    return 0;
}
