/* What exec shares with its form inside a sandbox. */
#pragma once

#include "cli/cli.h"
#include "run/outputs.h"

enum {
    POLICY,
    PROFILE,
    ROOT,
    RECEIPT,
    SARIF,
    OCSF,
    SUMMARY,
    MODE,
    FAIL_ON,
    ALLOW_HOST,
    PUBLISH,
    GRANT,
    TRUST,
    ID_TOKEN,
    AGENT,
    PRINCIPAL,
    DEPLOYER,
    PURPOSE,
    PLAN,
    APPROVAL_TOKEN,
    SCOPE,
    TTL,
    OPTION_COUNT,
};

/* Starts a sub-agent of the run that this process is in, and returns the exit code. */
int asb_exec_inside(const struct asb_arguments *arguments,
                    const char *const outputs[ASB_OUTPUT_COUNT]);
