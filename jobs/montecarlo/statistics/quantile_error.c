#include "jobs/montecarlo/statistics/quantile_error.h"

// The true quantile is taken to lie within this many errors of the measured depth.
#define PLAUSIBLE_ERRORS 4.5
// Half the width of the 95% interval, in errors.
#define INTERVAL_ERRORS 1.96

// The gaps between a few samples would give a noisy density, so the move is measured over at least
// twice the step, and scaled back. A jump from one value to the next is not scaled back, since a
// count cannot move by less.
double move_of_quantile(const TailDistribution *tail, double step) {
    if (step == 0 || !tail->count)
        return 0;
    double quantile = value_at(tail, tail->depth);
    const DistributionCell *cell = cell_at(tail, tail->depth);
    double stretch = is_atom(cell) ? 2 : fmin(2 * tail->depth_error / tail->threshold_error, 16);
    stretch = fmax(stretch, 2);
    double moved = value_at(tail, tail->depth + stretch * step) - quantile;
    const DistributionCell *next = neighbour_of(tail, cell, step > 0 ? 1 : -1);
    double gap = is_atom(cell) ? fabs((step > 0 ? next->outer : next->inner) - quantile) : 0;
    return copysign(fmax(fabs(moved) / stretch, fmin(gap, fabs(moved))), moved);
}

double roughness_of(const TailDistribution *tail) {
    if (!covers_quantile(tail))
        return INFINITY;
    const DistributionCell *cell = cell_at(tail, tail->depth);
    double band = value_at(tail, depth_off_by(tail, 1)) - value_at(tail, depth_off_by(tail, -1));
    double hidden =
        has_near_threshold(tail) ? hidden_depth_error(tail) / (2 * tail->depth_error) : 1;
    return fabs(cell->inner - cell->outer) / 2 + hidden * fabs(band);
}

// The variance of a cell's weight, in units of the quantile's depth, since the squares
// of a far tail's weights would underflow.
static double variance_of(const TailDistribution *tail, const DistributionCell *cell) {
    return pow(cell->weight / tail->depth, 2) / cell->samples;
}

// The summed variance of the cells between the threshold and the start of `cell`. It is negative if
// the cell lies farther out than the threshold.
static double variance_up_to(const TailDistribution *tail, const DistributionCell *cell) {
    double sum = 0;
    for (const DistributionCell *each = tail->cells; each < tail->cells + tail->count; each++) {
        bool is_in_tail = each->depth + each->weight / 2 < tail->threshold_depth;
        if (is_in_tail != (each < cell))
            sum += is_in_tail ? -variance_of(tail, each) : variance_of(tail, each);
    }
    return sum;
}

// The least standard error that is fair to every value on one side: inwards if `step` is 1,
// outwards if it is -1. A value that lies z errors away in depth must lie at most z standard errors
// away, and within the 95% interval if z is less than that interval's. The depth is measured best
// at the threshold, and each cell from there on adds its variance.
static double least_error_towards(const TailDistribution *tail, int step) {
    const DistributionCell *cell = cell_at(tail, tail->depth), *next;
    double quantile = value_at(tail, tail->depth), errors = INTERVAL_ERRORS, least = 0;
    double variance = variance_up_to(tail, cell) + (step > 0 ? variance_of(tail, cell) : 0);
    for (; (next = neighbour_of(tail, cell, step)) != cell; cell = next) {
        double edge = step > 0 ? next->depth : cell->depth;
        double error = hypot(tail->threshold_error, tail->depth * sqrt(fabs(variance)));
        errors = fmax(errors, fabs(edge - tail->depth) / error);
        if (errors > PLAUSIBLE_ERRORS)
            break;
        least = fmax(least, fabs((step > 0 ? next->outer : next->inner) - quantile) / errors);
        variance += step * variance_of(tail, next);
    }
    return least;
}

// The most by which chance makes a smooth distribution's samples lie farther apart than its density
// says. That is the more, the fewer samples one error spans.
static double unevenness_by_chance(const TailDistribution *tail, const DistributionCell *cell) {
    return 1.25 + 3 / sqrt(fmax(tail->threshold_error * cell->samples / cell->weight, 1));
}

static double error_by_density(const TailDistribution *tail, double depth_error) {
    return fabs(move_of_quantile(tail, depth_error) - move_of_quantile(tail, -depth_error)) / 2;
}

// A sampler that has learnt the threshold may measure its depth almost exactly, while the few
// samples between it and the quantile make most of the error.
static double error_past_threshold(const TailDistribution *tail, const DistributionCell *cell) {
    double variance = tail->is_weighted ? fmax(variance_up_to(tail, cell), 0) : 0;
    return error_by_density(tail, tail->depth * sqrt(variance));
}

double further_error_of(const TailDistribution *tail) {
    if (!covers_quantile(tail))
        return 0;
    const DistributionCell *cell = cell_at(tail, tail->depth);
    double least = fmax(least_error_towards(tail, -1), least_error_towards(tail, 1));
    double past = error_past_threshold(tail, cell);
    double if_even = hypot(error_by_density(tail, tail->threshold_error), past);
    bool is_repeated = is_single_value(cell) && cell->samples > 1;
    return is_repeated || least > unevenness_by_chance(tail, cell) * if_even ? least : past;
}
