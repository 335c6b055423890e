#include "report/traffic.h"

#include "base/text.h"
#include "report/wording.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 300,
};

/* HOST:PORT for a URL, which leaves out its scheme's usual port. */
static void name_host(const struct asb_event *event, char name[NAME_BYTES])
{
    const char *start = event->type == ASB_EVENT_HTTP_REQUEST ? strstr(event->target, "://") : NULL;

    snprintf(name, NAME_BYTES, "%s", start ? start + 3 : event->target);
    if (!start)
        return;
    size_t length = strcspn(name, "/");
    name[length] = '\0';
    if (!strchr(name, ':') || asb_text_ends(name, "]"))
        snprintf(name + length, NAME_BYTES - length, ":%d",
                 asb_text_starts(event->target, "https:") ? 443 : 80);
}

static struct asb_host_use *find(const struct asb_traffic *traffic, const char *name)
{
    for (size_t i = 0; i < traffic->count; i++)
        if (strcmp(traffic->hosts[i].name, name) == 0)
            return &traffic->hosts[i];
    return NULL;
}

static int add_host(struct asb_traffic *traffic, const char *name)
{
    if (traffic->count == ASB_TRAFFIC_MAX_HOSTS) {
        traffic->overflowed = true;
        return 0;
    }
    if (asb_array_grow(&traffic->hosts, traffic->count, sizeof *traffic->hosts) < 0 ||
        !(traffic->hosts[traffic->count].name = strdup(name)))
        return -ENOMEM;
    traffic->count++;
    return 0;
}

static bool counts(const struct asb_event *event)
{
    return asb_decision_permits(&event->decision) &&
           !(event->decision.facts & (ASB_FACT_AGAIN | ASB_FACT_CLAIMED | ASB_FACT_OWN));
}

static void tally(struct asb_network_use *use, const struct asb_event *event)
{
    use->connections += event->type == ASB_EVENT_NET_CONNECT && counts(event);
    use->requests += event->type == ASB_EVENT_HTTP_REQUEST && counts(event);
    use->sent_bytes += event->sent_bytes;
    use->received_bytes += event->received_bytes;
}

int asb_traffic_add(struct asb_traffic *traffic, const struct asb_event *event)
{
    char name[NAME_BYTES];

    if (event->type != ASB_EVENT_NET_CONNECT && event->type != ASB_EVENT_HTTP_REQUEST &&
        event->type != ASB_EVENT_NET_CLOSE && event->type != ASB_EVENT_NET_NOTICE)
        return 0;
    name_host(event, name);
    if (event->type == ASB_EVENT_NET_CONNECT && counts(event) && !find(traffic, name) &&
        add_host(traffic, name) < 0)
        return -ENOMEM;

    struct asb_host_use *host = find(traffic, name);
    if (host || traffic->overflowed)
        tally(&traffic->all, event);
    if (!host)
        return 0;
    tally(&host->use, event);
    if (event->address && asb_decision_permits(&event->decision))
        host->address_allowed = true;
    else if (event->address)
        host->address_refused = true;
    if (asb_event_is(event, ASB_EVENT_NET_NOTICE, "unreachable")) {
        host->failures++;
        host->failed_connections += event->cause != host->last_failed;
        host->last_failed = event->cause;
    }
    return 0;
}

bool asb_host_was_reached(const struct asb_host_use *host)
{
    return (host->address_allowed || !host->address_refused) &&
           (host->failed_connections < host->use.connections ||
            host->failures < host->use.requests);
}

struct asb_network_use asb_traffic_total(const struct asb_traffic *traffic)
{
    struct asb_network_use total = traffic->all;

    for (size_t i = 0; i < traffic->count; i++) {
        const struct asb_network_use *use = &traffic->hosts[i].use;

        if (asb_host_was_reached(&traffic->hosts[i]))
            continue;
        total.connections -= use->connections;
        total.requests -= use->requests;
        total.sent_bytes -= use->sent_bytes;
        total.received_bytes -= use->received_bytes;
    }
    return total;
}

void asb_traffic_describe(struct asb_buffer *out, const struct asb_network_use *use)
{
    asb_wording_count(out, use->connections, "connection", "connections");
    if (use->requests > 0) {
        asb_buffer_add_text(out, ", ");
        asb_wording_count(out, use->requests, "request", "requests");
    }
    if (use->sent_bytes == 0 && use->received_bytes == 0)
        return;
    asb_buffer_add_text(out, ", ");
    asb_wording_size(out, use->sent_bytes);
    asb_buffer_add_text(out, " out, ");
    asb_wording_size(out, use->received_bytes);
    asb_buffer_add_text(out, " in");
}

void asb_traffic_release(struct asb_traffic *traffic)
{
    for (size_t i = 0; i < traffic->count; i++)
        free(traffic->hosts[i].name);
    free(traffic->hosts);
    *traffic = (struct asb_traffic){0};
}
