// A worker is a process that runs tasks for the front: kiln-cpu, or one kiln-cuda for each GPU.
//
// Both kinds of worker greet the front, and then run its commands until it hangs up. A worker
// decides nothing and keeps only caches, so the front may kill and replace it at any time. It never
// blocks the front, and answers each task with exactly one report.
#pragma once

#include "kernels/call.h"

// The settings that a worker gets on its command line.
typedef struct {
    int ordinal;         // of the GPU
    size_t memory_limit; // of the GPU's pool; 0 for the default
} WorkerOptions;

// The callbacks in which the CPU worker and the GPU worker differ.
typedef struct {
    int lanes; // threads that take commands at once, numbered from 0

    // Opens the device and fills in the greeting. It runs a real computation, so that a worker
    // which reports ready is known to work.
    bool (*open)(WorkerOptions options, WorkerGreeting *greeting, Error *error);

    // Runs one task. Both address tables in `bound` hold host addresses. A failure goes into the
    // report.
    void (*run)(int lane, const BoundGraph *bound, TaskReport *report);

    // Optional handlers of COMMAND_RELEASE and COMMAND_FORGET. A failure ends the worker.
    bool (*release)(int lane, uint64_t job, Error *error);
    bool (*forget)(int lane, const uint64_t *serials, Error *error);

    DeviceMemory (*measure)(void); // optional: the GPU pool's usage, for every report
} WorkerBackend;

// The worker's main function.
int serve(const WorkerBackend *backend, int argc, char **argv);

// The start of this process's mapping of the arena.
char *shared_memory(void);
