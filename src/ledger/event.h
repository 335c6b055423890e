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
};

#define ASB_EVENT_TYPE_COUNT (ASB_EVENT_LIMIT + 1)

/* The `detail` of a refused read that did not fail. */
#define ASB_DETAIL_STAND_IN "a harmless stand-in was served"

struct asb_stream_digest {
    const char *sha256; /* hex */
    uint64_t bytes;
};

/* Strings are raw bytes. Members that are NULL or 0 are left out of the stored form. */
struct asb_event {
    uint64_t index; /* set by the ledger */
    int64_t time;   /* set by the ledger: milliseconds since 1970 */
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

    int exit_code; /* command.end and run.end; stored even if 0 */
    struct asb_stream_digest out;
    struct asb_stream_digest err;
    const char *workspace_hash; /* run.start and run.end */
    uint64_t lost;              /* set by the ledger: earlier events that it failed to record */
};

/* Such as "file.write"; NULL past the last type. */
const char *asb_event_type_name(enum asb_event_type type);

/* Takes events in order; their strings last only for the call. A negative result stops it all. */
typedef int asb_event_visitor(void *context, const struct asb_event *event);
