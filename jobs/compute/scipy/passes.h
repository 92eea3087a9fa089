// Expresses SciPy's filters, which take any axes of any array, as passes of the filter op, which
// takes a stack of images with up to four channels.
//
// One axis is filtered by viewing the array as (outer, axis, inner). Two adjacent axes before at
// most four channels are an image as they lie; any other two are first moved to the end. Values
// stay floats between passes, and an integer result is rounded and clamped once.
#pragma once

#include "jobs/compute/ir/ir.h"
#include "kernels/filter/pass.h"

enum { MAX_LINE_WINDOW = 4095 }; // the longest window that a pass along one axis takes

// A sliding window along one axis of an array. Output i reads `size` inputs, from i - before on.
typedef struct {
    int axis, size, before;
    size_t outputs;
    BorderMode border;
    const double *weights; // for a separable correlation; they must last as long as the workspace
} AxisSlidingWindow;

// A filter of an array, with a window for each of the axes that it works along.
typedef struct {
    FilterPassKind kind;
    double fill;
    Dtype output;
    int count;
    AxisSlidingWindow windows[MAX_RANK];
} ScipyNdimageFilterSpec;

// Applies a correlation with known weights, a mean, a minimum or a maximum along one axis after
// another, in the order of the windows.
ArrayExpr *filter_axis_by_axis(ArrayIrBuilder *ir, ArrayExpr *array, ScipyNdimageFilterSpec filter);

// Applies a median, or a correlation with `weights` in row-major order, in a single pass. The
// filter has at most two windows, in the order of their axes, with the same border. A median's
// `weights` are NULL.
ArrayExpr *filter_in_one_pass(ArrayIrBuilder *ir, ArrayExpr *array, ScipyNdimageFilterSpec filter,
                              ArrayExpr *weights);

// The float type that holds a filter's values between passes.
Dtype filter_float_type(Dtype input, Dtype output);

// Converts as a filter does: an integer is rounded to the nearest and clamped, and NaN becomes 0.
ArrayExpr *round_and_clamp(ArrayIrBuilder *ir, ArrayExpr *array, Dtype dtype);
