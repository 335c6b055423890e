#include "base/helper.h"
#include "egress/confine.h"
#include "egress/proxy.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static void tune_process(void)
{
    struct rlimit files;

    signal(SIGPIPE, SIG_IGN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Queues come and go with every read; the heap should not shrink and grow with them. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    mallopt(M_ARENA_MAX, 1);
}

static struct event_base *open_loop(void)
{
    struct event_config *config = event_config_new();
    struct event_base *base = NULL;

    if (!config)
        return NULL;
    if (event_config_require_features(config, EV_FEATURE_ET) == 0)
        base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int start(struct asb_proxy *proxy, struct asb_error *error)
{
    ASB_AUTO(asb_list_release) struct asb_list files = {0};

    tune_process();
    proxy->patience = strtol(getenv(ASB_PATIENCE_VARIABLE) ?: "0", NULL, 10);
    proxy->connections.value_size = sizeof(struct asb_connection *);
    proxy->base = open_loop();
    if (!proxy->base || asb_channel_open(&proxy->channel, proxy->base, ASB_HELPER_CHANNEL) < 0 ||
        asb_trust_open(&proxy->trust, &files) < 0 || asb_resolver_prepare(&files) < 0)
        return asb_fail_system(error, errno, "the proxy cannot start");
    /* The system's settings for OpenSSL, and any module that they name, can only be read now. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL))
        return asb_fail(error, EIO, "the proxy cannot load OpenSSL's configuration");

    int result = asb_confine_access(&files, error);

    if (result < 0)
        return result;
    proxy->resolver = asb_resolver_start(proxy->base);
    if (!proxy->resolver)
        return asb_fail(error, EAGAIN, "the proxy cannot start its threads");
    return asb_confine_calls(error);
}

static int serve(struct asb_proxy *proxy, struct asb_error *error)
{
    struct event *errands =
        event_new(proxy->base, ASB_HELPER_CHANNEL, EV_READ | EV_PERSIST, asb_proxy_serve, proxy);

    if (!errands || event_add(errands, NULL) < 0 || event_base_dispatch(proxy->base) < 0)
        return asb_fail_system(error, errno, "the proxy cannot wait for events");
    return 0;
}

int main(void)
{
    struct asb_proxy proxy = {0};
    struct asb_error error;
    int result = start(&proxy, &error) ?: serve(&proxy, &error);

    if (result < 0 &&
        asb_errand_send(ASB_HELPER_CHANNEL,
                        &(struct asb_errand){ASB_ERRAND_FAILED, .text = error.message}, NULL, 0,
                        MSG_DONTWAIT) < 0)
        _exit(2);
    /* Not exit(): a lookup may be under way, and a sanitizer's last checks need what was given up.
     */
    _exit(result < 0);
}
