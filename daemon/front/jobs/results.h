// The finished asynchronous jobs. Each is kept for an hour, unless its room is needed sooner.
#pragma once

#include "daemon/front/jobs/job.h"

typedef struct {
    pthread_mutex_t mutex;          // since any thread that is short of memory may drop some
    TAILQ_HEAD(Finished, Job) jobs; // the oldest first
    size_t count, most, bytes;
    ArrayStore *store; // whose limit they share
    uv_timer_t expiry;
} ResultStore;

void results_start(ResultStore *results, uv_loop_t *loop, Arena *arena, ArrayStore *store);
void results_stop(ResultStore *results);

// Keeps the job's answer or its error, but none of its other memory.
void results_add(ResultStore *results, Job *job);

// Drops the oldest until they and the kept arrays are within the store's limit.
void results_trim(ResultStore *results);

// Returns a job for the caller to release; or NULL.
Job *results_find(ResultStore *results, const Caller *caller, const char *name);
void results_forget(ResultStore *results, Job *job);

// Stops, and is false, as soon as `visit` is.
bool results_visit(ResultStore *results, bool (*visit)(Job *job, void *context), void *context);
