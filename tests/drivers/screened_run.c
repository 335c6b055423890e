/*
 * screened_run POLICY RECEIPT STEP...: one run. A step that ends in .txt is screened as a tool's
 * result would be, and what is handed on is printed as JSON. Any other is a script to run.
 */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "run/run.h"
#include "screen/screen.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int hand_on(struct asb_run *run, struct asb_screen *screen, const char *file,
                   struct asb_error *error)
{
    ASB_AUTO(asb_buffer_release) struct asb_buffer text = {0};
    ASB_AUTO(asb_buffer_release) struct asb_buffer out = {0};
    ASB_AUTO(asb_rating_release) struct asb_rating rating = {0};
    struct asb_delivery delivery;

    if (asb_read_file(AT_FDCWD, file, &text) < 0)
        return -1;
    asb_screen_begin(screen, text.data, text.length, &rating);
    if (rating.pending)
        asb_screen_finish(screen, text.data, text.length, &rating);
    if (asb_screen_respond(screen, &run->enforcer, file, text.data, text.length, &rating, &delivery,
                           error) < 0)
        return -1;
    asb_buffer_add_byte(&out, '{');
    asb_json_text(&out, "treatment", asb_treatment_name(delivery.treatment));
    asb_json_text(&out, "notice", delivery.notice);
    asb_json_text(&out, "alarm", asb_response_name(delivery.alarm.contain));
    asb_json_raw(&out, "text", "");
    asb_text_json(&out, delivery.text, delivery.length);
    asb_buffer_add_text(&out, "}\n");
    return asb_write_all(STDOUT_FILENO, out.data, out.length);
}

int main(int count, char **words)
{
    ASB_AUTO(asb_run_free) struct asb_run *run = NULL;
    ASB_AUTO(asb_screen_close) struct asb_screen *screen = NULL;
    struct asb_error error = {"usage: screened_run POLICY RECEIPT STEP..."};
    int exit_code = 0;

    if (count < 4 ||
        asb_run_open(&(struct asb_run_request){.policy.file = words[1], .outputs = {words[2]}},
                     &run, &error) < 0 ||
        asb_screen_open(&run->context, run->scrubber, &screen, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return ASB_EXIT_CANNOT_START;
    }
    for (int i = 3; i < count; i++) {
        if (!asb_text_ends(words[i], ".txt"))
            exit_code = asb_run_command(run, (char *[]){"sh", words[i], NULL}, &error);
        else if (hand_on(run, screen, words[i], &error) < 0)
            return ASB_EXIT_CANNOT_START;
    }
    return run->begun && asb_run_close(run, &exit_code, &error) == 0 ? exit_code
                                                                     : ASB_EXIT_CANNOT_START;
}
