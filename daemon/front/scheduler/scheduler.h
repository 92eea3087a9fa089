// Gives the jobs' tasks to workers in turn, so that a short job passes a long one, and sees every
// job to an end: an answer, or an error that says what happened. All on the event loop's thread.
#pragma once

#include "daemon/front/jobs/results.h"
#include "daemon/front/scheduler/fleet.h"
#include "daemon/front/scheduler/telemetry.h"

typedef struct {
    const Options *options;
    Arena *arena;
    ArrayStore store;
    ResultStore results;
    WorkerFleet fleet;
    TAILQ_HEAD(Jobs, Job) jobs; // in turn; an ended one stays until its tasks are back
    struct Jobs open_jobs;      // accepted and not over, the oldest first
    size_t unfinished;
    uint64_t last_task;
    Telemetry telemetry;
    bool is_stopping, has_given_up;
    double last_result_at;
    uv_idle_t alert; // keeps the loop from sleeping
    double alert_until;
    uv_timer_t watchdog, trimmer; // none of the three runs while the daemon is idle
} Scheduler;

void scheduler_start(Scheduler *scheduler, uv_loop_t *loop, const Options *options, Arena *arena);

// Ends every job with `shutting_down`, and from then on admits nothing that needs work.
void scheduler_abandon_jobs(Scheduler *scheduler);

// Ends the workers. The scheduler must outlast the loop.
void scheduler_stop(Scheduler *scheduler);

// Whether a worker is fit and the daemon is not stopping, however long the queue.
bool scheduler_is_ready(const Scheduler *scheduler, Error *error);

// How many of the unfinished jobs have started.
size_t scheduler_running(const Scheduler *scheduler);

// Whether there is room for another job.
bool scheduler_admits(const Scheduler *scheduler, Error *error);
bool scheduler_admits_errand(const Scheduler *scheduler, Error *error);

// How many tasks a new job may have out at once.
int scheduler_width(const Scheduler *scheduler);

// False with the job's error. Else its `on_end` is called once, at the earliest by scheduler_run.
bool scheduler_accept(Scheduler *scheduler, Job *job);
void scheduler_run(Scheduler *scheduler);

// For a job that is not over.
void scheduler_cancel(Scheduler *scheduler, Job *job);

// The job's answer is encoded, or its error final. That of an asynchronous one joins the results.
void scheduler_close_job(Scheduler *scheduler, Job *job);

// One turn of the loop may serve many connections. Between them, this keeps full workers in work.
void scheduler_take_reports(Scheduler *scheduler);

// Some memory has fallen idle. It is given back if it stays so, and workers drop their copies of
// it.
void scheduler_trim_later(Scheduler *scheduler);

#define FOR_EACH_JOB(job, scheduler)                                                               \
    for (Job *job = TAILQ_FIRST(&(scheduler)->jobs), *next_job;                                    \
         (job) && (next_job = TAILQ_NEXT(job, link), 1); (job) = next_job)
