// Finds rare jumps in an output that no tracked comparison explains.
//
// A comparison in a loop reports only its extreme margins, so one rare and costly row of a table
// hides behind the common rows. Rounding and indexing report nothing at all. The mixture's tail
// component still meets such a jump now and then, and a target of its own keeps the search there.
// So it is with the far tail of a loss that a rare outcome brings.
#pragma once

#include "jobs/montecarlo/learn/pilot.h"

// The outcome that an output lies farther than `bar` from its median, `centre`.
typedef struct {
    uint32_t output;
    double centre, bar;
    double mass; // what the far values of a severity scout added to the mean when they were found
    double jump; // or else about how far a group of outliers lies from the median
} OutlierGoal;

// Whether some samples of the tail component lie far beyond all the others, with nothing between.
// If so, sets the goal's `bar` below the farthest such group, and its `jump`. Samples with a rarity
// below 1 are left out, since some target explains them (see targets_update).
bool outlier_goal_if_apart(OutlierGoal *goal, const PilotRunSampleRecords *pilot,
                           const double *rarities);

// Whether the values that severity scouts (severity.h) found far beyond the usual ones add to the
// output's mean. If so, sets the goal's `mass`, and its `bar` below most of that. The components
// from `first_scout` on are exploratory, and `mass` is the output's (pilot.h).
bool outlier_goal_if_severe(OutlierGoal *goal, const PilotRunSampleRecords *pilot, int first_scout,
                            double mass);

static inline double outlier_offset(const OutlierGoal *goal, const PilotRunSampleRecords *pilot,
                                    size_t sample) {
    return pilot_offset(pilot, sample, goal->output, goal->centre);
}
