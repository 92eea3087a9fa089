#include "jobs/montecarlo/learn/near_misses.h"

enum {
    SAMPLES_PER_NEAR_MISS = 12,
    MIN_NEAR_MISSES = 100,
    MIN_NARROWNESS = 30, // a window is narrow if this many of its widths fit in `near_gap`
    STANDARD_ERRORS = 3, // a smaller difference between two estimates may be chance
};

// How far the near misses may depart from an exact power law, since their density is not constant.
#define CURVATURE 0.04

NearMissStatistics near_misses_start(double *gaps, size_t count) {
    if (count < SAMPLES_PER_NEAR_MISS)
        return (NearMissStatistics){0};
    return (NearMissStatistics){
        .near_gap = select_largest(gaps, count, count - count / SAMPLES_PER_NEAR_MISS)};
}

void near_misses_add(NearMissStatistics *misses, const PilotRunSampleRecords *pilot,
                     const PilotSampleList *plain, const double *closenesses) {
    for (size_t i = 0; i < pilot->count; i++)
        misses->peak = larger(closenesses[i], misses->peak);
    misses->plain += (double)plain->count;
    for (size_t i = 0; i < plain->count; i++) {
        double gap = -closenesses[plain->items[i]];
        if (gap < misses->near_gap && gap > 0) {
            misses->near++;
            misses->log_ratios += log(misses->near_gap / gap);
        }
    }
}

// The power of the gap by which near misses grow in number, or 0 if it is not that of a window. An
// error in the power would grow with every decade down to the window's width, so Hill's estimate
// only chooses among the powers that a distance or its square has in up to three dimensions.
static double power_of(const NearMissStatistics *misses) {
    static const double powers[] = {3, 2, 1.5, 1, 0.5};
    double measured = misses->near / misses->log_ratios;
    double tolerance = fmin(2 * CURVATURE + STANDARD_ERRORS / sqrt(misses->near), 0.2);
    for (size_t i = 0; i < sizeof powers / sizeof *powers; i++)
        if (fabs(log(measured / powers[i])) < tolerance)
            return powers[i];
    return 0;
}

double near_misses_shortfall(const NearMissStatistics *misses, double probability, double error) {
    if (misses->near < MIN_NEAR_MISSES || !(MIN_NARROWNESS * misses->peak < misses->near_gap))
        return 0;
    double power = power_of(misses);
    if (power == 0)
        return 0;
    double predicted =
        misses->near / misses->plain * pow(misses->peak / (misses->near_gap + misses->peak), power);
    double noise = hypot(predicted / sqrt(misses->near), error);
    double shortfall = predicted - probability;
    return shortfall > CURVATURE * predicted + STANDARD_ERRORS * noise ? shortfall : 0;
}
