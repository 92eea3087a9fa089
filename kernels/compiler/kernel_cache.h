// The one service that makes a loaded kernel of generated CUDA source, for any op.
//
// Kernels are cached by their source, and the least recently used is evicted first. Compiling goes
// on in the background, so a slow compile holds up no other job. Any thread may call any function.
#pragma once

#include "kernels/gpu.h"

typedef struct CachedKernel CachedKernel;

// How to generate a kernel's source. A job's later slices find the kernel without generating it
// again, so within one job a node and a variant must always give the same source.
typedef struct {
    const char *name; // of the __global__ function; a string literal
    int variant;      // tells apart the kernels of one node
    const void *context;
    char *(*generate)(const void *context, int variant); // from malloc, or NULL
} KernelRecipe;

// Finds the kernel or starts to compile it. It stays in the cache until it is released.
CachedKernel *kernel_acquire(const LaunchContext *launch, KernelRecipe recipe, Error *error);
void kernel_release(CachedKernel *kernel);

// Waits a few milliseconds at most. While the kernel is still being compiled, this succeeds with
// `function` NULL. A compile's duration goes into the report of the first task to use its result.
bool kernel_await(CachedKernel *kernel, TaskReport *report, cudaKernel_t *function, Error *error);
