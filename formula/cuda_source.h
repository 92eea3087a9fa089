// Writes a Program as a CUDA function:
//
//     uint32_t evaluate(const Arguments &arguments, Draws &draws, double *outputs)
//
// which returns 0 or a FAILURE_CAUSE. The text around it supplies `real`, those two types and
// DRAW_UNROLLING.
#pragma once

#include <stdio.h>

#include "formula/program.h"

// So many arguments travel with the launch, where reading them is free. The rest are in the table.
enum { NEAR_ARGUMENTS = 128 };

void write_cuda_source(FILE *out, const Program *program);
