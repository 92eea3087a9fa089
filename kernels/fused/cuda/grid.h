// The sizes that a generated fused kernel takes as arguments. NVRTC reads this file too.
#pragma once

#include "base/portable.h"

enum { FUSED_BLOCK_BITS = 8, FUSED_BLOCK_THREADS = 1 << FUSED_BLOCK_BITS };

// The most positions that a thread loads before it computes any of them.
enum { MAX_UNROLLED_ITEMS = 16 };

// The most tiles of a reduction whose rows are cut into parts. Each such tile has a counter.
enum { MAX_SPLIT_TILES = 4096 };

// Divides by an axis's length without a division: n / length is (n + the high half of n *
// multiplier) >> shift, for any n whose top bit is clear (Granlund and Montgomery, 1994).
typedef struct {
    uint64_t length, multiplier, shift;
} AxisDivisor;

// The first of a fused kernel's arguments. Block (x, y) of a launch takes tile `first_tile + x` of
// the kept positions, and part `first_part + y` of the reduced positions.
typedef struct {
    uint64_t kept_count, reduced_count;
    uint64_t first_tile, first_part, parts;
    uint64_t merges_parts; // whether this launch runs the last part, and so writes the results
    uint64_t reduced_bits; // the base 2 logarithm of how many threads share a kept position
    uint64_t identity;     // the bits of the value that changes no result of the reduction
} FusedKernelWorkPartition;
