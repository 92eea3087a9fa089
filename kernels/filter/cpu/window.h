// Correlations, gradients and small medians of one or two rows, in vectors.
#pragma once

#include "kernels/filter/gradient.h"
#include "kernels/filter/network.h"

// AVX2's width, at any alignment. Left to choose, compilers keep such sums in memory.
typedef Real Vector __attribute__((vector_size(32), aligned(sizeof(Real)), may_alias));

// The sums of a run of values in two rows fill 12 of 16 registers.
enum { VECTORS = 6, RUN = VECTORS * sizeof(Vector) / sizeof(Real) };

// The value under the window's row y and column x, for output i, is rows[y][columns[x] + i]. With
// `is_pair` there is one row more, for the outputs below. All rows have room for whole RUNs.
typedef struct {
    Real *const *rows;
    const int *columns;
    int height, width;
    int64_t count;
    bool is_pair;
} Window;

// Adds the window's row `y` to the sums of the upper outputs, of the lower ones, or of both.
INLINED void add_row(const Window *window, int y, int64_t at, const Real *weights, Vector *upper,
                     Vector *lower) {
    const Real *row = window->rows[y] + at, *own = weights + (int64_t)y * window->width;
    for (int x = 0; x < window->width; x++) {
        // Volatile, or each vector is loaded once for each of its two uses.
        const volatile Vector *values = (const Vector *)(row + window->columns[x]);
        Real for_upper = upper ? own[x] : 0, for_lower = lower ? own[x - window->width] : 0;
        UNROLLED
        for (int i = 0; i < VECTORS; i++) {
            Vector value = values[i];
            if (upper)
                upper[i] += for_upper * value;
            if (lower)
                lower[i] += for_lower * value;
        }
    }
}

INLINED void correlate_runs(Window window, const Real *weights, Real *const out[2]) {
    for (int64_t at = 0; at < window.count; at += RUN) {
        Vector upper[VECTORS] = {0}, lower[VECTORS] = {0};
        add_row(&window, 0, at, weights, upper, NULL);
        for (int y = 1; y < window.height; y++)
            add_row(&window, y, at, weights, upper, window.is_pair ? lower : NULL);
        if (window.is_pair)
            add_row(&window, window.height, at, weights, NULL, lower);
        UNROLLED
        for (int i = 0; i < VECTORS; i++) {
            ((Vector *)(out[0] + at))[i] = upper[i];
            if (window.is_pair)
                ((Vector *)(out[1] + at))[i] = lower[i];
        }
    }
}

// Each call is compiled for its own constants.
VECTORIZED static void correlate_rows(Window w, const Real *weights, Real *const out[2]) {
    if (w.is_pair && w.width == 1)
        correlate_runs((Window){w.rows, w.columns, w.height, 1, w.count, true}, weights, out);
    else if (w.is_pair)
        correlate_runs((Window){w.rows, w.columns, w.height, w.width, w.count, true}, weights, out);
    else
        correlate_runs((Window){w.rows, w.columns, w.height, w.width, w.count, false}, weights,
                       out);
}

INLINED void medians_of_size(const Window *window, const int size, Real *restrict upper,
                             Real *restrict lower) {
    const Real *under[(LARGEST_NETWORK + 1) * LARGEST_NETWORK];
    UNROLLED
    for (int tap = 0; tap < (size + 1) * size; tap++)
        under[tap] = window->rows[tap / size] + window->columns[tap % size];
#pragma GCC ivdep

    for (int64_t i = 0, count = window->count; i < count; i++) {
        Real values[LENGTH(under)];
        UNROLLED
        for (int tap = 0; tap < (size + 1) * size; tap++)
            values[tap] = under[tap][i];
        two_medians(values, size, upper + i, lower + i);
    }
}

// Without `is_pair` the lower row is made too, and means nothing.
VECTORIZED static void median_rows(Window window, Real *const out[2]) {
    if (window.width == 3)
        medians_of_size(&window, 3, out[0], out[1]);
    else
        medians_of_size(&window, LARGEST_NETWORK, out[0], out[1]);
}

VECTORIZED static void slope_rows(Window window, const Real *weights, Real *restrict gx,
                                  Real *restrict gy) {
    const Real *under[9], side = weights[0], middle = weights[1];
    UNROLLED
    for (int tap = 0; tap < 9; tap++)
        under[tap] = window.rows[tap / 3] + window.columns[tap % 3];
#pragma GCC ivdep

    for (int64_t i = 0; i < window.count; i++) {
        Real values[9];
        UNROLLED
        for (int tap = 0; tap < 9; tap++)
            values[tap] = under[tap][i];
        gx[i] = slope(values, 1, 3, side, middle);
        gy[i] = slope(values, 3, 1, side, middle);
    }
}
