// Evidence that a rare outcome recurs in more iterations of a loop than the mixture covers.
//
// Sliding patterns (patterns.h) reach only a sample's first KEPT_SCORES draws, and a stretch's
// copies (stretches.h) need room in the mixture. If the outcome still happens in the last
// iterations that they cover, it probably happens in those that follow too.
#pragma once

#include "jobs/montecarlo/learn/search.h"

// Adds the last pilot run's evidence to each target's `loop_hits`. `rarities` is as targets_update
// leaves it.
void loop_coverage_update(RareEventSearch *search, const double *rarities);

// Whether the outcome seems to recur beyond the iterations that the present mixture covers.
bool recurs_beyond_coverage(const RareEventSearch *search, const RareEventSearchTarget *target);
