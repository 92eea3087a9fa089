#include "kernels/montecarlo/kernel_cache.h"

#include "base/clock.h"
#include "base/lock.h"

enum { MAX_KERNELS = 256, MAX_COMPILERS = 6, PATIENCE_NANOSECONDS = 5000000 };

typedef enum { WAITING, COMPILING, READY, FAILED } State;

struct Kernel {
    TAILQ_ENTRY(Kernel) link; // the last used stands first
    char *source;
    const Gpu *gpu;
    uint64_t job; // the last to use it, which need not write out its text again
    Method method;
    int users;
    State state;
    cudaLibrary_t library;
    cudaKernel_t function;
    double unreported_seconds;
    Error error;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t compiled;
    TAILQ_HEAD(Kernels, Kernel) kernels;
    int count, compilers;
} cache = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
           TAILQ_HEAD_INITIALIZER(cache.kernels)};

static bool load(Kernel *kernel, Error *error) {
    AUTO_FREE void *code = compile_kernel(kernel->source, kernel->gpu->architecture, error);
    struct cudaFuncAttributes attributes; // asking for them makes the driver load the code now
    return code && CUDA_OK(cudaSetDevice(kernel->gpu->ordinal), error) &&
           CUDA_OK(cudaLibraryLoadData(&kernel->library, code, NULL, NULL, 0, NULL, NULL, 0),
                   error) &&
           CUDA_OK(cudaLibraryGetKernel(&kernel->function, kernel->library, KERNEL_NAME), error) &&
           CUDA_OK(cudaFuncGetAttributes(&attributes, kernel->function), error);
}

static void *compile_in_background(void *data) {
    Kernel *kernel = data;
    double start = clock_seconds();
    bool loaded = load(kernel, &kernel->error);
    LOCK(&cache.mutex);
    kernel->state = loaded ? READY : FAILED;
    kernel->unreported_seconds = clock_seconds() - start;
    cache.compilers--;
    pthread_cond_broadcast(&cache.compiled);
    return NULL;
}

// With no compiler free the kernel waits, and its job's next task tries again.
static void start_compiling(Kernel *kernel) {
    pthread_t thread;
    if (kernel->state != WAITING || cache.compilers == MAX_COMPILERS ||
        pthread_create(&thread, NULL, compile_in_background, kernel) != 0)
        return;
    pthread_detach(thread);
    kernel->state = COMPILING;
    cache.compilers++;
}

static bool evict(Kernel *kernel, Error *error) {
    AUTO_FREE Kernel *evicted = kernel;
    TAILQ_REMOVE(&cache.kernels, evicted, link);
    cache.count--;
    free(evicted->source);
    return !evicted->library || CUDA_OK(cudaLibraryUnload(evicted->library), error);
}

static bool is_idle(const Kernel *kernel) {
    return !kernel->users && kernel->state != COMPILING;
}

static bool make_room(Error *error) {
    Kernel *oldest = TAILQ_LAST(&cache.kernels, Kernels);
    while (oldest && !is_idle(oldest))
        oldest = TAILQ_PREV(oldest, Kernels, link);
    return cache.count < MAX_KERNELS || !oldest || evict(oldest, error);
}

static Kernel *use(Kernel *kernel, uint64_t job) {
    TAILQ_REMOVE(&cache.kernels, kernel, link);
    TAILQ_INSERT_HEAD(&cache.kernels, kernel, link);
    kernel->job = job;
    kernel->users++;
    start_compiling(kernel);
    return kernel;
}

static Kernel *find_by_job(uint64_t job, Method method) {
    LOCK(&cache.mutex);
    Kernel *kernel;
    TAILQ_FOREACH (kernel, &cache.kernels, link)
        if (kernel->job == job && kernel->method == method)
            return use(kernel, job);
    return NULL;
}

// Takes over `*source` if the kernel is new.
static Kernel *find_by_source(const Launch *launch, char **source, Method method, Error *error) {
    LOCK(&cache.mutex);
    Kernel *kernel;
    TAILQ_FOREACH (kernel, &cache.kernels, link)
        if (!strcmp(kernel->source, *source))
            break;
    launch->report->lookups[CACHE_KERNELS] = kernel ? LOOKUP_HIT : LOOKUP_MISS;
    if (kernel && kernel->state == READY)
        kernel->unreported_seconds = 0;
    if (kernel)
        return use(kernel, launch->work.task->job);
    if (!make_room(error))
        return NULL;
    if (!(kernel = malloc(sizeof *kernel)))
        return (void)fail_no_memory(error), NULL;
    *kernel = (Kernel){.source = take_pointer(source), .gpu = launch->gpu, .method = method};
    TAILQ_INSERT_HEAD(&cache.kernels, kernel, link);
    cache.count++;
    return use(kernel, launch->work.task->job);
}

Kernel *kernel_acquire(const Launch *launch, const Program *program, Method method, Error *error) {
    Kernel *kernel = find_by_job(launch->work.task->job, method);
    if (kernel)
        return kernel;
    AUTO_FREE char *source = kernel_source(program, method);
    if (!source)
        return (void)fail_no_memory(error), NULL;
    return find_by_source(launch, &source, method, error);
}

void kernel_release(Kernel *kernel) {
    LOCK(&cache.mutex);
    kernel->users--;
}

// A formula that is too slow to compile stays refused. Any other failure may pass, so the next job
// tries again.
static bool report_failure(Kernel *kernel, Error *error) {
    *error = kernel->error;
    if (error->code != ERROR_FORMULA && !kernel->library)
        kernel->state = WAITING;
    return false;
}

bool kernel_await(Kernel *kernel, Report *report, cudaKernel_t *function, Error *error) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += PATIENCE_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    LOCK(&cache.mutex);
    while (kernel->state < READY &&
           pthread_cond_clockwait(&cache.compiled, &cache.mutex, CLOCK_MONOTONIC, &until) == 0)
        continue;
    if (kernel->state == FAILED)
        return report_failure(kernel, error);
    *function = kernel->state == READY ? kernel->function : NULL;
    report->seconds[PHASE_COMPILE] += kernel->unreported_seconds;
    kernel->unreported_seconds = 0;
    return true;
}
