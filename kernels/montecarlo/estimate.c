#include "kernels/montecarlo/estimate.h"

#include <assert.h>

#define NORMAL_975 1.959963984540054

// Student's quantile by Fisher's expansion (Abramowitz and Stegun 26.7.5): six digits from 15 up.
static double student_975(double df) {
    assert(df >= LEAST_REPLICAS - 1);
    const double z = NORMAL_975, s = z * z;
    double terms[] = {(s + 1) / 4, ((5 * s + 16) * s + 3) / 96,
                      (((3 * s + 19) * s + 17) * s - 15) / 384,
                      ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160};
    return z * (1 + (terms[0] + (terms[1] + (terms[2] + terms[3] / df) / df) / df) / df);
}

// One sample makes a twenty-fifth of the variance, and lies farther out than a normal one would.
static bool has_outliers(Moments all) {
    double share = all.range / all.spread * (all.range / all.spread);
    return all.count < 30 || (share > 1.0 / 25 && share * all.count > 50);
}

// Student's interval fails where a few replicas stand to one side of all the rest, or none does.
static bool is_lopsided(const Run *run, uint32_t output, Moments means) {
    double cubes = 0;
    for (size_t replica = 0; replica < run->slice.replicas; replica++)
        cubes += pow((run_column(run, replica * run->slice.outputs + output).mean - means.mean) /
                         means.spread,
                     3);
    return !(fabs(cubes) * sqrt(means.count) < 2);
}

Estimate estimate_output(const Run *run, uint32_t output) {
    Moments all = {0}, means = {0};
    for (size_t replica = 0; replica < run->slice.replicas; replica++) {
        Moments own = run_column(run, replica * run->slice.outputs + output);
        all = merge_moments(all, own);
        means = merge_moments(means, (Moments){.count = 1, .mean = own.mean});
    }
    bool by_replicas = run->slice.replicas > 1;
    Moments units = by_replicas ? means : all;
    Estimate estimate = {.mean = all.mean,
                         .std_error = units.spread / sqrt(units.count * (units.count - 1)),
                         .deviation = all.spread / sqrt(all.count - 1),
                         .varied = all.range > 0};
    // Scrambles that all agree would still differ by a sample, once there were enough of them.
    if (by_replicas && means.range == 0)
        estimate.std_error = all.range / all.count;
    estimate.half_width =
        estimate.std_error * (by_replicas ? student_975(units.count - 1) : NORMAL_975);
    bool is_past_rounding = estimate.deviation > 1e-14 * fabs(all.mean);
    estimate.has_outliers = is_past_rounding && has_outliers(all);
    estimate.rests_on_few = estimate.has_outliers ||
                            (is_past_rounding && by_replicas && is_lopsided(run, output, means));
    return estimate;
}
