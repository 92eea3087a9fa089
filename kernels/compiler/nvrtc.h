// Compiles CUDA source in kiln-nvrtc, a helper process with limits on time and memory.
#pragma once

#include "base/error.h"

enum { COMPILE_SECONDS = 20 };

// Returns the GPU machine code of `source`, for the caller to free. Blocks for up to
// COMPILE_SECONDS.
void *compile_kernel(const char *source, int architecture, Error *error);
