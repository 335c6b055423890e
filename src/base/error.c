#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A caller that lost its errno must still be seen to fail. */
static int negative(int code)
{
    return code == 0 ? -EIO : -abs(code);
}

static void append_cause(struct asb_error *error, const char *cause)
{
    size_t used = strlen(error->message);

    snprintf(error->message + used, sizeof error->message - used, ": %s", cause);
}

int asb_fail(struct asb_error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return negative(code);
}

int asb_fail_system(struct asb_error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, strerror(-negative(code)));
    return negative(code);
}

int asb_fail_within(struct asb_error *error, int result, const char *format, ...)
{
    struct asb_error cause = *error;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
    return result;
}
