#include "kernels/cpu_ops.h"

#define CPU_OP(name) name##_on_cpu,

bool cpu_run_slice(const GraphWithBufferAddresses *bound, Error *error) {
    static CpuOp *const ops[] = {OPS(CPU_OP)};
    for (GraphOpInvocation call = {bound}; call_next_node(&call, BACKEND_CPU);)
        if (!ops[call.node->op](&call, error))
            return false;
    return true;
}
