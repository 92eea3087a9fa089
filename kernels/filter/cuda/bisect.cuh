// Medians of any window, by counting: the median is the greatest value that has at most half of the
// window below it, and each count fixes one of its bits.
#pragma once

#include "kernels/filter/cuda/column.cuh"

// Numbers the values that a pass can meet, in their order.
template <typename Real>
struct Numbering {
    using Key = std::conditional_t<sizeof(Real) == sizeof(float), uint32_t, uint64_t>;
    static constexpr int ALL_BITS = 8 * sizeof(Real);
    int bits;

    DEVICE explicit Numbering(const Pass &pass) : bits(median_bits(&pass)) {
    }

    // Keys below that of minus infinity give it too, and those above that of infinity give NaN.
    DEVICE Real value_of(Key key) const {
        constexpr Key SIGN = (Key)1 << (ALL_BITS - 1);
        Key pattern = key & SIGN ? key ^ SIGN : ~key;
        Real value;
        memcpy(&value, &pattern, sizeof value);
        return bits < ALL_BITS ? (Real)key : key & SIGN ? value : fmax(value, (Real)-INFINITY);
    }
};

// Calls `visit(i, value)` for every value in the window of each of the strip's outputs.
template <typename Real, typename Visit>
DEVICE void visit_windows(const Pass &pass, const Source &source, int64_t image, int64_t left,
                          int channel, int64_t top, Visit visit) {
    for (int x = 0; x < pass.x.size; x++)
        slide<Real, ANY_TAPS>(source, column_at(pass, image, left + x, channel), top, pass.y.size,
                              [&](int, const Real *under) {
                                  UNROLLED
                                  for (int i = 0; i < ROWS<Real>; i++)
                                      visit(i, under[i]);
                              });
}

// A NaN is counted as if it were below everything, and in a last round found by itself.
template <typename Real>
DEVICE void bisect(const Pass &pass, const Source &source, int64_t image, int64_t left, int channel,
                   int64_t top, Strip<Real> &medians) {
    using Key = typename Numbering<Real>::Key;
    Numbering<Real> keys(pass);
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
