#include "run/relay.h"

#include "base/cleanup.h"
#include "base/thread.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    CHUNK_BYTES = 64 << 10,
    PAUSE_MS = 10,
};

static void let_go(struct asb_relay *relay)
{
    if (relay->owns_to)
        asb_close(&relay->to);
    relay->to = -1;
}

static ssize_t write_unless_paused(struct asb_relay *relay, const char *bytes, size_t length)
{
    relay->flow->writers++;
    bool paused = relay->flow->paused;
    ssize_t size = paused ? 0 : write(relay->to, bytes, length);

    relay->flow->writers--;
    if (paused)
        poll(NULL, 0, PAUSE_MS);
    return size;
}

/* Returns false once nobody reads what we write. */
static bool deliver(struct asb_relay *relay, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length && relay->to >= 0 && !relay->abandoned;) {
        ssize_t size = write_unless_paused(relay, bytes + done, length - done);

        if (size >= 0) {
            asb_sha256_add(&relay->hash, bytes + done, (size_t)size);
            relay->bytes += (uint64_t)size;
            done += (size_t)size;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = relay->to, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            relay->failure = errno == EPIPE || relay->is_terminal ? 0 : -errno;
            let_go(relay);
        }
    }
    return relay->to >= 0 || relay->is_terminal;
}

static bool deliver_scrubbed(struct asb_relay *relay)
{
    relay->failure = relay->failure ? relay->failure : asb_buffer_status(&relay->scrubbed);
    bool open = relay->failure == 0 && deliver(relay, relay->scrubbed.data, relay->scrubbed.length);

    asb_buffer_truncate(&relay->scrubbed, 0);
    return open;
}

static bool pass(struct asb_relay *relay, const char *bytes, size_t length)
{
    uint64_t limit = relay->flow->limit;
    uint64_t before = atomic_fetch_add(&relay->flow->total, length);
    bool within = limit == 0 || before + length <= limit;

    if (!within)
        length = before < limit ? limit - before : 0;
    if (!relay->scrub)
        return deliver(relay, bytes, length) && within;
    asb_scrub_feed(relay->scrub, bytes, length, &relay->scrubbed);
    return deliver_scrubbed(relay) && within;
}

/* Returns whether to go on. */
static bool carry(struct asb_relay *relay, char *chunk)
{
    /* The second entry reports a reader that has gone, so the command learns of it at once. */
    struct pollfd ends[] = {{.fd = relay->from, .events = POLLIN},
                            {.fd = relay->is_terminal ? -1 : relay->to}};
    bool holding = relay->scrub && asb_scrub_holding(relay->scrub);
    int ready = poll(ends, ASB_COUNT(ends), holding ? ASB_SCRUB_IDLE_MS : -1);

    if (ready < 0)
        return errno == EINTR;
    if (ready == 0) {
        asb_scrub_idle(relay->scrub, &relay->scrubbed);
        return deliver_scrubbed(relay);
    }
    if (ends[1].revents)
        return false;
    ssize_t size = read(relay->from, chunk, CHUNK_BYTES);
    if (size > 0)
        return pass(relay, chunk, (size_t)size);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    if (relay->scrub) {
        asb_scrub_finish(relay->scrub, &relay->scrubbed);
        deliver_scrubbed(relay);
    }
    return false;
}

static void *run(void *context)
{
    struct asb_relay *relay = context;
    ASB_AUTO_FREE char *chunk = malloc(CHUNK_BYTES);

    relay->failure = chunk ? 0 : -ENOMEM;
    while (chunk && !relay->abandoned && carry(relay, chunk))
        continue;
    /* Past the limit the run is being stopped, and a closed pipe would only muddle the cause. */
    if (!asb_flow_is_over(relay->flow))
        asb_close(&relay->from);
    let_go(relay);
    relay->done = true;
    eventfd_write(relay->flow->wake, 1);
    return NULL;
}

int asb_relay_start(struct asb_relay *relay)
{
    asb_sha256_start(&relay->hash);
    if (relay->from < 0)
        return 0;
    int result = relay->flow->scrubber ? asb_scrub_open(relay->flow->scrubber, &relay->scrub) : 0;
    if (result == 0)
        result = asb_thread_start(&relay->thread, run, relay);
    relay->running = result == 0;
    return result;
}

bool asb_relay_is_busy(const struct asb_relay *relay)
{
    return relay->running && !relay->done;
}

void asb_relay_stop(struct asb_relay *relay)
{
    relay->abandoned = true;
    while (asb_relay_is_busy(relay)) {
        asb_thread_interrupt(relay->thread);
        usleep(100);
    }
    if (relay->running)
        pthread_join(relay->thread, NULL);
    relay->running = false;
}

void asb_relay_release(struct asb_relay *relay)
{
    asb_relay_stop(relay);
    asb_close(&relay->from);
    let_go(relay);
    asb_scrub_close(&relay->scrub);
    asb_buffer_release(&relay->scrubbed);
}
