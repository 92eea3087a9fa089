// Inputs, outputs and slices for tests that add an op's nodes to a rig's graph themselves.
#pragma once

#include <check.h>
#include <stdlib.h>

#include "tests/unit/rig.h"

// A dense tensor of a rig's graph, and its values in the host's memory.
typedef struct {
    Tensor tensor;
    void *data;
} TestOperand;

// Adds an input, whose values the test must then write.
static inline TestOperand operand_input(Rig *rig, Dtype dtype, Shape shape) {
    Array array = {dtype, shape};
    ck_assert(array_allocate(&array, &rig->lease, &(Error){0}));
    return (TestOperand){builder_add_array(&rig->plan.graph, ROLE_INPUT, &array), array.data};
}

static inline Tensor operand_output(Rig *rig, const char *name, Dtype dtype, Shape shape) {
    Tensor tensor;
    ck_assert(plan_output(&rig->plan, name, dtype, shape, &tensor, &(Error){0}));
    return tensor;
}

// The values of output number `index`, once the rig has run.
static inline const void *operand_result(const Rig *rig, int index) {
    return rig->plan.outputs[index].array.data;
}

static inline uint64_t random_bits(void) {
    return (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
}

// A Rig's `adjust`, which gives every node three slices, whatever its cost.
static inline void cut_nodes_in_three(JobPlan *plan, ComputeGraph *graph) {
    FOR_EACH_NODE (node, graph)
        ((GraphNode *)node)->slices[plan->backend] = 3;
}
