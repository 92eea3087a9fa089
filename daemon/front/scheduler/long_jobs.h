// Keeps long jobs from holding up short ones in a GPU's worker. The worker has only a few lanes,
// and runs their kernels in the order of arrival. So long jobs leave it a lane, and the task of a
// job whose turn comes before theirs is marked as urgent (worker/compute_stream.h).
#pragma once

#include "daemon/front/scheduler/queue.h"

// The tasks of long jobs that a worker holds. The CPU's worker counts as holding none.
typedef struct {
    SharedWorker worker;
    int count;
    const JobShare *first_in_turn; // of their jobs; NULL if there is none
} LongTasksInWorker;

LongTasksInWorker long_tasks_in(const RunQueue *queue, const WorkerProcess *worker);

// False for a long job if long jobs already have all the lanes that they may take.
bool has_lane_for(const LongTasksInWorker *held, const ScheduledJob *scheduled);

bool may_pass(const LongTasksInWorker *held, const ScheduledJob *scheduled);
