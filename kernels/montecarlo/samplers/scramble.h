// How the Sobol sampler scrambles its points. This header is compiled for both CPU and GPU.
#pragma once

#include "formula/philox.h"
#include "kernels/montecarlo/slice.h"

// A lookup table for one dimension of the Sobol sequence. XORing the entries for the four bytes of
// a point's index gives the point's coordinate, with its bits reversed.
typedef struct SobolLookupTable {
    uint32_t by_byte[4][256];
} SobolLookupTable;

PORTABLE uint32_t reverse_bits(uint32_t x) {
#ifdef __CUDA_ARCH__
    return __brev(x);
#else
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F);
    return x << 24 | (x & 0xFF00) << 8 | (x >> 8 & 0xFF00) | x >> 24;
#endif
}

// MurmurHash3's finaliser.
PORTABLE uint32_t mix_bits(uint32_t x) {
    x = (x ^ x >> 16) * 0x85EBCA6B;
    x = (x ^ x >> 13) * 0xC2B2AE35;
    return x ^ x >> 16;
}

// The key that scrambles one replica's points. The Sobol sequence has 2^32 points, and then starts
// again under a new key.
PORTABLE PhiloxBits scramble_of(const MonteCarloSlice *slice, uint64_t point, uint32_t replica) {
    return philox(slice->seed, slice->stream << 56 | point >> 32, replica, 0xFFFFFFFF);
}

// Owen scrambling by hashing (Burley, "Practical hash-based Owen scrambling", 2020), with Vegdahl's
// constants. With the bits reversed, each may depend only on lower bits, as in a multiplication.
PORTABLE uint32_t scramble(uint32_t reversed, const PhiloxBits *key, uint32_t dimension) {
    uint32_t x = reversed ^ reversed * 0x3D20ADEA;
    x += mix_bits(key->word[0] + dimension * 0x9E3779B9);
    x *= mix_bits(key->word[1] + dimension * 0x9E3779B9) | 1;
    x ^= x * 0x05526C56;
    x ^= x * 0x53A22864;
    return reverse_bits(x);
}

// Random bits that extend a scrambled 32-bit Sobol coordinate to the precision of a double.
PORTABLE uint32_t low_bits(uint32_t scrambled, const PhiloxBits *key, uint32_t dimension) {
    return mix_bits((scrambled ^ key->word[2]) + dimension * 0x9E3779B9);
}
