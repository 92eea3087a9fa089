#include "jobs/montecarlo/stopping.h"

enum { PATIENCE = 16 }; // times the samples that met the tolerance, for an error that is in doubt

// After a trial, an estimate must have had as many plain samples, to have met what the trial did.
static uint64_t fewest_samples(const Estimator *estimator) {
    const SampleRange *slice = &estimator->run.slice;
    if (!estimator->search.pilots)
        return 0;
    return (uint64_t)TRIAL_SAMPLES << (slice->method == METHOD_RARE ? 2 : slice->plain_shift);
}

// An output that has not varied says nothing of its error, and is left out. An error that is in
// doubt is given more samples, which either bear it out or show that it was too small.
bool meets_tolerance(Estimator *estimator) {
    bool any_varied = estimator->formula.program->draws == 0, is_in_doubt = false;
    for (uint32_t output = 0; output < estimator->slice.outputs; output++) {
        Estimate estimate = estimator_output(estimator, output);
        if (estimate.varied &&
            !(estimate.std_error <= tolerance_for(&estimator->budget, estimate.mean)))
            return false;
        any_varied |= estimate.varied;
        is_in_doubt |= estimate.has_outliers;
    }
    uint64_t samples = run_samples(&estimator->run);
    if (any_varied && !estimator->first_met)
        estimator->first_met = samples;
    bool is_early = samples < fewest_samples(estimator) ||
                    (is_in_doubt && samples < PATIENCE * estimator->first_met);
    return any_varied && (!is_early || estimator->run.done == estimator->run.points);
}
