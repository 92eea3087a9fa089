// Prints the CUDA text that a worker would compile for each row of tests/unit/fused_cases.c, with a
// NUL after each text.
#include "base/cleanup.h"
#include "kernels/fused/cuda/arguments.h"
#include "kernels/fused/cuda/source.h"
#include "tests/unit/fused_cases.h"

static bool print_kernel(const FusedTestCase *test) {
    CLEANUP(builder_release) GraphBuilder builder = {0};
    FusedTestNode test_node;
    make_fused_test_node(test, &test_node);
    // The test node's tensors are all views of the graph's first buffer.
    builder_add_temporary(&builder, DTYPE_UINT8, (Shape){0});
    fused_add_node(&builder, &test_node.spec);
    if (builder.is_out_of_memory)
        return false;
    FusedPlanWithTensors node = fused_operands((const GraphNode *)builder.nodes.data);
    if (node.plan->kept_count == 0)
        return true;
    AUTO_FREE char *source = fused_cuda_source(&node);
    return source && fwrite(source, strlen(source) + 1, 1, stdout) == 1;
}

int main(void) {
    for (int i = 0; i < fused_case_count; i++)
        if (!print_kernel(&fused_cases[i]))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
