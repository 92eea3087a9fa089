#include "jobs/montecarlo/statistics/distribution.h"

#include <float.h>
#include <stdlib.h>

#include "base/cleanup.h"

static int larger_first(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first < second) - (first > second);
}

static int smaller_first(const void *a, const void *b) {
    return -larger_first(a, b);
}

// Unweighted samples have whole depths. The quantile is then one of them, and its depth is put in
// the middle of that sample. A share such as 0.07 of 100 must not be rounded up to the eighth.
static double depth_of_quantile(const TailDistribution *distribution) {
    const StatisticQuantile *quantile = distribution->quantile;
    if (distribution->is_weighted)
        return tail_share(quantile) * distribution->samples;
    double rank = ceil(quantile->share * distribution->samples * (1 - 2 * DBL_EPSILON));
    return is_upper_quantile(quantile) ? distribution->samples - rank + 0.5 : rank - 0.5;
}

static double guess_depth_error(const TailDistribution *distribution) {
    double depth = distribution->depth;
    if (!distribution->is_weighted)
        return sqrt(depth) + 1;
    double relative = distribution->threshold_depth > 0
                          ? distribution->threshold_error / distribution->threshold_depth
                          : 1;
    return depth * fmin(larger(relative, 1 / sqrt(distribution->samples)), 1);
}

// Lists the bins that are not empty, with depths counted from the first. Returns the weight of
// those on the tail's side of the threshold.
static double list_cells(TailDistribution *distribution, const ValueBin *bins) {
    bool is_upper = is_upper_quantile(distribution->quantile);
    double depth = 0, in_tail = 0;
    for (int i = 0; i < VALUE_BINS; i++) {
        const ValueBin *bin = &bins[is_upper ? VALUE_BINS - 1 - i : i];
        if (!bin->samples)
            continue;
        double least = 0 - value_of_sort_key(bin->negated_least);
        double greatest = value_of_sort_key(bin->greatest);
        double weight = ((double)bin->weight_high * 0x1p32 + (double)bin->weight_low) /
                        distribution->binning.weight_scale;
        weight = distribution->is_weighted ? weight : (double)bin->samples;
        distribution->cells[distribution->count++] =
            (DistributionCell){is_upper ? greatest : least, is_upper ? least : greatest, depth,
                               weight, (double)bin->samples};
        depth += weight;
        in_tail = i < BINS_PER_SIDE ? depth : in_tail;
    }
    return in_tail;
}

// Replaces a cell by up to three: its samples before the quantile's value, at it, and after it.
// `values` are the cell's, from the outermost on.
static void split_cell(TailDistribution *distribution, DistributionCell *cell,
                       const double *values) {
    size_t count = (size_t)cell->samples, first = (size_t)(distribution->depth - cell->depth);
    size_t end = first + 1;
    while (first > 0 && values[first - 1] == values[first])
        first--;
    while (end < count && values[end] == values[first])
        end++;
    size_t edges[] = {0, first, end, count}, added = (first > 0) + (end < count);
    size_t later = (size_t)(distribution->cells + distribution->count - (cell + 1));
    memmove(cell + 1 + added, cell + 1, later * sizeof *cell);
    distribution->count += (int)added;
    double depth = cell->depth;
    for (int i = 0; i < 3; i++) {
        double samples = (double)(edges[i + 1] - edges[i]);
        if (samples > 0)
            *cell++ = (DistributionCell){values[edges[i]], values[edges[i + 1] - 1],
                                         depth + (double)edges[i], samples, samples};
    }
}

// Gives the quantile's value a cell of its own, if the list of the values near the threshold has
// all of its present cell. That saves replaying the run. The samples must have no weights.
static bool single_out_quantile(TailDistribution *distribution, const double *near, size_t count,
                                Error *error) {
    DistributionCell *cell = (DistributionCell *)cell_at(distribution, distribution->depth);
    double into_cell = distribution->depth - cell->depth;
    if (!is_near_threshold(&distribution->binning, cell->outer) ||
        !is_near_threshold(&distribution->binning, cell->inner) || !count ||
        !(into_cell > 0 && into_cell < cell->samples))
        return true;
    AUTO_FREE double *values = malloc(count * sizeof *values);
    if (!values)
        return fail_no_memory(error);
    double least = fmin(cell->outer, cell->inner), greatest = fmax(cell->outer, cell->inner);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) { // with no branch, which would mostly be mispredicted
        values[found] = near[i] + 0.0;
        found += (near[i] >= least) & (near[i] <= greatest);
    }
    if ((double)found != cell->samples)
        return true;
    qsort(values, found, sizeof *values,
          is_upper_quantile(distribution->quantile) ? larger_first : smaller_first);
    split_cell(distribution, cell, values);
    distribution->near_values = near;
    distribution->near_count = count;
    return true;
}

bool distribution_read(TailDistribution *distribution, const StatisticQuantile *quantile,
                       const ValueBinning *binning, size_t index, const SamplingRunProgress *run,
                       Estimate in_tail, Error *error) {
    double samples = (double)run_samples(run);
    bool is_weighted = is_adaptive(run->slice.method);
    *distribution = (TailDistribution){
        .quantile = quantile,
        .binning = *binning,
        .samples = samples,
        .is_weighted = is_weighted,
        .scrambles = run->slice.method == METHOD_SOBOL ? run->slice.replicas : 0,
        .threshold_depth = is_weighted ? in_tail.mean * samples : rint(in_tail.mean * samples),
        .threshold_error = in_tail.std_error * samples,
        .cells = malloc(sizeof(DistributionCell[VALUE_BINS + 2]))};
    if (!distribution->cells)
        return fail_no_memory(error);
    distribution->depth = depth_of_quantile(distribution);
    distribution->depth_error = guess_depth_error(distribution);
    double beyond_reach = distribution->threshold_depth -
                          list_cells(distribution, run->bins + index * (size_t)VALUE_BINS);
    for (int i = 0; isfinite(binning->reach) && i < distribution->count; i++)
        distribution->cells[i].depth += beyond_reach;
    size_t capacity = run->slice.near_capacity;
    return !capacity || run->done < run->points || run->near_counts[index] > capacity ||
           !covers_quantile(distribution) ||
           single_out_quantile(distribution, run->near_values + index * capacity,
                               run->near_counts[index], error);
}

void distribution_release(TailDistribution *distribution) {
    free(distribution->cells);
    *distribution = (TailDistribution){0};
}

const DistributionCell *cell_at(const TailDistribution *distribution, double depth) {
    int first = 0, last = distribution->count - 1;
    while (first < last) {
        int middle = (first + last + 1) / 2;
        if (distribution->cells[middle].depth <= depth)
            first = middle;
        else
            last = middle - 1;
    }
    return &distribution->cells[first];
}

double value_at(const TailDistribution *distribution, double depth) {
    if (!distribution->count)
        return distribution->binning.threshold;
    const DistributionCell *cell = cell_at(distribution, depth);
    double part = fmin(fmax((depth - cell->depth) / cell->weight, 0), 1);
    return cell->outer + part * (cell->inner - cell->outer);
}

double depth_off_by(const TailDistribution *distribution, double errors) {
    double depth = distribution->depth;
    return fmin(fmax(depth + errors * distribution->depth_error, depth / 4),
                (depth + distribution->samples) / 2);
}

bool covers_quantile(const TailDistribution *distribution) {
    if (!distribution->count)
        return false;
    const DistributionCell *first = distribution->cells, *last = first + distribution->count - 1;
    return isinf(distribution->binning.reach) ||
           (first->depth <= depth_off_by(distribution, -4) &&
            last->depth + last->weight >= depth_off_by(distribution, 4));
}

// Whether the threshold belongs on the inner side of the quantile's cell, which holds a single
// value. It goes on the side that is nearer in depth. But if several samples have a rare outermost
// value, the tail must hold them, or samplers would have nothing to steer towards.
static bool belongs_in_tail(const TailDistribution *distribution, const DistributionCell *cell) {
    return distribution->depth - cell->depth > cell->weight / 2 ||
           (cell->samples > 1 && cell->weight < distribution->samples / 2 &&
            cell == distribution->cells && cell->depth < distribution->depth / 8);
}

bool has_near_threshold(const TailDistribution *distribution) {
    const DistributionCell *cell = cell_at(distribution, distribution->depth);
    double depth = distribution->depth, best = depth;
    if (is_single_value(cell))
        best = cell->depth + (belongs_in_tail(distribution, cell) ? cell->weight : 0);
    double slack = 0.15 * depth + fmin(2 * distribution->depth_error, depth / 2);
    double found = distribution->threshold_depth;
    return fabs(found - depth) <= slack || fabs(found - best) <= slack + 0.15 * best;
}

double hidden_depth_error(const TailDistribution *distribution) {
    if (fabs(distribution->threshold_depth - distribution->depth) < 2 ||
        is_atom(cell_at(distribution, distribution->depth)))
        return 0;
    return sqrt(larger(distribution->scrambles / 4 - pow(distribution->threshold_error, 2), 0));
}

double best_threshold(const TailDistribution *distribution) {
    double value = value_at(distribution, distribution->depth);
    if (!distribution->count)
        return value;
    const DistributionCell *cell = cell_at(distribution, distribution->depth);
    bool is_below = is_single_value(cell) && belongs_in_tail(distribution, cell) ==
                                                 is_upper_quantile(distribution->quantile);
    return is_below ? value - fmax(fabs(value) * DBL_EPSILON, 1e-100) : value;
}

// The summed distance from `level` of the listed values between it and the threshold. The sum is
// taken in whole numbers, since the order of the list depends on timing.
static double sum_of_near_distances(const TailDistribution *distribution, double level) {
    const ValueBinning *binning = &distribution->binning;
    uint64_t sum = 0;
    for (size_t i = 0; i < distribution->near_count; i++) {
        double value = distribution->near_values[i];
        bool is_between = (value > binning->threshold) != (value > level);
        sum += is_between * (uint64_t)(int64_t)(fabs(value - level) / binning->near_reach * 0x1p45);
    }
    return (double)sum * 0x1p-45 * binning->near_reach;
}

// The correction is the integral, from the level to the threshold, of the share of the samples that
// lie higher. Unless they are listed, each cell's samples are taken to lie at its middle.
double excess_correction(const TailDistribution *distribution, double level) {
    double threshold = distribution->binning.threshold;
    double above = is_upper_quantile(distribution->quantile)
                       ? distribution->threshold_depth
                       : distribution->samples - distribution->threshold_depth;
    double sum = above * (threshold - level);
    if (distribution->near_values)
        return (sum + sum_of_near_distances(distribution, level)) / distribution->samples;
    for (int i = 0; i < distribution->count; i++) {
        const DistributionCell *cell = &distribution->cells[i];
        double middle = cell->outer + (cell->inner - cell->outer) / 2;
        if ((middle > threshold) != (middle > level))
            sum += cell->weight * fabs(middle - level);
    }
    return sum / distribution->samples;
}
