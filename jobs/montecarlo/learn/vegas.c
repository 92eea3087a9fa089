#include "jobs/montecarlo/learn/vegas.h"

#include <stdlib.h>

#include "base/size.h"
#include "kernels/montecarlo/samplers/grid.h"

enum {
    MIN_ITERATION_SAMPLES = 1 << 10,
    FIRST_ITERATION = 1 << 13,
    MAX_ITERATION_SAMPLES = 1 << 20,
    MAX_ITERATIONS = 24,
    ITERATIONS_WITHOUT_A_HIT = 10,
    // A final run of this many samples meets a VEGAS training iteration's outliers a hundred times
    // over.
    LONG_ESTIMATE = 1 << 27,
};

// Values of Lepage's damping exponent alpha, which sets how fast the grid adapts. The cautious
// value is for a noisy histogram, which a few samples dominate.
#define BOLD 1.5
#define CAUTIOUS 1.0

#define GRADING 4.0 // see grading_steps
enum { MAX_GRADING_STEPS = 8 };

static size_t bin_count(const MonteCarloSlice *slice) {
    return (size_t)slice->dimensions * VEGAS_BINS;
}

size_t vegas_proposal_bytes(const MonteCarloSlice *slice) {
    return slice->outputs * sizeof(SamplerOutputNormalization) +
           bin_count(slice) * sizeof(VegasGridBin);
}

static void make_uniform(VegasLearner *vegas) {
    VegasGridBin *grid = grid_of(vegas->proposal, &vegas->slice);
    for (size_t i = 0; i < bin_count(&vegas->slice); i++)
        grid[i] = (VegasGridBin){(double)(i % VEGAS_BINS) / VEGAS_BINS, 1.0 / VEGAS_BINS};
    for (uint32_t output = 0; output < vegas->slice.outputs; output++)
        vegas->proposal[output] = (SamplerOutputNormalization){.factor = 1};
}

// Several outputs pull the grid in different directions, so then half of the samples ignore the
// grid. With one output, an eighth do.
bool vegas_start(VegasLearner *vegas, const FormulaProgram *program, MonteCarloSlice slice,
                 uint64_t samples, SharedMemoryLease *lease, Error *error) {
    slice.method = METHOD_VEGAS;
    slice.dimensions = (uint32_t)fmin(program->draws, VEGAS_DIMENSIONS);
    slice.plain_shift = slice.outputs > 1 ? 1 : 3;
    vegas->slice = slice;
    if (!(vegas->proposal = lease_take(lease, vegas_proposal_bytes(&slice), error)))
        return false;
    make_uniform(vegas);
    return samples < MIN_FOR_LEARNING ||
           pilot_reserve(&vegas->pilot, &slice, samples, MIN_VEGAS_PILOT, lease, error);
}

uint64_t vegas_iteration_size(const VegasLearner *vegas, uint64_t samples) {
    if (vegas->is_learnt || vegas->iterations == MAX_ITERATIONS)
        return 0;
    uint64_t grown = MIN((uint64_t)FIRST_ITERATION << vegas->iterations / 2, MAX_ITERATION_SAMPLES);
    return MIN(grown, MAX(floor_power_of_two(samples / 40), MIN_ITERATION_SAMPLES));
}

// Writes each bin's mean squared importance, smoothed, as a share of the total. Returns false if
// there is too little data, as for a draw that few samples make.
static bool measure_bins(const Moments *histogram, double shares[VEGAS_BINS]) {
    double unit = 0, samples = 0, squares[VEGAS_BINS], total = 0;
    for (int i = 0; i < VEGAS_BINS; i++) {
        unit = larger(unit, histogram[i].spread);
        samples += histogram[i].count;
    }
    if (!(unit > 0 && isfinite(unit)) || samples < 4 * VEGAS_BINS)
        return false;
    for (int i = 0; i < VEGAS_BINS; i++)
        squares[i] = histogram[i].spread / unit * (histogram[i].spread / unit);
    for (int i = 0; i < VEGAS_BINS; i++) {
        double sum = 0, count = 0;
        for (int j = MAX(i - 2, 0); j <= MIN(i + 2, VEGAS_BINS - 1); j++) {
            sum += (3 - abs(i - j)) * squares[j];
            count += (3 - abs(i - j)) * histogram[j].count;
        }
        total += shares[i] = sum / larger(count, 1);
    }
    for (int i = 0; i < VEGAS_BINS; i++)
        shares[i] /= total;
    return true;
}

// Replaces each bin's share in `masses` with the probability that the next grid gives to the bin.
// Part of the probability is spread uniformly. Otherwise the low side of a step would get almost no
// samples, and the standard error would not show it.
static void weigh_bins(const VegasGridBin *bins, double alpha, double uniform_share,
                       double masses[VEGAS_BINS]) {
    double total = 0;
    for (int i = 0; i < VEGAS_BINS; i++)
        total += masses[i] = masses[i] > 0 ? pow((masses[i] - 1) / log(masses[i]), alpha) : 0;
    for (int i = 0; i < VEGAS_BINS; i++)
        masses[i] = (1 - uniform_share) * masses[i] / total + uniform_share * bins[i].width;
}

// Cuts `count` pieces, which have these probabilities, into the bins of a grid.
static void cut_into_bins(const VegasGridBin *pieces, const double *masses, int count,
                          VegasGridBin *bins) {
    double edges[VEGAS_BINS + 1] = {[VEGAS_BINS] = 1}, passed = 0;
    for (int edge = 1, old = 0; edge < VEGAS_BINS; edge++) {
        double wanted = (double)edge / VEGAS_BINS;
        while (old < count - 1 && passed + masses[old] < wanted)
            passed += masses[old++];
        edges[edge] = pieces[old].left + pieces[old].width * (wanted - passed) / masses[old];
    }
    for (int i = 0; i < VEGAS_BINS; i++)
        bins[i] = (VegasGridBin){edges[i], edges[i + 1] - edges[i]};
}

// How many pieces, each GRADING times as wide as the last, lead from a neighbour's width to a
// quarter of a bin's.
static int grading_steps(double width, double neighbour) {
    double steps = floor(log(width / 4 / neighbour) / log(GRADING));
    return (int)fmin(larger(steps, 0), MAX_GRADING_STEPS);
}

// Splits each wide bin that lies beside a narrow one. A step in the output mostly lies just inside
// the wide bin, and the sliver before the step would get too few samples to show in the error.
static void grade_bins(VegasGridBin *bins) {
    enum { MAX_PIECES = VEGAS_BINS * (2 * MAX_GRADING_STEPS + 1) };
    VegasGridBin pieces[MAX_PIECES];
    double masses[MAX_PIECES];
    int count = 0;
    for (int i = 0; i < VEGAS_BINS; i++) {
        double left = bins[i].left, width = bins[i].width, quarter = width / 4;
        int rising = i > 0 ? grading_steps(width, bins[i - 1].width) : 0;
        int falling = i < VEGAS_BINS - 1 ? grading_steps(width, bins[i + 1].width) : 0;
        for (int step = rising; step > 0; step--)
            pieces[count++].left = step == rising ? left : left + quarter / pow(GRADING, step);
        pieces[count++].left = rising ? left + quarter : left;
        for (int step = 0; step < falling; step++)
            pieces[count++].left = left + width - quarter / pow(GRADING, step);
    }
    for (int i = 0; i < count; i++) {
        pieces[i].width = (i + 1 < count ? pieces[i + 1].left : 1) - pieces[i].left;
        masses[i] = 1.0 / count;
    }
    if (count > VEGAS_BINS)
        cut_into_bins(pieces, masses, count, bins);
}

static void refine_grid(SamplerOutputNormalization *scales, const SamplingRunProgress *run) {
    const MonteCarloSlice *slice = &run->slice;
    VegasGridBin *grid = grid_of(scales, slice);
    bool varied = false, is_noisy = false;
    for (uint32_t output = 0; output < slice->outputs; output++) {
        Estimate estimate = estimate_output(run, output);
        double size =
            larger(hypot(estimate.mean - scales[output].baseline, estimate.deviation), 0x1p-900);
        varied |= estimate.varied;
        is_noisy |= estimate.has_outliers;
        if (slice->outputs > 1 && estimate.varied)
            scales[output].factor = 1 / size;
    }
    // The share of each VEGAS grid dimension that is spread uniformly multiplies the variance, so
    // with many dimensions each gets less.
    double uniform_share = fmin(0.1, 0.2 / slice->dimensions), masses[VEGAS_BINS];
    for (size_t first = 0; varied && first < bin_count(slice); first += VEGAS_BINS) {
        if (!measure_bins(run->total + slice->outputs + first, masses))
            continue;
        weigh_bins(grid + first, is_noisy ? CAUTIOUS : BOLD, uniform_share, masses);
        cut_into_bins(grid + first, masses, VEGAS_BINS, grid + first);
        if (run->program->has_jumps)
            grade_bins(grid + first);
    }
}

// Whether to stop training the VEGAS grid. Training goes on while a few samples still dominate the
// mean. After that it ends when the grid has stopped improving and training is no longer cheap
// beside the final run, or when it has cost a quarter of the samples that the tolerance needs.
static bool is_learnt(VegasLearner *vegas, const SamplingRunProgress *run,
                      const SampleBudget *budget, double spent) {
    bool improved = false, varied = false, is_searching = false;
    double needed = 0;
    for (uint32_t output = 0; output < run->slice.outputs; output++) {
        Estimate estimate = estimate_output(run, output);
        double size = fabs(estimate.mean - vegas->proposal[output].baseline);
        improved |= estimate.deviation < 0.95 * vegas->deviations[output];
        varied |= estimate.varied;
        is_searching |= estimate.has_outliers && estimate.std_error > 0.1 * size;
        vegas->deviations[output] = estimate.deviation;
        needed = fmax(needed, pow(estimate.deviation / tolerance_for(budget, estimate.mean), 2));
    }
    vegas->needed = fmin(needed, (double)budget->samples);
    if (!varied || is_searching)
        return !varied && vegas->iterations >= ITERATIONS_WITHOUT_A_HIT;
    vegas->stalls += !improved;
    bool is_cheap = spent < vegas->needed / 200;
    return (vegas->stalls >= 4 && !is_cheap) || (vegas->iterations > 2 && 4 * spent > needed);
}

void vegas_absorb(VegasLearner *vegas, const SamplingRunProgress *run, const SampleBudget *budget,
                  uint64_t spent) {
    vegas->iterations++;
    vegas->is_learnt = is_learnt(vegas, run, budget, (double)spent);
    vegas->is_erratic = is_erratic(run);
    vegas->last_size = run->points;
    refine_grid(vegas->proposal, run);
}

// The logarithm of the grid's standard deviation over plain sampling's. A grid that misses part of
// the mean which the search found counts as worse than plain sampling.
static double log_of_ratio(const PilotRunOutputStatistics *grid,
                           const PilotRunOutputStatistics *search) {
    double plain = larger(grid->plain_deviation, search->plain_deviation);
    if (grid->mass + 4 * grid->mass_error < search->mass - 2 * search->mass_error)
        return 1;
    return plain > 0 ? log(larger(grid->deviation / plain, 1e-3)) : 0;
}

bool vegas_test(VegasLearner *vegas, const SamplingRunProgress *run,
                const OutputTailStatistics *findings) {
    pilot_finish(&vegas->pilot, run);
    if (run->points >= vegas->last_size)
        vegas->is_erratic = vegas->pilot.is_erratic;
    vegas->is_erratic &= vegas->needed < LONG_ESTIMATE;
    vegas->is_far_ahead = true;
    double log_ratios = 0;
    for (uint32_t output = 0; output < vegas->slice.outputs; output++) {
        PilotRunOutputStatistics *summary = &vegas->summaries[output];
        *summary = pilot_summarize(&vegas->pilot, output, findings[output].centre);
        vegas->proposal[output].baseline = summary->baseline;
        // If a few samples dominate the grid's pilot run, they are chance outliers: the far longer
        // last training iteration is the better guide.
        if (summary->rests_on_few && vegas->last_size >= 16 * run->points) {
            summary->deviation = fmin(summary->deviation, 2 * vegas->deviations[output]);
            summary->rests_on_few = false;
        }
        double log_ratio = log_of_ratio(summary, &findings[output].summary);
        log_ratios += log_ratio;
        vegas->is_far_ahead &= log_ratio < -log(16);
    }
    if (log_ratios > 0)
        vegas->pilot.count = 0;
    return vegas->pilot.count > 0;
}

// A very long run on a good VEGAS grid gets a smaller share of plain samples, which ignore the
// grid: they are slower, and the run still has millions of them.
MonteCarloSlice vegas_final_settings(VegasLearner *vegas) {
    MonteCarloSlice slice = vegas->slice;
    if (!vegas->pilot.count) {
        make_uniform(vegas);
        slice.plain_shift = 0;
    } else if (slice.outputs == 1 && vegas->is_far_ahead && vegas->needed >= LONG_ESTIMATE) {
        slice.plain_shift += 2;
    }
    return slice;
}
