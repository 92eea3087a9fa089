// Philox for a batch of samples at once.
#pragma once

#include "formula/cpu/evaluator.h"

// Only the low half of each is meant. In that form a vector unit multiplies them without shuffling.
typedef struct {
    _Alignas(64) uint64_t word[4][LANES];
} PhiloxWords;

// Lane i gets philox(seed, its sample, draws[i] >> shift, 0).
void philox_batch(const RandomSource *source, const uint32_t *draws, uint32_t shift,
                  PhiloxWords *out);
