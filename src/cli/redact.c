/* redact: the scrubber as a filter. */
#include "cli/verbs.h"

#include "base/file.h"
#include "cli/filter.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    POLICY,
};

enum {
    READ_BYTES = 65536,
};

static const struct asb_option options[] = {
    [POLICY] = {"policy", "FILE", "also remove what this policy's redact_patterns match"},
    {0},
};

/* Waits for input or a pause, and appends what follows from it. Returns 0 at the end of input. */
static int step(struct asb_scrub_stream *stream, struct asb_buffer *in, struct asb_buffer *out)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int ready = poll(&input, 1, asb_scrub_holding(stream) ? ASB_SCRUB_IDLE_MS : -1);

    if (ready == 0) {
        asb_scrub_idle(stream, out);
        return 1;
    }
    ssize_t length = ready < 0 ? -1 : read(STDIN_FILENO, in->data, READ_BYTES);

    if (length < 0)
        return errno == EINTR || errno == EAGAIN ? 1 : -errno;
    if (length == 0)
        asb_scrub_finish(stream, out);
    else
        asb_scrub_feed(stream, in->data, length, out);
    return length > 0;
}

static int copy(struct asb_scrub_stream *stream, struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer in = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    bool warned = false;

    if (!asb_buffer_reserve(&in, READ_BYTES))
        return asb_fail_system(error, ENOMEM, "cannot read standard input");
    asb_buffer_commit(&in, READ_BYTES);
    for (int more = 1; more;) {
        asb_buffer_truncate(&out, 0);
        more = step(stream, &in, &out);
        if (more < 0)
            return asb_fail_system(error, more, "cannot read standard input");
        int result = asb_buffer_status(&out);

        if (result < 0 || (result = asb_write_all(STDOUT_FILENO, out.data, out.length)) < 0)
            return asb_fail_system(error, result, "cannot write standard output");
        if (!warned && asb_scrub_warning(stream)) {
            asb_cli_say("%s", asb_scrub_warning(stream));
            warned = true;
        }
    }
    return 0;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_policy_context_release) struct asb_policy_context context = {0};
    ASB_AUTO(asb_scrubber_free) struct asb_scrubber *scrubber = NULL;
    ASB_AUTO(asb_scrub_close) struct asb_scrub_stream *stream = NULL;
    struct asb_error error;
    int result = asb_filter_open(&context, arguments->options[POLICY], &scrubber, &error);

    if (result == 0 && (result = asb_scrub_open(scrubber, &stream)) < 0)
        result = asb_fail_system(&error, result, "cannot start");
    if (result == 0)
        result = copy(stream, &error);
    return result < 0 ? asb_cli_fail(&error, ASB_EXIT_USAGE) : ASB_EXIT_OK;
}

const struct asb_verb asb_verb_redact = {
    .name = "redact",
    .summary = "copy standard input to standard output, with secrets removed",
    .options = options,
    .run = run,
};
