// One request that needs memory, from its first byte to the last of its answer. Most are for a job.
#pragma once

#include "daemon/front/store.h"
#include "daemon/front/worker.h"
#include "kernels/job.h"

// A task that has been made and whose result the job has not yet taken.
typedef struct Assignment {
    TAILQ_ENTRY(Assignment) link;
    Task task;
    Worker *worker; // NULL unless it is out
    double sent_at;
    bool is_done;
    bool is_suspect; // a worker died under it
    Report report;
} Assignment;

typedef struct Job Job;
struct Job {
    int references; // held on the event loop's thread only
    uint64_t id;
    char name[17];       // the id in hexadecimal
    const JobKind *kind; // NULL for an errand
    Shelf shelf;
    Lease lease;
    Error error;

    Plan plan;
    double timeout, received_at, accepted_at; // the last is 0 until the scheduler has it
    double seconds[PHASE_COUNT];
    Claim claims[MAX_OUTPUTS]; // for its outputs, if it `stores` them
    bool stores, has_created;
    char *answer_room;
    size_t answer_bytes; // the most that its format writes
    Encoded answer;
    char *text; // that the answer may point into

    // Whoever waits for it.
    int socket; // whose closing cancels it
    void (*on_end)(Job *job);
    void *owner;

    // The scheduler's.
    TAILQ_ENTRY(Job) link;
    TAILQ_HEAD(, Assignment) assignments;
    int assignment_count;
    Worker *home;                               // that holds its buffers between slices
    char device[sizeof((Greeting *)0)->device]; // empty until it has started
    bool has_ended;
    size_t suspect_slices; // that run alone after starting over, up to the fatal one
};

// Returns NULL if memory is short.
Job *job_create(const JobKind *kind, Arena *arena, Shelf shelf);

// Once it has ended: keeps the outputs that it was to store, unless it has an error.
void job_settle_claims(Job *job);

Job *job_hold(Job *job);
void job_release(Job *job);
