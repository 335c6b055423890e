#include "cli/verbs.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/cloud_options.h"
#include "fleet/courier.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

enum {
    ENDPOINT,
    API_KEY,
    SERVER_KEY,
    JSON,
    PATIENCE_MS = 30000,
};

static const struct asb_option options[] = {
    ASB_CLOUD_OPTIONS(ENDPOINT),
    [JSON] = {"json", NULL, "print the outcome as JSON"},
    {0},
};

struct errand {
    struct asb_state state;
    struct asb_recipient server; /* the one that the keys are for; else it has no URL */
    const char *server_key;
    bool json;
    struct asb_buffer out;
    size_t recipients;
    size_t kept;
};

static void release_errand(struct errand *errand)
{
    asb_state_release(&errand->state);
    asb_buffer_release(&errand->out);
}

static void describe(struct errand *errand, const struct asb_courier *courier)
{
    const char *kind = courier->to.kind == ASB_RECIPIENT_SERVER ? "server" : "webhook";
    struct asb_buffer *out = &errand->out;

    if (errand->json) {
        asb_json_raw(out, NULL, "{");
        asb_json_text(out, "kind", kind);
        asb_json_text(out, "site", courier->to.site);
        asb_json_integer(out, "delivered", (int64_t)courier->delivered);
        asb_json_integer(out, "kept", (int64_t)courier->kept);
        asb_json_integer(out, "busy", (int64_t)courier->busy);
        asb_json_text(out, "reason", courier->kept ? courier->trouble.message : NULL);
        asb_buffer_add_byte(out, '}');
        return;
    }
    asb_buffer_format(out, "%s %s: %zu delivered", kind, courier->to.site, courier->delivered);
    if (courier->busy > 0)
        asb_buffer_format(out, ", %zu still running or on the way", courier->busy);
    if (courier->kept > 0) {
        asb_buffer_format(out, ", %zu kept: ", courier->kept);
        asb_text_printable(out, courier->trouble.message);
    }
    asb_buffer_add_byte(out, '\n');
}

static void deliver(void *context, const struct asb_recipient *to)
{
    ASB_AUTO(asb_courier_close) struct asb_courier courier;
    struct errand *errand = context;
    bool named = asb_recipient_equal(to, &errand->server);
    struct asb_error error;
    int result = asb_courier_open(&courier, NULL, &errand->state, named ? &errand->server : to,
                                  named ? errand->server_key : NULL, &error);

    courier.insistent = true;
    courier.patience_ms = PATIENCE_MS;
    if (result == 0)
        asb_courier_start_round(&courier);
    while (result == 0 && courier.shipment.held)
        if (poll(&(struct pollfd){courier.lanes[ASB_LANE_BACKLOG], POLLIN}, 1, -1) > 0 &&
            asb_courier_serve_round(&courier) < 0)
            result = asb_fail(&error, EPIPE, "the courier has ended");
    if (result < 0) {
        courier.kept += 1 + courier.backlog.count - courier.next;
        courier.trouble = error;
    }
    describe(errand, &courier);
    errand->recipients++;
    errand->kept += courier.kept;
}

static int run(const struct asb_arguments *arguments)
{
    ASB_AUTO(release_errand)
    struct errand errand = {.state.fd = -1, .json = arguments->options[JSON]};
    ASB_AUTO(asb_list_release) struct asb_list storage = {0};
    struct asb_cloud_request request = asb_cli_cloud_request(arguments, ENDPOINT);
    struct asb_error error;

    if (asb_cloud_request_complete(&request, &storage, &error) < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (!request.endpoint && (arguments->options[API_KEY] || arguments->options[SERVER_KEY])) {
        asb_cli_say("a key goes only to its own server; name that with --cloud-endpoint");
        return ASB_EXIT_USAGE;
    }
    if (request.endpoint && asb_recipient_set(&errand.server, ASB_RECIPIENT_SERVER,
                                              request.endpoint, request.api_key, &error) < 0) {
        asb_fail_within(&error, 0, "the cloud endpoint");
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    }
    errand.server_key = asb_cloud_given(request.server_key);
    asb_buffer_add_text(&errand.out, errand.json ? "{\"recipients\":[" : "");
    int nameless = asb_state_open(&errand.state, &error)
                       ?: asb_spool_each(&errand.state, deliver, &errand, &error);

    if (nameless < 0)
        return asb_cli_fail(&error, ASB_EXIT_USAGE);
    if (nameless > 0)
        asb_cli_say("%d kept in %s/" ASB_STATE_VERSION
                    "/spool, with labels that are damaged or of a later version",
                    nameless, errand.state.path);
    errand.kept += (size_t)nameless;
    asb_buffer_add_text(&errand.out, errand.json ? "]}\n"
                                     : errand.recipients + errand.kept == 0
                                         ? "Nothing is spooled.\n"
                                         : "");
    return asb_cli_print(&errand.out, errand.kept > 0 ? ASB_EXIT_REFUSED : ASB_EXIT_OK);
}

const struct asb_verb asb_verb_sync = {
    .name = "sync",
    .summary = "deliver spooled receipts and alerts",
    .options = options,
    .run = run,
};
