#include "kernels/job.h"

#include <math.h>

#include "protocol/api/defaults.h"
#include "protocol/arrays/convert.h"

#define JOB_ADDRESS(name) &name##_job,

const JobKind *const job_kinds[JOB_KIND_COUNT] = {JOB_KINDS(JOB_ADDRESS)};

int job_kind_index(const JobKind *kind) {
    int index = 0;
    while (job_kinds[index] != kind)
        index++;
    return index;
}

static const Field job_fields[] = {
    {"backend", "where to run it", FIELD_CHOICE, .choices = backend_names},
    {"timeout", "seconds from the end of the upload", FIELD_NUMBER, .fallback = DEFAULT_TIMEOUT,
     .above_min = true, .max = INFINITY},
    {0},
};

const Field format_fields[] = {
    {"format", "the answer's format", FIELD_CHOICE, .applies = "without `store`",
     .choices = format_names, .has_no_default = true},
    {0},
};

static const Field store_fields[] = {
    {"store", "the name to keep the output under", FIELD_TEXT},
    {0},
};

void job_describe_fields(const JobKind *kind, Fields *fields) {
    for (size_t i = 0; kind->fields[i]; i++)
        fields_describe(fields, kind->fields[i]);
    if (kind->answers_with_arrays) {
        fields_describe(fields, format_fields);
        fields_describe(fields, store_fields);
    }
    fields_describe(fields, job_fields);
}

static void start_slices_over(Plan *plan) {
    plan->slices_sent = plan->slices_done = 0;
}

static bool next_slice(Plan *plan, Task *task) {
    if (plan->slices_sent > plan->slices_done)
        return false;
    task->slice = plan->slices_sent++;
    task->first = task->slice == 0;
    task->last = plan->slices_sent >= plan->slices[plan->backend];
    return true;
}

static bool absorb_slice(Plan *plan, const Task *task, const Report *report, Error *error) {
    (void)task, (void)report, (void)error;
    plan->slices_done++;
    return true;
}

static bool has_run_all_slices(const Plan *plan) {
    return plan->slices_done && plan->slices_done >= plan->slices[plan->backend];
}

static double share_of_slices(const Plan *plan) {
    size_t slices = plan->slices[plan->backend];
    return slices ? (double)plan->slices_done / (double)slices : 0;
}

const Driver sliced_driver = {
    .start_over = start_slices_over,
    .next = next_slice,
    .absorb = absorb_slice,
    .is_finished = has_run_all_slices,
    .progress = share_of_slices,
};

bool plan_input(Plan *plan, int index, FieldValue *value, Dtype dtype, Error *error) {
    Array array = value->array;
    bool misaligned = plan->backend != BACKEND_CUDA && (uintptr_t)array.data % dtype_size(dtype);
    if (array.dtype != dtype || misaligned) {
        array.dtype = dtype;
        if (!array_allocate(&array, plan->lease, error))
            return error_blame(error, value->field->name);
        plan->copies[index] = (InputCopy){value->field->name, value->array, array};
    }
    plan->task.inputs[index] = lease_region(plan->lease, array.data, array_bytes(&array));
    return true;
}

size_t plan_values_to_copy(const Plan *plan) {
    size_t values = 0;
    for (const InputCopy *copy = plan->copies; copy < plan->copies + MAX_INPUTS; copy++)
        values += copy->field ? shape_count(&copy->to.shape) : 0;
    return values;
}

bool plan_make_copies(Plan *plan, Error *error) {
    for (const InputCopy *copy = plan->copies; copy < plan->copies + MAX_INPUTS; copy++)
        if (copy->field && !array_convert_into(&copy->from, &copy->to, error))
            return error_blame(error, copy->field);
    return true;
}

bool plan_output(Plan *plan, const char *name, Dtype dtype, Shape shape, Error *error) {
    Array array = {.dtype = dtype, .shape = shape};
    if (!array_allocate(&array, plan->lease, error))
        return false;
    plan->task.outputs[plan->output_count] =
        lease_region(plan->lease, array.data, array_bytes(&array));
    plan->outputs[plan->output_count++] = (Output){name, array};
    return true;
}

void *plan_share(Plan *plan, size_t size, Error *error) {
    void *shared = lease_take(plan->lease, size, error);
    if (shared)
        plan->task.plan = lease_region(plan->lease, shared, size);
    return shared;
}

bool plan_scratch(Plan *plan, size_t bytes, Error *error) {
    plan->task.scratch = bytes;
    if (!bytes || plan->backend == BACKEND_CUDA)
        return true;
    void *scratch = lease_take(plan->lease, bytes, error);
    if (scratch)
        plan->task.host_scratch = lease_region(plan->lease, scratch, bytes);
    return scratch != NULL;
}
