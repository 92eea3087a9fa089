// Scales and splits an operand, and adds the terms of the values that were too small for that.
#include <cuda_fp16.h>

#include "kernels/matmul/split/operand.cuh"

constexpr int THREADS = 256;

// A piece is 16 bytes of halves. Each thread makes PIECES of them.
constexpr int PIECE = 8, PIECES_IN_A_LINE = DEPTH / PIECE,
              PIECES = TILE * PIECES_IN_A_LINE / THREADS;

// Neighbours in a warp read neighbours in memory, whichever way the lines run.
struct Piece {
    int line, place; // in the block
    int whole_line, depth;

    __device__ Piece(const Operand &operand, int number) {
        int index = number * THREADS + threadIdx.x;
        line = operand.depth_pitch == 1 ? index / PIECES_IN_A_LINE : index % TILE;
        place = operand.depth_pitch == 1 ? index % PIECES_IN_A_LINE : index / TILE;
        whole_line = blockIdx.x / operand.depths() * TILE + line;
        depth = blockIdx.x % operand.depths() * DEPTH + place * PIECE;
    }

    __device__ void load(const Operand &operand, float (&values)[PIECE]) const {
        const float *first =
            operand.values + whole_line * operand.line_pitch + depth * operand.depth_pitch;
        int count = whole_line < operand.lines ? operand.k - depth : 0;
        if (operand.depth_pitch == 1 && count >= PIECE && (uintptr_t)first % sizeof(float4) == 0) {
            float4 fours[] = {__ldg((const float4 *)first), __ldg((const float4 *)first + 1)};
            memcpy(values, fours, sizeof fours);
            return;
        }
        UNROLLED
        for (int i = 0; i < PIECE; i++)
            values[i] = i < count ? __ldg(first + i * operand.depth_pitch) : 0;
    }
};

__device__ void load_pieces(const Operand &operand, float (&values)[PIECES][PIECE]) {
    UNROLLED
    for (int number = 0; number < PIECES; number++)
        Piece(operand, number).load(operand, values[number]);
}

// As integers, the bits of magnitudes have their order, with NaN above infinity.
__global__ void __launch_bounds__(THREADS) matmul_find_largest(const Operand operand) {
    __shared__ unsigned largest[TILE];
    float values[PIECES][PIECE];
    load_pieces(operand, values);
    if (threadIdx.x < TILE)
        largest[threadIdx.x] = 0;
    __syncthreads();
    UNROLLED
    for (int number = 0; number < PIECES; number++) {
        unsigned own = 0;
        UNROLLED
        for (float value : values[number])
            own = max(own, __float_as_uint(value) & 0x7FFFFFFF);
        atomicMax(&largest[Piece(operand, number).line], own);
    }
    __syncthreads();
    if (threadIdx.x >= TILE)
        return;
    atomicMax(&operand.largest[blockIdx.x / operand.depths() * TILE + threadIdx.x],
              largest[threadIdx.x]);
    if (largest[threadIdx.x] >= __float_as_uint(INFINITY))
        operand.findings->has_non_finite = true;
}

__device__ __noinline__ void note_small_value(Findings *findings, SmallValue *list,
                                              SmallValue found) {
    if (__ldcg(&findings->small_values) > MAX_SMALL_VALUES)
        return;
    unsigned place = atomicAdd(&findings->small_values, 1);
    if (place < MAX_SMALL_VALUES)
        list[place] = found;
}

// The pieces of a line are shuffled by its number: the matrix units' 128-byte swizzle.
__global__ void __launch_bounds__(THREADS) matmul_split(const Operand operand) {
    __shared__ uint4 block[2][TILE][PIECES_IN_A_LINE];
    float values[PIECES][PIECE];
    load_pieces(operand, values);
    UNROLLED
    for (int number = 0; number < PIECES; number++) {
        Piece piece(operand, number);
        int exponent = operand.exponent_of(piece.whole_line);
        __align__(16) half halves[2][PIECE];
        UNROLLED
        for (int i = 0; i < PIECE; i++) {
            float scaled = scaled_by(values[number][i], exponent);
            if (is_too_small(values[number][i], exponent)) {
                note_small_value(operand.findings, operand.small_values,
                                 {piece.whole_line, piece.depth + i});
                scaled = 0;
            }
            halves[0][i] = __float2half(scaled);
            halves[1][i] = __float2half((scaled - __half2float(halves[0][i])) * LOW_SCALE);
        }
        UNROLLED
        for (int part = 0; part < 2; part++)
            memcpy(&block[part][piece.line][piece.place ^ piece.line % PIECES_IN_A_LINE],
                   halves[part], sizeof(uint4));
    }
    __syncthreads();
    UNROLLED
    for (int i = 0; i < 2 * PIECES; i++)
        ((uint4 *)(operand.blocks + (size_t)blockIdx.x * BLOCK_BYTES))[i * THREADS + threadIdx.x] =
            ((uint4 *)block)[i * THREADS + threadIdx.x];
}

bool launch_halving(Launch *launch, const Operand &operand, Error *error) {
    unsigned blocks = operand.tiles() * operand.depths();
    matmul_find_largest<<<blocks, THREADS, 0, launch->gpu->stream>>>(operand);
    if (!check_launch(launch, "matmul_find_largest", error))
        return false;
    matmul_split<<<blocks, THREADS, 0, launch->gpu->stream>>>(operand);
    return check_launch(launch, "matmul_split", error);
}

// The blocks of a line's first small value take all of that line's, so the order of sums is fixed.
__global__ void __launch_bounds__(THREADS)
    matmul_small_terms(const Operand own, const Operand other, int count, bool takes_both,
                       Target target) {
    const SmallValue *small = own.small_values + blockIdx.y;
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

bool launch_small_terms(Launch *launch, const Operand &own, const Operand &other, int count,
                        bool takes_both, Target target, Error *error) {
    matmul_small_terms<<<dim3(divide_up(other.lines, THREADS), count), THREADS, 0,
                         launch->gpu->stream>>>(own, other, count, takes_both, target);
    return check_launch(launch, "matmul_small_terms", error);
}
