#include "kernels/random/node.h"

#include <assert.h>

#include "kernels/random/streams.h"

static const double values_per_slice[BACKEND_COUNT] = {
    [BACKEND_CUDA] = 0x1p29, [BACKEND_CPU] = RANDOM_BLOCK_LENGTH};

// About how many times longer a Poisson count takes than a normal value.
enum { POISSON_COST = 8 };

void random_add_node(GraphBuilder *builder, const RandomNodeSpec *spec) {
    RandomNodeAttributes array = {spec->kind, spec->call, spec->seed,
                                  shape_count(&spec->target.shape)};
    Tensor outputs[RANDOM_OUTPUTS] = {spec->target};
    Dtype dtype = spec->target.dtype;
    assert(tensor_is_dense(&spec->target));
    if (spec->kind == RANDOM_POISSON) {
        assert(dtype == DTYPE_INT64 && spec->means.dtype == DTYPE_FLOAT64);
        assert(tensor_is_dense(&spec->means) && shape_count(&spec->means.shape) == array.count);
    } else {
        assert(dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64);
        Shape shape = {1, {round_up(MIN(array.count, RANDOM_BLOCK_LENGTH), 2)}};
        outputs[RANDOM_STAGING] = builder_add_gpu_temporary(builder, dtype, shape);
    }
    GraphNodeSpec node = {OP_ID_random,   &spec->means, outputs,     1,
                          RANDOM_OUTPUTS, &array,       sizeof array};
    double work = (double)array.count * (spec->kind == RANDOM_POISSON ? POISSON_COST : 1);
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        node.cost[backend] = fmin(work / values_per_slice[backend],
                                  (double)divide_up(array.count, RANDOM_BLOCK_LENGTH));
    builder_add_node(builder, &node);
}
