// Sees to it that slow, silent and half-finished clients hold nothing for long. libmicrohttpd's own
// timeout counts only idle time, so a byte a second would pass it.
#pragma once

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

enum { MAX_CONNECTIONS = 4096, SLOW_SECONDS = 30, IDLE_SECONDS = 120 };

typedef enum {
    CONNECTION_IDLE,            // between requests
    CONNECTION_READING_HEADERS, // new, or within a request's headers
    CONNECTION_READING_BODY,    // a body
    CONNECTION_WAITING,         // for its job, which is no fault of the client's
    CONNECTION_SENDING,
} ConnectionState;

// One connection.
typedef struct Connection {
    TAILQ_ENTRY(Connection) link;
    struct ConnectionTable *table;
    int socket;
    ConnectionState state;
    uint64_t received;
    struct TransferSnapshot {
        double time;
        uint64_t bytes;
    } long_window, short_window; // where the two periods began over which its speed is judged
    bool is_stalled;

    // Optional. Gives up the memory of the body so far.
    void (*drop_body)(void *exchange);
    void *exchange;
} Connection;

typedef struct ConnectionTable {
    TAILQ_HEAD(, Connection) list; // the one that changed its state longest ago stands first
    size_t count;
    uv_timer_t timer; // runs only while there are connections
} ConnectionTable;

void connections_start(ConnectionTable *table, uv_loop_t *loop);
void connections_stop(ConnectionTable *table);

// With nearly MAX_CONNECTIONS open, a new one ends the one that has done nothing for the longest.
Connection *connection_open(ConnectionTable *table, int socket);
void connection_close(Connection *connection);
void connection_set_state(Connection *connection, ConnectionState state);

// When memory is short: takes it from the transfers that have stalled.
void connections_drop_stalled(ConnectionTable *table);

bool connections_have_other_uploads(const Connection *connection);

// Whether every connection is between requests.
bool connections_are_idle(const ConnectionTable *table);
