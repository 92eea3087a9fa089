#pragma once

#include "kernels/montecarlo/samplers/scramble.h"

#ifdef __cplusplus
extern "C" {
#endif

// Returns the Sobol lookup tables of SOBOL_DIMENSIONS dimensions, built from Joe and Kuo's
// direction numbers at the first call. Returns NULL if memory is short.
const SobolLookupTable *sobol_table(void);

#ifdef __cplusplus
}
#endif
