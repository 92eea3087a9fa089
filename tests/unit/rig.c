#include "tests/unit/rig.h"

#include <check.h>
#include <stdarg.h>

#include "base/cleanup.h"
#ifdef HAS_CUDA
#include "kernels/gpu.h"
#endif

// As a float it is NaN, so an output that was left unwritten or made from a guard shows.
enum { GUARD = 0xFF, GUARD_BYTES = 1024 };

typedef struct {
    void *(*allocate)(size_t size);
    void (*copy)(void *to, const void *from, size_t size);
    void (*release)(void *memory);
    bool (*run)(const Work *work, Error *error);
} Device;

static void copy_on_host(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

static bool run_on_host(const Work *work, Error *error) {
#define CPU_RUNNER(name) name##_on_cpu,
    return (CpuRunner *[]){JOB_KINDS(CPU_RUNNER)}[work->task->kind](work, error);
}

#ifdef HAS_CUDA
static void *allocate_on_gpu(size_t size) {
    void *memory = NULL;
    ck_assert(!cudaMalloc(&memory, size));
    return memory;
}

static void copy_on_gpu(void *to, const void *from, size_t size) {
    ck_assert(!cudaMemcpy(to, from, size, cudaMemcpyDefault));
}

static void release_on_gpu(void *memory) {
    ck_assert(!cudaFree(memory));
}

static bool run_on_gpu(const Work *work, Error *error) {
#define CUDA_RUNNER(name) &name##_on_cuda,
    static Gpu gpu;
    Launch launch = {.work = *work, .gpu = &gpu};
    return (const CudaRunner *[]){JOB_KINDS(CUDA_RUNNER)}[work->task->kind]->launch(&launch,
                                                                                    error) &&
           CUDA_OK(cudaDeviceSynchronize(), error);
}
#endif

static const Device devices[BACKEND_COUNT] = {
    [BACKEND_CPU] = {malloc, copy_on_host, free, run_on_host},
#ifdef HAS_CUDA
    [BACKEND_CUDA] = {allocate_on_gpu, copy_on_gpu, release_on_gpu, run_on_gpu},
#endif
};

// CUDA does not survive the fork of each test, so it is not asked.
bool rig_has(Backend backend) {
    return devices[backend].run && (backend == BACKEND_CPU || access("/dev/nvidiactl", R_OK) == 0);
}

void rig_open(Rig *rig, const JobKind *kind, Backend backend) {
    Error error;
    *rig = (Rig){.arena = arena_create(16 * GIB, &error), .kind = kind};
    ck_assert(rig->arena);
    rig->lease.arena = rig->arena;
    rig->plan = (Plan){.lease = &rig->lease, .backend = backend, .format = &json_format};
    while (job_kinds[rig->plan.task.kind] != kind)
        rig->plan.task.kind++;
    fields_start(&rig->fields, &rig->lease);
    for (size_t i = 0; kind->fields[i]; i++)
        fields_describe(&rig->fields, kind->fields[i]);
}

void rig_close(Rig *rig) {
    fields_release(&rig->fields);
    lease_release(&rig->lease);
    arena_destroy(rig->arena);
}

void rig_set(Rig *rig, const char *name, const char *format, ...) {
    AUTO_FREE char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    ck_assert(vasprintf(&value, format, arguments) >= 0);
    va_end(arguments);
    Error error;
    ck_assert_msg(fields_read_query(&rig->fields, text_of(name), text_of(value), &error), "%s",
                  error.detail);
}

Array rig_array(Rig *rig, const char *name, Dtype dtype, Shape shape) {
    FieldValue *value = fields_use(&rig->fields, name);
    value->given = true;
    value->array = (Array){.dtype = dtype, .shape = shape};
    ck_assert(array_allocate(&value->array, &rig->lease, &(Error){0}));
    return value->array;
}

static char *on_host(const Rig *rig, Region region) {
    const Array *any = &rig->plan.outputs[0].array;
    return (char *)any->data - rig->plan.task.outputs[0].offset + region.offset;
}

// `values` may be NULL.
static void *guarded_copy(const Device *device, const void *values, size_t size) {
    if (!size)
        return NULL;
    size_t whole = size + 2 * (size_t)GUARD_BYTES;
    AUTO_FREE char *staged = memset(malloc(whole), GUARD, whole);
    if (values)
        memcpy(staged + GUARD_BYTES, values, size);
    char *memory = device->allocate(whole);
    device->copy(memory, staged, whole);
    return memory + GUARD_BYTES;
}

static void check_and_release(const Device *device, const void *buffer, size_t size) {
    if (!size)
        return;
    unsigned char guards[2][GUARD_BYTES], untouched[sizeof guards];
    device->copy(guards[0], (const char *)buffer - GUARD_BYTES, GUARD_BYTES);
    device->copy(guards[1], (const char *)buffer + size, GUARD_BYTES);
    ck_assert_msg(!memcmp(guards, memset(untouched, GUARD, sizeof guards), sizeof guards),
                  "a byte beside a buffer was written");
    device->release((char *)buffer - GUARD_BYTES);
}

void rig_run(Rig *rig) {
    Plan *plan = &rig->plan;
    const Device *device = &devices[plan->backend];
    Error error = {0};
    ck_assert_msg(rig->kind->plan(plan, &rig->fields, &error) && plan_make_copies(plan, &error),
                  "%s", error.detail);
    if (rig->adjust)
        rig->adjust(plan, on_host(rig, plan->task.plan));
    Task task = plan->task;
    Work work = {&task, on_host(rig, task.plan),
                 .scratch = guarded_copy(device, NULL, task.scratch)};
    for (int i = 0; i < MAX_INPUTS; i++)
        work.inputs[i] = guarded_copy(device, on_host(rig, task.inputs[i]), task.inputs[i].size);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        work.outputs[i] = guarded_copy(device, NULL, task.outputs[i].size);

    const Driver *driver = rig->kind->driver;
    while (!driver->is_finished(plan) && driver->next(plan, &task))
        ck_assert_msg(device->run(&work, &error) && driver->absorb(plan, &task, NULL, &error), "%s",
                      error.detail);

    for (size_t i = 0; i < plan->output_count; i++) {
        device->copy(plan->outputs[i].array.data, work.outputs[i], task.outputs[i].size);
        check_and_release(device, work.outputs[i], task.outputs[i].size);
    }
    for (int i = 0; i < MAX_INPUTS; i++)
        check_and_release(device, work.inputs[i], task.inputs[i].size);
    check_and_release(device, work.scratch, task.scratch);
}
