#include "formula/cpu/batch.h"
#include "kernels/cpu_ops.h"
#include "kernels/montecarlo/samplers/cpu_philox.h"
#include "kernels/random/streams.h"

// One run of Philox on every lane gives each lane two uniform numbers.
enum { BATCH_LENGTH = 2 * LANES, MIN_VALUES_FOR_THREADS = 1 << 13, POISSON_CHUNK = 1024 };

// Fills the BATCH_LENGTH values from `start` of a block on, or as many as the block still has.
VECTORIZED static void fill_batch(RandomArrayKind kind, Dtype dtype, RandomArrayChunk block,
                                  size_t start, void *target) {
    static const uint32_t draws[LANES];
    CpuRandomDrawCallbacks source = {.seed = block.key, .first_sample = start / 2, .stride = 1};
    SimdPhiloxBits bits;
    philox_batch(&source, draws, 0, &bits);
    for (size_t word = 0; word < 4 && start < block.length; word += 2, start += LANES) {
        SimdBatchValues values;
        for (size_t lane = 0; lane < LANES; lane++)
            values.lane[lane] = unit_double(bits.word[word][lane], bits.word[word + 1][lane]);
        if (kind == RANDOM_NORMAL)
            batch_normal_quantile(&values);
        // Rounding down to a multiple of 2^-24 keeps a float32 below 1.
        for (size_t lane = 0; kind == RANDOM_UNIFORM && dtype == DTYPE_FLOAT32 && lane < LANES;
             lane++)
            values.lane[lane] = floor(values.lane[lane] * 0x1p24) * 0x1p-24;
        size_t first = block.first + start, length = MIN(LANES, block.length - start);
        if (dtype == DTYPE_FLOAT64)
            memcpy((double *)target + first, values.lane, length * sizeof(double));
        else
            for (size_t lane = 0; lane < length; lane++)
                ((float *)target)[first + lane] = (float)values.lane[lane];
    }
}

static void fill_floats(RandomArrayKind kind, Dtype dtype, RandomArrayChunk block, void *target) {
#pragma omp parallel for if (block.length > MIN_VALUES_FOR_THREADS)
    for (size_t start = 0; start < block.length; start += BATCH_LENGTH)
        fill_batch(kind, dtype, block, start, target);
}

static void fill_poisson(RandomArrayChunk block, const double *means, int64_t *target) {
#pragma omp parallel for schedule(dynamic, POISSON_CHUNK) if (block.length > POISSON_CHUNK)
    for (size_t i = 0; i < block.length; i++)
        target[block.first + i] = random_poisson(block.key, i, means[block.first + i]);
}

bool random_on_cpu(const GraphOpInvocation *call, Error *error) {
    (void)error;
    const RandomNodeAttributes *array = node_attributes(call->node);
    void *target = call_output(call, RANDOM_TARGET);
    IndexRange blocks = range_of_slice(call, divide_up(array->count, RANDOM_BLOCK_LENGTH));
    for (size_t number = blocks.first; number < blocks.end; number++) {
        RandomArrayChunk block = random_block(call, number);
        if (array->kind == RANDOM_POISSON)
            fill_poisson(block, call_input(call, 0), target);
        else
            fill_floats(array->kind, node_outputs(call->node)[RANDOM_TARGET].dtype, block, target);
    }
    return true;
}
