// The filter op. A node is one pass of a sliding window over a stack of images, described in the
// same way for both back ends. Borders, types and rounding are written once, in this folder's
// headers.
#pragma once

#include "kernels/call.h"

typedef enum {
    BORDER_REFLECT,
    BORDER_MIRROR,
    BORDER_NEAREST,
    BORDER_WRAP,
    BORDER_CONSTANT,
    BORDER_VALID,
    BORDER_RENORMALIZE,
} BorderMode;

typedef enum {
    PASS_CORRELATE,
    PASS_SEPARABLE, // correlates down the columns and then along the rows
    PASS_GRADIENT,
    PASS_MEDIAN,
    PASS_MEAN, // this and the next two are sweeps: they cost the same for any window
    PASS_MINIMUM,
    PASS_MAXIMUM,
    PASS_ALPHA, // writes the last channel again, unfiltered
} FilterPassKind;

enum { MAX_KERNEL_SIZE = 255 }; // along an axis

// A float's sum of n terms may be off by n / 2^24 of itself. Longer sums than these are taken in
// double, lest a float lose more than a few digits, or a flat image of 16-bit integers move.
enum { MAX_FLOAT_TERMS = 2000, MAX_FLOAT_TERMS_FOR_16_BITS = 120 };

// The widest window of a separable pass, and the columns of a wider kernel that a GPU takes at
// once.
enum { MAX_BAND_WIDTH = 33 };

// A pass ALONG_ROWS the rows follows one DOWN_COLUMNS the columns, unless the images have a single
// row. The layout of what lies between the two is the back end's own affair.
typedef enum { BOTH_WAYS, DOWN_COLUMNS, ALONG_ROWS } PassDirection;

// Output i reads the `size` inputs from i * stride - before on.
typedef struct {
    int64_t inputs, outputs, stride, before;
    int size, centre; // of the window
    int weights;      // where they start; an axis's own are followed by their running sums
} WindowAxis;

// A pass writes one target, or as a gradient any of these four.
enum { GRADIENT_X, GRADIENT_Y, GRADIENT_MAGNITUDE, GRADIENT_ORIENTATION, PASS_TARGETS };

// A node's inputs. The second weights are in the type that the pass computes in.
enum { PASS_SOURCE, PASS_EXACT_WEIGHTS, PASS_WEIGHTS, PASS_INPUTS };

// A node's outputs are its targets, and then a GPU's working memory for a long window (strips.h).
enum { PASS_SUMMARY = PASS_TARGETS, PASS_OUTPUTS };

// A filter node's attributes.
typedef struct {
    FilterPassKind kind;
    PassDirection direction;
    Dtype from, to;
    bool in_double; // else float will do
    bool is_signed; // a gradient's orientation
    int channels;
    int64_t images;
    WindowAxis y, x;
    BorderMode border;
    double fill;
} FilterPass;

enum { MAX_CHANNELS = 4 };

// A pass with the memory that it works on, and which of its slices is to run.
typedef struct {
    FilterPass pass;
    const double *exact_weights;
    const void *weights; // in the type that the pass computes in
    const void *source;
    void *targets[PASS_TARGETS], *summary;
    size_t slice, slices;
} Stencil;

static inline Stencil stencil_of(const OpCall *call) {
    Stencil stencil = {*(const FilterPass *)node_attributes(call->node),
                       (const double *)call_input(call, PASS_EXACT_WEIGHTS),
                       call_input(call, PASS_WEIGHTS),
                       call_input(call, PASS_SOURCE),
                       {NULL},
                       call_output(call, PASS_SUMMARY),
                       call->slice,
                       call->slices};
    for (int i = 0; i < PASS_TARGETS; i++)
        stencil.targets[i] = call_output(call, i);
    return stencil;
}

typedef struct {
    size_t first, end;
} IndexRange;

// This slice's part of `count` tiles.
PORTABLE IndexRange range_of_slice(const Stencil *stencil, size_t count) {
    size_t each = (count + stencil->slices - 1) / stencil->slices, first = each * stencil->slice;
    IndexRange share = {first < count ? first : count, first + each < count ? first + each : count};
    return share;
}

PORTABLE size_t output_pixels(const FilterPass *pass) {
    return (size_t)(pass->images * pass->y.outputs * pass->x.outputs);
}

PORTABLE int64_t window_start(const WindowAxis *axis, int64_t output) {
    return output * axis->stride - axis->before;
}

// How many outputs along an axis have their windows within so many places.
PORTABLE int64_t outputs_within(const WindowAxis *axis, int64_t places) {
    return (places - 1) / axis->stride + 1;
}

// How many windows there are from the first output's to the last's, had they no stride.
PORTABLE int64_t places_of(const WindowAxis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + 1;
}

PORTABLE bool is_sweep(const FilterPass *pass) {
    return pass->kind >= PASS_MEAN && pass->kind <= PASS_MAXIMUM;
}

PORTABLE bool is_small_median(const FilterPass *pass) {
    return pass->kind == PASS_MEDIAN && pass->x.size == pass->y.size &&
           (pass->x.size == 3 || pass->x.size == 5);
}

PORTABLE bool is_large_median(const FilterPass *pass) {
    return pass->kind == PASS_MEDIAN && !is_small_median(pass);
}

// Whether every value that the pass meets, the fill too, is an integer from 0 to 255.
PORTABLE bool meets_only_bytes(const FilterPass *pass) {
    return pass->from == DTYPE_UINT8 && pass->fill >= 0 && pass->fill <= UINT8_MAX &&
           pass->fill == floor(pass->fill);
}
