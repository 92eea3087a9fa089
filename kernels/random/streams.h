// How the random op keys Philox, and its Poisson sampler. This file is compiled for both the CPU
// and the GPU.
//
// An array is cut into blocks of a fixed length, and each block has its own Philox key. A slice
// takes whole blocks, so slicing changes no bit.
#pragma once

#include "formula/samplers.h"
#include "kernels/index_range.h"
#include "kernels/random/kind.h"

enum { RANDOM_BLOCK_LENGTH = 1 << 23 };

#define MAX_POISSON_MEAN 1e15

// The attributes of a random node.
typedef struct {
    RandomArrayKind kind;
    uint32_t call;
    uint64_t seed;
    size_t count;
} RandomNodeAttributes;

// RANDOM_STAGING is where cuRAND writes a block. The CPU does not use it.
enum { RANDOM_TARGET, RANDOM_STAGING, RANDOM_OUTPUTS };

// One block of a random array.
typedef struct {
    uint64_t key;
    size_t first, length;
} RandomArrayChunk;

static inline RandomArrayChunk random_block(const GraphOpInvocation *call, size_t number) {
    const RandomNodeAttributes *array = (const RandomNodeAttributes *)node_attributes(call->node);
    PhiloxBits bits = philox(array->seed, call->iteration, array->call, (uint32_t)number);
    size_t first = number * RANDOM_BLOCK_LENGTH;
    RandomArrayChunk block = {(uint64_t)bits.word[0] << 32 | bits.word[1], first,
                              MIN(array->count - first, (size_t)RANDOM_BLOCK_LENGTH)};
    return block;
}

// Draws the Poisson count at `index` of a block. A mean out of range, on which the sampler might
// never end, gives 0.
PORTABLE int64_t random_poisson(uint64_t key, size_t index, double mean) {
    if (!(mean > 0 && mean <= MAX_POISSON_MEAN))
        return 0;
    RejectionSamplingStream attempts = {key, index, 0, 0};
    return (int64_t)sample_poisson(&attempts, attempt(&attempts), mean, 0);
}
