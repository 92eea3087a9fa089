// One request that needs memory, from its first byte to the last of its answer. Most are for a job.
#pragma once

#include <stdatomic.h>

#include "daemon/front/jobs/answer.h"
#include "daemon/front/jobs/store.h"
#include "daemon/front/scheduler/worker.h"
#include "daemon/front/settings/tokens.h"
#include "kernels/job.h"

// A task that has been made and whose result the job has not yet taken.
typedef struct PendingTask {
    TAILQ_ENTRY(PendingTask) link;
    Task task;
    Worker *worker; // NULL unless it is out
    double sent_at;
    bool is_done;
    bool is_suspect; // a worker died under it
    Report report;
} PendingTask;

typedef struct Job Job;
struct Job {
    atomic_int references;
    uint64_t id;
    char name[17];       // the id in hexadecimal
    const JobKind *kind; // NULL for an errand
    Caller *caller;
    Namespace arrays;
    Lease lease;
    Error error;

    Plan plan;
    double timeout, received_at, accepted_at; // the last is 0 until the scheduler has it
    double seconds[PHASE_COUNT];
    Lookup lookups[CACHE_COUNT];    // the worst of its tasks'
    StoreReservation *reservations; // one for each output; NULL unless the job has `store`
    size_t reservation_count;
    bool has_created;
    Answer answer;

    // Whoever waits for it.
    bool is_async;
    int socket; // whose closing cancels it; or -1
    void (*on_end)(Job *job);
    void *owner;

    // The scheduler's.
    TAILQ_ENTRY(Job) link;
    TAILQ_HEAD(, PendingTask) assignments;
    int assignment_count;
    Worker *home;                               // that holds its buffers between slices
    char device[sizeof((Greeting *)0)->device]; // empty until it has started
    bool has_ended, is_cancelled;
    size_t suspect_slices; // that run alone after starting over, up to the fatal one

    // For /v1/jobs.
    TAILQ_ENTRY(Job) open_link, result_link;
    bool is_over; // its answer or its error is final
    bool is_a_result;
    double progress, ended_at;
};

// Returns NULL if memory is short.
Job *job_create(const JobKind *kind, Arena *arena, ArrayStore *store, Caller *caller);

// A job that has only the answer or the error of one that is over. It is that job, held once more,
// if memory is short.
Job *job_remains(Job *job);

bool job_is(const Job *job, const Caller *caller, const char *name);

// Once it has ended: keeps the outputs that it was to store, unless it has an error.
void job_settle_reservations(Job *job);

Job *job_hold(Job *job);
void job_release(Job *job);
