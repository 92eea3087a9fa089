// Goals for one side of a comparison alone, in the two cases where the margin misleads the search.
//
// A steep load against a random threshold: nearly all of the margin's variation is the threshold's,
// so the nearest misses have a low threshold, though the outcome is far likelier from a high load.
// The load gets the goal of passing the threshold's median.
//
// A limit that depends on a class or a loop's item: the outcome is common under the easy limits, so
// the margin shows nothing rare. The other side gets the goal of passing the hardest limit. Classes
// that scale one side are treated as dividing the limit.
#pragma once

#include "formula/program.h"
#include "jobs/montecarlo/learn/pilot.h"

// The goal of raising one side of a comparison, or that side's negation, past a fixed value.
typedef struct {
    int sides;       // the comparison's index in the program's `sides`
    int side;        // which of the comparison's two sides is raised
    bool is_negated; // the side's negation is raised
    // The side is read in the comparison's run with the hardest limit, not where it is greatest.
    bool at_hardest_limit;
    double median;                      // the raised side's median in plain samples
    double bar;                         // the value for the raised side to pass
    ComparisonMarginDefinition tracked; // how the reported sides make up the comparison's margin
} ComparisonSideThresholdTarget;

// The unfinished goal of moving one side towards the outcome `margin > 0` (if `above`) or the
// opposite outcome. One of the next two functions completes it.
ComparisonSideThresholdTarget side_goal_start(const FormulaProgram *program, int sides, int side,
                                              bool above);

// Each returns whether its case applies to the plain samples of `pilot`, and if so completes
// `goal`. `typical_gap` is the median by which plain samples fall short of the comparison's
// outcome.
bool side_goal_if_steep(ComparisonSideThresholdTarget *goal, const PilotRunSampleRecords *pilot,
                        double typical_gap);
bool side_goal_if_limit_varies(ComparisonSideThresholdTarget *goal,
                               const PilotRunSampleRecords *pilot);

// How close a sample came to a side's goal: positive if the side passed the bar.
double side_goal_closeness(const ComparisonSideThresholdTarget *goal,
                           const PilotRunSampleRecords *pilot, const PilotSampleRecord *record);

// Whether one of a comparison's sides had the same value in nearly all samples of a pilot run.
// `sides` is the comparison's index in the program's `sides`.
bool has_constant_side(const PilotRunSampleRecords *pilot, int sides);
