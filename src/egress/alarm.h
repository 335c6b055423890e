/* How long the proxy waits for each thing. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

enum asb_wait {
    ASB_WAIT_NOTHING,
    ASB_WAIT_SILENCE,     /* for a client to speak, before the server is given its turn */
    ASB_WAIT_WEB_SILENCE, /* the same, on a port where servers do not speak first */
    ASB_WAIT_GUESS,       /* for enough bytes to tell a protocol */
    ASB_WAIT_STAGGER,     /* for one address, before the next is tried beside it */
    ASB_WAIT_LINGER,      /* for a client to take its last reply and go */
    ASB_WAIT_CONNECT,
    ASB_WAIT_HEAD, /* for a lookup, a handshake, or a head that has begun */
    ASB_WAIT_IDLE, /* between requests, within a body, or after a half-close */
    ASB_WAIT_REPLY,
};

struct asb_alarm {
    struct event *timer;
    struct event *wakeup;
    long patience;
    enum asb_wait wait;
    bool rang;
};

/* The alarm must stay at its address. It activates `wakeup` when it rings. */
bool asb_alarm_open(struct asb_alarm *alarm, struct event *wakeup, long patience);
void asb_alarm_close(struct asb_alarm *alarm);

/* Starts the clock, unless it is running for this wait already. Returns whether it has run out. */
bool asb_alarm_waited(struct asb_alarm *alarm, enum asb_wait wait);
void asb_alarm_clear(struct asb_alarm *alarm);

/* Bytes have moved, which restarts a limit on silence, but not one on the whole of something. */
void asb_alarm_progress(struct asb_alarm *alarm);
