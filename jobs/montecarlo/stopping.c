#include "jobs/montecarlo/stopping.h"

#include "base/size.h"
#include "jobs/montecarlo/blind_branches.h"

// If outliers put the error in doubt, a run goes on to this many times the samples that first met
// the tolerance.
enum { PATIENCE = 16 };

// A run that reads each row so many times on average misses a given one once in 3000 runs.
enum { VISITS_PER_ROW = 8, MAX_SAMPLES_PER_VISIT = 1 << 21 };

// The fewest samples after which the final run may stop. After a search, the run needs as many
// unsteered samples as a full Sobol trial has, so that it is likely to have met whatever the trial
// met. It must also have read the rows of the user's data, any of which may be an outlier.
static uint64_t min_samples(const MonteCarloEstimationState *estimator) {
    const MonteCarloSlice *slice = &estimator->run.slice;
    if (!estimator->search.pilots)
        return 0;
    uint64_t trial = (uint64_t)TRIAL_SAMPLES
                     << (slice->method == METHOD_RARE ? 2 : slice->plain_shift);
    const FormulaProgram *program = estimator->formula.program;
    double per_visit = program->samples_per_visit;
    if (program->largest_jump.items && largest_jump_is_unshown(estimator))
        per_visit = fmax(per_visit, program->largest_jump.items);
    return MAX(trial, VISITS_PER_ROW * (uint64_t)fmin(per_visit, MAX_SAMPLES_PER_VISIT));
}

// An output that has not varied says nothing about its error, and is left out. If outliers put an
// error in doubt, the run takes more samples, which either confirm the error or show that it was
// too small.
bool meets_tolerance(MonteCarloEstimationState *estimator) {
    bool any_varied = estimator->formula.program->draws == 0, is_in_doubt = false;
    for (int result = 0; result < estimator->formula.shape.count; result++) {
        Estimate estimate = estimator_result(estimator, result);
        if (estimate.varied &&
            !(estimate.std_error <= tolerance_for(&estimator->budget, estimate.mean)))
            return false;
        any_varied |= estimate.varied;
        is_in_doubt |= estimate.has_outliers;
    }
    uint64_t samples = run_samples(&estimator->run);
    if (any_varied && !estimator->first_met)
        estimator->first_met = samples;
    bool is_early = samples < min_samples(estimator) ||
                    (is_in_doubt && samples < PATIENCE * estimator->first_met);
    return any_varied && (!is_early || estimator->run.done == estimator->run.points);
}
