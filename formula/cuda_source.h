// Generates the CUDA source of a FormulaProgram, as the device function
//
//     uint32_t evaluate(const MonteCarloKernelArguments &arguments, GpuRandomSource &draws,
//                       ComparisonMarginRanges &margins, double *outputs)
//
// which returns 0 or a FAILURE_CAUSE. The surrounding source must define the types `real`,
// MonteCarloKernelArguments, GpuRandomSource and ComparisonMarginRanges, and the constant
// DRAW_UNROLLING.
#pragma once

#include <stdio.h>

#include "formula/program.h"

// The first MAX_LAUNCH_ARGUMENTS scalar constants are passed as kernel parameters, which cost
// nothing to read. The rest are read from the table in device memory.
enum { MAX_LAUNCH_ARGUMENTS = 128 };

void write_cuda_source(FILE *out, const FormulaProgram *program);
