// Median filters of small integer keys, computed from a histogram that slides with the window.
#pragma once

#include "kernels/filter/cpu/tiles.h"

// One channel of a tile as integer keys that sort as its values do, and the medians of the keys.
typedef struct {
    FilterTileSize size; // the height and width of the `medians` array
    int64_t rows, pitch; // the dimensions of the `keys` array, which includes the tile's halo
    uint32_t *keys, *medians;
    void *scratch; // scratch memory of at least histogram_bytes() bytes
} MedianTileKeyBuffers;

size_t histogram_bytes(const FilterPass *pass, MedianTileKeyBuffers keys);

// Computes the medians of keys below 256. The cost per output does not grow with the window.
void medians_of_bytes(const FilterPass *pass, MedianTileKeyBuffers keys);

// Computes the medians of distinct keys numbered from 0. Keys from `numbers` upward stand for NaN,
// and a window that holds such a key gets the highest key as its median.
void medians_of_ranks(const FilterPass *pass, MedianTileKeyBuffers keys, uint32_t numbers);
