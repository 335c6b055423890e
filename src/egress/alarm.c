#include "egress/alarm.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND
};

static const struct {
    long milliseconds;
    bool since_progress;
} limits[] = {
    [ASB_WAIT_SILENCE] = {50},
    [ASB_WAIT_WEB_SILENCE] = {2 * SECOND},
    [ASB_WAIT_GUESS] = {500},
    [ASB_WAIT_STAGGER] = {250},
    [ASB_WAIT_LINGER] = {5 * SECOND},
    [ASB_WAIT_CONNECT] = {15 * SECOND},
    [ASB_WAIT_HEAD] = {30 * SECOND},
    [ASB_WAIT_IDLE] = {5 * MINUTE, true},
    /* A model may think for ten minutes before it sends a byte. */
    [ASB_WAIT_REPLY] = {30 * MINUTE, true},
};

static void ring(evutil_socket_t fd, short events, void *context)
{
    struct asb_alarm *alarm = context;

    (void)fd;
    (void)events;
    alarm->rang = true;
    event_active(alarm->wakeup, EV_TIMEOUT, 0);
}

bool asb_alarm_open(struct asb_alarm *alarm, struct event *wakeup, long patience)
{
    *alarm = (struct asb_alarm){evtimer_new(event_get_base(wakeup), ring, alarm), wakeup, patience};
    return alarm->timer != NULL;
}

void asb_alarm_close(struct asb_alarm *alarm)
{
    if (alarm->timer)
        event_free(alarm->timer);
    alarm->timer = NULL;
}

bool asb_alarm_waited(struct asb_alarm *alarm, enum asb_wait wait)
{
    long limit = limits[wait].milliseconds;

    if (alarm->wait == wait)
        return alarm->rang;
    if (alarm->patience > 0 && alarm->patience < limit)
        limit = alarm->patience;
    alarm->wait = wait;
    alarm->rang =
        evtimer_add(alarm->timer, (&(struct timeval){limit / SECOND, limit % SECOND * 1000})) < 0;
    return alarm->rang;
}

void asb_alarm_clear(struct asb_alarm *alarm)
{
    if (alarm->wait != ASB_WAIT_NOTHING)
        evtimer_del(alarm->timer);
    alarm->wait = ASB_WAIT_NOTHING;
    alarm->rang = false;
}

void asb_alarm_progress(struct asb_alarm *alarm)
{
    if (limits[alarm->wait].since_progress)
        asb_alarm_clear(alarm);
}
