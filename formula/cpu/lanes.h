// A batch is LANES samples that the CPU evaluates together, and a lane is one sample of a batch.
#pragma once

#include <stdint.h>

enum { LANES = 128 };

__extension__ typedef unsigned __int128 LaneMask;
#define ALL_LANES (~(LaneMask)0)

typedef struct {
    _Alignas(64) double lane[LANES];
} SimdBatchValues;

// Returns the lowest lane of a mask, which must not be empty.
static inline int first_lane(LaneMask mask) {
    return (uint64_t)mask ? __builtin_ctzll((uint64_t)mask)
                          : 64 + __builtin_ctzll((uint64_t)(mask >> 64));
}
