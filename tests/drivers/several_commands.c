/* several_commands POLICY RECEIPT SCRIPT...: runs each script as a command of one run. */
#include "run/run.h"

#include <stdio.h>

int main(int count, char **words)
{
    ASB_AUTO(asb_run_free) struct asb_run *run = NULL;
    struct asb_error error = {"usage: several_commands POLICY RECEIPT SCRIPT..."};
    int exit_code = 0;

    if (count < 4 ||
        asb_run_open(&(struct asb_run_request){.policy.file = words[1], .outputs = {words[2]}},
                     &run, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return ASB_EXIT_CANNOT_START;
    }
    for (int i = 3; i < count; i++) {
        exit_code = asb_run_command(run, (char *[]){"sh", words[i], NULL}, &error);
        fprintf(stderr, "%d %s\n", exit_code, error.message);
    }
    return run->begun && asb_run_close(run, &exit_code, &error) == 0 ? exit_code
                                                                     : ASB_EXIT_CANNOT_START;
}
