// The CUDA source of a Monte Carlo kernel: a sampler, a formula and the reducers.
#pragma once

#include "formula/program.h"
#include "kernels/montecarlo/slice.h"

#define KERNEL_NAME "sample"

// Returns the kernel's CUDA source, for the caller to free, or NULL if memory is short.
char *kernel_source(const FormulaProgram *program, SamplingMethod method);
