/* The kinds of action and of containment, by the names that policies, plans and records use. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum asb_action_kind {
    ASB_ACTION_FILE_READ,
    ASB_ACTION_FILE_WRITE,
    ASB_ACTION_PROCESS_EXEC,
    ASB_ACTION_NET_CONNECT,  /* the target is HOST:PORT, [IPV6]:PORT, or a Unix socket's name */
    ASB_ACTION_HOST_CONTROL, /* a signal or system call that would act on the host */
    ASB_ACTION_NET_LOOKUP,   /* a name in lower case, with no final dot */
    ASB_ACTION_HTTP_REQUEST, /* SCHEME://HOST[:PORT]/PATH, normalised and without its query */
    ASB_ACTION_TOOL_CALL,    /* a tool's name */
    ASB_ACTION_APP_CALL,     /* APP.METHOD */
    /* Screened text was flagged. The target is the verdict. Nobody asks for it, nor refuses it. */
    ASB_ACTION_SCAN_SIGNAL,
};

#define ASB_ACTION_KIND_COUNT (ASB_ACTION_SCAN_SIGNAL + 1)

/* Sets of kinds, a bit for each. */
#define ASB_KIND(name) (1U << ASB_ACTION_##name)
#define ASB_KINDS_FILE (ASB_KIND(FILE_READ) | ASB_KIND(FILE_WRITE))
#define ASB_KINDS_HOST (ASB_KIND(NET_LOOKUP) | ASB_KIND(NET_CONNECT))
#define ASB_KINDS_NETWORK (ASB_KINDS_HOST | ASB_KIND(HTTP_REQUEST))
#define ASB_KINDS_CALL (ASB_KIND(TOOL_CALL) | ASB_KIND(APP_CALL))

/* Such as "file.read". */
const char *asb_action_name(enum asb_action_kind kind);

/* Ignores case, and leaves out scan.signal. */
bool asb_action_by_name(const char *name, enum asb_action_kind *kind);

/* As asb_action_by_name() for what a user wrote, which cannot be host.control. */
ASB_MUST_CHECK int asb_action_parse(const char *name, enum asb_action_kind *kind,
                                    struct asb_error *error);

/* Whether `name`, which may be NULL, is scan.signal. Only an `after` can name that. */
bool asb_action_is_signal(const char *name);

/* The verdict on a screened text. */
enum asb_danger {
    ASB_DANGER_SAFE,
    ASB_DANGER_SUSPICIOUS,
    ASB_DANGER_MALICIOUS,
};

#define ASB_DANGER_COUNT (ASB_DANGER_MALICIOUS + 1)

const char *asb_danger_name(enum asb_danger danger);

/* Ignores case. SAFE for any other name. */
enum asb_danger asb_danger_by_name(const char *name);

/* What containment is called for, from none to the gravest. */
enum asb_response {
    ASB_RESPOND_REPORT,
    ASB_RESPOND_SEVER,
    ASB_RESPOND_STOP,
    ASB_RESPOND_QUARANTINE,
    ASB_RESPOND_REVOKE,
};

const char *asb_response_name(enum asb_response response);

/* Ignores case. */
bool asb_response_by_name(const char *name, enum asb_response *response);
