// One output's mean, standard error and diagnostics, computed from the samples of a single run.
#pragma once

#include "jobs/montecarlo/run.h"

enum { MIN_REPLICAS = 16 };

// The estimate of one output's expected value, with its error and the reasons to distrust it.
typedef struct {
    double mean, std_error;
    double unmeasured_error; // the part of `std_error` that the samples' scatter does not show
    double critical_value;   // half the width of the 95% confidence interval, in standard errors
    double deviation; // the standard deviation of one sample, as if the samples were independent
    double range;     // about the largest difference between two samples
    bool varied;
    bool has_outliers; // a few samples make much of the variance, so the error itself is uncertain
    bool has_power_tail; // the largest samples fall off too slowly for a finite variance
    // The estimate's warnings, which also take in what the job's earlier runs found.
    bool has_heavy_tail, rests_on_few;
} Estimate;

// The 97.5% quantile of Student's t, with at least one degree of freedom.
double student_975(double df);

// The factor by which an error from `count` Sobol replicas is widened if one lies far from the
// rest. `spread` is the root of their summed squared deviations.
double widening_for_outlier(double farthest, double spread, double count);

// Estimates one output from a sampling run, which must have at least two finished samples.
Estimate estimate_output(const SamplingRunProgress *run, uint32_t output);

// Whether an output's largest values, with `offset` added, fall off too slowly for a finite
// variance.
bool has_power_tail_beyond(const SamplingRunProgress *run, uint32_t output, double offset);

// Whether any output's variance is dominated by a few samples, or has a power-law tail.
bool is_erratic(const SamplingRunProgress *run);

// Writes the maxima of the stripes (independent groups of samples) that are not empty to `sorted`,
// largest first, and returns their count.
int sort_extremes(const SampleGroupMaxima *extremes, double sorted[STRIPES]);
