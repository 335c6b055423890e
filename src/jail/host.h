/* What a jail needs of the host besides Landlock and namespaces. Each check says what is wrong. */
#pragma once

#include "base/error.h"

/* Trapping calls, reading the caller's memory and holding it at exec. */
ASB_MUST_CHECK int asb_host_check_broker(struct asb_error *error);

/* /proc as this process sees it, with each process's children listed. */
ASB_MUST_CHECK int asb_host_check_proc(struct asb_error *error);

/* Asking the kernel who listens on a port, without which a run cannot reach its own servers. */
ASB_MUST_CHECK int asb_host_check_listeners(struct asb_error *error);

/* Whether the warden may inspect `child`, which it has just forked. */
ASB_MUST_CHECK int asb_host_check_access(int child, struct asb_error *error);
