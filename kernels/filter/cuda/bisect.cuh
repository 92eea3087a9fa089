// Median filters with any window size, by bisection. The median is the largest value that has at
// most half of the window below it, and each count over the window fixes one bit of that value.
#pragma once

#include "kernels/filter/cuda/column.cuh"

// Maps unsigned integer keys to pixel values, preserving their order, so that keys can be bisected.
template <typename Real>
struct PixelSortKeyMapping {
    using Key = std::conditional_t<sizeof(Real) == sizeof(float), uint32_t, uint64_t>;
    static constexpr int ALL_BITS = 8 * sizeof(Real);
    int bits;

    DEVICE explicit PixelSortKeyMapping(const FilterPass &pass) : bits(median_bits(&pass)) {
    }

    // Keys below the key of minus infinity map to minus infinity, and keys above the key of
    // infinity map to NaN.
    DEVICE Real value_of(Key key) const {
        constexpr Key SIGN = (Key)1 << (ALL_BITS - 1);
        Key pattern = key & SIGN ? key ^ SIGN : ~key;
        Real value;
        memcpy(&value, &pattern, sizeof value);
        return bits < ALL_BITS ? (Real)key : key & SIGN ? value : fmax(value, (Real)-INFINITY);
    }
};

// Calls `visit(i, value)` for every value in the window of output i, for each output of a thread's
// strip.
template <typename Real, typename Visit>
DEVICE void visit_windows(const FilterPass &pass, const GpuFilterInputImages &source, int64_t image,
                          int64_t left, int channel, int64_t top, Visit visit) {
    for (int x = 0; x < pass.x.size; x++)
        slide<Real, ANY_TAPS>(source, column_at(pass, image, left + x, channel), top, pass.y.size,
                              [&](int, const Real *under) {
                                  UNROLLED
                                  for (int i = 0; i < ROWS<Real>; i++)
                                      visit(i, under[i]);
                              });
}

// Computes a strip of medians. NaN counts as less than every number, so one extra iteration, which
// counts the values below minus infinity, finds the windows that hold a NaN.
template <typename Real>
DEVICE void bisect(const FilterPass &pass, const GpuFilterInputImages &source, int64_t image,
                   int64_t left, int channel, int64_t top, Strip<Real> &medians) {
    using Key = typename PixelSortKeyMapping<Real>::Key;
    PixelSortKeyMapping<Real> keys(pass);
    Key found[ROWS<Real>] = {};
    float counts[ROWS<Real>];
    for (int bit = keys.bits - 1; bit >= (keys.bits == keys.ALL_BITS ? -1 : 0); bit--) {
        Key step = bit < 0 ? 0 : (Key)1 << bit;
        UNROLLED
        for (int i = 0; i < ROWS<Real>; i++) {
            medians[i] = bit < 0 ? -INFINITY : keys.value_of(found[i] | step);
            counts[i] = 0;
        }
        visit_windows<Real>(pass, source, image, left, channel, top,
                            [&](int i, Real value) { counts[i] += !(value >= medians[i]); });
        UNROLLED
        for (int i = 0; i < ROWS<Real>; i++)
            found[i] |= counts[i] <= pass.y.size * pass.x.size / 2 ? step : 0;
    }
    UNROLLED
    for (int i = 0; i < ROWS<Real>; i++)
        medians[i] = keys.bits == keys.ALL_BITS && counts[i] ? NAN : keys.value_of(found[i]);
}
