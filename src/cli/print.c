#include "cli/cli.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void asb_cli_say(const char *format, ...)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer line = {0};
    char message[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    asb_text_printable(&line, message);
    fprintf(stderr, "agent-sandbox: %s\n", asb_buffer_text(&line));
}

int asb_cli_fail(const struct asb_error *error, int exit_code)
{
    asb_cli_say("%s", error->message);
    return exit_code;
}

int asb_cli_print(const struct asb_buffer *text, int exit_code)
{
    int result = asb_buffer_status(text);

    if (result == 0)
        result = asb_write_all(STDOUT_FILENO, text->data, text->length);
    if (result == 0)
        return exit_code;
    asb_cli_say("cannot write the answer: %s", strerror(-result));
    return ASB_EXIT_USAGE;
}
