// Plans a job and runs it on a back end within this process, with guard bytes around every buffer.
#pragma once

#include "jobs/kind.h"

// A test fixture that holds one job, from its fields to its outputs.
typedef struct {
    SharedMemoryArena *arena;
    SharedMemoryLease lease;
    RequestFieldValues fields;
    JobPlan plan;
    const JobKindDescriptor *kind;
    void (*adjust)(JobPlan *plan,
                   ComputeGraph *graph); // optional; called between planning and running
    size_t tasks;                        // how many tasks the job took
    double largest_progress_step;        // the most that one task added to the job's progress
} Rig;

// Whether the back end was built and can run on this machine.
bool rig_has(ComputeBackend backend);

// Sets up a rig for a job of this kind. If `kind` is NULL, the test builds the plan's graph itself.
void rig_open(Rig *rig, const JobKindDescriptor *kind, ComputeBackend backend);
void rig_close(Rig *rig);

// Sets a request field from formatted text, as a URL's query would.
__attribute__((format(printf, 3, 4))) void rig_set(Rig *rig, const char *name, const char *format,
                                                   ...);

// Sets an array field, and returns the array so that the test can write its values.
Array rig_array(Rig *rig, const char *name, Dtype dtype, Shape shape);

// Plans and runs the job, which fills in the plan's outputs. The test fails if the job fails, or
// writes to a guard byte.
void rig_run(Rig *rig);

// Like rig_run, but returns false if a task of the job fails.
bool rig_try(Rig *rig, Error *error);
