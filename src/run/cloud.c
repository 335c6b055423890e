#include "run/cloud.h"

#include "base/clock.h"
#include "fleet/courier.h"
#include "fleet/webhook.h"
#include "run/authority.h"
#include "run/contact.h"
#include "run/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESTARTS_MAX = 3,
    ROUND_AGAIN_MS = 30000,
};

struct asb_cloud_route {
    struct asb_courier courier;
    struct asb_shipment shipment; /* this run's */
    struct asb_watch own;
    struct asb_watch backlog;
    int64_t round_started;
    unsigned restarts;
    bool sealed;
    struct asb_outcome outcome; /* the latest; ASB_FATE_PROGRESS until the last try has one */
};

/* A sub-agent's run leaves the backlog to those above it. */
static void start_round(const struct asb_run *run, struct asb_cloud_route *route)
{
    route->round_started = asb_clock_ms(CLOCK_MONOTONIC);
    if (!run->parent)
        asb_courier_start_round(&route->courier);
}

static void set_out(struct asb_run *run, struct asb_cloud_route *route)
{
    route->own.fd = route->courier.lanes[ASB_LANE_RUN];
    route->backlog.fd = route->courier.lanes[ASB_LANE_BACKLOG];
    if (route->outcome.fate == ASB_FATE_PROGRESS)
        asb_courier_hand(&route->courier, ASB_LANE_RUN, &route->shipment, !route->sealed);
    start_round(run, route);
}

static void revive(struct asb_run *run, struct asb_cloud_route *route)
{
    struct asb_error reason = {"its courier keeps ending"};

    asb_watch_defer(&route->own);
    asb_watch_defer(&route->backlog);
    asb_courier_stop(&route->courier);
    if (route->restarts++ < RESTARTS_MAX && asb_courier_start(&route->courier, &reason) == 0) {
        set_out(run, route);
    } else {
        route->own.fd = route->backlog.fd = -1;
        if (route->outcome.fate == ASB_FATE_PROGRESS)
            route->outcome = (struct asb_outcome){ASB_FATE_DELAYED, .reason = reason};
    }
    if (route->courier.to.kind == ASB_RECIPIENT_SERVER)
        asb_contact_resume(run);
}

static void on_outcome(struct asb_run *run, void *owner)
{
    struct asb_cloud_route *route = owner;
    struct asb_outcome outcome;

    if (asb_courier_hear(&route->courier, ASB_LANE_RUN, &route->shipment, &outcome) < 0 ||
        (!route->sealed && outcome.fate != ASB_FATE_PROGRESS)) {
        revive(run, route);
        return;
    }
    bool is_due = outcome.fate == ASB_FATE_PROGRESS &&
                  asb_clock_ms(CLOCK_MONOTONIC) > route->round_started + ROUND_AGAIN_MS;

    route->outcome = outcome;
    /* The recipient is back. */
    if (route->courier.stalled && (is_due || outcome.fate == ASB_FATE_DELIVERED))
        start_round(run, route);
}

static void on_backlog(struct asb_run *run, void *owner)
{
    struct asb_cloud_route *route = owner;

    if (asb_courier_serve_round(&route->courier) < 0)
        revive(run, route);
}

static int add_route(struct asb_run *run, const struct asb_recipient *to, const char *server_key,
                     struct asb_error *error)
{
    struct asb_cloud *cloud = &run->cloud;

    if (!cloud->routes && !(cloud->routes = calloc(1 + ASB_WEBHOOKS_MAX, sizeof *cloud->routes)))
        return asb_fail_system(error, ENOMEM, "cannot start the courier");
    struct asb_cloud_route *route = &cloud->routes[cloud->count++];
    int result =
        asb_courier_open(&route->courier, &run->context, &run->state, to, server_key, error);

    route->own = (struct asb_watch){-1, 0, on_outcome, route};
    route->backlog = (struct asb_watch){-1, 0, on_backlog, route};
    if (result < 0)
        return result;
    if (asb_watch_add(&run->watches, &route->own) < 0 ||
        asb_watch_add(&run->watches, &route->backlog) < 0)
        return asb_fail_system(error, ENOMEM, "cannot start the courier");
    return to->kind == ASB_RECIPIENT_SERVER ? asb_contact_open(run, &route->courier, error) : 0;
}

static int add_server(struct asb_run *run, const struct asb_cloud_request *request,
                      struct asb_error *error)
{
    const char *key = asb_cloud_given(request->server_key);
    struct asb_recipient to;

    if (asb_recipient_set(&to, ASB_RECIPIENT_SERVER, request->endpoint, request->api_key, error))
        return asb_fail_within(error, -EINVAL, "the cloud endpoint");
    if (key && asb_authority_guard_pair(&run->survey.layout, key) < 0)
        return asb_fail_system(error, ENOMEM, "cannot prepare the run");
    return add_route(run, &to, key, error);
}

static int add_webhook(struct asb_run *run, const struct asb_cloud_request *request,
                       const char *url, struct asb_error *error)
{
    struct asb_recipient to;
    size_t webhooks = 0;

    if (asb_webhook_recipient(&run->state, url, asb_cloud_given(request->webhook_secret),
                              request->webhook_level, &to, error) < 0)
        return asb_fail_within(error, -EINVAL, "the webhook");
    for (size_t i = 0; i < run->cloud.count; i++) {
        const struct asb_recipient *other = &run->cloud.routes[i].courier.to;

        if (asb_recipient_equal(other, &to))
            return 0;
        webhooks += other->kind == ASB_RECIPIENT_WEBHOOK;
    }
    if (webhooks == ASB_WEBHOOKS_MAX)
        return asb_fail(error, EINVAL, "a run may have %d webhooks", ASB_WEBHOOKS_MAX);
    return add_route(run, &to, NULL, error);
}

int asb_cloud_open(struct asb_run *run, const struct asb_cloud_request *request,
                   struct asb_error *error)
{
    const struct asb_limit *offline = &run->policy->max_offline;
    const struct asb_list *webhooks = request ? request->webhooks : NULL;
    int result =
        request && asb_cloud_given(request->endpoint) ? add_server(run, request, error) : 0;

    for (size_t i = 0; result == 0 && webhooks && i < webhooks->count; i++)
        if (asb_cloud_given(webhooks->items[i]))
            result = add_webhook(run, request, webhooks->items[i], error);
    if (result == 0 && request && asb_cloud_given(request->standing_webhook))
        result = add_webhook(run, request, request->standing_webhook, error);
    for (size_t i = 0; result == 0 && !request && i < run->parent->cloud.count; i++)
        result = add_route(run, &run->parent->cloud.routes[i].courier.to, NULL, error);
    if (result == 0 && offline->value > 0 && !run->cloud.contact)
        return asb_fail_at(error, offline->origin,
                           "%s needs a fleet's server to be in contact with; give --cloud-endpoint",
                           offline->key);
    return result;
}

int asb_cloud_begin(struct asb_run *run, struct asb_error *error)
{
    struct asb_cloud *cloud = &run->cloud;

    /* By now the sandbox may have had its hands on the repository. */
    if (run->parent)
        stpcpy(cloud->repository, run->parent->cloud.repository);
    else if (cloud->count > 0)
        asb_repository_name(run->place.workspace, run->place.home, cloud->repository);
    for (size_t i = 0; i < cloud->count; i++) {
        struct asb_cloud_route *route = &cloud->routes[i];
        struct asb_label label = {route->courier.to};

        stpcpy(label.run, run->id);
        stpcpy(label.repository, cloud->repository);
        if (asb_shipment_make(route->courier.spool, run->folder, &label, &route->shipment, error) <
            0)
            return -EIO;
        set_out(run, route);
    }
    return 0;
}

static bool is_busy(const struct asb_run *run)
{
    for (size_t i = 0; i < run->cloud.count; i++) {
        const struct asb_cloud_route *route = &run->cloud.routes[i];
        enum asb_fate fate = route->outcome.fate;

        if (route->shipment.held && (fate == ASB_FATE_PROGRESS ||
                                     (fate != ASB_FATE_DELAYED && route->courier.shipment.held)))
            return true;
    }
    return false;
}

static int keep(struct asb_cloud_route *route, struct asb_list *notices)
{
    const struct asb_courier *courier = &route->courier;
    struct asb_outcome *outcome = &route->outcome;
    bool refused = outcome->fate == ASB_FATE_REFUSED;
    int result = asb_shipment_keep(courier->spool, &route->shipment, refused);
    size_t dropped = asb_spool_trim(courier->state, courier->spool);

    if (outcome->fate == ASB_FATE_PROGRESS)
        asb_fail(&outcome->reason, 0, "%s took too long", courier->to.site);
    if (result < 0)
        asb_fail_system(&outcome->reason, result, "the spool may not be on disk");
    result = asb_list_format(notices, "%s spooled, for %s'agent-sandbox sync' to deliver: %s",
                             courier->to.kind == ASB_RECIPIENT_SERVER ? "the receipt is"
                                                                      : "a webhook's alerts are",
                             refused ? "" : "the next run or ", outcome->reason.message);
    if (result < 0 || dropped == 0)
        return result;
    return asb_list_format(notices, "the spool for %s is full, so its %zu oldest will not be sent",
                           courier->to.site, dropped);
}

static int settle(struct asb_cloud_route *route, struct asb_list *notices)
{
    const struct asb_courier *courier = &route->courier;

    if (route->outcome.fate != ASB_FATE_DELIVERED)
        return route->shipment.held ? keep(route, notices) : 0;
    asb_shipment_remove(courier->spool, &route->shipment);
    if (courier->kept == 0)
        return 0;
    return asb_list_format(notices, "%zu earlier left in the spool; see 'agent-sandbox sync': %s",
                           courier->kept, courier->trouble.message);
}

void asb_cloud_finish(struct asb_run *run)
{
    struct asb_cloud *cloud = &run->cloud;
    struct asb_watches watches = {0};
    int patience = 0;

    for (size_t i = 0; i < cloud->count; i++) {
        struct asb_cloud_route *route = &cloud->routes[i];

        if (!route->shipment.held || route->own.fd < 0 ||
            asb_watch_add(&watches, &route->own) < 0 ||
            asb_watch_add(&watches, &route->backlog) < 0)
            continue;
        int own = asb_courier_patience(&route->courier, &route->shipment);

        patience = own > patience ? own : patience;
        route->sealed = true;
        asb_courier_hand(&route->courier, ASB_LANE_RUN, &route->shipment, false);
    }
    asb_watches_await(&watches, run, is_busy, patience);
    for (size_t i = 0; i < cloud->count; i++) {
        struct asb_cloud_route *route = &cloud->routes[i];

        asb_courier_stop(&route->courier);
        route->own.fd = route->backlog.fd = -1;
        /* Only a line for the user is lost. */
        if (settle(route, &cloud->notices) < 0)
            continue;
    }
}

void asb_cloud_release(struct asb_run *run)
{
    struct asb_cloud *cloud = &run->cloud;

    asb_contact_close(run);
    for (size_t i = 0; i < cloud->count; i++) {
        struct asb_cloud_route *route = &cloud->routes[i];

        asb_watch_remove(&run->watches, &route->own);
        asb_watch_remove(&run->watches, &route->backlog);
        asb_shipment_release(&route->shipment);
        asb_courier_close(&route->courier);
    }
    free(cloud->routes);
    asb_list_release(&cloud->notices);
    *cloud = (struct asb_cloud){0};
}
