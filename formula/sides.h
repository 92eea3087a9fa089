// What an evaluator reports about the two sides of a comparison (see ComparisonMarginDefinition in
// program.h). This header is compiled for both CPU and GPU.
#pragma once

#include "base/portable.h"

// The two sides of a comparison, in the run of that comparison in which one side was greatest.
typedef struct {
    double own;   // the side's greatest value; minus infinity if the comparison did not run
    double other; // the other side's value in that run; the greatest such value if runs tie
} ComparisonSidePeak;

// The extremes of a comparison's two sides, over all the runs of the comparison in one sample.
typedef struct {
    // Indexed by whether both sides are negated, which makes a peak of a least value, and by side.
    ComparisonSidePeak peaks[2][2];
} ComparisonSideExtremes;

PORTABLE void clear_side_extremes(ComparisonSideExtremes *extremes, uint32_t count) {
    for (uint32_t i = 0; i < 4 * count; i++) {
        ComparisonSidePeak *peak = &extremes[i / 4].peaks[i / 2 % 2][i % 2];
        peak->own = peak->other = -(double)INFINITY;
    }
}

PORTABLE void raise_side_peak(ComparisonSidePeak *peak, double own, double other) {
    if (own > peak->own || (own == peak->own && other > peak->other)) {
        peak->own = own;
        peak->other = other;
    }
}

// Adds one run of a comparison to the extremes of its sides.
PORTABLE_OUTLINED void extend_side_extremes(ComparisonSideExtremes *extremes, double first,
                                            double second) {
    raise_side_peak(&extremes->peaks[0][0], first, second);
    raise_side_peak(&extremes->peaks[0][1], second, first);
    raise_side_peak(&extremes->peaks[1][0], -first, -second);
    raise_side_peak(&extremes->peaks[1][1], -second, -first);
}
