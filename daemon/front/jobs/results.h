// The finished asynchronous jobs. Each is kept for an hour, unless its room is needed sooner.
#pragma once

#include "daemon/front/jobs/job.h"

typedef struct {
    pthread_mutex_t mutex;          // since any thread that is short of memory may drop some
    TAILQ_HEAD(Finished, Job) jobs; // the oldest first
    size_t count, most, bytes;
    Store *store; // whose limit they share
    uv_timer_t expiry;
} Results;

void results_start(Results *results, uv_loop_t *loop, Arena *arena, Store *store);
void results_stop(Results *results);

// Keeps the job's answer or its error, but none of its other memory.
void results_add(Results *results, Job *job);

// Drops the oldest until they and the kept arrays are within the store's limit.
void results_trim(Results *results);

// Returns a job for the caller to release; or NULL.
Job *results_find(Results *results, const Caller *caller, const char *name);
void results_forget(Results *results, Job *job);

// Stops, and is false, as soon as `visit` is.
bool results_visit(Results *results, bool (*visit)(Job *job, void *context), void *context);
