// A worker is a process that runs tasks for the front: kiln-cpu, or one kiln-cuda for each GPU.
//
// This is what both do: greet the front, and then run its commands until it hangs up. A worker
// decides nothing and keeps only caches, so the front may kill and replace it at any time. It never
// blocks the front, and answers each task with exactly one report.
#pragma once

#include "kernels/call.h"

// A worker's command line.
typedef struct {
    int ordinal;         // of the GPU
    size_t memory_limit; // of the GPU's pool; 0 for the default
} WorkerOptions;

// What differs between the CPU's worker and a GPU's.
typedef struct {
    int lanes; // threads that take commands at once, numbered from 0

    // Fills in the greeting. It runs a real kernel, so that `ready` means what it says.
    bool (*open)(WorkerOptions options, WorkerGreeting *greeting, Error *error);

    // Both of the graph's tables of addresses are the host's. A failure goes into the report.
    void (*run)(int lane, const BoundGraph *bound, TaskReport *report);

    // Optional handlers of COMMAND_RELEASE and COMMAND_FORGET. A failure ends the worker.
    bool (*release)(int lane, uint64_t job, Error *error);
    bool (*forget)(int lane, const uint64_t *serials, Error *error);

    DeviceMemory (*measure)(void); // optional
} WorkerBackend;

// The worker's main function.
int serve(const WorkerBackend *backend, int argc, char **argv);

// The start of this process's mapping of the arena.
char *shared_memory(void);
