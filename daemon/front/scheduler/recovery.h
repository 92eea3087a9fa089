// What happens to jobs when a worker dies or hangs, a deadline passes, or a client disconnects.
#pragma once

#include "daemon/front/scheduler/queue.h"

// Takes back the tasks of a worker that has died and been reaped, so that they run again. A job
// fails if this is the second worker to die while holding the same task.
void recover_from_death(RunQueue *queue, WorkerProcess *worker);

// Call this when a worker becomes ready or goes down. Gives `backend=auto` jobs their back end once
// that is known, and fails the jobs whose back end has no worker left.
void review_backends(RunQueue *queue);

// Ends the jobs whose deadline has passed, or whose client has closed its connection.
void end_expired_jobs(RunQueue *queue);

// Kills the workers that have held a task for --hang-timeout without sending any report.
void replace_hung_workers(RunQueue *queue);
