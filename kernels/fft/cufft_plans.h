// Fourier transforms on a GPU, by cuFFT, with a cache of its plans.
//
// The library is loaded by the first job that needs it. So it adds nothing to a worker's start, and
// a machine that lacks it can run every other job.
#pragma once

#include "kernels/fft/step.h"
#include "kernels/gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

// A plan in the cache, which is not evicted while anyone holds it.
typedef struct CachedCufftPlan CachedCufftPlan;

// Finds or makes the plan that runs a FFT_FORWARD or FFT_INVERSE step on `blocks` blocks, with a
// work area of `work_bytes`. Sets `has_missed` if the plan was not cached. Returns NULL on failure.
CachedCufftPlan *cufft_plan_acquire(const FftConvolutionStep *step, size_t blocks,
                                    size_t work_bytes, bool *has_missed, Error *error);
// Lets go of a plan, which may be NULL.
void cufft_plan_release(CachedCufftPlan *plan);

// Destroys the plans that nobody holds, whose tables lie in GPU memory outside the pool.
bool cufft_drop_idle_plans(Error *error);

// Queues the transform on the stream. An inverse transform overwrites the spectrum.
bool cufft_plan_launch(CachedCufftPlan *plan, cudaStream_t stream, void *reals, void *spectrum,
                       void *work_area, Error *error);

#ifdef __cplusplus
}
#endif
