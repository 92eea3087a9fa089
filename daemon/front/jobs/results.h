// The results of finished asynchronous jobs, which wait here until clients fetch them. A result is
// kept for an hour, unless its memory is needed sooner.
#pragma once

#include <uv.h>

#include "daemon/front/jobs/job.h"

typedef struct StoredResult {
    TAILQ_ENTRY(StoredResult) link;
    Job *job; // the job whose result is stored, which is in a final state
    double expires_at;
} StoredResult;

typedef struct {
    // Stored job results need a mutex because any thread that is short of shared memory may drop
    // them.
    pthread_mutex_t mutex;
    TAILQ_HEAD(StoredResults, StoredResult) list; // the stored job results, the oldest first
    size_t count, max_count, bytes;
    ArrayStore *store; // job results and kept arrays share the array store's limit on bytes
    uv_timer_t expiry;
} ResultStore;

void results_start(ResultStore *results, uv_loop_t *loop, SharedMemoryArena *arena,
                   ArrayStore *store);
void results_stop(ResultStore *results);

// Keeps the job's answer or error, but none of its other memory. Takes over `entry`, which the
// caller allocated with malloc before accepting the job, so that keeping a result cannot fail.
void results_add(ResultStore *results, StoredResult *entry, Job *job);

// Drops the oldest results until their count is within `max_count`, and results and kept arrays
// together are within the store's limit. The newest result always stays, so that it can be fetched.
void results_trim(ResultStore *results);

// Returns the caller's finished job of that name with a new reference, or NULL.
Job *results_find(ResultStore *results, const ClientIdentity *caller, const char *name);

// Drops an asynchronous job's stored result. Does nothing if the result has been dropped already.
void results_remove(ResultStore *results, const Job *job);

typedef bool JobVisitor(Job *job, void *context);

// Calls `visit` on each finished job, the oldest first. Stops and returns false if `visit` does.
bool results_visit(ResultStore *results, JobVisitor *visit, void *context);
