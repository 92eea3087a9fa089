#include "jobs/montecarlo/estimator.h"

#include "jobs/montecarlo/learn/blind_spots.h"

// A pilot run is too short to give a better estimate than the Sobol trial, unless an output needs
// importance sampling.
const SamplingRunProgress *estimator_best_run(const MonteCarloEstimationState *estimator) {
    const SamplingRunProgress *run = estimator_run(estimator);
    if (!run->done || estimator->stage == STAGE_GRID)
        return &estimator->previous;
    bool is_better = estimator->stage >= STAGE_ESTIMATE || !estimator->previous.done ||
                     (run->done == run->points && search_may_matter(&estimator->search));
    return is_better ? run : &estimator->previous;
}

static double unseen_error(const MonteCarloEstimationState *estimator,
                           const SamplingRunProgress *run, uint32_t output) {
    double samples = (double)run_samples(run);
    double unseen = error_of_rare_jumps(&estimator->search.findings[output],
                                        ldexp(samples, -(int)run->slice.plain_shift));
    return run->slice.plain_shift
               ? hypot(unseen, error_of_blind_spots(&estimator->vegas.blind_spots[output], samples))
               : unseen;
}

// A bounded output cannot have a heavy tail, so a power-law tail in its samples comes from the
// importance weights, and counts as few effective samples.
static void judge_tail(const MonteCarloEstimationState *estimator, uint32_t output, double samples,
                       Estimate *estimate) {
    static const OutputTailStatistics nothing;
    const RareEventSearch *search = &estimator->search;
    const OutputTailStatistics *findings = search->pilots ? &search->findings[output] : &nothing;
    bool is_capped = findings->summary.is_capped || estimator->vegas.summaries[output].is_capped;
    estimate->has_heavy_tail =
        (estimate->has_power_tail && !is_capped) ||
        (estimate->varied && mass_beyond_reach(findings) > 0.3 * estimate->std_error);
    estimate->rests_on_few =
        estimate->has_outliers || (estimate->has_power_tail && !estimate->has_heavy_tail) ||
        mass_of_open_outliers(&search->targets, output, 1 / samples) > estimate->std_error / 2 ||
        (is_very_concentrated(&findings->summary) && search_may_lack_a_peak(search));
}

Estimate estimator_output_of(const MonteCarloEstimationState *estimator,
                             const SamplingRunProgress *run, uint32_t output) {
    Estimate estimate = estimate_output(run, output);
    if (estimator->search.pilots && estimate.varied && run->slice.method != METHOD_RARE) {
        double unseen = unseen_error(estimator, run, output);
        estimate.std_error = hypot(estimate.std_error, unseen);
        estimate.unmeasured_error = hypot(estimate.unmeasured_error, unseen);
    }
    judge_tail(estimator, output, (double)run_samples(run), &estimate);
    return estimate;
}

Estimate estimator_output(const MonteCarloEstimationState *estimator, uint32_t output) {
    return estimator_output_of(estimator, estimator_best_run(estimator), output);
}

Estimate estimator_result(const MonteCarloEstimationState *estimator, int result) {
    return estimator->results ? estimator->results[result]
                              : estimator_output(estimator, (uint32_t)result);
}
