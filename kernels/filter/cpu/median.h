// Median filters with any window size. Each channel of a tile is mapped to small integer keys in
// the same order, so that histograms can count them: a byte is its own key, and any other value is
// replaced by its rank in the tile.
#pragma once

#include <stdlib.h>

#include "kernels/filter/cpu/histograms.h"
#include "kernels/filter/cpu/rows.h"

enum { MEDIAN_TILE_SIDE = 128 };

// An input value and its index in the tile, for sorting.
typedef struct {
    Real value;
    uint32_t place;
} MedianPixelWithTileIndex;

// Chooses the tile size for a median. Small tiles are faster to rank, but spend more on their halo.
static FilterTileSize median_tile_size(const FilterPass *pass) {
    int64_t side = MIN(4L * MAX(pass->y.size, pass->x.size) + 16, MEDIAN_TILE_SIDE);
    side = meets_only_bytes(pass) ? 2L * MEDIAN_TILE_SIDE : side;
    return (FilterTileSize){outputs_within(&pass->y, side),
                            outputs_within(&pass->x, pass->y.inputs == 1 ? 4 * side : side)};
}

static int compare_ranked(const void *left, const void *right) {
    Real a = ((const MedianPixelWithTileIndex *)left)->value,
         b = ((const MedianPixelWithTileIndex *)right)->value;
    return (a > b) - (a < b);
}

// Ranks `count` values, with every NaN last, and returns how many of the values are not NaN.
static uint32_t rank(const Real *values, int channels, uint32_t count,
                     MedianPixelWithTileIndex *sorted, uint32_t *ranks) {
    uint32_t numbers = 0, last = count;
    for (uint32_t i = 0; i < count; i++, values += channels)
        sorted[*values == *values ? numbers++ : --last] = (MedianPixelWithTileIndex){*values, i};
    qsort(sorted, numbers, sizeof *sorted, compare_ranked);
    for (uint32_t i = 0; i < count; i++)
        ranks[sorted[i].place] = i;
    return numbers;
}

// Filters one channel of a tile. `values` and `medians` are interleaved by channel, and point at
// this channel's first value.
static void median_of_channel(const FilterPass *pass, MedianTileKeyBuffers keys, const Real *values,
                              MedianPixelWithTileIndex *sorted, Real *medians) {
    uint32_t count = (uint32_t)(keys.rows * keys.pitch);
    bool are_bytes = meets_only_bytes(pass);
    if (are_bytes) {
        for (uint32_t i = 0; i < count; i++, values += pass->channels)
            keys.keys[i] = (uint32_t)*values;
        medians_of_bytes(pass, keys);
    } else {
        medians_of_ranks(pass, keys, rank(values, pass->channels, count, sorted, keys.keys));
    }
    for (int64_t i = 0; i < keys.size.height * keys.size.width; i++)
        medians[i * pass->channels] =
            are_bytes ? (Real)keys.medians[i] : sorted[keys.medians[i]].value;
}

static bool median_tile(FilterOutputTile tile, FilterThreadScratch *scratch) {
    const FilterPass *pass = &tile.stencil->pass;
    MedianTileKeyBuffers keys = {
        {tile.height, tile.width}, span_of(&pass->y, tile.height), span_of(&pass->x, tile.width)};
    size_t inputs = (size_t)(keys.rows * keys.pitch), outputs = (size_t)(tile.height * tile.width);
    size_t channels = (size_t)pass->channels;
    MedianPixelWithTileIndex *sorted = scratch_reserve(
        scratch, inputs * sizeof(MedianPixelWithTileIndex) + histogram_bytes(pass, keys) +
                     (inputs + outputs) * (channels * sizeof(Real) + sizeof(uint32_t)));
    if (!sorted)
        return false;
    Real *values = (Real *)(sorted + inputs), *medians = values + inputs * channels;
    keys.keys = (uint32_t *)(medians + outputs * channels);
    keys.medians = keys.keys + inputs;
    keys.scratch = keys.medians + outputs;
    for (int64_t y = 0; y < keys.rows; y++)
        load_row(&tile, window_start(&pass->y, tile.y) + y,
                 values + y * keys.pitch * pass->channels);
    for (size_t channel = 0; channel < channels; channel++)
        median_of_channel(pass, keys, values + channel, sorted, medians + channel);
    for (int64_t y = 0; y < tile.height; y++)
        store_row(&tile, 0, y, medians + y * tile.width * pass->channels);
    return true;
}
