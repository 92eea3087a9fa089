#include "kernels/cpu_ops.h"

#include "graph/executor.h"

#define CPU_OP(name) name##_on_cpu,

static bool run_op(void *bound, const GraphNode *node, const GraphResumePosition *cursor,
                   Error *error) {
    static CpuOp *const ops[] = {OPS(CPU_OP)};
    GraphOpInvocation call = {bound, node, cursor->slice, node->slices[BACKEND_CPU],
                              cursor->iterations};
    return ops[node->op](&call, error);
}

static bool read_bool(void *context, const Tensor *tensor, bool *value, Error *error) {
    (void)error;
    const GraphWithBufferAddresses *bound = context;
    *value = *(const uint8_t *)tensor_address(tensor, bound->addresses) != 0;
    return true;
}

bool cpu_run_task(const GraphWithBufferAddresses *bound, TaskReport *report, Error *error) {
    GraphExecutorCallbacks callbacks = {BACKEND_CPU, (void *)bound, run_op, read_bool};
    return graph_run_task(bound->graph, bound->task, &callbacks, report, error);
}
