// The Philox random number generator for a whole batch of samples, vectorized for the CPU.
#pragma once

#include "formula/cpu/evaluator.h"

// The four 32-bit Philox words of each lane, each in the low half of 64 bits, where a vector unit
// can multiply them without shuffling. The high halves are meaningless.
typedef struct {
    _Alignas(64) uint64_t word[4][LANES];
} SimdPhiloxBits;

// Runs Philox for a batch of samples: lane i gets philox(seed, its sample, draws[i] >> shift, 0).
void philox_batch(const CpuRandomDrawCallbacks *source, const uint32_t *draws, uint32_t shift,
                  SimdPhiloxBits *out);
