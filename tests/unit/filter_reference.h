// Filters by their definitions, one output at a time in float64. It shares no code with the
// kernels.
#pragma once

#include "protocol/arrays/array.h"

typedef struct {
    const char *op, *border;
    Array input;           // [count, height, width, channels]
    int height, width;     // of the window
    const double *weights; // for correlate and gaussian
    double fill;
} Definition;

typedef struct {
    double value;
    double scale; // that its rounding is relative to
} Expected;

// For the window that starts at `top` and `left`.
Expected filter_by_definition(const Definition *filter, long image, long top, long left,
                              long channel);
