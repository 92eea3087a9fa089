// Plans a job and runs it on a back end within this process, with guard bytes around every buffer.
#pragma once

#include "jobs/kind.h"

typedef struct {
    Arena *arena;
    Lease lease;
    Fields fields;
    JobPlan plan;
    const JobKind *kind;
    void (*adjust)(JobPlan *plan, Graph *graph); // optional; called between planning and running
} Rig;

// Whether the back end can run here.
bool rig_has(Backend backend);

// With no `kind`, the test builds the plan's graph itself.
void rig_open(Rig *rig, const JobKind *kind, Backend backend);
void rig_close(Rig *rig);

// Gives a field as a query would.
__attribute__((format(printf, 3, 4))) void rig_set(Rig *rig, const char *name, const char *format,
                                                   ...);

// Gives an array field, and returns the array for its values to be written.
Array rig_array(Rig *rig, const char *name, Dtype dtype, Shape shape);

// Fills in the plan's outputs. The test fails if the job does, or if it touches a guard byte.
void rig_run(Rig *rig);
