// The random number generator Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), bit for bit as
// in cuRAND, and conversions of its output to numbers strictly between 0 and 1. This file is
// compiled for both the CPU and the GPU.
//
// Philox's key is the job's seed, and its counter is (sample, draw, attempt). The generator
// therefore has no state, and no result depends on which thread computes which sample.
#pragma once

#include "base/portable.h"

typedef struct {
    uint32_t word[4];
} PhiloxBits;

#define PHILOX_ROUNDS 10
#define PHILOX_MULTIPLIER_0 0xD2511F53U
#define PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define PHILOX_KEY_STEP_0 0x9E3779B9U
#define PHILOX_KEY_STEP_1 0xBB67AE85U

PORTABLE uint32_t multiply_high(uint32_t a, uint32_t b) {
#ifdef __CUDA_ARCH__
    // NVRTC needs one more instruction for the portable multiplication than for __umulhi.
    return __umulhi(a, b);
#else
    return (uint32_t)((uint64_t)a * b >> 32);
#endif
}

PORTABLE PhiloxBits philox(uint64_t seed, uint64_t sample, uint32_t draw, uint32_t attempt) {
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    uint32_t a = (uint32_t)sample, b = (uint32_t)(sample >> 32), c = draw, d = attempt;
    UNROLLED
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        uint32_t a_high = multiply_high(PHILOX_MULTIPLIER_0, a), a_low = PHILOX_MULTIPLIER_0 * a;
        a = multiply_high(PHILOX_MULTIPLIER_1, c) ^ b ^ key0;
        b = PHILOX_MULTIPLIER_1 * c;
        c = a_high ^ d ^ key1;
        d = a_low;
        key0 += PHILOX_KEY_STEP_0;
        key1 += PHILOX_KEY_STEP_1;
    }
    PhiloxBits bits = {{a, b, c, d}};
    return bits;
}

// Converts random bits to the midpoint of one of 2^52 equal intervals in (0, 1). The bits first
// become the fraction of a double between 1 and 2.
PORTABLE double unit_double(uint64_t high, uint64_t low) {
    uint64_t bits = (high << 32 | (low & 0xFFFFFFFF)) >> 12 | 0x3FF0000000000000;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value - (1 - 0x1p-53);
}

// Converts random bits to a float in (0, 1). Values near 0, where floats are dense, keep all 32
// bits.
PORTABLE float unit_float(uint32_t bits) {
    float value = (float)bits * 0x1p-32F + 0x1p-33F;
    return value < 1 - 0x1p-24F ? value : 1 - 0x1p-24F;
}
