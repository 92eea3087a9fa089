// Sees to it that slow, silent and half-finished clients hold nothing for long. libmicrohttpd's own
// timeout counts only idle time, so a byte a second would pass it.
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

enum { MAX_CONNECTIONS = 4096, SLOW_SECONDS = 30, IDLE_SECONDS = 120 };

typedef enum {
    LINK_IDLE,      // between requests
    LINK_GREETING,  // new, or within a request's headers
    LINK_RECEIVING, // a body
    LINK_WAITING,   // for its job, which is no fault of the client's
    LINK_SENDING,
} LinkState;

// One connection.
typedef struct Link {
    TAILQ_ENTRY(Link) link;
    struct Pace *pace;
    int socket;
    LinkState state;
    uint64_t received;
    struct Mark {
        double time;
        uint64_t bytes;
    } long_ago, lately; // where the two periods began over which its speed is judged
    bool is_stalled;

    // Optional. Gives up the memory of the body so far.
    void (*drop_body)(void *exchange);
    void *exchange;
} Link;

typedef struct Pace {
    TAILQ_HEAD(, Link) links; // the one that changed its state longest ago stands first
    size_t count;
    uv_timer_t timer; // runs only while there are connections
} Pace;

void pace_start(Pace *pace, uv_loop_t *loop);
void pace_stop(Pace *pace);

// With nearly MAX_CONNECTIONS open, a new one ends the one that has done nothing for the longest.
Link *link_open(Pace *pace, int socket);
void link_close(Link *link);
void link_enter(Link *link, LinkState state);

// When memory is short: takes it from the transfers that have stalled.
void pace_shed(Pace *pace);

bool pace_has_other_uploads(const Link *link);

// Whether every connection is between requests.
bool pace_is_quiet(const Pace *pace);
