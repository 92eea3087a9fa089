// libmicrohttpd on the event loop. A connection is suspended while its job runs.
#pragma once

#include <microhttpd.h>

#include "daemon/front/http/connections.h"
#include "daemon/front/http/listen.h"
#include "daemon/front/scheduler/scheduler.h"
#include "daemon/front/settings/tls.h"

typedef struct HttpServer HttpServer;

typedef struct {
    HttpServer *server;
    ListeningSocket socket;
    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle;
} HttpListener;

struct HttpServer {
    uv_loop_t *loop;
    Scheduler *scheduler;
    TokenTable *tokens;
    const TlsCredentials *tls;
    ConnectionTable connections;
    HttpListener listeners[MAX_REPEATS];
    size_t listener_count;
    size_t suspended;  // connections
    size_t unanswered; // jobs whose body has come, and whose answer has not all gone
};

// Its fields down to `tls` must be set. On failure too, server_stop closes what was opened.
bool server_start(HttpServer *server, Error *error);

// From then on new connections wait until server_accept takes them.
void server_quiesce(HttpServer *server);
void server_accept(HttpServer *server, bool from_inherited_too);

// No connection may be suspended. The server must outlast the loop.
void server_stop(HttpServer *server);

// Has libmicrohttpd look at the listener's connections in this turn of the loop or the next.
void listener_wake(HttpListener *listener);

// NULL if memory was short when it came.
Connection *connection_of(struct MHD_Connection *mhd);
