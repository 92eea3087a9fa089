#include "jobs/montecarlo/stages.h"

#include <stdlib.h>

#include "base/size.h"
#include "jobs/montecarlo/answer.h"
#include "jobs/montecarlo/learn/blind_spots.h"
#include "jobs/montecarlo/replay.h"
#include "jobs/montecarlo/stopping.h"
#include "kernels/montecarlo/samplers/grid.h"
#include "kernels/montecarlo/workload.h"
#include "protocol/json/json.h"

enum {
    // A formula's cost in additions per sample, above which method=auto samples plainly, or its
    // first estimate would come too late.
    MAX_COST_FOR_TRIALS = 1 << 20,
    MAX_SEARCH_PILOTS = 40,
    // A Monte Carlo job that has an earlier estimate restarts with another sampling method only if
    // this many samples are left.
    MIN_FOR_A_RESTART = 2 * MIN_VEGAS_PILOT,
};

// Shares of the sample budget that may have been spent by the end of a pilot run of the rare-event
// search, of a VEGAS iteration, and of a search pilot that no VEGAS training will follow.
#define SEARCH_SHARE 0.35
#define GRID_SHARE 0.3
#define LEARNING_SHARE 0.45

static uint64_t samples_left(const MonteCarloEstimationState *estimator) {
    return estimator->budget.samples - estimator_samples(estimator);
}

// How many more runs of `size` samples fit before `share` of the sample budget is spent.
static uint64_t runs_left(const MonteCarloEstimationState *estimator, double share, uint64_t size) {
    uint64_t limit = (uint64_t)(share * (double)estimator->budget.samples);
    return (limit - MIN(estimator_samples(estimator), limit)) / size;
}

static bool start_run(MonteCarloEstimationState *estimator, MonteCarloStage stage,
                      MonteCarloSlice slice, uint64_t points, Error *error) {
    slice.stream = stage == STAGE_ESTIMATE ? 0 : ++estimator->runs;
    estimator->spent = estimator_samples(estimator);
    if (estimator_best_run(estimator) == &estimator->run) {
        run_release(&estimator->previous);
        estimator->previous = estimator->run;
        estimator->run = (SamplingRunProgress){0};
    }
    estimator->stage = stage;
    if (is_adaptive(slice.method))
        clear_tail_baselines(&estimator->formula, slice.method == METHOD_RARE
                                                      ? estimator->search.proposal
                                                      : estimator->vegas.proposal);
    return run_start(&estimator->run, estimator->formula.program, slice, points, error);
}

// Divides the samples of a final run that is not Sobol's among replicas, and returns its number of
// points. Under VEGAS each replica needs whole periods, so those are made as short as can be.
static uint64_t divide_among_replicas(MonteCarloSlice *slice, uint64_t samples) {
    if (slice->plain_shift) {
        slice->plain_shift = 1;
        uint64_t period = vegas_period(slice), periods = samples / period;
        uint64_t each = MAX(periods / REPLICAS, 1);
        slice->replicas = (uint32_t)(periods / each);
        return each * period;
    }
    slice->replicas = (uint32_t)MIN(samples, MAX_REPLICAS);
    slice->sample_limit = samples;
    return divide_up(samples, slice->replicas);
}

// Starts the final run. A Sobol run takes a power of two of points, and as many replicas of them as
// the remaining samples allow.
static bool start_estimate(MonteCarloEstimationState *estimator, SamplingMethod method,
                           Error *error) {
    uint64_t points = samples_left(estimator);
    bool is_replicated = estimator->formula.program->is_replicated;
    if (is_replicated && method == METHOD_VEGAS &&
        points < (uint64_t)MIN_REPLICAS * 2 * VEGAS_GROUP)
        method = METHOD_PLAIN;
    if (method == METHOD_RARE)
        search_finish(&estimator->search);
    MonteCarloSlice slice = method == METHOD_RARE    ? estimator->search.slice
                            : method == METHOD_VEGAS ? vegas_final_settings(&estimator->vegas)
                                                     : estimator->slice;
    if (method == METHOD_SOBOL && points >= MIN_REPLICAS) {
        slice.method = METHOD_SOBOL;
        slice.replicas = (uint32_t)(points / floor_power_of_two(points / REPLICAS));
        points = floor_power_of_two(points / REPLICAS);
    } else if (is_replicated) {
        points = divide_among_replicas(&slice, points);
    }
    if (slice.plain_shift)
        points -= points % vegas_period(&slice);
    return start_run(estimator, STAGE_ESTIMATE, slice, points, error);
}

static bool start_pilot(MonteCarloEstimationState *estimator, MonteCarloStage stage,
                        PilotRunSampleRecords *pilot, MonteCarloSlice slice, Error *error) {
    slice.extra = EXTRA_RECORDS;
    slice.later_methods = estimator->method == METHOD_VEGAS ? 1 << METHOD_VEGAS : 0;
    pilot->count = 0;
    return start_run(estimator, stage, slice, pilot->capacity, error);
}

static uint64_t search_pilots_left(const MonteCarloEstimationState *estimator) {
    const RareEventSearch *search = &estimator->search;
    if (!search->pilot.capacity || estimator->has_dropped[METHOD_RARE] ||
        (estimator->method == METHOD_VEGAS && (search->pilots || !estimator->vegas.pilot.capacity)))
        return 0;
    bool is_last = estimator->method == METHOD_RARE || estimator->vegas.iterations;
    return MIN(
        runs_left(estimator, is_last ? LEARNING_SHARE : SEARCH_SHARE, search->pilot.capacity),
        (uint64_t)(MAX_SEARCH_PILOTS - search->pilots));
}

static bool start_search(MonteCarloEstimationState *estimator, Error *error) {
    RareEventSearch *search = &estimator->search;
    return search_prepare(search, search_pilots_left(estimator), error) &&
           start_pilot(estimator, STAGE_SEARCH, &search->pilot, search->slice, error);
}

static bool wants_grid(const MonteCarloEstimationState *estimator) {
    const VegasLearner *vegas = &estimator->vegas;
    const RareEventSearch *search = &estimator->search;
    if (!vegas->pilot.capacity || vegas->pilot.count || estimator->has_dropped[METHOD_VEGAS] ||
        !search->pilots)
        return false;
    if (estimator->method == METHOD_VEGAS)
        return true;
    return !search_found_event(search) &&
           (vegas->iterations ||
            !tolerance_is_near(&estimator->trial, search, vegas, estimator->budget));
}

// Starts a VEGAS training iteration. If an output is nearly constant in most samples, the grid
// adapts to the output's distance from its median, and otherwise to its absolute value.
static bool start_iteration(MonteCarloEstimationState *estimator, uint64_t size, Error *error) {
    VegasLearner *vegas = &estimator->vegas;
    for (uint32_t output = 0; output < vegas->slice.outputs; output++) {
        const OutputTailStatistics *findings = &estimator->search.findings[output];
        bool has_plateau = findings->summary.mass == 0 || is_concentrated(&findings->summary);
        vegas->proposal[output].baseline = has_plateau ? findings->centre : 0;
    }
    MonteCarloSlice slice = vegas->slice;
    slice.extra = EXTRA_HISTOGRAM;
    slice.plain_shift = 0;
    return start_run(estimator, STAGE_GRID, slice, size, error);
}

static bool choose_and_start(MonteCarloEstimationState *estimator, Error *error) {
    RareEventSearch *search = &estimator->search;
    find_blind_spots(&estimator->vegas, search);
    if (estimator->method != METHOD_AUTO)
        return start_estimate(estimator, estimator->method, error);
    SampleBudget left = estimator->budget;
    left.samples = samples_left(estimator);
    SamplingMethodChoice choice = choose_method(&estimator->trial, search, &estimator->vegas, left);
    if (choice.needs_more_search && !search->fits_mass && search_pilots_left(estimator)) {
        search->fits_mass = true;
        if (search_wants_pilot(search))
            return start_search(estimator, error);
    }
    return start_estimate(estimator, choice.method, error);
}

static bool start_next_run(MonteCarloEstimationState *estimator, Error *error) {
    VegasLearner *vegas = &estimator->vegas;
    if (search_pilots_left(estimator) && search_wants_pilot(&estimator->search))
        return start_search(estimator, error);
    if (!wants_grid(estimator))
        return choose_and_start(estimator, error);
    uint64_t size = vegas_iteration_size(vegas, estimator->budget.samples);
    if (size && runs_left(estimator, GRID_SHARE, size))
        return start_iteration(estimator, size, error);
    if (vegas->iterations)
        return start_pilot(estimator, STAGE_GRID_TEST, &vegas->pilot, vegas->slice, error);
    return choose_and_start(estimator, error);
}

static bool start_trial(MonteCarloEstimationState *estimator, Error *error) {
    MonteCarloSlice slice = estimator->slice;
    slice.method = METHOD_SOBOL;
    slice.replicas = REPLICAS;
    slice.later_methods = 1 << METHOD_PLAIN | 1 << METHOD_VEGAS | 1 << METHOD_RARE;
    uint64_t samples = MIN(floor_power_of_two(estimator->budget.samples / 16), TRIAL_SAMPLES);
    return start_run(estimator, STAGE_TRIAL, slice, samples / REPLICAS, error);
}

// Whether `auto` tests the other methods before it samples. Plain samples are only counted into a
// histogram's bins. Weighted ones are summed into every bin, at a cost that no steering makes up
// for unless a tolerance asks for the sparse bins.
static bool is_worth_trials(const FormulaProgram *program, const SampleBudget *budget) {
    bool is_only_counted = program->outputs > MAX_NARROW_OUTPUTS &&
                           counted_bins(program, METHOD_PLAIN) == program->outputs;
    return budget->samples >= MIN_FOR_LEARNING && program->draws > 0 &&
           program->cost + program->quantile_cost / 4 <= MAX_COST_FOR_TRIALS &&
           (!is_only_counted || budget->has_tolerance);
}

bool estimator_start(MonteCarloEstimationState *estimator, SharedMemoryLease *lease, Error *error) {
    const FormulaProgram *program = estimator->formula.program;
    SamplingMethod method = estimator->method;
    estimator->slice = (MonteCarloSlice){.seed = estimator->slice.seed,
                                         .replicas = 1,
                                         .outputs = (uint32_t)program->outputs,
                                         .comparisons = (uint32_t)margin_count(program),
                                         .binned_values = (uint32_t)program->binned_values,
                                         .method = METHOD_PLAIN,
                                         .has_tolerance = estimator->budget.has_tolerance};
    if (!(estimator->history = json_array()))
        return fail_no_memory(error);
    if (!statistics_start(estimator, error))
        return false;
    if (method == METHOD_AUTO && !is_worth_trials(program, &estimator->budget))
        method = METHOD_PLAIN;
    if (method == METHOD_PLAIN || method == METHOD_SOBOL)
        return start_estimate(estimator, method, error);
    uint64_t samples = estimator->budget.samples;
    estimator->search.fits_mass = method == METHOD_RARE;
    return search_start(&estimator->search, program, estimator->slice, samples, lease, error) &&
           (method == METHOD_RARE ||
            vegas_start(&estimator->vegas, program, estimator->slice, samples, lease, error)) &&
           (method == METHOD_AUTO ? start_trial : start_next_run)(estimator, error);
}

void estimator_release(MonteCarloEstimationState *estimator) {
    formula_release(&estimator->formula);
    search_release(&estimator->search);
    run_release(&estimator->run);
    run_release(&estimator->previous);
    run_release(&estimator->replayed);
    free(estimator->results);
    json_decref(estimator->history);
}

static bool advance_estimate(MonteCarloEstimationState *estimator, Error *error) {
    const SamplingRunProgress *run = &estimator->run;
    bool met_tolerance = estimator->budget.has_tolerance && meets_tolerance(estimator);
    if (met_tolerance || run->done == run->points) {
        if (run->slice.binned_values && !replay_or_update(estimator, RESOLVE_EXACTLY, error))
            return false;
        if (!is_replaying(estimator)) {
            estimator->met_tolerance = met_tolerance;
            estimator->stage = STAGE_DONE;
        }
        return true;
    }
    if (run->done < 2 * estimator->points_in_history)
        return true;
    estimator->points_in_history = run->done;
    return json_push(estimator->history, history_entry(estimator)) || fail_no_memory(error);
}

// A run of known length improves its binnings after about a twentieth of its samples, when a replay
// is still cheap. The whole run then mostly needs none.
static QuantileResolution resolution_needed(const MonteCarloEstimationState *estimator) {
    const SamplingRunProgress *run = &estimator->run;
    if (estimator->stage != STAGE_ESTIMATE)
        return RESOLVE_ROUGHLY;
    return !estimator->budget.has_tolerance && run->done == floor_power_of_two(run->points / 16)
               ? RESOLVE_AHEAD
               : RESOLVE_WITHIN_ERROR;
}

// Brings a formula's statistics up to date at the end of a round. A VEGAS grid is trained and
// tested with the centres and binnings that the earlier runs left.
static bool advance_statistics(MonteCarloEstimationState *estimator, Error *error) {
    const SamplingRunProgress *run = &estimator->run;
    if (run->done < estimator->replayed.done)
        return true;
    run_release(&estimator->replayed);
    if (estimator->stage == STAGE_GRID || estimator->stage == STAGE_GRID_TEST)
        return update_results(estimator, error);
    return replay_or_update(estimator, resolution_needed(estimator), error);
}

bool estimator_advance(MonteCarloEstimationState *estimator, Error *error) {
    const SamplingRunProgress *run = &estimator->run;
    if (!advance_statistics(estimator, error))
        return false;
    if (is_replaying(estimator))
        return true;
    if (estimator->stage == STAGE_ESTIMATE)
        return advance_estimate(estimator, error);
    if (run->done < run->points)
        return true;
    switch (estimator->stage) {
    case STAGE_TRIAL:
        trial_absorb(&estimator->trial, run);
        for (uint32_t output = 0; output < run->slice.outputs; output++)
            estimator->search.proposal[output].baseline = estimator->trial.outputs[output].mean;
        break;
    case STAGE_GRID:
        vegas_absorb(&estimator->vegas, run, &estimator->budget, estimator_samples(estimator));
        break;
    case STAGE_GRID_TEST:
        estimator->has_dropped[METHOD_VEGAS] =
            !vegas_test(&estimator->vegas, run, estimator->search.findings);
        break;
    default:
        if (!search_absorb(&estimator->search, run, error))
            return false;
        estimator->search.fits_mass |= estimator->method == METHOD_AUTO &&
                                       needs_search_first(&estimator->search, &estimator->budget);
    }
    return start_next_run(estimator, error);
}

static int component_of(const MonteCarloEstimationState *estimator, uint64_t sample) {
    const MonteCarloSlice *slice = &estimator->run.slice;
    return origin_of(search_mixture(&estimator->search), slice->seed,
                     sample_number(slice, 0, 0) + sample)
        .component;
}

bool estimator_can_recover(const MonteCarloEstimationState *estimator, uint64_t sample) {
    SamplingMethod method = estimator->run.slice.method;
    uint64_t left = estimator->budget.samples - estimator->spent - sample - 1;
    if (!is_adaptive(method) || (left < 2 && !estimator->previous.done))
        return false;
    if (method == METHOD_VEGAS)
        return estimator->method == METHOD_AUTO;
    int component = component_of(estimator, sample);
    return search_is_exploring(&estimator->search, component) ||
           (component != COMPONENT_PLAIN && estimator->method == METHOD_AUTO);
}

static void drop_method(MonteCarloEstimationState *estimator, SamplingMethod method,
                        uint32_t cause) {
    if (method == METHOD_RARE && search_may_matter(&estimator->search))
        estimator->steering_failure = cause;
    estimator->has_dropped[method] = true;
    (method == METHOD_RARE ? &estimator->search.pilot : &estimator->vegas.pilot)->count = 0;
}

bool estimator_recover(MonteCarloEstimationState *estimator, uint64_t sample, uint32_t cause,
                       Error *error) {
    RareEventSearch *search = &estimator->search;
    SamplingMethod method = estimator->run.slice.method;
    int component = method == METHOD_RARE ? component_of(estimator, sample) : COMPONENT_PLAIN;
    bool was_exploring = search_is_exploring(search, component);
    run_release(&estimator->run);
    run_release(&estimator->replayed);
    json_array_clear(estimator->history);
    estimator->points_in_history = estimator->first_met = 0;
    estimator->spent += sample + 1;
    if (was_exploring)
        search_explore_less(search, component);
    else
        drop_method(estimator, method, cause);
    if (estimator->previous.done && samples_left(estimator) < MIN_FOR_A_RESTART) {
        estimator->stage = STAGE_DONE;
        return true;
    }
    if (!was_exploring)
        return start_next_run(estimator, error);
    if (estimator->stage == STAGE_ESTIMATE)
        return start_estimate(estimator, METHOD_RARE, error);
    return samples_left(estimator) < 2 * search->pilot.capacity
               ? choose_and_start(estimator, error)
               : start_pilot(estimator, STAGE_SEARCH, &search->pilot, search->slice, error);
}
