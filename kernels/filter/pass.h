// A filter is planned as passes over a stack of images. Borders, types and rounding are written
// here once, for every pass on both back ends.
#pragma once

#include "base/portable.h"
#include "protocol/dtype.h"
#include "protocol/message.h"

typedef enum {
    BORDER_REFLECT,
    BORDER_MIRROR,
    BORDER_NEAREST,
    BORDER_WRAP,
    BORDER_CONSTANT,
    BORDER_VALID,
    BORDER_RENORMALIZE,
} Border;

// X(name): kernels/filter/passes.h has NAME_at, which computes one value.
#define PASSES(X) X(correlate) X(gradient) X(minimum) X(maximum) X(median) X(alpha)

#define PASS_ID(name) PASS_##name,
typedef enum { PASSES(PASS_ID) } PassKind;

// Output i reads the `size` inputs from i * stride - before on.
typedef struct {
    int64_t inputs, outputs, stride, before;
    int size, centre; // of the window
} Axis;

// Where a pass reads or writes: the task's input, a scratch buffer, or output 0, 1, ...
enum { SCRATCH_BUFFERS = 3 }; // a step's input, its output, and what lies between its passes
enum { BUFFER_NONE = -2 - SCRATCH_BUFFERS, BUFFER_INPUT, BUFFER_SCRATCH };

typedef struct {
    PassKind kind;
    Dtype from, to;
    int64_t images;
    int channels;
    Axis y, x;
    Border border;
    double fill;
    int source, targets[MAX_OUTPUTS];
    int weights;                  // where its own start
    bool is_signed;               // a gradient's orientation
    size_t pieces[BACKEND_COUNT]; // slices that it takes
} Pass;

enum { MAX_STEPS_OF_A_FILTER = 32, MAX_PASSES = 2 * MAX_STEPS_OF_A_FILTER + 1 };

// The task's `plan`, and also its input 1. The passes' weights follow it.
typedef struct {
    int count;
    bool in_one_slice[BACKEND_COUNT];
    size_t scratch_offsets[SCRATCH_BUFFERS];
    Pass passes[MAX_PASSES];
} Pipeline;

// A pass with the memory that it works on, and its share of the work.
typedef struct {
    Pass pass;
    const double *weights;
    const void *source;
    void *targets[MAX_OUTPUTS];
    size_t piece, pieces;
} Stencil;

typedef struct {
    size_t first, end;
} Share;

// This piece's part of `count` values or tiles.
PORTABLE Share share_of(const Stencil *stencil, size_t count) {
    size_t each = (count + stencil->pieces - 1) / stencil->pieces, first = each * stencil->piece;
    Share share = {first < count ? first : count, first + each < count ? first + each : count};
    return share;
}

PORTABLE size_t output_values(const Pass *pass) {
    return (size_t)(pass->images * pass->y.outputs * pass->x.outputs * pass->channels);
}

// The place inside 0 to n - 1 that the border puts at `at`, or -1 for the fill.
PORTABLE int64_t inside(int64_t at, int64_t n, Border border) {
    if (at >= 0 && at < n)
        return at;
    if (border >= BORDER_CONSTANT)
        return -1;
    if (border == BORDER_NEAREST || n <= 1)
        return at < 0 ? 0 : n - 1;
    int64_t period = border == BORDER_WRAP ? n : border == BORDER_REFLECT ? 2 * n : 2 * n - 2;
    if (at < -period || at >= period)
        at %= period;
    at += at < 0 ? period : 0;
    return at < n ? at : period - at - (border == BORDER_REFLECT);
}

// The types that filters compute with. X(id, C type, least, greatest)
#define FILTER_INTEGERS(X)                                                                         \
    X(DTYPE_UINT8, uint8_t, 0, UINT8_MAX)                                                          \
    X(DTYPE_UINT16, uint16_t, 0, UINT16_MAX)                                                       \
    X(DTYPE_INT16, int16_t, INT16_MIN, INT16_MAX)                                                  \
    X(DTYPE_INT32, int32_t, INT32_MIN, INT32_MAX)

#define LOAD_INTEGER(id, type, least, greatest)                                                    \
    case id: return ((const type *)values)[index];

PORTABLE double load_value(Dtype dtype, const void *values, int64_t index) {
    switch (dtype) {
        FILTER_INTEGERS(LOAD_INTEGER)
    case DTYPE_FLOAT32: return ((const float *)values)[index];
    default: return ((const double *)values)[index];
    }
}

// To nearest with ties to even, and clamped. NaN becomes 0.
PORTABLE double to_integer(double value, double least, double greatest) {
    return value != value ? 0 : rint(value < least ? least : value > greatest ? greatest : value);
}

#define STORE_INTEGER(id, type, least, greatest)                                                   \
    case id: ((type *)values)[index] = (type)to_integer(value, least, greatest); break;

PORTABLE void store_value(Dtype dtype, void *values, int64_t index, double value) {
    switch (dtype) {
        FILTER_INTEGERS(STORE_INTEGER)
    case DTYPE_FLOAT32: ((float *)values)[index] = (float)value; break;
    default: ((double *)values)[index] = value;
    }
}

// The input at a place that may lie outside the image.
PORTABLE double input_at(const Stencil *stencil, int64_t image, int64_t y, int64_t x, int channel) {
    const Pass *pass = &stencil->pass;
    y = inside(y, pass->y.inputs, pass->border);
    x = inside(x, pass->x.inputs, pass->border);
    if (y < 0 || x < 0)
        return pass->fill;
    return load_value(pass->from, stencil->source,
                      ((image * pass->y.inputs + y) * pass->x.inputs + x) * pass->channels +
                          channel);
}

PORTABLE int64_t window_start(const Axis *axis, int64_t output) {
    return output * axis->stride - axis->before;
}

// For `renormalize`: the sum of the weights that fall inside the image. Such a pass has a window
// along one axis only, and the running sums of its weights follow them.
PORTABLE double weight_inside(const Stencil *stencil, int64_t y, int64_t x) {
    bool is_vertical = stencil->pass.y.size > 1;
    const Axis *axis = is_vertical ? &stencil->pass.y : &stencil->pass.x;
    const double *sums = stencil->weights + axis->size;
    int64_t start = window_start(axis, is_vertical ? y : x), room = axis->inputs - start;
    return sums[room < axis->size ? room : axis->size] - sums[start < 0 ? -start : 0];
}
