// Medians of any window. Each channel of a tile becomes small whole numbers in the same order, of
// which histograms can be kept: bytes stand for themselves, and other values are ranked.
#pragma once

#include <stdlib.h>

#include "kernels/filter/cpu/histograms.h"
#include "kernels/filter/cpu/rows.h"

enum { MEDIAN_TILE_SIDE = 128 };

typedef struct {
    Real value;
    uint32_t place;
} Ranked;

// Ranks are found fastest among few values, but tiles overlap by a window.
static TileSize median_tile_size(const Pass *pass) {
    int64_t side = MIN(4L * MAX(pass->y.size, pass->x.size) + 16, MEDIAN_TILE_SIDE);
    side = meets_only_bytes(pass) ? 2L * MEDIAN_TILE_SIDE : side;
    return (TileSize){outputs_within(&pass->y, side),
                      outputs_within(&pass->x, pass->y.inputs == 1 ? 4 * side : side)};
}

static int compare_ranked(const void *left, const void *right) {
    Real a = ((const Ranked *)left)->value, b = ((const Ranked *)right)->value;
    return (a > b) - (a < b);
}

// Returns how many values are numbers. Each NaN is ranked after those.
static uint32_t rank(const Real *values, int channels, uint32_t count, Ranked *sorted,
                     uint32_t *ranks) {
    uint32_t numbers = 0, last = count;
    for (uint32_t i = 0; i < count; i++, values += channels)
        sorted[*values == *values ? numbers++ : --last] = (Ranked){*values, i};
    qsort(sorted, numbers, sizeof *sorted, compare_ranked);
    for (uint32_t i = 0; i < count; i++)
        ranks[sorted[i].place] = i;
    return numbers;
}

// `values` and `medians` point at the channel's first.
static void median_of_channel(const Pass *pass, Keys keys, const Real *values, Ranked *sorted,
                              Real *medians) {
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

static bool median_tile(Tile tile, Workspace *workspace) {
    const Pass *pass = &tile.stencil->pass;
    Keys keys = {
        {tile.height, tile.width}, span_of(&pass->y, tile.height), span_of(&pass->x, tile.width)};
    size_t inputs = (size_t)(keys.rows * keys.pitch), outputs = (size_t)(tile.height * tile.width);
    size_t channels = (size_t)pass->channels;
    Ranked *sorted = workspace_of(workspace, inputs * sizeof(Ranked) + histogram_bytes(pass, keys) +
                                                 (inputs + outputs) *
                                                     (channels * sizeof(Real) + sizeof(uint32_t)));
    if (!sorted)
        return false;
    Real *values = (Real *)(sorted + inputs), *medians = values + inputs * channels;
    keys.keys = (uint32_t *)(medians + outputs * channels);
    keys.medians = keys.keys + inputs;
    keys.room = keys.medians + outputs;
    for (int64_t y = 0; y < keys.rows; y++)
        load_row(&tile, window_start(&pass->y, tile.y) + y,
                 values + y * keys.pitch * pass->channels);
    for (size_t channel = 0; channel < channels; channel++)
        median_of_channel(pass, keys, values + channel, sorted, medians + channel);
    for (int64_t y = 0; y < tile.height; y++)
        store_row(&tile, 0, y, medians + y * tile.width * pass->channels);
    return true;
}
