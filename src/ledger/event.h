/* One entry of the ledger. docs/receipt.md specifies its stored form. */
#pragma once

#include "decide/decide.h"

#include <stdint.h>

enum asb_event_type {
    ASB_EVENT_RUN_START,
    ASB_EVENT_RUN_END,
    ASB_EVENT_COMMAND_START, /* an entry command; denied if it was refused before it started */
    ASB_EVENT_COMMAND_END,
    ASB_EVENT_PROCESS_START, /* comes before a process's other events, and may be repeated */
    ASB_EVENT_PROCESS_EXEC,
    ASB_EVENT_FILE_READ,
    ASB_EVENT_FILE_WRITE,
    ASB_EVENT_NET_CONNECT,
    ASB_EVENT_HOST_CONTROL,
    ASB_EVENT_LIMIT, /* the target is the policy key, and `detail` says what was measured */

    ASB_EVENT_NET_LOOKUP,   /* the target is a name */
    ASB_EVENT_HTTP_REQUEST, /* a URL without its query */
    ASB_EVENT_NET_CLOSE,    /* the target of the net.connect that is its `cause` */
    /* The target is what it is about, and `detail` a sentence for the closing lines. */
    ASB_EVENT_NET_NOTICE,
    /* The policy's file. `operation` is "applied", or "rejected" with the reason in `detail`. */
    ASB_EVENT_POLICY_RELOAD,
    ASB_EVENT_TOOL_CALL,
    ASB_EVENT_APP_CALL,
    /*
     * The target is that of the held action, which is its `cause`; or the program, for a whole run.
     * `operation` is "asked", "given", "refused", "expired", or "rejected" for a token that does
     * not hold. There is one for each approver.
     */
    ASB_EVENT_APPROVAL,
    /*
     * The run, agent or grant acted on. `operation` is "stop", "quarantine", "release", "sever" or
     * "revoke", and the decision's rule is what called for it, if it was not done by hand.
     */
    ASB_EVENT_CONTAINMENT,
    ASB_EVENT_ANOMALY, /* the anomaly's policy key; its `cause` is the action that set it off */
    ASB_EVENT_DRIFT,   /* the target of its `cause`, an action outside the plan */
    ASB_EVENT_GRANT_REFUSED, /* the grant's file or id; `detail` says why */
    ASB_EVENT_CHILD_START,   /* a child run's id, with `agent` and `argv`; denied if refused */
    ASB_EVENT_CHILD_END,     /* the same id, with `exit_code`, and `root` if it was sealed */
    /* Where flagged text came from. `decided_as` is the verdict, and `args_sha256` the text's. */
    ASB_EVENT_SCAN_SIGNAL,
    ASB_EVENT_READS_MODE, /* how reads are checked from here on in that jail; `detail` says why */
};

#define ASB_EVENT_TYPE_COUNT (ASB_EVENT_READS_MODE + 1)

/* The `detail` of a refused read that did not fail. */
#define ASB_DETAIL_STAND_IN "a harmless stand-in was served"

struct asb_stream_digest {
    const char *sha256; /* hex */
    uint64_t bytes;
};

/* Strings are raw bytes. Members that are NULL or 0 are left out of the stored form. */
struct asb_event {
    uint64_t index;   /* set by the ledger */
    int64_t time;     /* set by the ledger: milliseconds since 1970 */
    const char *prev; /* set in reading: the leaf hash of the event before, in hex */
    enum asb_event_type type;
    /* A file (relative if in the workspace, else absolute), program, address or run id. */
    const char *target;
    struct asb_decision decision;
    const char *detail; /* a few words more, for people */

    /*
     * file.write: create, write, truncate, delete, mkdir, rmdir, rename, exchange, link, symlink,
     * mkfifo, bind, chmod, chown, times or xattr. For rename, exchange and link, the target is
     * the new name and `source` the old; when one is refused, the target is the name at fault.
     */
    const char *operation;
    const char *source; /* also, for command.start, the folder of the workspace that it starts in */

    int32_t jail;   /* which of the run's commands, from 1 */
    int32_t pid;    /* as the sandbox sees it */
    int32_t parent; /* process.start; 0 for the entry command */
    uint64_t born;  /* process.start: clock ticks since boot, which tell reused pids apart */

    const char *const *argv; /* command.start and process.exec; ends with NULL */
    const char *argv_sha256; /* set by the ledger if it cut argv short: the hash of the whole */

    /* What a decision was taken on. asb_enforce() sets these from the action. */
    const char *decided_as; /* the name that was decided on, if it is not the target */
    int32_t skipped; /* how many words of argv, past the first, were no arguments of that name */
    const char *const *aliases;
    const char *recalled;
    const char *method;
    const char *program; /* that made a connection */
    const char *program_sha256;
    const char *address;
    const char *protocol;
    const char *args_sha256; /* of a tool's arguments */
    int32_t toolchains; /* command.start: how many the layout had, as a command may add its own */
    int32_t revision;   /* of the policy: how many reloads it is from the run's own */

    /* Set by the ledger, if the run has them. */
    const char *principal;
    const char *agent; /* by its lineage; child.start and child.end may name the child's instead */
    const char *chain; /* the id of the grant's last link */

    bool imposed;  /* the enforcement point refused by itself, whatever the policy says */
    bool redacted; /* set by the ledger: it scrubbed or cut what the decision was taken on */

    uint64_t cause;                 /* the index of the event that this one follows from */
    const char *const *credentials; /* http.request: the names of those put in; ends with NULL */
    uint64_t sent_bytes;            /* net.close */
    uint64_t received_bytes;
    const char *approver; /* approval: the fingerprint of a key, or a user at the terminal */
    bool standing;        /* approval: by a token that may be used again */
    const char *root;     /* child.end: that of the child's receipt */
    const char *policy;   /* policy.reload: the merged policy, as JSON */
    const char *policy_hash;

    int exit_code; /* command.end, run.end and child.end; stored even if 0 */
    struct asb_stream_digest out;
    struct asb_stream_digest err;
    const char *workspace_hash; /* run.start and run.end */
    uint64_t lost;              /* set by the ledger: earlier events that it failed to record */
};

/* Such as "file.write"; NULL past the last type. */
const char *asb_event_type_name(enum asb_event_type type);

bool asb_event_is(const struct asb_event *event, enum asb_event_type type, const char *operation);

enum asb_event_type asb_event_type_of(enum asb_action_kind kind);

/* Whether events of this type record an action, and of which kind. */
bool asb_event_is_action(enum asb_event_type type, enum asb_action_kind *kind);

/* Whether the target is a file, and so is stored relative to the workspace if it lies there. */
bool asb_event_names_file(enum asb_event_type type);

/* Takes events in order; their strings last only for the call. A negative result stops it all. */
typedef int asb_event_visitor(void *context, const struct asb_event *event);

/* The words of `argv` after the program, as the decision saw them. Never NULL. */
const char *const *asb_event_arguments(const struct asb_event *event);
