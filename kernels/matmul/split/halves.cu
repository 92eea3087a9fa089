// Scales a float32 operand and splits it into pairs of float16. Also adds the product's terms for
// the values that were too small to split.
#include <cuda_fp16.h>

#include "kernels/matmul/split/operand.cuh"

constexpr int THREADS = 256;

// An operand is split in chunks of 8 float16 values (16 bytes), CHUNKS_PER_THREAD for each thread.
constexpr int CHUNK = 8, CHUNKS_PER_LINE = DEPTH / CHUNK,
              CHUNKS_PER_THREAD = TILE * CHUNKS_PER_LINE / THREADS;

// The position of one 8-value chunk in a matrix that is being split into float16 halves. Adjacent
// threads read adjacent memory, whether the matrix's lines are rows or columns.
struct Float16SplitChunkPosition {
    int line, place; // the chunk's position within its TILE by DEPTH block of the matrix
    int whole_line, depth;

    __device__ Float16SplitChunkPosition(const Float16SplitMatrix &operand, int number) {
        int index = number * THREADS + threadIdx.x;
        line = operand.depth_pitch == 1 ? index / CHUNKS_PER_LINE : index % TILE;
        place = operand.depth_pitch == 1 ? index % CHUNKS_PER_LINE : index / TILE;
        whole_line = blockIdx.x / operand.depths() * TILE + line;
        depth = blockIdx.x % operand.depths() * DEPTH + place * CHUNK;
    }

    __device__ void load(const Float16SplitMatrix &operand, float (&values)[CHUNK]) const {
        const float *first =
            operand.values + whole_line * operand.line_pitch + depth * operand.depth_pitch;
        int count = whole_line < operand.lines ? operand.k - depth : 0;
        if (operand.depth_pitch == 1 && count >= CHUNK && (uintptr_t)first % sizeof(float4) == 0) {
            float4 fours[] = {__ldg((const float4 *)first), __ldg((const float4 *)first + 1)};
            memcpy(values, fours, sizeof fours);
            return;
        }
        UNROLLED
        for (int i = 0; i < CHUNK; i++)
            values[i] = i < count ? __ldg(first + i * operand.depth_pitch) : 0;
    }
};

__device__ void load_chunks(const Float16SplitMatrix &operand,
                            float (&values)[CHUNKS_PER_THREAD][CHUNK]) {
    UNROLLED
    for (int number = 0; number < CHUNKS_PER_THREAD; number++)
        Float16SplitChunkPosition(operand, number).load(operand, values[number]);
}

// Finds the largest magnitude in each line (row or column) of a matrix. The bits of a float's
// magnitude, compared as integers, sort as the magnitudes do, with NaN above infinity.
__global__ void __launch_bounds__(THREADS) matmul_find_largest(const Float16SplitMatrix operand) {
    __shared__ unsigned largest[TILE];
    float values[CHUNKS_PER_THREAD][CHUNK];
    load_chunks(operand, values);
    if (threadIdx.x < TILE)
        largest[threadIdx.x] = 0;
    __syncthreads();
    UNROLLED
    for (int number = 0; number < CHUNKS_PER_THREAD; number++) {
        unsigned own = 0;
        UNROLLED
        for (float value : values[number])
            own = max(own, __float_as_uint(value) & 0x7FFFFFFF);
        atomicMax(&largest[Float16SplitChunkPosition(operand, number).line], own);
    }
    __syncthreads();
    if (threadIdx.x >= TILE)
        return;
    atomicMax(&operand.largest[blockIdx.x / operand.depths() * TILE + threadIdx.x],
              largest[threadIdx.x]);
    if (largest[threadIdx.x] >= __float_as_uint(INFINITY))
        operand.report->has_non_finite = true;
}

__device__ __noinline__ void note_small_value(Float16SplitOutlierSummary *report,
                                              Float16UnderflowPosition *list,
                                              Float16UnderflowPosition found) {
    if (__ldcg(&report->small_values) > MAX_SMALL_VALUES)
        return;
    unsigned place = atomicAdd(&report->small_values, 1);
    if (place < MAX_SMALL_VALUES)
        list[place] = found;
}

// Splits one block of a float32 matrix into high and low float16 halves. The 16-byte chunks of a
// line (row or column) are permuted by the line's number, which is the 128-byte swizzle that the
// tensor cores expect.
__global__ void __launch_bounds__(THREADS) matmul_split(const Float16SplitMatrix operand) {
    __shared__ uint4 block[2][TILE][CHUNKS_PER_LINE];
    float values[CHUNKS_PER_THREAD][CHUNK];
    load_chunks(operand, values);
    UNROLLED
    for (int number = 0; number < CHUNKS_PER_THREAD; number++) {
        Float16SplitChunkPosition chunk(operand, number);
        int exponent = operand.exponent_of(chunk.whole_line);
        __align__(16) half halves[2][CHUNK];
        UNROLLED
        for (int i = 0; i < CHUNK; i++) {
            float scaled = scaled_by(values[number][i], exponent);
            if (is_too_small(values[number][i], exponent)) {
                note_small_value(operand.report, operand.small_values,
                                 {chunk.whole_line, chunk.depth + i});
                scaled = 0;
            }
            halves[0][i] = __float2half(scaled);
            halves[1][i] = __float2half((scaled - __half2float(halves[0][i])) * LOW_SCALE);
        }
        UNROLLED
        for (int part = 0; part < 2; part++)
            memcpy(&block[part][chunk.line][chunk.place ^ chunk.line % CHUNKS_PER_LINE],
                   halves[part], sizeof(uint4));
    }
    __syncthreads();
    UNROLLED
    for (int i = 0; i < 2 * CHUNKS_PER_THREAD; i++)
        ((uint4 *)(operand.blocks + (size_t)blockIdx.x * BLOCK_BYTES))[i * THREADS + threadIdx.x] =
            ((uint4 *)block)[i * THREADS + threadIdx.x];
}

bool launch_split(KernelLaunchContext *launch, const Float16SplitMatrix &operand, Error *error) {
    unsigned blocks = operand.tiles() * operand.depths();
    matmul_find_largest<<<blocks, THREADS, 0, launch->gpu->stream>>>(operand);
    if (!check_launch(launch, "matmul_find_largest", error))
        return false;
    matmul_split<<<blocks, THREADS, 0, launch->gpu->stream>>>(operand);
    return check_launch(launch, "matmul_split", error);
}

// Adds to a matrix product the terms of the values that were too small to split into float16
// halves. The thread blocks of the first small value in a line (row or column) handle all of that
// line's small values, so the order of the sums is fixed.
__global__ void __launch_bounds__(THREADS)
    matmul_small_terms(const Float16SplitMatrix own, const Float16SplitMatrix other, int count,
                       bool takes_both, MatmulResultMatrix target) {
    const Float16UnderflowPosition *small = own.small_values + blockIdx.y;
    int line = small->line, column = blockIdx.x * THREADS + threadIdx.x;
    if (column >= other.lines || (blockIdx.y && small[-1].line == line))
        return;
    double sum = 0;
    for (; small < own.small_values + count && small->line == line; small++) {
        float factor = other.at(column, small->depth);
        if (takes_both || !is_too_small(factor, other.exponent_of(column)))
            sum += (double)own.at(line, small->depth) * factor;
    }
    float *result = target.values + line * target.row_pitch + column * target.column_pitch;
    *result = (float)(*result + target.alpha * sum);
}

bool launch_small_terms(KernelLaunchContext *launch, const Float16SplitMatrix &own,
                        const Float16SplitMatrix &other, int count, bool takes_both,
                        MatmulResultMatrix target, Error *error) {
    matmul_small_terms<<<dim3(divide_up(other.lines, THREADS), count), THREADS, 0,
                         launch->gpu->stream>>>(own, other, count, takes_both, target);
    return check_launch(launch, "matmul_small_terms", error);
}
