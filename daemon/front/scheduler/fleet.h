// The set of worker processes, one for the CPU and one for each GPU, and the choice of the back end
// that `backend=auto` stands for.
#pragma once

#include "daemon/front/scheduler/worker.h"
#include "daemon/front/settings/options.h"

typedef struct {
    const DaemonOptions *options;
    WorkerProcess template;
    WorkerProcess workers[1 + MAX_GPUS]; // the CPU worker, and then the GPU workers
    size_t count;
    // The back end that `backend=auto` stands for. It is BACKEND_AUTO until a GPU worker is ready
    // or all have failed to start.
    ComputeBackend auto_backend;
} WorkerFleet;

// Starts the worker processes as copies of `template`, which must have `loop`, `arena`, `events`
// and `owner` set.
void fleet_start(WorkerFleet *fleet, const DaemonOptions *options, WorkerProcess template);
void fleet_stop(WorkerFleet *fleet);

// Call this whenever a worker becomes ready or goes down. Logs the change, starts workers for any
// newly found GPUs, and decides `auto_backend` once that is possible.
void fleet_note_change(WorkerFleet *fleet, WorkerProcess *worker);

bool fleet_has_ready(const WorkerFleet *fleet, ComputeBackend backend);

// Fails, with the reason, unless a worker of the back end is ready or starting.
bool fleet_can_serve(const WorkerFleet *fleet, ComputeBackend backend, Error *error);

#define FOR_EACH_WORKER(worker, fleet)                                                             \
    for (__typeof__(&(fleet)->workers[0]) worker = (fleet)->workers;                               \
         (worker) < (fleet)->workers + (fleet)->count; (worker)++)
