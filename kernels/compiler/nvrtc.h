// Compiles CUDA source in kiln-nvrtc, a helper process with limits on time and memory.
#pragma once

#include "base/error.h"

enum { COMPILE_SECONDS = 20 };

// A source that begins with this line is compiled without fusing multiplications into additions.
// NVRTC has no pragma for that, so kiln-nvrtc looks for the line and passes --fmad=false.
#define NO_CONTRACTION_LINE "// --fmad=false\n"

// A source that begins with this line is optimized less, which takes a quarter to a half off the
// time to compile it. NVRTC can do that from 12.9 on.
#define QUICK_COMPILE_LINE "// --Ofast-compile=min\n"

// Returns the GPU machine code of `source`, or PTX if the architecture is newer than NVRTC, for the
// caller to free. Blocks for up to COMPILE_SECONDS.
void *compile_kernel(const char *source, int architecture, Error *error);
