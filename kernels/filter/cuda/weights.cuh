// A filter pass's weights, in the form in which a CUDA kernel reads them.
//
// Float weights are passed as kernel arguments. A multiply-add can read an operand straight from
// there, without a third register, for which it would often have to wait. Double weights may be too
// many for that, and stay in global memory.
#pragma once

#include "kernels/filter/cuda/column.cuh"
#include "kernels/gpu.h"

// `at(x, y)` is the weight in the window's column x and row y. A separable pass has two columns:
// its vertical weights and its horizontal ones.
template <typename Real>
struct Weights;

template <>
struct Weights<double> {
    const double *values;
    int across, down; // strides between weights, along x and along y

    Weights(const FilterPassWithBuffers &stencil, const double *values_of_all)
        : values(values_of_all + stencil.pass.y.weights) {
        const FilterPass &pass = stencil.pass;
        bool is_kernel = pass.kind == PASS_CORRELATE && pass.direction == BOTH_WAYS;
        across = is_kernel ? 1 : pass.x.weights - pass.y.weights;
        down = is_kernel ? pass.x.size : 1;
    }

    Weights(const KernelLaunchContext *, const FilterPassWithBuffers &stencil)
        : Weights(stencil, stencil.exact_weights) {
    }

    __host__ DEVICE double at(int x, int y) const {
        return values[x * across + y * down];
    }

    DEVICE double horizontal(int x) const {
        return at(1, x);
    }
};

template <>
struct Weights<float> {
    // Each column of weights is padded to an even length, so that weights can be read in pairs.
    float2 pairs[MAX_FLOAT_TERMS / 2 + MAX_KERNEL_SIZE];
    int pitch;

    Weights(const KernelLaunchContext *launch, const FilterPassWithBuffers &stencil) {
        const FilterPass &pass = stencil.pass;
        Weights<double> exact(stencil,
                              (const double *)call_host_input(&launch->call, PASS_EXACT_WEIGHTS));
        bool is_separable = pass.kind == PASS_SEPARABLE;
        pitch = ((is_separable ? MAX_BAND_WIDTH : pass.y.size) + 1) / 2;
        for (int x = 0; x < (is_separable ? 2 : pass.x.size); x++)
            for (int y = 0; y < (is_separable && x ? pass.x.size : pass.y.size); y++)
                (y % 2 ? pairs[x * pitch + y / 2].y : pairs[x * pitch + y / 2].x) =
                    (float)exact.at(x, y);
    }

    DEVICE float at(int x, int y) const {
        return ((const float *)&pairs[x * pitch])[y];
    }

    DEVICE float horizontal(int x) const {
        return at(0, MAX_BAND_WIDTH + 1 + x);
    }
};

// Whether `holds` is true for any thread of the warp. A multiply-add reads weights straight from
// the kernel's arguments only where the compiler can see that the whole warp takes the same branch,
// so threads with no output compute too.
DEVICE bool in_warp(bool holds) {
    return __any_sync(~0U, holds);
}

// Correlates a column of the image with the vertical weights, and adds the results to the sums of
// the thread's strip of outputs.
template <int MAX_TAPS, typename Real>
DEVICE void correlate_down(const FilterPassWithBuffers &stencil, const InputImages &source,
                           const Weights<Real> &weights, Column column, int64_t top,
                           Strip<Real> &sums) {
    slide<Real, MAX_TAPS>(source, column, top, stencil.pass.y.size,
                          [&](int tap, const Real *under) {
                              Real weight = weights.at(0, tap);
                              UNROLLED
                              for (int i = 0; i < ROWS<Real>; i++)
                                  sums[i] += weight * under[i];
                          });
    if (needs_renormalizing<Real>(stencil.pass, top))
        divide(stencil, top, sums);
}
