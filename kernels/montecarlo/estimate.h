// What a run's samples say about one output.
#pragma once

#include "kernels/montecarlo/run.h"

enum { LEAST_REPLICAS = 16 };

typedef struct {
    double mean, std_error;
    double half_width; // of the 95% interval
    double deviation;  // of one sample, were they independent
    bool varied;
    bool has_outliers; // a few samples make much of the variance
    bool rests_on_few; // those, or a few replicas: so the error itself is uncertain
} Estimate;

// For a run with at least two samples back.
Estimate estimate_output(const Run *run, uint32_t output);
