// The scheduler's own records: the jobs that it has accepted, and the tasks of each job that are in
// flight. dispatch.c and recovery.c work on these records.
#pragma once

#include "daemon/front/scheduler/awake_clock.h"
#include "daemon/front/scheduler/fair_share.h"
#include "daemon/front/scheduler/telemetry.h"
#include "daemon/front/scheduler/trimmer.h"

// A task that a job's driver has made, and whose report the driver has not yet absorbed.
typedef struct SchedulerTaskRecord {
    TAILQ_ENTRY(SchedulerTaskRecord) link;
    WorkerTask task;
    // The worker that holds the task. NULL before the task is sent, and after its report.
    WorkerProcess *worker;
    const WorkerProcess *reported_by; // the worker that sent `report`, or NULL
    // The id of a dead process that cannot be reaped, and so still holds the task; otherwise 0.
    int stuck_pid;
    double sent_at, sent_at_awake; // by clock_seconds, and by the queue's AwakeClock
    bool is_done;                  // the task has finished, and `report` holds its result
    bool is_suspect; // a worker died while it held this task, so the task must now run alone
    TaskReport report;
} SchedulerTaskRecord;

// How the scheduler reaches whoever submitted a job.
typedef struct {
    // Called once, when the job has moved on from QUEUED or RUNNING to ENCODING or a final state.
    void (*on_end)(void *context);
    void *context;
    int client_socket; // the job is cancelled when the client closes this socket; -1 for none
} JobSubmitterCallbacks;

// The scheduler's record of a job. The record holds a reference to the job, and lasts until the job
// has ended and no worker holds any of its tasks.
typedef struct ScheduledJob {
    TAILQ_ENTRY(ScheduledJob) link;
    Job *job;
    JobSubmitterCallbacks submitter;
    double queued_at;
    JobShare share;
    double price;             // the cost of the job's graph in slices, or NaN if that is not known
    double last_task_seconds; // 0 until a task has come back
    double driver_seconds;    // the time that the driver has taken since the job was last charged
    // The job's pending tasks, in the order in which its driver made them.
    TAILQ_HEAD(, SchedulerTaskRecord) tasks;
    int task_count;
    // The worker that keeps the job's state between its tasks, and so must run the next one.
    WorkerProcess *bound_worker;
    // After a worker's death restarts the job, each task whose `cost_before` is below this runs
    // alone on a worker. That covers all that the worker may have run when it died.
    double suspect_cost;
} ScheduledJob;

typedef struct {
    const DaemonOptions *options;
    WorkerFleet *fleet;
    IdleMemoryTrimmer *trimmer;
    DaemonMetrics *telemetry;
    TAILQ_HEAD(ScheduledJobs, ScheduledJob) jobs; // the scheduled jobs, the last served last
    size_t active_jobs;                           // the number of jobs that are QUEUED or RUNNING
    uint64_t last_task_id;
    FairShare shares;
    AwakeClock clock;
} RunQueue;

// Moves a PREPARING job to QUEUED. Fails only if memory is short.
bool queue_add(RunQueue *queue, Job *job, JobSubmitterCallbacks submitter, Error *error);

// Moves an active job to ENCODING if `error` is NULL, and else to a final state with that error,
// and tells the submitter. For a job that has ended already, only does what queue_collect does.
// `scheduled` may have been freed when this returns.
void queue_end_job(RunQueue *queue, ScheduledJob *scheduled, const Error *error);

// Ends an active job whose `timeout` has passed, and returns true if it did. A job that has a
// partial answer, as a Monte Carlo estimate does, succeeds with that answer.
bool queue_end_if_overdue(RunQueue *queue, ScheduledJob *scheduled);

// Frees the record of a job that has ended, unless a process still holds one of the job's tasks and
// so can still write to the job's memory.
void queue_collect(RunQueue *queue, ScheduledJob *scheduled);

void drop_pending_task(ScheduledJob *scheduled, SchedulerTaskRecord *pending);

// The number of the job's tasks that the worker holds.
int tasks_on(const ScheduledJob *scheduled, const WorkerProcess *worker);

static inline SharedWorker as_shared(const RunQueue *queue, const WorkerProcess *worker) {
    return (SharedWorker){(size_t)(worker - queue->fleet->workers), worker->backend};
}

// Loops over the scheduler's job records. The body may free the current record, but no other.
#define FOR_EACH_JOB(scheduled, queue)                                                             \
    for (ScheduledJob *scheduled = TAILQ_FIRST(&(queue)->jobs), *next_job;                         \
         (scheduled) && (next_job = TAILQ_NEXT(scheduled, link), 1); (scheduled) = next_job)
