#include <stdint.h>

typedef float Real;
typedef uint32_t RealBits;

#include "kernels/filter/cpu/in_real.h"
#include "kernels/filter/cpu/run.h"

bool run_in_float(const FilterPassWithBuffers *stencil) {
    return run_pass(stencil);
}
