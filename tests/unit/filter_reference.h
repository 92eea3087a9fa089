// A reference implementation of the filters, straight from their definitions, one output at a time
// in float64. It shares no code with the kernels.
#pragma once

#include "protocol/arrays/array.h"

// A filter and its input, as the reference implementation takes them.
typedef struct {
    const char *op, *border;
    Array input;           // [count, height, width, channels]
    int height, width;     // of the window
    const double *weights; // for correlate and gaussian
    double fill;
} Definition;

// The reference value of one filter output.
typedef struct {
    double value;
    double scale; // the magnitude that the rounding tolerance is relative to
} Expected;

// Computes the output of the window whose first row is `top` and whose first column is `left`.
Expected filter_by_definition(const Definition *filter, long image, long top, long left,
                              long channel);
