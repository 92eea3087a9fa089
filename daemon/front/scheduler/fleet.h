// All the workers: one for the CPU and one for each GPU, and which back end `auto` means.
#pragma once

#include "daemon/front/scheduler/worker.h"
#include "daemon/front/settings/options.h"

typedef struct {
    const Options *options;
    Worker template;
    Worker workers[1 + MAX_GPUS]; // the CPU's stands first
    size_t count;
    Backend auto_backend; // BACKEND_AUTO until the GPUs have answered
} WorkerFleet;

// `template` has the owner's fields of a Worker, but for the back end and the ordinal.
void fleet_start(WorkerFleet *fleet, const Options *options, Worker template);
void fleet_stop(WorkerFleet *fleet);

// To be called whenever a worker is ready or down.
void fleet_note_change(WorkerFleet *fleet, Worker *worker);

bool fleet_has_ready(const WorkerFleet *fleet, Backend backend);

// False, with the reason, if no worker of the back end is ready or on its way.
bool fleet_can_serve(const WorkerFleet *fleet, Backend backend, Error *error);

#define FOR_EACH_WORKER(worker, fleet)                                                             \
    for (__typeof__(&(fleet)->workers[0]) worker = (fleet)->workers;                               \
         (worker) < (fleet)->workers + (fleet)->count; (worker)++)
