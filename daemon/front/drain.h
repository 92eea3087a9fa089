// The time from SIGTERM until the daemon may end, in which accepted jobs finish and are fetched.
#pragma once

#include "daemon/front/http/server.h"

typedef struct {
    HttpServer *server;
    void (*on_end)(void *owner);
    void *owner;
    uv_timer_t timer;
    double start, deadline;
    double last_work; // when there was last a job or an answer to wait for
} ShutdownDrain;

// Its fields down to `owner` must be set. It must outlast the loop.
void drain_prepare(ShutdownDrain *drain);

// A second call does not wait for the jobs.
void drain_begin(ShutdownDrain *drain);
void drain_close(ShutdownDrain *drain);
