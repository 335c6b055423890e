/* The handlers of table.c. Each comment gives the operands. */
#pragma once

#include "broker/call.h"

/* In place of a path: the call is on the descriptor itself, as fchmod(2) is. */
#define ASB_NO_PATH (-1)

asb_handler asb_serve_open;       /* folder, path, flags, mode */
asb_handler asb_serve_memfd;      /* name, flags */
asb_handler asb_serve_mkdir;      /* folder, path, mode */
asb_handler asb_serve_mknod;      /* folder, path, mode */
asb_handler asb_serve_symlink;    /* folder, path, contents */
asb_handler asb_serve_unlink;     /* folder, path, flags */
asb_handler asb_serve_link;       /* folder, path, new folder, new path, flags */
asb_handler asb_serve_rename;     /* the same */
asb_handler asb_serve_truncate;   /* folder, path, flags, length */
asb_handler asb_serve_chmod;      /* folder, path, flags, mode */
asb_handler asb_serve_chown;      /* folder, path, flags, user, group */
asb_handler asb_serve_times;      /* folder, path, flags, times, asb_times_form */
asb_handler asb_serve_setxattr;   /* folder, path, flags, name, value, size, its own flags */
asb_handler asb_serve_setxattrat; /* folder, path, flags, name, those three in memory, their size */
asb_handler asb_serve_removexattr; /* folder, path, flags, name */
asb_handler asb_serve_exec;        /* folder, path, argv, flags */

/* These take the call's own arguments. */
asb_handler asb_serve_socket;
asb_handler asb_serve_socketpair;
asb_handler asb_serve_bind;
asb_handler asb_serve_listen;
asb_handler asb_serve_connect;
asb_handler asb_serve_sendto;
asb_handler asb_serve_setsockopt;
asb_handler asb_serve_kill;
asb_handler asb_serve_pidfd_signal;
asb_handler asb_serve_priority;
asb_handler asb_serve_fcntl;
asb_handler asb_serve_ioctl;
asb_handler asb_serve_fallocate;
asb_handler asb_serve_splice;

asb_handler asb_serve_on_process; /* a process or thread that the call acts on */
asb_handler asb_serve_new_group;  /* process, group */
asb_handler asb_serve_ipc_get;    /* asb_claim_kind, key, size, flags */
asb_handler asb_serve_ipc_use;    /* asb_claim_kind, id, command */
asb_handler asb_serve_refused;    /* errno, facts */

enum asb_times_form {
    ASB_TIMES_SECONDS,
    ASB_TIMES_MICROSECONDS,
    ASB_TIMES_NANOSECONDS,
};

struct seccomp_notif;

/* Finds the call's handler, and answers with what that returns. */
void asb_dispatch(struct asb_broker *broker, const struct seccomp_notif *notification);
