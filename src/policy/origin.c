#include "policy/origin.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    QUOTED_MAX = 80
};

int asb_fail_from(struct asb_error *error, int result, struct asb_origin origin)
{
    if (origin.line == 0)
        return asb_fail_within(error, result, "%s", origin.file);
    return asb_fail_within(error, result, "%s:%u", origin.file, origin.line);
}

int asb_fail_at(struct asb_error *error, struct asb_origin origin, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return asb_fail_from(error, -EINVAL, origin);
}

int asb_fail_in_entry(struct asb_error *error, int result, struct asb_origin origin,
                      const char *text)
{
    asb_fail_within(error, result, "\"%.*s%s\"", QUOTED_MAX, text,
                    strlen(text) > QUOTED_MAX ? "..." : "");
    return asb_fail_from(error, result, origin);
}
