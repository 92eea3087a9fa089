#include "jobs/montecarlo/run.h"

#include <stdlib.h>

#include "base/process.h"
#include "base/size.h"
#include "kernels/montecarlo/samplers/grid.h"
#include "kernels/montecarlo/workload.h"

enum {
    FIRST_ROUND = 1 << 14, // the number of samples in a run's first round
    // From this many samples on, a run has four rounds each time its length doubles, so that
    // it does not go on long after meeting its tolerance.
    FINER_ROUNDS_FROM = 1 << 22,
    // Without a tolerance they start later, and only keep the statistics up to date for a timeout.
    FINER_ROUNDS_WITHOUT_TOLERANCE_FROM = 1 << 26,
    BLOCKS_TO_FILL_A_GPU = 2048,
    BLOCKS_OF_A_MULTIPROCESSOR = 16, // the share of those that each of an H100's gets
    // Blocks are made larger to save merging only while a round keeps this many of them.
    MIN_BLOCKS_OF_A_ROUND = 512,
    // What merging one output across a block costs each GPU thread, in additions.
    COST_OF_A_MERGE = 1000,
    // The most work that a GPU thread does for one block of samples, in additions.
    COST_OF_A_THREAD = 1 << 15,
    MAX_SAMPLES_OF_A_THREAD = 128,
    // The most bytes that the Moments of all of one slice's blocks may take.
    MAX_ROW_BYTES = 64 << 20,
};

// The merged Moments of consecutive slices in the present round: a subtree of the fixed merge tree,
// waiting for its sibling.
struct PartiallyMergedMoments {
    PartiallyMergedMoments *earlier;
    uint64_t points;
    Moments columns[];
};

// The range of a run's points that make up one round.
typedef struct {
    uint64_t start, size;
} SamplingRoundRange;

bool run_start(SamplingRunProgress *run, const FormulaProgram *program, MonteCarloSlice slice,
               uint64_t points, Error *error) {
    run_release(run);
    *run = (SamplingRunProgress){
        .program = program,
        .slice = slice,
        .points = points,
        .total = calloc(column_count(&slice), sizeof(Moments)),
        .extremes = calloc(stripe_maxima_count(&slice), sizeof(SampleGroupMaxima))};
    if (slice.binned_values && !(run->bins = calloc(value_bin_count(&slice), sizeof(ValueBin))))
        return fail_no_memory(error);
    size_t near_values = (size_t)slice.near_capacity * slice.binned_values;
    if (near_values && !(run->near_values = malloc(near_values * sizeof(double))))
        return fail_no_memory(error);
    return (run->total && run->extremes) || fail_no_memory(error);
}

static void drop_branch(SamplingRunProgress *run) {
    PartiallyMergedMoments *last = run->branches;
    run->branches = last->earlier;
    free(last);
}

void run_release(SamplingRunProgress *run) {
    while (run->branches)
        drop_branch(run);
    free(run->total);
    free(run->extremes);
    free(run->bins);
    free(run->near_values);
    *run = (SamplingRunProgress){0};
}

// The round that holds `point`. Rounds end at powers of two, where Sobol points are most uniform.
// The end of the run may cut the last round short.
static SamplingRoundRange round_at(const SamplingRunProgress *run, uint64_t point) {
    uint64_t first = floor_power_of_two(FIRST_ROUND / run->slice.replicas);
    if (run->slice.plain_shift)
        first = MAX(first, vegas_period(&run->slice));
    if (run->slice.extra != EXTRA_NOTHING)
        return (SamplingRoundRange){0, floor_power_of_two(2 * run->points - 1)};
    uint64_t size = MAX(floor_power_of_two(point), first);
    uint64_t finer_from =
        run->slice.has_tolerance ? FINER_ROUNDS_FROM : FINER_ROUNDS_WITHOUT_TOLERANCE_FROM;
    if (point * run->slice.replicas >= finer_from && run->slice.method != METHOD_SOBOL)
        size /= 4;
    return (SamplingRoundRange){point - point % size, size};
}

// The points in each block. Large blocks need less merging, and small blocks spread better over the
// cores. If the slice returns a histogram or sample records, each GPU thread makes only one sample.
static uint32_t block_points(const SamplingRunProgress *run, ComputeBackend backend,
                             SamplingRoundRange round) {
    if (run->slice.extra == EXTRA_HISTOGRAM && backend == BACKEND_CPU)
        return 8 * BLOCK_THREADS;
    if (run->slice.extra != EXTRA_NOTHING)
        return BLOCK_THREADS;
    double cost = sample_cost(run->program, run->slice.method);
    size_t threads = round.size * run->slice.replicas / BLOCK_THREADS;
    // A block of cheap samples or of many outputs costs as much to merge as several samples in each
    // thread, so it is made larger, even if that leaves a GPU with fewer blocks.
    double by_merging = backend == BACKEND_CUDA ? COST_OF_A_MERGE * run->slice.outputs / cost : 0;
    if (run->slice.outputs > MAX_NARROW_OUTPUTS &&
        (backend == BACKEND_CUDA || run->program->histograms)) {
        cost /= 8;
        by_merging = INFINITY;
    }
    size_t by_round = MAX(threads / BLOCKS_TO_FILL_A_GPU / 2,
                          MIN(threads / MIN_BLOCKS_OF_A_ROUND, (size_t)fmin(by_merging, 32)));
    size_t by_cost = MIN((size_t)(COST_OF_A_THREAD / cost), MAX_SAMPLES_OF_A_THREAD);
    return BLOCK_THREADS * (uint32_t)floor_power_of_two(MIN(by_cost, by_round));
}

// The fewest blocks of a slice. A GPU whose float64 is slow gets about one for each multiprocessor.
static size_t blocks_to_fill(const SamplingRunProgress *run, ComputeBackend backend,
                             GpuSlowdown slowdown) {
    if (backend != BACKEND_CUDA)
        return (size_t)process_cores();
    int times = run->program->single
                    ? slowdown.general
                    : MIN(slowdown.float64, slowdown.general * BLOCKS_OF_A_MULTIPROCESSOR);
    return BLOCKS_TO_FILL_A_GPU / (size_t)MAX(times, 1);
}

bool run_next(SamplingRunProgress *run, ComputeBackend backend, GpuSlowdown slowdown,
              double samples, MonteCarloSlice *slice) {
    if (run->sent == run->points)
        return false;
    SamplingRoundRange round = round_at(run, run->sent);
    *slice = run->slice;
    slice->first = run->sent;
    slice->block_points = block_points(run, backend, round);
    size_t blocks =
        MAX((size_t)(samples / slice->block_points), blocks_to_fill(run, backend, slowdown)) /
        slice->replicas;
    blocks =
        floor_power_of_two(MIN(blocks, MAX_ROW_BYTES / (column_count(slice) * sizeof(Moments))));
    uint64_t into_round = (run->sent - round.start) | round.size,
             aligned = into_round & -into_round;
    slice->points = MIN(MIN(blocks * slice->block_points, aligned), run->points - run->sent);
    run->sent += slice->points;
    return true;
}

static void merge_into(Moments *earlier, const Moments *later, size_t columns) {
    for (size_t column = 0; column < columns; column++)
        earlier[column] = merge_moments(earlier[column], later[column]);
}

static void absorb_binned_values(SamplingRunProgress *run, const MonteCarloSlice *slice,
                                 SamplingResultsHeader *tally) {
    const ValueBin *bins = totals_bins(tally, slice);
    for (uint32_t i = 0; i < value_bin_count(slice); i++)
        if (bins[i].samples)
            merge_value_bins(&run->bins[i], &bins[i]);
    for (uint32_t i = 0; slice->near_capacity && i < slice->binned_values; i++) {
        uint64_t before = run->near_counts[i], count = totals_near_counts(tally, slice)[i];
        run->near_counts[i] = size_add(before, count);
        if (run->near_counts[i] <= slice->near_capacity)
            memcpy(run->near_values + (size_t)i * slice->near_capacity + before,
                   totals_near_values(tally, slice, i), count * sizeof(double));
    }
}

bool run_absorb(SamplingRunProgress *run, const MonteCarloSlice *slice,
                SamplingResultsHeader *tally, bool *ended_round, Error *error) {
    size_t count = column_count(slice);
    PartiallyMergedMoments *branch = malloc(sizeof *branch + count * sizeof(Moments));
    if (!branch)
        return fail_no_memory(error);
    *branch = (PartiallyMergedMoments){run->branches, slice->points};
    memcpy(branch->columns, tally + 1, count * sizeof(Moments));
    run->branches = branch;
    for (uint32_t i = 0; i < stripe_maxima_count(slice); i++)
        merge_extremes(&run->extremes[i], &totals_maxima(tally, slice)[i]);
    absorb_binned_values(run, slice, tally);

    SamplingRoundRange round = round_at(run, run->done);
    run->done += slice->points;
    *ended_round = run->done == MIN(round.start + round.size, run->points);
    while ((branch = run->branches->earlier) &&
           (*ended_round || branch->points == run->branches->points)) {
        merge_into(branch->columns, run->branches->columns, count);
        branch->points += run->branches->points;
        drop_branch(run);
    }
    if (*ended_round) {
        merge_into(run->total, run->branches->columns, count);
        drop_branch(run);
    }
    return true;
}

Moments run_column(const SamplingRunProgress *run, size_t column) {
    Moments all = run->total[column];
    for (const PartiallyMergedMoments *branch = run->branches; branch; branch = branch->earlier)
        all = merge_moments(all, branch->columns[column]);
    return all;
}
