// A filter is planned as passes over a stack of images, the same for both back ends. This file has
// their geometry, borders included; values.h has their types and rounding.
#pragma once

#include "base/portable.h"
#ifdef __cplusplus
extern "C" {
#endif
#include "protocol/dtype.h"
#include "protocol/message.h"
#ifdef __cplusplus
}
#endif

typedef enum {
    BORDER_REFLECT,
    BORDER_MIRROR,
    BORDER_NEAREST,
    BORDER_WRAP,
    BORDER_CONSTANT,
    BORDER_VALID,
    BORDER_RENORMALIZE,
} Border;

typedef enum {
    PASS_CORRELATE,
    PASS_SEPARABLE, // correlates down the columns and then along the rows
    PASS_GRADIENT,
    PASS_MEDIAN,
    PASS_MEAN, // this and the next two are sweeps: they cost the same for any window
    PASS_MINIMUM,
    PASS_MAXIMUM,
    PASS_ALPHA, // writes the last channel again, unfiltered
} PassKind;

// A kernel may have this many weights along an axis. A sum of more terms than the second is in
// double.
enum { LARGEST_KERNEL = 255, MOST_FLOAT_TERMS = 2000 };

// The widest window of a separable pass, and the columns of a wider kernel that a GPU takes at
// once.
enum { LARGEST_BAND = 33 };

// A pass ALONG the rows follows one DOWN the columns, unless the images have a single row. The
// layout of what lies between the two is the back end's own affair.
typedef enum { BOTH_WAYS, DOWN, ALONG } Direction;

// Output i reads the `size` inputs from i * stride - before on.
typedef struct {
    int64_t inputs, outputs, stride, before;
    int size, centre; // of the window
    int weights;      // where they start; an axis's own are followed by their running sums
} Axis;

// Where a pass reads or writes: the task's input, a scratch buffer, or output 0, 1, ... Three
// buffers hold a step's input, its output and what lies between its passes; the last is a summary.
enum { SCRATCH_BUFFERS = 4 };
enum { BUFFER_NONE = -2 - SCRATCH_BUFFERS, BUFFER_INPUT, BUFFER_SCRATCH, BUFFER_SUMMARY = -1 };

enum { GRADIENT_X, GRADIENT_Y, GRADIENT_MAGNITUDE, GRADIENT_ORIENTATION }; // its targets

typedef struct {
    PassKind kind;
    Direction direction;
    Dtype from, to;
    bool in_double; // else it computes in float
    bool is_signed; // a gradient's orientation
    int channels;
    int64_t images;
    Axis y, x;
    Border border;
    double fill;
    int source, targets[MAX_OUTPUTS];
    size_t pieces[BACKEND_COUNT]; // slices that it takes
} Pass;

enum { MOST_CHANNELS = 4, MAX_STEPS_OF_A_FILTER = 32, MAX_PASSES = 2 * MAX_STEPS_OF_A_FILTER + 1 };

// The task's `plan`. The weights follow it, as doubles and then as floats, and are its input 1.
typedef struct {
    int count, weight_count;
    bool in_one_slice[BACKEND_COUNT];
    size_t scratch_offsets[SCRATCH_BUFFERS];
    Pass passes[MAX_PASSES];
} Pipeline;

PORTABLE const double *weights_in(const Pipeline *pipeline) {
    return (const double *)(pipeline + 1);
}

// A pass with the memory that it works on, and its share of the work.
typedef struct {
    Pass pass;
    const double *exact_weights;
    const void *weights; // in the type that the pass computes in
    const void *source;
    void *targets[MAX_OUTPUTS], *summary;
    size_t piece, pieces;
} Stencil;

typedef struct {
    size_t first, end;
} Share;

// This piece's part of `count` tiles.
PORTABLE Share share_of(const Stencil *stencil, size_t count) {
    size_t each = (count + stencil->pieces - 1) / stencil->pieces, first = each * stencil->piece;
    Share share = {first < count ? first : count, first + each < count ? first + each : count};
    return share;
}

PORTABLE size_t output_pixels(const Pass *pass) {
    return (size_t)(pass->images * pass->y.outputs * pass->x.outputs);
}

PORTABLE int64_t window_start(const Axis *axis, int64_t output) {
    return output * axis->stride - axis->before;
}

// How many windows there are from the first output's to the last's, had they no stride.
PORTABLE int64_t places_of(const Axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + 1;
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

// What a sum over the window from `start` must be divided by.
PORTABLE double divisor_of(const Stencil *stencil, const Axis *axis, int64_t start) {
    int64_t first = 0, end = axis->size;
    if (stencil->pass.border == BORDER_RENORMALIZE) {
        first = start < 0 ? -start : 0;
        end = start + end > axis->inputs ? axis->inputs - start : end;
    }
    if (stencil->pass.kind == PASS_MEAN)
        return (double)(end - first);
    if (end - first == axis->size)
        return 1;
    const double *sums = stencil->exact_weights + axis->weights + axis->size;
    return sums[end] - sums[first];
}

PORTABLE bool is_sweep(const Pass *pass) {
    return pass->kind >= PASS_MEAN && pass->kind <= PASS_MAXIMUM;
}

PORTABLE bool is_small_median(const Pass *pass) {
    return pass->kind == PASS_MEDIAN && pass->x.size == pass->y.size &&
           (pass->x.size == 3 || pass->x.size == 5);
}

// Whether every value that the pass meets, the fill too, is an integer from 0 to 255.
PORTABLE bool meets_only_bytes(const Pass *pass) {
    return pass->from == DTYPE_UINT8 && pass->fill >= 0 && pass->fill <= UINT8_MAX &&
           pass->fill == floor(pass->fill);
}

// A thread of a GPU makes a strip of outputs, this many bytes long. To sweep with a long window it
// reads a summary of the input, which has two values for each strip.
enum { STRIP_BYTES = 64, LONGEST_DIRECT_SWEEP = 80 };

// The strips in the summary of one row or column; or 0, where a summary would not pay.
PORTABLE int64_t summary_length(const Pass *pass) {
    const Axis *axis = pass->direction == DOWN ? &pass->y : &pass->x;
    int64_t strip = STRIP_BYTES / (pass->in_double ? sizeof(double) : sizeof(float));
    bool pays =
        is_sweep(pass) && axis->size > LONGEST_DIRECT_SWEEP && axis->size / strip < axis->inputs;
    return pays ? (places_of(axis, axis->outputs) + axis->size) / strip + 1 : 0;
}
