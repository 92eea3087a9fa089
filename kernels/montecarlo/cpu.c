// A slice of Monte Carlo on the CPU. Threads take whole blocks, so their number changes no bit.
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/size.h"
#include "kernels/montecarlo/cpu_points.h"
#include "kernels/montecarlo/sobol.h"
#include "kernels/work.h"

// The values' Moments. They are not finite if any value is not.
VECTORIZED static Moments moments_of(const double *values, int count) {
    double origin = values[0], sum = 0, range = 0, squares = 0;
#pragma omp simd reduction(+ : sum) reduction(max : range)
    for (int i = 0; i < count; i++) {
        sum += values[i] - origin;
        range = larger(range, fabs(values[i] - origin));
    }
    double mean = sum / count, unit = larger(range, 0x1p-1000), scale = 1 / unit;
#pragma omp simd reduction(+ : squares)
    for (int i = 0; i < count; i++) {
        double step = (values[i] - origin - mean) * scale;
        squares += step * step;
    }
    return (Moments){count, origin + mean, unit * sqrt(squares), range};
}

static uint64_t first_not_finite(const Batch *values, int count) {
    for (int lane = 0; lane < count; lane++)
        if (!isfinite(values->lane[lane]))
            return FAILURE(lane, FAILURE_CAUSE(0, FAILED_NOT_FINITE));
    return NO_FAILURE;
}

// While a block is being filled, a bin holds its summed squares over those of `unit`.
typedef struct {
    Moments *bins;
    size_t count;
    double unit;
} Histogram;

static void rescale(Histogram *histogram, double unit) {
    double ratio = histogram->unit / unit;
    for (size_t i = 0; i < histogram->count; i++)
        histogram->bins[i].spread *= ratio * ratio;
    histogram->unit = unit;
}

static void learn(Histogram *histogram, const Points *points, Evaluator *evaluator, int lanes) {
    const Slice *slice = points->slice;
    const double *factors = (const double *)(points->grid + histogram->count);
    for (int lane = 0; lane < lanes; lane++) {
        double importance = 0;
        for (uint32_t output = 0; output < slice->outputs; output++)
            importance = larger(importance, fabs(evaluator_outputs(evaluator)[output].lane[lane]) *
                                                factors[output]);
        if (importance > 0x1p100 * histogram->unit)
            rescale(histogram, importance);
        importance /= histogram->unit;
        for (size_t draw = 0; draw < MIN(evaluator_draws(evaluator)[lane], slice->dimensions);
             draw++) {
            Moments *bin = &histogram->bins[draw * VEGAS_BINS + points->bins[draw][lane]];
            bin->count++;
            bin->spread += importance * importance;
        }
    }
}

static uint64_t run_batch(Evaluator *evaluator, Points *points, int lanes, Moments *columns) {
    uint64_t failure = evaluator_run(evaluator, &points->source, ALL_LANES >> (LANES - lanes));
    lanes = (int)MIN((uint64_t)lanes, FAILURE_SAMPLE(failure)); // those before it have outputs
    for (uint32_t output = 0; lanes && output < points->slice->outputs; output++) {
        Batch *values = &evaluator_outputs(evaluator)[output];
        for (int lane = 0; points->slice->method == METHOD_VEGAS && lane < LANES; lane++)
            values->lane[lane] *= points->weight.lane[lane];
        Moments moments = moments_of(values->lane, lanes);
        if (!isfinite(moments.mean))
            failure = MIN(failure, first_not_finite(values, lanes));
        columns[output] = merge_moments(columns[output], moments);
    }
    return failure;
}

static uint64_t run_block(Evaluator *evaluator, Points *points, uint64_t block, uint32_t replica,
                          Moments *row) {
    const Slice *slice = points->slice;
    Histogram histogram = {row + slice->outputs,
                           (size_t)slice->learning * slice->dimensions * VEGAS_BINS, 0x1p-1000};
    uint64_t end = MIN((block + 1) * slice->block_points, slice->points);
    for (uint64_t start = block * slice->block_points; start < end; start += LANES) {
        int lanes = (int)MIN(LANES, end - start);
        points_start_batch(points, slice->first + start, replica);
        uint64_t failure =
            run_batch(evaluator, points, lanes, row + (size_t)replica * slice->outputs);
        if (failure != NO_FAILURE)
            return FAILURE((start + FAILURE_SAMPLE(failure)) * slice->replicas + replica,
                           failure - FAILURE(FAILURE_SAMPLE(failure), 0));
        if (slice->learning)
            learn(&histogram, points, evaluator, lanes);
    }
    for (size_t i = 0; i < histogram.count; i++)
        histogram.bins[i].spread = histogram.unit * sqrt(histogram.bins[i].spread);
    return NO_FAILURE;
}

static void destroy_evaluator(Evaluator **evaluator) {
    evaluator_destroy(*evaluator);
}

static void destroy_layout(Layout **layout) {
    layout_destroy(*layout);
}

// Blocks after one that failed cannot hold the first failure, and are skipped.
static bool run_blocks(const Layout *layout, const Points *common, double deadline, Moments *rows,
                       Tally *tally) {
    const Slice *slice = common->slice;
    uint64_t parts = blocks_of(slice) * slice->replicas, failure = NO_FAILURE;
    bool has_memory = true;
#pragma omp parallel reduction(min : failure) reduction(&& : has_memory) if (parts > 1)
    {
        CLEANUP(destroy_evaluator) Evaluator *evaluator = evaluator_create(layout, deadline);
        Points points = *common;
        has_memory = evaluator != NULL;
#pragma omp for schedule(dynamic)
        for (uint64_t part = 0; part < parts; part++) {
            uint64_t block = part / slice->replicas,
                     first = block * slice->block_points * slice->replicas;
            if (!evaluator || first > FAILURE_SAMPLE(failure))
                continue;
            uint64_t own = run_block(evaluator, &points, block, (uint32_t)(part % slice->replicas),
                                     rows + block * columns_of(slice));
            failure = MIN(failure, own);
        }
    }
    tally->failure = failure;
    return has_memory;
}

static void merge_rows(Moments *rows, size_t count, size_t columns) {
#pragma omp parallel for if (columns >= VEGAS_BINS)
    for (size_t column = 0; column < columns; column++)
        for (size_t width = 1; width < count; width *= 2)
            for (size_t left = 0; left + width < count; left += 2 * width)
                rows[left * columns + column] = merge_moments(
                    rows[left * columns + column], rows[(left + width) * columns + column]);
}

bool montecarlo_on_cpu(const Work *work, Error *error) {
    const Program *program = work->plan;
    Slice slice;
    GET_ARGUMENTS(work->task, slice);
    Tally *tally = work->outputs[0];
    Points points = {.slice = &slice,
                     .single = program->single,
                     .grid = work->inputs[1],
                     .sobol = slice.method == METHOD_SOBOL ? sobol_table() : NULL};
    CLEANUP(destroy_layout) Layout *layout = layout_create(program);
    AUTO_FREE Moments *rows = calloc(blocks_of(&slice), columns_of(&slice) * sizeof(Moments));
    if (!layout || !rows || (slice.method == METHOD_SOBOL && !points.sobol) ||
        !run_blocks(layout, &points, clock_seconds() + seconds_allowed(work->task), rows, tally))
        return fail_no_memory(error);
    merge_rows(rows, blocks_of(&slice), columns_of(&slice));
    memcpy(tally + 1, rows, columns_of(&slice) * sizeof(Moments));
    return true;
}
