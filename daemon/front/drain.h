// The time from SIGTERM until the daemon may end, in which accepted jobs finish and are fetched.
#pragma once

#include "daemon/front/http/http.h"

typedef struct {
    Server *server;
    void (*on_end)(void *owner);
    void *owner;
    uv_timer_t timer;
    double start, deadline;
    double last_work; // when there was last a job or an answer to wait for
} Drain;

// Its fields down to `owner` must be set. It must outlast the loop.
void drain_prepare(Drain *drain);

// A second call does not wait for the jobs.
void drain_begin(Drain *drain);
void drain_close(Drain *drain);
