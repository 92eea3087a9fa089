#include "kernels/fft/cufft_plans.h"

#include <cufftXt.h>
#include <dlfcn.h>

#include "base/lock.h"

// The most plans that the cache keeps, unless running jobs hold more.
enum { MAX_CACHED_PLANS = 64 };

#define CUFFT_FUNCTIONS(X)                                                                         \
    X(cufftCreate)                                                                                 \
    X(cufftDestroy)                                                                                \
    X(cufftSetAutoAllocation)                                                                      \
    X(cufftMakePlanMany64) X(cufftSetStream) X(cufftSetWorkArea) X(cufftXtExec)

#define DECLARE_POINTER(name) __typeof__(name) *name;
#define QUOTED(text) #text
#define LIBRARY_NAME(version) "libcufft.so." QUOTED(version)

// Calls a function of the loaded library, and checks its status.
#define CUFFT_OK(call, error) check_cufft(cufft.call, #call, error)

// All that a plan depends on. It has no padding, so memcmp can compare it.
typedef struct {
    long long lengths[MAX_FFT_AXES], blocks, work_bytes;
    int rank;
    cufftType type;
} CufftPlanKey;

struct CachedCufftPlan {
    CufftPlanKey key;
    cufftHandle handle;
    bool has_own_work_area;
    int holders;
    CachedCufftPlan *next;
};

static struct { CUFFT_FUNCTIONS(DECLARE_POINTER) } cufft;

// `making` is held while the library is loaded or a plan is made, which can take seconds. `listing`
// guards the list of plans, which starts with the most recently used, and their `holders`.
static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
static CachedCufftPlan *plans;

static bool check_cufft(cufftResult status, const char *call, Error *error) {
#define STATUS(name, message)                                                                      \
    { name, #name, message }
    static const CudaStatusDescription known[] = {
        STATUS(CUFFT_INVALID_PLAN, "the plan is not valid"),
        STATUS(CUFFT_ALLOC_FAILED, "the GPU's memory is full"),
        STATUS(CUFFT_INVALID_VALUE, "an argument is not valid"),
        STATUS(CUFFT_INTERNAL_ERROR, "an error in the driver or the library"),
        STATUS(CUFFT_EXEC_FAILED, "a transform could not be launched"),
        STATUS(CUFFT_SETUP_FAILED, "the library could not start"),
        STATUS(CUFFT_INVALID_SIZE, "the size is not supported"),
        STATUS(CUFFT_NOT_SUPPORTED, "the transform is not supported"),
    };
    static const CudaLibraryErrorTable failures = {"cuFFT", "cufft", CUFFT_ALLOC_FAILED, known,
                                                   LENGTH(known)};
    return check_library(&failures, (int)status, call, error);
}

#define FIND_FUNCTION(name) &&(cufft.name = dlsym(library, #name))

static bool load_library(Error *error) {
    static bool is_loaded;
    if (is_loaded)
        return true;
    void *library = dlopen(LIBRARY_NAME(CUFFT_VER_MAJOR), RTLD_LAZY | RTLD_LOCAL);
    is_loaded = library CUFFT_FUNCTIONS(FIND_FUNCTION);
    return is_loaded || fail(error, ERROR_BACKEND_UNAVAILABLE,
                             "The job needs cuFFT, which could not be loaded: %s.", dlerror());
}

// Makes the plan's handle, and sets `work_bytes` to the size of the work area that it needs.
static bool make_handle(CachedCufftPlan *plan, size_t *work_bytes, Error *error) {
    CufftPlanKey key = plan->key;
    if (!CUFFT_OK(cufftCreate(&plan->handle), error))
        return false;
    if (CUFFT_OK(cufftSetAutoAllocation(plan->handle, plan->has_own_work_area), error) &&
        CUFFT_OK(cufftMakePlanMany64(plan->handle, key.rank, key.lengths, NULL, 1, 0, NULL, 1, 0,
                                     key.type, key.blocks, work_bytes),
                 error))
        return true;
    (void)cufft.cufftDestroy(plan->handle); // the first error is the one to report
    return false;
}

static bool make_plan(CachedCufftPlan *plan, Error *error) {
    size_t needed = 0;
    if (!make_handle(plan, &needed, error))
        return false;
    plan->has_own_work_area = needed > (size_t)plan->key.work_bytes;
    return !plan->has_own_work_area ||
           (CUFFT_OK(cufftDestroy(plan->handle), error) && make_handle(plan, &needed, error));
}

// Finds a plan, holds it and moves it to the front of the list. Returns NULL if there is none.
static CachedCufftPlan *hold_cached(const CufftPlanKey *key) {
    LOCK(&listing);
    CachedCufftPlan **link = &plans;
    while (*link && memcmp(&(*link)->key, key, sizeof *key) != 0)
        link = &(*link)->next;
    CachedCufftPlan *plan = *link;
    if (!plan)
        return NULL;
    *link = plan->next;
    plan->next = plans;
    plan->holders++;
    return plans = plan;
}

// Takes the least recently used plan that nobody holds out of the cache. Returns NULL if there is
// none, or if the cache has no more than `kept` plans.
static CachedCufftPlan *take_surplus(int kept) {
    LOCK(&listing);
    CachedCufftPlan **oldest = NULL;
    int count = 0;
    for (CachedCufftPlan **link = &plans; *link; link = &(*link)->next, count++)
        oldest = (*link)->holders ? oldest : link;
    if (count <= kept || !oldest)
        return NULL;
    CachedCufftPlan *plan = *oldest;
    *oldest = plan->next;
    return plan;
}

static bool evict_surplus(int kept, Error *error) {
    for (;;) {
        AUTO_FREE CachedCufftPlan *plan = take_surplus(kept);
        if (!plan)
            return true;
        if (!CUFFT_OK(cufftDestroy(plan->handle), error))
            return false;
    }
}

bool cufft_drop_idle_plans(Error *error) {
    return evict_surplus(0, error);
}

// Makes a plan, and tries once more without the idle plans if the GPU's memory is full.
static bool make_plan_with_room(CachedCufftPlan *plan, Error *error) {
    Error cause;
    if (make_plan(plan, &cause))
        return true;
    if (cause.code != ERROR_OUT_OF_MEMORY) {
        *error = cause;
        return false;
    }
    (void)cudaGetLastError(); // or the next launch would be blamed for cuFFT's failed allocation
    plan->has_own_work_area = false;
    return cufft_drop_idle_plans(error) && make_plan(plan, error);
}

static CachedCufftPlan *add_to_cache(CachedCufftPlan *plan) {
    LOCK(&listing);
    plan->next = plans;
    return plans = plan;
}

static CufftPlanKey key_of(const FftConvolutionStep *step, size_t blocks, size_t work_bytes) {
    static const cufftType types[2][2] = {{CUFFT_R2C, CUFFT_C2R}, {CUFFT_D2Z, CUFFT_Z2D}};
    CufftPlanKey key = {.blocks = (long long)blocks,
                        .work_bytes = (long long)work_bytes,
                        .type = types[step->dtype == DTYPE_FLOAT64][step->kind == FFT_INVERSE]};
    for (int axis = step->first_axis; axis < MAX_FFT_AXES; axis++)
        key.lengths[key.rank++] = step->axes[axis].padded;
    return key;
}

CachedCufftPlan *cufft_plan_acquire(const FftConvolutionStep *step, size_t blocks,
                                    size_t work_bytes, bool *has_missed, Error *error) {
    CufftPlanKey key = key_of(step, blocks, work_bytes);
    CachedCufftPlan *found = hold_cached(&key);
    if (found)
        return found;
    *has_missed = true;
    LOCK(&making);
    if ((found = hold_cached(&key))) // another thread may have made the plan meanwhile
        return found;
    AUTO_FREE CachedCufftPlan *plan = malloc(sizeof *plan);
    if (!plan)
        return (void)fail_no_memory(error), NULL;
    *plan = (CachedCufftPlan){key, .holders = 1};
    bool is_made = load_library(error) && evict_surplus(MAX_CACHED_PLANS - 1, error) &&
                   make_plan_with_room(plan, error);
    return is_made ? add_to_cache(take_pointer(&plan)) : NULL;
}

void cufft_plan_release(CachedCufftPlan *plan) {
    LOCK(&listing);
    if (plan)
        plan->holders--;
}

bool cufft_plan_launch(CachedCufftPlan *plan, cudaStream_t stream, void *reals, void *spectrum,
                       void *work_area, Error *error) {
    // Jobs share a plan, and its stream and work area are part of its state.
    static pthread_mutex_t launching = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&launching);
    bool is_forward = plan->key.type == CUFFT_R2C || plan->key.type == CUFFT_D2Z;
    return CUFFT_OK(cufftSetStream(plan->handle, stream), error) &&
           (plan->has_own_work_area ||
            CUFFT_OK(cufftSetWorkArea(plan->handle, work_area), error)) &&
           CUFFT_OK(cufftXtExec(plan->handle, is_forward ? reals : spectrum,
                                is_forward ? spectrum : reals,
                                is_forward ? CUFFT_FORWARD : CUFFT_INVERSE),
                    error);
}
