// What a run's own samples say about one output.
#pragma once

#include "jobs/montecarlo/run.h"

enum { MIN_REPLICAS = 16 };

typedef struct {
    double mean, std_error;
    double critical_value; // half the width of the 95% interval, in standard errors
    double deviation;      // of one sample, were they independent
    double range;          // about the largest difference between two samples
    bool varied;
    bool has_outliers; // a few samples make much of the variance, so the error itself is uncertain
    bool has_power_tail; // the largest samples fall off too slowly for a finite variance
} Estimate;

// For a run with at least two samples back.
Estimate estimate_output(const SamplingRun *run, uint32_t output);

// Whether any output has outliers or a power tail.
bool is_erratic(const SamplingRun *run);

// The numbers in the stripes that have one, largest first. Returns their count.
int sort_extremes(const StripeMaxima *extremes, double sorted[STRIPES]);
