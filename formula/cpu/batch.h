// The SIMD loops over a batch that the CPU evaluator and the providers of random numbers use.
#pragma once

#include "formula/cpu/layout.h"
#include "formula/samplers.h"

// An operand of a SIMD loop. `step` is the distance between its chunks: CHUNK for a batch, or 0 for
// a constant.
typedef struct {
    const double *values;
    size_t step;
} SimdLoopOperand;

static inline double input_lane(SimdLoopOperand input, int lane) {
    return input.values[(size_t)lane / CHUNK * input.step + (size_t)lane % CHUNK];
}

typedef void BatchFunction(const SimdLoopOperand inputs[3], double *out);
extern BatchFunction *const batch_functions[FN_COUNT];

void batch_copy(SimdLoopOperand input, LaneMask lanes, SimdBatchValues *out);
void batch_fill(double value, SimdBatchValues *out);
void batch_narrow(SimdBatchValues *batch);
void batch_normal_quantile(SimdBatchValues *batch);
LaneMask batch_unequal(SimdLoopOperand input, double value);
LaneMask batch_above(SimdLoopOperand input, double bound);

// In each of `lanes`, extends the range [least, greatest] to include a - b, or its absolute value.
// NaN is ignored.
void batch_extend_range(SimdLoopOperand a, SimdLoopOperand b, bool absolute, LaneMask lanes,
                        SimdBatchValues *least, SimdBatchValues *greatest);

// Adds 1 to counts[lane] for each lane in the mask.
void batch_count(uint32_t *counts, LaneMask lanes);
