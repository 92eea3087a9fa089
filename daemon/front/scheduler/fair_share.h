// Decides whose turn it is. A worker's time is shared equally between callers, and a caller's time
// between its jobs, by start-time fair queueing (Goyal, Vin and Cheng, 1996).
//
// Each caller and each job has a *virtual time*, which grows by the seconds that its tasks take,
// and the lowest goes next. A *virtual clock* follows the virtual times of those that are served.
// Nobody may fall more than a head start behind the clock, so being idle saves up no more than
// that. The head start lets a short job of many tasks run through without waiting between them.
#pragma once

#include "daemon/front/jobs/job.h"

enum { MAX_WORKERS = 1 + MAX_GPUS };

// A caller's share. Like the caller, it lasts as long as the daemon.
typedef struct CallerShare {
    SLIST_ENTRY(CallerShare) next;
    const ClientIdentity *caller;
    double virtual_times[MAX_WORKERS];
    double job_clocks[BACKEND_COUNT]; // the virtual clock of the caller's jobs on each back end
    size_t jobs;
} CallerShare;

typedef struct {
    CallerShare *caller;
    double virtual_time;
    double seconds; // how long the job's tasks have taken so far
} JobShare;

typedef struct {
    SLIST_HEAD(, CallerShare) callers;
    double caller_clocks[MAX_WORKERS]; // the virtual clock of the callers on each worker
} FairShare;

// A worker, by its place in the fleet.
typedef struct {
    size_t index;
    ComputeBackend backend;
} SharedWorker;

// Gives a new job its share. A job that is known to be long gets no head start. Returns false if
// memory is short.
bool share_join(FairShare *shares, JobShare *share, const Job *job, bool is_long);
void share_leave(JobShare *share);

// True if it is one job's turn on the worker before it is the other's.
bool share_comes_before(const JobShare *one, const JobShare *other, SharedWorker worker);

// True if the job's tasks have taken longer than the head start.
bool share_is_past_head_start(const JobShare *share, ComputeBackend backend);

// Call the first when the worker is sent a task of the job, and the second when the task is over.
void share_begin_turn(FairShare *shares, const JobShare *share, SharedWorker worker);
void share_end_turn(const FairShare *shares, JobShare *share, SharedWorker worker, double seconds);
