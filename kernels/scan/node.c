#include "kernels/scan/node.h"

#include <assert.h>

#include "kernels/scan/pass.h"

enum {
    WARP_CHUNK_LENGTH = 2048,
    THREAD_CHUNK_LENGTH = 128,
    // Lines that fill a GPU with no cutting are left whole, which saves a read of the source.
    THREADS_TO_FILL_GPU = 1 << 17,
    MAX_WHOLE_LINE = 1 << 14,
};

static const double values_per_slice[BACKEND_COUNT] = {
    [BACKEND_CUDA] = 0x1p30, [BACKEND_CPU] = 0x1p24};

static void cut_into_chunks(ScanPass *pass) {
    bool uses_warps = scan_uses_warps(pass);
    size_t threads = size_multiply(size_multiply(pass->outer, pass->inner), uses_warps ? 32 : 1);
    pass->chunk_length = threads >= THREADS_TO_FILL_GPU ? MAX_WHOLE_LINE
                         : uses_warps                   ? WARP_CHUNK_LENGTH
                                                        : THREAD_CHUNK_LENGTH;
    pass->chunks = divide_up(pass->length, pass->chunk_length);
}

static void add_pass(GraphBuilder *builder, ScanPass pass, Tensor source, Tensor carries,
                     Tensor target) {
    Tensor inputs[SCAN_INPUTS] = {source, carries};
    GraphNodeSpec spec = {OP_ID_scan, inputs, &target, SCAN_INPUTS, 1, &pass, sizeof pass};
    for (ComputeBackend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        spec.cost[backend] = (double)shape_count(&source.shape) / values_per_slice[backend];
    builder_add_node(builder, &spec);
}

void scan_add_node(GraphBuilder *builder, Tensor source, int axis, Tensor target) {
    assert(axis >= 0 && axis < source.shape.rank && source.dtype == target.dtype);
    assert(tensor_is_dense(&source) && tensor_is_dense(&target));
    bool is_integer = dtype_is_long_integer(source.dtype);
    assert(is_integer || source.dtype == DTYPE_FLOAT32 || source.dtype == DTYPE_FLOAT64);
    ScanPass pass = {.outer = 1, .length = source.shape.axes[axis], .inner = 1};
    for (int other = 0; other < source.shape.rank; other++) {
        size_t *product = other < axis ? &pass.outer : &pass.inner;
        *product = size_multiply(*product, other == axis ? 1 : source.shape.axes[other]);
    }
    cut_into_chunks(&pass);
    Tensor carries = {0};
    if (pass.chunks > 1 && shape_count(&source.shape)) {
        Shape shape = {3, {pass.outer, pass.chunks, pass.inner}};
        Dtype dtype = is_integer ? DTYPE_UINT64 : DTYPE_FLOAT64;
        Tensor sums = builder_add_temporary(builder, dtype, shape);
        carries = builder_add_temporary(builder, dtype, shape);
        ScanPass summing = pass;
        summing.is_summing = true;
        add_pass(builder, summing, source, (Tensor){0}, sums);
        scan_add_node(builder, sums, 1, carries);
    }
    add_pass(builder, pass, source, carries, target);
}
