#include <stdint.h>

typedef double Real;
typedef uint64_t RealBits;

#include "kernels/filter/cpu/in_real.h"
#include "kernels/filter/cpu/run.h"

bool run_in_double(const FilterPassWithBuffers *stencil) {
    return run_pass(stencil);
}
