// GPU kernels for two-dimensional correlation: with arbitrary weights, and with a small separable
// window.
#include "kernels/filter/cuda/kernels.cuh"
#include "kernels/filter/cuda/tiles.cuh"
#include "kernels/filter/cuda/weights.cuh"

// A rectangle of a correlation's weights that is processed with one load of shared memory.
struct Band {
    int y, x, height, width;
};

template <int HEIGHT, typename Real, int SPAN>
DEVICE void add_band(const Part<Real> &part, const Shelf<Real, SPAN> &shelf,
                     const Weights<Real> &weights, Band band, Strip<Real> &sums) {
#pragma unroll 1
    for (int x = 0; x < band.width; x++) {
        Real values[ROWS<Real> + HEIGHT - 1];
        shelf.get(part.under(x), values);
        UNROLLED
        for (int y = 0; y < HEIGHT; y++) {
            Real weight = weights.at(band.x + x, band.y + y);
            UNROLLED
            for (int i = 0; i < ROWS<Real>; i++)
                sums[i] += weight * values[y + i];
        }
    }
}

// Correlates with arbitrary weights. A large window is processed in bands of up to ROWS + 1 rows
// and LARGEST_BAND columns.
template <typename Real, int MAX_TAPS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    filter_correlate(const __grid_constant__ Stencil stencil, const __grid_constant__ Source source,
                     const __grid_constant__ Tiling tiling,
                     const __grid_constant__ Weights<Real> weights) {
    constexpr int SPAN = Span<Real, MAX_TAPS>::LENGTH, HIGHEST = Span<Real, MAX_TAPS>::TAPS;
    __shared__ Shelf<Real, SPAN> shelf;
    const Pass &pass = stencil.pass;
    Part<Real> part(stencil, tiling);
    Strip<Real> sums = {};
    if (!part.kept.rows)
        return;
    for (int y = 0, x = 0;; __syncthreads()) {
        Band band = {y, x, min(pass.y.size - y, HIGHEST), min(pass.x.size - x, LARGEST_BAND)};
        if (part.loads(band.width)) {
            Real values[SPAN];
            load(source, part.column(x), part.top + y, values);
            shelf.put(values);
        }
        __syncthreads();
        if (in_warp(part.stores()))
            with_constant<HIGHEST>(band.height, [&](auto height) {
                add_band<height>(part, shelf, weights, band, sums);
            });
        x = x + LARGEST_BAND < pass.x.size ? x + LARGEST_BAND : 0;
        y += x ? 0 : HIGHEST;
        if (!Span<Real, MAX_TAPS>::REPEATS || y >= pass.y.size)
            break;
    }
    if (part.stores())
        part.store(sums);
}

template <typename Real, int MAX_TAPS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    filter_separable(const __grid_constant__ Stencil stencil, const __grid_constant__ Source source,
                     const __grid_constant__ Tiling tiling,
                     const __grid_constant__ Weights<Real> weights) {
    __shared__ Shelf<Real, ROWS<Real>> shelf;
    const Pass &pass = stencil.pass;
    Part<Real> part(stencil, tiling);
    if (!part.kept.rows)
        return;
    if (in_warp(part.loads(pass.x.size))) {
        Strip<Real> down = {};
        correlate_down<MAX_TAPS>(stencil, source, weights, part.column(), part.top, down);
        shelf.put(down);
    }
    __syncthreads();
    Strip<Real> sums = {}, values;
    UNROLLED
    for (int tap = 0; tap < MIN(MAX_TAPS, LARGEST_BAND); tap++) {
        if (tap % 2 && tap == pass.x.size) // a separable window's width is always odd
            break;
        Real weight = weights.horizontal(tap);
        shelf.get(part.under(tap), values);
        UNROLLED
        for (int i = 0; i < ROWS<Real>; i++)
            sums[i] += weight * values[i];
    }
    if (!part.stores())
        return;
    if (pass.border == BORDER_RENORMALIZE) {
        Real divisor = divisor_of(&stencil, &pass.x, window_start(&pass.x, part.left + part.pixel));
        UNROLLED
        for (int i = 0; i < ROWS<Real>; i++)
            sums[i] /= divisor;
    }
    part.store(sums);
}

template <typename Real>
static bool launch_in(Launch *launch, const Stencil &stencil, Error *error) {
    const Pass &pass = stencil.pass;
    Weights<Real> weights(launch, stencil);
    bool is_separable = pass.kind == PASS_SEPARABLE;
    int taps =
        is_separable || pass.x.size > LARGEST_BAND ? MAX(pass.y.size, pass.x.size) : pass.y.size;
    return with_most_taps<Real>(taps, [&](auto most) {
        return launch_tiles<Real>(
            launch, stencil,
            is_separable ? filter_separable<Real, most> : filter_correlate<Real, most>,
            is_separable ? "filter_separable" : "filter_correlate", error, weights);
    });
}

bool launch_correlation(Launch *launch, const Stencil &stencil, Error *error) {
    return (stencil.pass.in_double ? launch_in<double> : launch_in<float>)(launch, stencil, error);
}
