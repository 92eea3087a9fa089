// The vector loops of the evaluator, and of the sources that feed it.
#pragma once

#include "formula/cpu/layout.h"

// A batch, or a constant: `step` is how far apart its chunks are.
typedef struct {
    const double *values;
    size_t step;
} Input;

static inline double input_lane(Input input, int lane) {
    return input.values[(size_t)lane / CHUNK * input.step + (size_t)lane % CHUNK];
}

typedef void BatchFunction(const Input inputs[3], double *out);
extern BatchFunction *const batch_functions[FN_COUNT];

void batch_copy(Input input, Mask lanes, Batch *out);
void batch_fill(double value, Batch *out);
void batch_narrow(Batch *batch);
void batch_normal_quantile(Batch *batch);
Mask batch_unequal(Input input, double value);
Mask batch_above(Input input, double bound);

// In these lanes, widens [least, greatest] to hold a - b, or its absolute value. NaN is ignored.
void batch_extend_range(Input a, Input b, bool absolute, Mask lanes, Batch *least, Batch *greatest);

// Adds 1 to the counts of these lanes.
void batch_count(uint32_t *counts, Mask lanes);
