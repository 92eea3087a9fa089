#include "jobs/montecarlo/estimator.h"

#include "jobs/montecarlo/learn/blind_spots.h"

// A pilot run is too short to give a better estimate than the Sobol trial, unless an output needs
// importance sampling.
const SamplingRunProgress *estimator_best_run(const MonteCarloEstimationState *estimator) {
    const SamplingRunProgress *run = &estimator->run;
    if (!run->done || estimator->stage == STAGE_GRID)
        return &estimator->previous;
    bool is_better = estimator->stage >= STAGE_ESTIMATE || !estimator->previous.done ||
                     (run->done == run->points && search_may_matter(&estimator->search));
    return is_better ? run : &estimator->previous;
}

Estimate estimator_output(const MonteCarloEstimationState *estimator, uint32_t output) {
    const SamplingRunProgress *run = estimator_best_run(estimator);
    Estimate estimate = estimate_output(run, output);
    if (!estimator->search.pilots || !estimate.varied || run->slice.method == METHOD_RARE)
        return estimate;
    double samples = (double)run_samples(run);
    double unseen = error_of_rare_jumps(&estimator->search.findings[output],
                                        ldexp(samples, -(int)run->slice.plain_shift));
    if (run->slice.plain_shift)
        unseen =
            hypot(unseen, error_of_blind_spots(&estimator->vegas.blind_spots[output], samples));
    estimate.std_error = hypot(estimate.std_error, unseen);
    return estimate;
}
