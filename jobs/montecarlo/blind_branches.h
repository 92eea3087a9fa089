// Finds a branch of a formula that the final run did not measure and that no near miss of a single
// comparison points to: one cause of an event, the end of a series of tests, a loop's late
// iterations, a number that many choices decide, a large amount behind a condition, a peak in
// another case, or the window of a bumped difference. A branch counts only if the rare-event search
// has not settled it, and if what is at stake there could move an output by half of its standard
// error.
#pragma once

#include "jobs/montecarlo/estimator.h"

// A constant has shown in an output if some value was at least this share of the constant's size.
#define SHOWN_SHARE 0.01

typedef struct {
    int line;           // the formula's line that has the branch; 0 if there is no such branch
    const char *reason; // text for a warning, which goes on from "On line N, "
} BlindBranch;

typedef bool LineTest(const void *context, int line);

// The first such branch on a line that no other warning names.
BlindBranch find_blind_branch(const MonteCarloEstimationState *estimator, LineTest *is_named,
                              const void *context);

// Whether the formula's largest jump never showed in the estimate, and could move it.
bool largest_jump_is_unshown(const MonteCarloEstimationState *estimator);

// Why the formula's largest jump is such a branch, or NULL if it is none (in largest_jump.c).
const char *doubt_of_largest_jump(const MonteCarloEstimationState *estimator);

// The output that the compiler named for a stake. For ANY_OUTPUT that is the one with the widest
// range, since a stake that has not shown there has shown nowhere.
uint32_t output_at_stake(const MonteCarloEstimationState *estimator, int named);

// A branch that moves a mean by less than this is not worth a warning.
static inline double negligible_shift(Estimate estimate) {
    return estimate.std_error / 2;
}

// The most probability that an outcome is taken to have, if the final run has not measured it.
static inline double unseen_probability(const MonteCarloEstimationState *estimator) {
    return 1 / (double)run_samples(estimator_best_run(estimator));
}

// Whether an outcome of this probability could move some output by half of its standard error, if
// the output took its most extreme value there.
bool may_move_an_output(const MonteCarloEstimationState *estimator, double probability);

// The margin that a comparison had in all of a run's samples but a few strays; NaN if it varied
// more, or never ran.
double constant_margin(const SamplingRunProgress *run, int comparison);
