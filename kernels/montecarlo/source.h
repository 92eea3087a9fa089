// The whole text of a Monte Carlo kernel, and the helper process that compiles it.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "kernels/montecarlo/slice.h"

#define KERNEL_NAME "sample"

enum { COMPILE_SECONDS = 20 };

// For the caller to free; NULL if memory is short.
char *kernel_source(const Program *program, Method method);

// Returns machine code for the caller to free. It blocks for up to COMPILE_SECONDS.
void *compile_kernel(const char *source, int architecture, Error *error);
