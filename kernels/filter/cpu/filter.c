#include "kernels/cpu_ops.h"
#include "kernels/filter/cpu/in_real.h"

bool filter_on_cpu(const GraphOpInvocation *call, Error *error) {
    FilterPassWithBuffers stencil = stencil_of(call);
    // The CPU takes a mean as a running sum, which would drift in float.
    bool in_double = stencil.pass.in_double || stencil.pass.kind == PASS_MEAN;
    return (in_double ? run_in_double : run_in_float)(&stencil) || fail_no_memory(error);
}
