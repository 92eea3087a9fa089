// Goals for the separate causes that a min or a max hides from a comparison.
//
// `max(a, b) > c` means `a > c or b > c`, but its one margin follows whichever operand leads among
// the nearest misses, and the other is lost. The min or max has a margin of its own, which tells
// how far each operand lay behind the other. Subtracting that gives the margin of `b > c` alone.
#pragma once

#include "formula/program.h"
#include "jobs/montecarlo/learn/pilot.h"

// The most operands that one comparison is split into. Any others stay together in the last.
enum { MAX_OPERAND_GOALS = 8 };

// A min or a max that lies between a comparison and one operand.
typedef struct {
    int comparison; // the index of the min or max in the program's `comparisons`
    // What the compared margin loses for each unit of this one, where their product is positive.
    double gain;
} OperandStep;

typedef struct {
    bool is_several; // it stands for several operands, since there was no room to split them
    int step_count;
    OperandStep steps[MAX_OPERAND_GOALS - 1];
} OperandGoal;

// Lists at most `room` operands that can each bring about a comparison's outcome alone, and returns
// their count. There are none unless a min or a max reaches the comparison through sums and
// constant factors, outside of any loop.
int operand_goals_list(const FormulaProgram *program, int comparison, bool above, int room,
                       OperandGoal goals[MAX_OPERAND_GOALS]);

// Whether an outcome takes one operand from each of several groups, as max(min(a, b), min(c, d)) <
// t does. No goal follows such a combination.
bool has_combinations_of_operands(const FormulaProgram *program, int comparison, bool above);

// How much farther a sample would be from the outcome if every min and max had picked this operand.
double operand_goal_lag(const OperandGoal *goal, const PilotRunSampleRecords *pilot,
                        const PilotSampleRecord *record);
