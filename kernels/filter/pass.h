// A filter is planned as passes over a stack of images, the same for both back ends.
#pragma once

#include "base/portable.h"
#ifdef __cplusplus
extern "C" {
#endif
#include "protocol/arrays/dtype.h"
#include "protocol/ipc/message.h"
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

enum { LARGEST_KERNEL = 255 }; // along an axis

// A float's sum of n terms may be off by n / 2^24 of itself. Longer sums than these are taken in
// double, lest a float lose more than a few digits, or a flat image of 16-bit integers move.
enum { MAX_FLOAT_TERMS = 2000, MAX_FLOAT_TERMS_FOR_16_BITS = 120 };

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
    bool in_double; // else float will do
    bool is_signed; // a gradient's orientation
    int channels;
    int64_t images;
    Axis y, x;
    Border border;
    double fill;
    int source, targets[MAX_OUTPUTS];
    size_t pieces[BACKEND_COUNT]; // slices that it takes
} Pass;

enum { MAX_CHANNELS = 4, MAX_STEPS_OF_A_FILTER = 32, MAX_PASSES = 2 * MAX_STEPS_OF_A_FILTER + 1 };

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

// How many outputs along an axis have their windows within so many places.
PORTABLE int64_t outputs_within(const Axis *axis, int64_t places) {
    return (places - 1) / axis->stride + 1;
}

// How many windows there are from the first output's to the last's, had they no stride.
PORTABLE int64_t places_of(const Axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + 1;
}

PORTABLE bool is_sweep(const Pass *pass) {
    return pass->kind >= PASS_MEAN && pass->kind <= PASS_MAXIMUM;
}

PORTABLE bool is_small_median(const Pass *pass) {
    return pass->kind == PASS_MEDIAN && pass->x.size == pass->y.size &&
           (pass->x.size == 3 || pass->x.size == 5);
}

PORTABLE bool is_large_median(const Pass *pass) {
    return pass->kind == PASS_MEDIAN && !is_small_median(pass);
}

// Whether every value that the pass meets, the fill too, is an integer from 0 to 255.
PORTABLE bool meets_only_bytes(const Pass *pass) {
    return pass->from == DTYPE_UINT8 && pass->fill >= 0 && pass->fill <= UINT8_MAX &&
           pass->fill == floor(pass->fill);
}
