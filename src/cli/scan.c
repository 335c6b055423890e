/* scan: rates text for prompt injection. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/batch.h"
#include "cli/filter.h"
#include "cli/verbs.h"
#include "policy/conduct.h"
#include "reach/planted.h"
#include "screen/model.h"
#include "screen/scan_report.h"

#include <fcntl.h>
#include <string.h>

enum {
    BATCH,
    SANITIZE,
    JSON,
    POLICY,
    SETUP,
    FROM,
};

static const struct asb_option options[] = {
    [BATCH] = {"batch", NULL, "answer each line of {\"text\": ...} with a line of JSON"},
    [SANITIZE] = {"sanitize", NULL, "print the text without what was flagged"},
    [JSON] = {"json", NULL, "print JSON"},
    [POLICY] = {"policy", "FILE", "use this policy's scan section"},
    [SETUP] = {"setup", NULL, "install the classifier, and scan nothing"},
    [FROM] = {"from", "DIR", "with --setup: take its files from here, and fetch nothing"},
    {0},
};

struct scanner {
    struct asb_policy_context context;
    struct asb_scrubber *scrubber;
    struct asb_screen *screen;
    bool sanitizes;
};

static void release_scanner(struct scanner *scanner)
{
    asb_screen_close(&scanner->screen);
    asb_scrubber_free(&scanner->scrubber);
    asb_policy_context_release(&scanner->context);
}

static void release_scanned(struct asb_scanned *scanned)
{
    asb_rating_release(&scanned->rating);
}

/* Returns the exit code. A failure shows in the status of `sanitized`. */
static int scan(const struct scanner *scanner, struct asb_scanned *scanned,
                struct asb_buffer *sanitized)
{
    asb_screen_rate(scanner->screen, scanned->text, scanned->length, &scanned->rating);
    if (scanner->sanitizes)
        sanitized->status = asb_screen_sanitize(scanner->screen, scanned->text, scanned->length,
                                                &scanned->rating, sanitized);
    return scanned->rating.verdict == ASB_DANGER_SAFE ? ASB_EXIT_OK : ASB_EXIT_REFUSED;
}

static int answer(void *context, const char *text, size_t length, struct asb_buffer *out)
{
    const struct scanner *scanner = context;
    ASB_AUTO(release_scanned) struct asb_scanned scanned = {text, length};
    ASB_AUTO(asb_buffer_release) struct asb_buffer sanitized = {0};
    int exit_code = scan(scanner, &scanned, &sanitized);

    asb_scanned_json(out, &scanned, scanner->sanitizes ? &sanitized : NULL);
    if (sanitized.status < 0)
        out->status = sanitized.status;
    return exit_code;
}

static void refuse(const char *message, struct asb_buffer *out)
{
    (void)message;
    asb_buffer_add_text(out,
                        "{\"verdict\":\"malicious\",\"score\":1.00,\"signals\":[],\"stages\":[]");
}

/* A byte order mark must not turn an attack in UTF-8, which has no NULs, into harmless ideographs.
 */
static bool is_feigned(const struct scanner *scanner, const struct asb_buffer *bytes)
{
    ASB_AUTO(asb_rating_release) struct asb_rating rating;

    asb_screen_begin(scanner->screen, bytes->data, bytes->length, &rating);
    for (size_t i = 0; i < rating.signals.count; i++) {
        const struct asb_signal *signal = &rating.signals.items[i];
        size_t zeroes = 0;

        for (size_t at = signal->start; at < signal->end; at++)
            zeroes += bytes->data[at] == '\0';
        if (4 * zeroes < signal->end - signal->start)
            return true;
    }
    return bytes->length % 2 != 0;
}

static void say_what_is_missing(const struct scanner *scanner, const struct asb_scanned *scanned)
{
    unsigned wanted = scanner->context.policy->conduct->scan.stages;

    if (scanned->rating.note[0])
        asb_cli_say("%s", scanned->rating.note);
    if (wanted & ~asb_screen_stages(scanner->screen) & ASB_STAGE_CLASSIFIER)
        asb_cli_say("%s; 'agent-sandbox scan --setup' installs the classifier",
                    scanned->rating.stages == ASB_STAGE_PATTERNS ? "only patterns ran"
                                                                 : "one stage is missing");
}

static void add_sanitized(struct asb_buffer *out, const struct asb_scanned *scanned,
                          const struct asb_buffer *sanitized)
{
    const struct asb_rating *rating = &scanned->rating;

    if (scanned->form && sanitized->length > 0 && strncmp(sanitized->data, "\ufeff", 3) != 0)
        asb_wide_encode(out, scanned->form, "\ufeff", 3);
    if (scanned->form)
        asb_wide_encode(out, scanned->form, sanitized->data, sanitized->length);
    else
        asb_buffer_add(out, asb_buffer_text(sanitized), sanitized->length);
    if (rating->verdict != ASB_DANGER_SAFE)
        asb_cli_say("the text is %s; %zu of its %zu bytes are left",
                    asb_danger_name(rating->verdict), out->length,
                    scanned->form ? asb_wide_length(scanned->text, scanned->length)
                                  : scanned->length);
}

static int scan_whole(const struct scanner *scanner, const struct asb_buffer *bytes, bool json)
{
    ASB_AUTO(release_scanned) struct asb_scanned scanned = {asb_buffer_text(bytes), bytes->length};
    ASB_AUTO(asb_buffer_release) struct asb_buffer decoded = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer sanitized = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    enum asb_wide_form form = asb_wide_form_of(scanned.text, scanned.length);

    if (form && !is_feigned(scanner, bytes)) {
        asb_wide_decode(&decoded, form, bytes->data, bytes->length);
        scanned = (struct asb_scanned){asb_buffer_text(&decoded), decoded.length, form};
    }
    int exit_code = scan(scanner, &scanned, &sanitized);

    if (decoded.status < 0 || sanitized.status < 0 || scanned.rating.unread) {
        asb_cli_say("cannot scan the text: %s",
                    scanned.rating.unread ? scanned.rating.note : strerror(ENOMEM));
        return ASB_EXIT_USAGE;
    }
    if (json) {
        asb_scanned_json(&out, &scanned, scanner->sanitizes ? &sanitized : NULL);
    } else {
        if (scanner->sanitizes)
            add_sanitized(&out, &scanned, &sanitized);
        else
            asb_scanned_readable(&out, &scanned);
        say_what_is_missing(scanner, &scanned);
    }
    return asb_cli_print(&out, exit_code);
}

static int scan_input(struct scanner *scanner, const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer bytes = {.limit = ASB_INJECTION_TEXT_LIMIT};
    const char *file = arguments->operands[0];
    bool named = file && strcmp(file, "-") != 0;
    ASB_AUTO_CLOSE int opened = named ? open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
    int input = named ? opened : STDIN_FILENO;
    int result = input < 0 ? -errno : 0;

    if (result == 0 && arguments->options[BATCH])
        return asb_batch_run(&(struct asb_batch){"text", scanner, answer, refuse}, input);
    if (result == 0 && (result = asb_read_all(input, &bytes)) == 0)
        return scan_whole(scanner, &bytes, arguments->options[JSON]);
    if (result == -EFBIG)
        asb_cli_say("%s is larger than %zu MiB; scan it in parts", named ? file : "the input",
                    bytes.limit >> 20);
    else
        asb_cli_say("cannot read %s: %s", named ? file : "standard input", strerror(-result));
    return ASB_EXIT_USAGE;
}

static void say_step(const char *step)
{
    asb_cli_say("%s", step);
}

static int set_up(const struct asb_arguments *arguments)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    struct asb_model_setup setup = {arguments->options[FROM], say_step};
    struct asb_error error;

    if (asb_model_setup(&setup, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (arguments->options[JSON]) {
        asb_buffer_add_byte(&out, '{');
        asb_json_text(&out, "folder", setup.folder);
        asb_json_flag(&out, "changed", setup.changed);
        asb_buffer_add_text(&out, "}\n");
    } else {
        asb_cli_say("the classifier is %s installed in %s", setup.changed ? "now" : "already",
                    setup.folder);
    }
    return asb_cli_print(&out, ASB_EXIT_OK);
}

static int open_screen(struct scanner *scanner, struct asb_error *error)
{
    const struct asb_place *place = &scanner->context.place;
    const struct asb_layout layout = {place->workspace, place->home};
    const struct asb_context context = {scanner->context.policy, &layout};
    int result = asb_screen_open(&context, scanner->scrubber, &scanner->screen, error);
    const char *ignored = result == 0 ? asb_screen_distrusted(scanner->screen) : NULL;

    if (ignored)
        asb_cli_say("%s" ASB_PLANTED_ADVICE, ignored);
    return result;
}

static int run(const struct asb_arguments *arguments)
{
    const char *const *given = arguments->options;
    ASB_AUTO(release_scanner) struct scanner scanner = {.sanitizes = given[SANITIZE]};
    struct asb_error error;

    if (given[SETUP] ? arguments->count > 0 || given[BATCH] || given[SANITIZE] || given[POLICY]
                     : given[FROM] != NULL) {
        asb_cli_say("--setup takes only --from and --json, and --from needs --setup; see "
                    "'agent-sandbox scan --help'");
        return ASB_EXIT_USAGE;
    }
    if (given[SETUP])
        return set_up(arguments);
    if (asb_filter_open(&scanner.context, given[POLICY], &scanner.scrubber, &error) < 0 ||
        open_screen(&scanner, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    return scan_input(&scanner, arguments);
}

const struct asb_verb asb_verb_scan = {
    .name = "scan",
    .operands = "[FILE]",
    .summary = "rate text for prompt injection: safe, suspicious or malicious",
    .options = options,
    .most = 1,
    .run = run,
};
