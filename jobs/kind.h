// A kind of job is a route, /v1/NAME, described once: its fields, and a function that makes a graph
// of them. Checking, error texts, OpenAPI and the command line's help all come from that
// description.
//
// Code in this folder runs in the front. It computes no array values itself, and all that it knows
// of an op is that op's node.h.
#pragma once

#include "jobs/plan.h"

// Each has a file or folder here that defines NAME_job.
#define JOB_KINDS(X) X(matmul) X(filter) X(montecarlo) X(faults)

#define JOB_KIND_ID(name) JOB_##name,
enum { JOB_KINDS(JOB_KIND_ID) JOB_KIND_COUNT };

// Cuts a job into tasks. The scheduler hands results back in the order in which the tasks were
// made.
typedef struct {
    // Called when a worker dies, for a job whose slices build on buffers that the worker held. If
    // it is NULL, only the tasks that were in flight on that worker run again.
    void (*start_over)(JobPlan *plan);

    // Completes `task`, a copy of the plan's. False if no task can be made until results come back.
    bool (*next)(JobPlan *plan, Task *task);
    bool (*absorb)(JobPlan *plan, const Task *task, const TaskReport *report, Error *error);
    bool (*is_finished)(const JobPlan *plan);
    double (*progress)(const JobPlan *plan); // from 0 to 1

    // For a job whose answer is JSON rather than arrays. The answer may be asked for early, on a
    // timeout.
    bool (*has_answer)(const JobPlan *plan);
    json_t *(*answer)(const JobPlan *plan);
    json_t *(*estimate)(const JobPlan *plan); // the main figures so far, for /v1/jobs

    void (*release)(JobPlan *plan); // optional: frees the plan's `state`, even if half built
} JobDriver;

typedef struct {
    const char *name, *help;
    const char *example;        // a request in JSON
    const Field *const *fields; // tables, ending in NULL
    const char *main_field;     // gets the whole body, if that is a file and not a set of fields
    bool answers_with_arrays;
    bool slow_to_plan; // planning leaves the event loop even for a small request
    bool is_drill;     // offered only under --allow-faults
    bool (*plan)(JobPlan *plan, Fields *fields, Error *error);
    const JobDriver *driver;
} JobKind;

#define DECLARE_JOB(name) extern const JobKind name##_job;
JOB_KINDS(DECLARE_JOB)

extern const JobKind *const job_kinds[JOB_KIND_COUNT];

int job_kind_index(const JobKind *kind);

static inline bool job_is_offered(int kind, bool allow_faults) {
    return !job_kinds[kind]->is_drill || allow_faults;
}

// Adds the kind's own fields, and those that it shares with other kinds.
void job_describe_fields(const JobKind *kind, Fields *fields);
extern const Field format_fields[];

// Runs the slices of the plan's graph one after the other.
extern const JobDriver sliced_driver;
