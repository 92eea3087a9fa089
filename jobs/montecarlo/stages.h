// Takes a Monte Carlo job through its runs. Every decision comes at a fixed count of samples, from
// the samples alone, and no sample that a sampler learnt from or was chosen by is in the estimate.
//
//   plain, sobol                                                      ESTIMATE -> DONE
//   rare                  SEARCH... ---------------------------------> ESTIMATE -> DONE
//   vegas                 SEARCH -> GRID... -> GRID_TEST ------------> ESTIMATE -> DONE
//   auto         TRIAL -> SEARCH... -> GRID... -> GRID_TEST -> SEARCH... -> ESTIMATE -> DONE
//
// `auto` skips the grid if the search has found an event, and searches again only if no method has
// done well. Any stage before the estimate is skipped when the samples for it run out.
#pragma once

#include "jobs/montecarlo/estimator.h"

// The fields down to `slice.seed` must be set. The samplers' tables are taken from the lease.
bool estimator_start(Estimator *estimator, Lease *lease, Error *error);
void estimator_release(Estimator *estimator);

// To be called whenever the present run ends a round. It may start the next run.
bool estimator_advance(Estimator *estimator, Error *error);

// Whether the job can go on after this sample of the present run failed, because it was steered.
bool estimator_can_recover(const Estimator *estimator, uint64_t sample);

// Gives up the present run after such a failure, and starts one that steers less. If too few
// samples are left for that, the job ends with an earlier run.
bool estimator_recover(Estimator *estimator, uint64_t sample, uint32_t cause, Error *error);
