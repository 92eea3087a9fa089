// Sliding sums, minima and maxima along one axis, in three operations per value for any window size
// (van Herk, 1992; Gil and Werman, 1993). A line is cut into blocks as long as the window, so each
// window is a suffix of one block and a prefix of the next. Nothing is subtracted, so a NaN or a
// huge value affects only the windows that contain it.
#pragma once

#include "kernels/filter/cpu/rows.h"

enum { SWEEP_BYTES = 256 << 10, MIN_SWEEP_LINES = 96, ROWS_AT_ONCE = 8, MIN_SWEEP_LENGTH = 64 };

// Several image lines, interleaved so that each SIMD lane works on a different line.
typedef struct {
    Real *values, *running;
    int64_t lanes;
} SimdInterleavedImageLines;

static FilterTileSize sweep_tile_size(const FilterPass *pass) {
    const FilterWindowAxis *axis = pass->direction == DOWN_COLUMNS ? &pass->y : &pass->x;
    int64_t values = SWEEP_BYTES / sizeof(Real), places = MAX(MIN_SWEEP_LENGTH, 2 * axis->size);
    int64_t lines = MAX(values / places, MIN_SWEEP_LINES) / pass->channels;
    if (pass->direction == DOWN_COLUMNS)
        return (FilterTileSize){outputs_within(axis, places), lines};
    return (FilterTileSize){(ROWS_AT_ONCE - 1) / pass->channels + 1,
                            outputs_within(axis, MAX(places, values / ROWS_AT_ONCE))};
}

INLINED void combine_lanes(FilterPassKind kind, Real *restrict into, const Real *restrict other,
                           int64_t lanes) {
    for (int64_t i = 0; i < lanes; i++)
        into[i] = combined(kind, into[i], other[i]);
}

INLINED void sweep_as(FilterPassKind kind, SimdInterleavedImageLines lines, int64_t places,
                      int64_t size) {
    int64_t lanes = lines.lanes;
    for (int64_t start = 0; start < places; start += size) {
        Real *block = lines.values + start * lanes, *next = block + size * lanes;
        for (int64_t i = size - 2; i >= 0; i--)
            combine_lanes(kind, block + i * lanes, block + (i + 1) * lanes, lanes);
        for (int64_t i = 0; i < lanes; i++)
            lines.running[i] = neutral_of(kind);
        for (int64_t i = 1; i < MIN(size, places - start); i++) {
            combine_lanes(kind, lines.running, next + (i - 1) * lanes, lanes);
            combine_lanes(kind, block + i * lanes, lines.running, lanes);
        }
    }
}

// Replaces value i of each line, for i < `places`, by the sum, minimum or maximum of the window
// that starts at i.
VECTORIZED static void sweep(FilterPassKind kind, SimdInterleavedImageLines lines, int64_t places,
                             int64_t size) {
    if (kind == PASS_MEAN)
        sweep_as(PASS_MEAN, lines, places, size);
    else if (kind == PASS_MINIMUM)
        sweep_as(PASS_MINIMUM, lines, places, size);
    else
        sweep_as(PASS_MAXIMUM, lines, places, size);
}

static void sweep_down(const FilterOutputTile *tile, SimdInterleavedImageLines lines) {
    const FilterPass *pass = &tile->stencil->pass;
    for (int64_t y = 0; y < span_of(&pass->y, tile->height); y++)
        load_row(tile, window_start(&pass->y, tile->y) + y, lines.values + y * lines.lanes);
    sweep(pass->kind, lines, places_of(&pass->y, tile->height), pass->y.size);
    for (int64_t y = 0; y < tile->height; y++)
        store_sums(tile, y, lines.values + y * pass->y.stride * lines.lanes);
}

static void copy_pixels(Real *to, int64_t to_step, const Real *from, int64_t from_step,
                        int64_t count, int channels) {
    for (int channel = 0; channel < channels; channel++)
        for (int64_t i = 0; i < count; i++)
            to[i * to_step + channel] = from[i * from_step + channel];
}

static void sweep_along(const FilterOutputTile *tile, SimdInterleavedImageLines lines, Real *row) {
    const FilterPass *pass = &tile->stencil->pass;
    int channels = pass->channels;
    for (int64_t y = 0; y < tile->height; y++) {
        load_row(tile, window_start(&pass->y, tile->y + y), row);
        copy_pixels(lines.values + y * channels, lines.lanes, row, channels,
                    span_of(&pass->x, tile->width), channels);
    }
    sweep(pass->kind, lines, places_of(&pass->x, tile->width), pass->x.size);
    for (int64_t y = 0; y < tile->height; y++) {
        copy_pixels(row, channels, lines.values + y * channels, lines.lanes * pass->x.stride,
                    tile->width, channels);
        store_sums(tile, y, row);
    }
}

static bool sweep_tile(FilterOutputTile tile, FilterThreadScratch *scratch) {
    const FilterPass *pass = &tile.stencil->pass;
    bool is_down = pass->direction == DOWN_COLUMNS;
    int64_t lanes = (is_down ? tile.width : tile.height) * pass->channels;
    int64_t span = is_down ? span_of(&pass->y, tile.height) : span_of(&pass->x, tile.width);
    Real *values =
        scratch_reserve(scratch, (size_t)((span + 1) * (lanes + pass->channels)) * sizeof(Real));
    if (!values)
        return false;
    SimdInterleavedImageLines lines = {values, values + span * lanes, lanes};
    if (is_down)
        sweep_down(&tile, lines);
    else
        sweep_along(&tile, lines, lines.running + lanes);
    return true;
}
