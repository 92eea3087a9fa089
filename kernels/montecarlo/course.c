#include "kernels/montecarlo/course.h"

#include "base/size.h"
#include "kernels/montecarlo/answer.h"
#include "kernels/montecarlo/vegas.h"
#include "protocol/json.h"

enum {

    LEAST_FOR_TRIALS = 1 << 13,     // samples; with fewer, `auto` is `plain`
    COSTLIEST_FOR_TRIALS = 1 << 20, // additions a sample; a first estimate would come too late
    TRIAL_SAMPLES = 1 << 15,
    LEAST_ITERATION = 1 << 10,
    FIRST_ITERATION = 1 << 13,
    LARGEST_ITERATION = 1 << 20,
    MOST_ITERATIONS = 24,
    ITERATIONS_WITHOUT_A_HIT = 10,
};

// A method must beat a simpler one by so much in variance to make up for what it costs.
#define SOBOL_HANDICAP 1.5
#define VEGAS_HANDICAP 2.0

static bool start_run(Course *course, Stage stage, Method method, uint64_t replicas,
                      uint64_t points, Error *error) {
    Slice slice = course->slice;
    slice.method = method;
    slice.replicas = (uint32_t)replicas;
    slice.learning = stage == STAGE_LEARNING;
    slice.stream = stage == STAGE_ESTIMATE ? 0
                   : stage == STAGE_TRIAL  ? 1
                                           : 2 + (uint64_t)course->iterations;
    slice.later_methods = stage == STAGE_TRIAL ? 1 << METHOD_PLAIN | 1 << METHOD_VEGAS : 0;
    course->stage = stage;
    course->spent = course_samples(course);
    run_release(&course->previous);
    course->previous = course->run;
    course->run = (Run){0};
    return run_start(&course->run, slice, points, error);
}

// Sobol takes a power of two of points, and as many replicas of them as the samples allow.
static bool start_estimate(Course *course, Method method, Error *error) {
    uint64_t left = course->samples - course_samples(course);
    if (method != METHOD_SOBOL || left < LEAST_REPLICAS)
        return start_run(course, STAGE_ESTIMATE, method == METHOD_SOBOL ? METHOD_PLAIN : method, 1,
                         left, error);
    uint64_t points = floor_power_of_two(left / REPLICAS);
    return start_run(course, STAGE_ESTIMATE, method, left / points, points, error);
}

// Iterations grow, so that the grid gets finer, and together take at most a third of the samples.
// Returns 0 if there is no room for another.
static uint64_t next_iteration_size(const Course *course) {
    uint64_t grown = MIN((uint64_t)FIRST_ITERATION << course->iterations / 2, LARGEST_ITERATION);
    uint64_t size = MIN(grown, MAX(floor_power_of_two(course->samples / 40), LEAST_ITERATION));
    bool fits = course_samples(course) + size <= course->samples / 3 &&
                course->iterations < MOST_ITERATIONS;
    return fits && course->slice.dimensions ? size : 0;
}

// The mean over the outputs of the ratio of variances, on a logarithmic scale.
static double variance_ratio(const Course *course, const Score *a, const Score *b) {
    double logarithms = 0;
    for (uint32_t output = 0; output < course->slice.outputs; output++)
        if (a->deviations[output] != b->deviations[output])
            logarithms +=
                2 * log(fmin(fmax(a->deviations[output] / b->deviations[output], 1e-3), 1e3));
    return exp(logarithms / course->slice.outputs);
}

static bool has_varied(const Course *course, const Score *score) {
    for (uint32_t output = 0; output < course->slice.outputs; output++)
        if (score->deviations[output] > 0)
            return true;
    return false;
}

// A trial that missed the peak shows too small a variance, so it loses to one that found it.
static Method choose_method(const Course *course) {
    bool sobol_wins = SOBOL_HANDICAP * variance_ratio(course, &course->sobol, &course->plain) < 1;
    const Score *best = sobol_wins ? &course->sobol : &course->plain;
    bool trial_missed = course->plain.is_doubtful || !has_varied(course, &course->plain);
    if (course->iterations > 1 && has_varied(course, &course->vegas) &&
        (trial_missed || (!course->vegas.is_doubtful &&
                          VEGAS_HANDICAP * variance_ratio(course, &course->vegas, best) < 1)))
        return METHOD_VEGAS;
    return sobol_wins ? METHOD_SOBOL : METHOD_PLAIN;
}

static bool learn_or_estimate(Course *course, bool has_learnt, Error *error) {
    uint64_t size = has_learnt ? 0 : next_iteration_size(course);
    if (size)
        return start_run(course, STAGE_LEARNING, METHOD_VEGAS, 1, size, error);
    return start_estimate(
        course, course->method == METHOD_AUTO ? choose_method(course) : METHOD_VEGAS, error);
}

bool course_start(Course *course, Error *error) {
    if (!(course->history = json_array()))
        return fail_no_memory(error);
    if (course->method == METHOD_VEGAS)
        return learn_or_estimate(course, false, error);
    if (course->method != METHOD_AUTO)
        return start_estimate(course, course->method, error);
    if (course->samples < LEAST_FOR_TRIALS ||
        course->formula.program->cost > COSTLIEST_FOR_TRIALS || !course->slice.dimensions)
        return start_estimate(course, METHOD_PLAIN, error);
    uint64_t samples = MIN(floor_power_of_two(course->samples / 8), TRIAL_SAMPLES);
    return start_run(course, STAGE_TRIAL, METHOD_SOBOL, REPLICAS, samples / REPLICAS, error);
}

void course_release(Course *course) {
    formula_release(&course->formula);
    run_release(&course->run);
    run_release(&course->previous);

    json_decref(course->history);
}

// The spread among the trial's samples is what plain sampling would have.
static void score_trial(Course *course) {
    double samples = (double)course->run.done * course->run.slice.replicas;
    for (uint32_t output = 0; output < course->slice.outputs; output++) {
        Estimate estimate = estimate_output(&course->run, output);
        course->plain.deviations[output] = estimate.deviation;
        course->sobol.deviations[output] = estimate.std_error * sqrt(samples);
        course->plain.is_doubtful |= estimate.has_outliers;
    }
}

static double tolerance_for(const Course *course, Estimate estimate) {
    return fmax(course->abs_error, course->rel_error * fabs(estimate.mean));
}

// Returns whether the grid is learnt. Learning goes on while a few samples still make the mean, and
// while it is cheap beside the estimate. Then it ends when the grid stops improving, or has cost as
// much as the estimate will.
static bool finish_iteration(Course *course) {
    bool improved = false, varied = false, is_searching = false;
    double needed = 0, spent = (double)course_samples(course);
    for (uint32_t output = 0; output < course->slice.outputs; output++) {
        Estimate estimate = estimate_output(&course->run, output);
        improved |= estimate.deviation < 0.95 * course->vegas.deviations[output];
        varied |= estimate.varied;
        is_searching |= estimate.has_outliers && estimate.std_error > 0.1 * fabs(estimate.mean);
        course->vegas.deviations[output] = estimate.deviation;
        needed = fmax(needed, pow(estimate.deviation / tolerance_for(course, estimate), 2));
    }
    course->iterations++;
    course->vegas.is_doubtful = is_searching;
    if (!varied || is_searching)
        return !varied && course->iterations >= ITERATIONS_WITHOUT_A_HIT;
    course->stalls += !improved;
    bool is_cheap = spent < fmin(needed, (double)course->samples) / 200;
    return (course->stalls >= 4 && !is_cheap) || (course->iterations > 2 && 4 * spent > needed);
}

// An output that has not varied says nothing of its error, and is left out.
static bool meets_tolerance(const Course *course) {
    bool any_varied = course->formula.program->draws == 0;
    for (uint32_t output = 0; output < course->slice.outputs; output++) {
        Estimate estimate = estimate_output(&course->run, output);
        if (estimate.varied && !(estimate.std_error <= tolerance_for(course, estimate)))
            return false;
        any_varied |= estimate.varied;
    }
    return any_varied;
}

static bool advance_estimate(Course *course, Error *error) {
    course->met_tolerance = course->has_tolerance && meets_tolerance(course);
    if (course->met_tolerance || course->run.done == course->run.points)
        course->stage = STAGE_DONE;
    if (course->stage == STAGE_DONE || course->run.done < 2 * course->points_in_history)
        return true;
    course->points_in_history = course->run.done;
    return json_push(course->history, history_entry(course)) || fail_no_memory(error);
}

bool course_advance(Course *course, Error *error) {
    if (course->stage == STAGE_ESTIMATE)
        return advance_estimate(course, error);
    if (course->run.done < course->run.points)
        return true;
    if (course->stage == STAGE_TRIAL) {
        score_trial(course);
        return learn_or_estimate(course, false, error);
    }
    bool has_learnt = finish_iteration(course);
    grid_refine(course->grid, &course->run);
    return learn_or_estimate(course, has_learnt, error);
}
