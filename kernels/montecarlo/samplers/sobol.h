#pragma once

#include "kernels/montecarlo/samplers/scramble.h"

#ifdef __cplusplus
extern "C" {
#endif

// SOBOL_DIMENSIONS rows from Joe and Kuo's direction numbers, built at the first call. NULL if
// memory is short.
const SobolDimension *sobol_table(void);

#ifdef __cplusplus
}
#endif
