// The reducers on the CPU. Each takes the samples of one batch at a time.
#pragma once

#include "kernels/montecarlo/samplers/cpu_points.h"

// The Moments of a batch's first lanes. They are not finite if any value is not.
Moments moments_of(const Batch *values, int lanes);

// Raises the stripe of each comparison's two StripeMaxima to the margins that the evaluator has
// seen.
void reduce_margins(const Evaluator *evaluator, uint32_t comparisons, uint32_t stripe,
                    StripeMaxima *extremes);

// One SampleRecord for each lane, before the outputs are weighted. The margins must have been
// cleared before this batch.
void write_records(Evaluator *evaluator, const SampleBatch *points, const Batch *weights, int lanes,
                   char *records);

// The VEGAS histogram of one block. Until it is finished, a bin holds its summed squares over the
// square of `unit`.
typedef struct {
    Moments *bins;
    size_t count;
    double unit;
} Histogram;

Histogram histogram_start(const SampleRange *slice, Moments *bins);
void histogram_add(Histogram *histogram, Evaluator *evaluator, const SampleBatch *points,
                   int lanes);
void histogram_finish(Histogram *histogram);
