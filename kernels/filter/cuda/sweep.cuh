// Sliding sums, minima and maxima down a column, at a cost that hardly grows with the window.
//
// All the windows of a thread's strip overlap in a core of rows, which is reduced once; each window
// then adds some rows above the core and some below. A long core is read from a summary: the input
// is reduced ROWS values at a time, and the same algorithm is run on those totals. Nothing is
// subtracted, so a NaN or a huge value affects only the windows that contain it.
#pragma once

#include "kernels/filter/cuda/column.cuh"
#include "kernels/gpu.h"

// Reduces `count` values down a column. Sums are pairwise within a strip and in double across
// strips, which limits the rounding error of a long sum.
template <FilterPassKind KIND, typename Real>
DEVICE Real reduce_column(const GpuFilterInputImages &source, Column column, int64_t top,
                          int count) {
    std::conditional_t<KIND == PASS_MEAN, double, Real> total = neutral_of(KIND);
    for (int done = 0; done < count; done += ROWS<Real>) {
        Strip<Real> values;
        load(source, column, top + done, values);
        UNROLLED
        for (int i = 1; i < ROWS<Real>; i++)
            values[i] = done + i < count ? values[i] : neutral_of(KIND);
        UNROLLED
        for (int i = ROWS<Real> - 1; i > 0; i--)
            values[i & (i - 1)] = combined(KIND, values[i & (i - 1)], values[i]);
        total = combined(KIND, total, (decltype(total))values[0]);
    }
    return (Real)total;
}

// Completes a strip of sliding sums, minima or maxima whose windows are taller than ROWS. `core` is
// the reduction of the rows that all of the windows share, from top + ROWS to top + size - 1.
template <FilterPassKind KIND, typename Real>
DEVICE void add_ends(const GpuFilterInputImages &source, Column column, int64_t top, int size,
                     Real core, Strip<Real> &strip) {
    Real after[ROWS<Real> - 1];
    load(source, column, top, strip);
    load(source, column, top + size, after);
    UNROLLED
    for (int i = ROWS<Real> - 1; i >= 0; i--)
        core = strip[i] = combined(KIND, strip[i], core);
    UNROLLED
    for (int i = 1; i < ROWS<Real>; i++) {
        core = i == 1 ? after[0] : combined(KIND, core, after[i - 1]);
        strip[i] = combined(KIND, strip[i], core);
    }
}

// Computes a strip of sums, minima or maxima term by term, for a window of at most ROWS rows.
template <FilterPassKind KIND, typename Real>
DEVICE void sweep_directly(const GpuFilterInputImages &source, Column column, int64_t top, int size,
                           Strip<Real> &strip) {
    UNROLLED
    for (Real &value : strip)
        value = neutral_of(KIND);
    slide<Real, ROWS<Real>>(source, column, top, size, [&](int, const Real *under) {
        UNROLLED
        for (int i = 0; i < ROWS<Real>; i++)
            strip[i] = combined(KIND, strip[i], under[i]);
    });
}

// Computes a strip of sliding sums, minima or maxima, whose first window starts at row `top`.
// `known` is the precomputed reduction of the `known_rows` rows from top + ROWS on.
template <FilterPassKind KIND, typename Real>
DEVICE void sweep(const GpuFilterInputImages &source, Column column, int64_t top, int size,
                  Strip<Real> &strip, int known_rows = 0, Real known = neutral_of(KIND)) {
    if (size <= ROWS<Real>)
        return sweep_directly<KIND>(source, column, top, size, strip);
    int skipped = ROWS<Real> + known_rows;
    Real rest = reduce_column<KIND, Real>(source, column, top + skipped, size - skipped);
    add_ends<KIND>(source, column, top, size, combined(KIND, known, rest), strip);
}

// Precomputed partial reductions for long sliding windows: images with one row for each strip of
// the input.
template <typename Real>
struct PrecomputedStripReductions {
    Real *totals; // the sum, minimum or maximum of each strip's first ROWS inputs
    Real *cores;  // for each strip, the reduction of the next `core_strips` entries of `totals`
    int64_t height;
    int core_strips;
};

template <typename Real, FilterPassKind KIND>
__global__ void __launch_bounds__(THREADS)
    filter_totals(const __grid_constant__ GpuFilterInputImages source,
                  PrecomputedStripReductions<Real> summary, int64_t before, size_t count) {
    size_t index = (size_t)blockIdx.x * THREADS + threadIdx.x, row = index / source.pitch;
    size_t image = row / summary.height;
    if (index < count)
        summary.totals[index] = reduce_column<KIND, Real>(
            source, image * source.height * source.pitch + (index - row * source.pitch),
            (int64_t)(row - image * summary.height) * ROWS<Real> - before, ROWS<Real>);
}

template <typename Real, FilterPassKind KIND>
__global__ void __launch_bounds__(THREADS)
    filter_cores(const __grid_constant__ GpuFilterInputImages totals,
                 PrecomputedStripReductions<Real> summary, size_t strips, size_t count) {
    size_t index = (size_t)blockIdx.x * THREADS + threadIdx.x, row = index / totals.pitch;
    int64_t top = row % strips * ROWS<Real>;
    Column column = row / strips * totals.height * totals.pitch + index % totals.pitch;
    if (index >= count)
        return;
    Strip<Real> cores;
    sweep<KIND>(totals, column, top + 1, summary.core_strips, cores);
    UNROLLED
    for (int i = 0; i < ROWS<Real>; i++)
        if (top + i < totals.height)
            summary.cores[column + (top + i) * totals.pitch] = cores[i];
}

template <FilterPassKind KIND, typename Real>
static bool launch_summary(KernelLaunchContext *launch, const FilterPassWithBuffers &stencil,
                           PrecomputedStripReductions<Real> summary, Error *error) {
    const FilterPass &pass = stencil.pass;
    GpuFilterInputImages source = source_of(stencil);
    GpuFilterInputImages totals = {summary.totals, pass.in_double ? DTYPE_FLOAT64 : DTYPE_FLOAT32,
                                   BORDER_NEAREST, 0,
                                   summary.height, source.pitch};
    size_t columns = pass.images * source.pitch, strips = divide_up(summary.height, ROWS<Real>);
    filter_totals<Real, KIND>
        <<<divide_up(columns * summary.height, THREADS), THREADS, 0, launch->gpu->stream>>>(
            source, summary, pass.y.before, columns * summary.height);
    if (!check_launch(launch, "filter_totals", error))
        return false;
    filter_cores<Real, KIND>
        <<<divide_up(columns * strips, THREADS), THREADS, 0, launch->gpu->stream>>>(
            totals, summary, strips, columns * strips);
    return check_launch(launch, "filter_cores", error);
}
