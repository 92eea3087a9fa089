// The CUDA worker's compiled formulas, found by their text. Compiling goes on in the background, so
// a slow formula holds up nobody else. All functions may be called from any thread.
#pragma once

#include "kernels/gpu.h"
#include "kernels/montecarlo/source.h"

typedef struct Kernel Kernel;

// Finds the kernel or starts to compile it. It stays in the cache until it is released.
Kernel *kernel_acquire(const Launch *launch, const Program *program, Method method, Error *error);
void kernel_release(Kernel *kernel);

// Waits a few milliseconds at most. While the kernel is still being compiled, this succeeds with
// `function` NULL. A compile's duration goes into the report of the first task to use its result.
bool kernel_await(Kernel *kernel, Report *report, cudaKernel_t *function, Error *error);
