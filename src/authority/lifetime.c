#include "authority/lifetime.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define YEAR_10000 INT64_C(253402300800)

int asb_lifetime_parse(const char *text, int64_t *seconds, struct asb_error *error)
{
    static const char units[] = "smhdw";
    static const int64_t factors[] = {1, 60, 3600, 86400, 604800};
    const char *at = text;

    *seconds = 0;
    do {
        char *end;
        int64_t count = strtoll(at, &end, 10);
        const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;

        if (!isdigit((unsigned char)*at) || !unit)
            return asb_fail(error, EINVAL,
                            "'%s' is not a length of time; write it as 90s, 15m, 1h30m or 30d",
                            text);
        if (count > (ASB_LIFETIME_MAX - *seconds) / factors[unit - units])
            return asb_fail(error, EINVAL, "'%s' is too long; the most is 366d", text);
        *seconds += count * factors[unit - units];
        at = end + 1;
    } while (*at);
    return *seconds > 0 ? 0 : asb_fail(error, EINVAL, "'%s' is no time at all", text);
}

int asb_lifetime_check(int64_t issued, int64_t expires, struct asb_error *error)
{
    if (issued < 0 || expires <= issued || expires >= YEAR_10000 ||
        expires - issued > ASB_LIFETIME_MAX)
        return asb_fail(error, EBADMSG, "its lifetime is not between a second and 366 days");
    return 0;
}

int asb_lifetime_holds(int64_t issued, int64_t expires, int64_t now, struct asb_error *error)
{
    char moment[ASB_MOMENT_SIZE];

    if (now >= expires)
        return asb_fail(error, EKEYEXPIRED, "it expired at %s", asb_moment_text(expires, moment));
    if (issued > now + ASB_CLOCK_SKEW)
        return asb_fail(error, EKEYEXPIRED, "it is not valid before %s; check the clocks",
                        asb_moment_text(issued, moment));
    return 0;
}

const char *asb_moment_text(int64_t seconds, char text[ASB_MOMENT_SIZE])
{
    time_t moment = seconds;
    struct tm parts;

    if (!gmtime_r(&moment, &parts) || !strftime(text, ASB_MOMENT_SIZE, "%FT%TZ", &parts))
        text[0] = '\0';
    return text;
}
