/* The inner socket's requests. Everything in one is the sandbox's own claim. */
#include "run/child_order.h"
#include "run/control_authorize.h"
#include "run/run.h"

const struct asb_request_row *asb_inner_requests(void)
{
    static const struct asb_request_row requests[] = {
        {"authorize", asb_serve_authorize},
        {ASB_ORDER_REQUEST, asb_serve_exec_request},
        {ASB_TOOL_BEFORE, asb_serve_tool_before},
        {ASB_TOOL_AFTER, asb_serve_tool_after},
        {0},
    };

    return requests;
}
