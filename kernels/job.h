// A kind of job as the front knows it: its fields, and how they become tasks for a worker.
#pragma once

#include "kernels/kinds.h"
#include "protocol/api/fields.h"
#include "protocol/ipc/message.h"

// A copy of an input that is still to be made.
typedef struct {
    const char *field; // NULL if there is none
    Array from, to;
} InputCopy;

typedef struct {
    // The front sets these before planning.
    Lease *lease;
    Backend backend;      // BACKEND_AUTO while the daemon has yet to choose
    const Format *format; // of the answer
    int most_tasks;       // that the job may have out at once

    Task task; // what all its tasks have in common
    InputCopy copies[MAX_INPUTS];
    Output outputs[MAX_OUTPUTS];
    size_t output_count;
    size_t slices[BACKEND_COUNT]; // for sliced_driver
    size_t slices_sent, slices_done;
    void *state; // for any other driver
} Plan;

// Cuts a job into tasks. The scheduler hands results back in the order of their making.
typedef struct {
    // For tasks that build on each other's buffers, which are lost when their worker dies. Without
    // it only the tasks that the worker held run again.
    void (*start_over)(Plan *plan);

    // Completes `task`, a copy of the plan's. False if there is none until results come back.
    bool (*next)(Plan *plan, Task *task);
    bool (*absorb)(Plan *plan, const Task *task, const Report *report, Error *error);
    bool (*is_finished)(const Plan *plan);
    double (*progress)(const Plan *plan); // from 0 to 1

    // For a job whose answer is JSON and no array. It may be asked for early, when time is up.
    bool (*has_answer)(const Plan *plan);
    json_t *(*answer)(const Plan *plan);
    json_t *(*estimate)(const Plan *plan); // the gist of the answer so far

    void (*release)(Plan *plan); // optional; takes a half-built plan too
} Driver;

typedef struct {
    const char *name, *help;
    const char *example;        // a request in JSON
    const Field *const *fields; // tables, ending in NULL
    const char *main_field;     // takes a body that is no set of fields
    bool answers_with_arrays;
    bool slow_to_plan; // even for a small request
    bool is_drill;     // offered only under --allow-faults
    bool (*plan)(Plan *plan, Fields *fields, Error *error);
    const Driver *driver;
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

// Runs the plan's `slices` one after the other.
extern const Driver sliced_driver;

// Makes the array the task's input `index`. It is copied only to change its type, or to align it
// for the CPU.
bool plan_input(Plan *plan, int index, FieldValue *value, Dtype dtype, Error *error);

// Those copies are made after planning, which so takes no time however large the arrays are.
size_t plan_values_to_copy(const Plan *plan);
bool plan_make_copies(Plan *plan, Error *error);

// Adds an output, and reserves its memory.
bool plan_output(Plan *plan, const char *name, Dtype dtype, Shape shape, Error *error);

// Returns room for the task's `plan`, which the worker's own code reads.
void *plan_share(Plan *plan, size_t size, Error *error);

// Reserves working memory on whichever back end will run the job.
bool plan_scratch(Plan *plan, size_t bytes, Error *error);
