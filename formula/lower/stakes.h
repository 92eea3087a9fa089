// What the passes that estimate a formula's stakes share. See stakes.c.
#pragma once

#include "formula/lower/compiler.h"

// How strongly a value reaches the output that it reaches most strongly.
typedef struct {
    double gain;
    int output;
    bool is_nonlinear; // the path leads through a function or a comparison, not only sums and
                       // products
    bool is_compared;  // some comparison reads the value itself
    // On some path to an output, the value must beat another in a min or a max.
    bool competes;
} GainTowardsOutput;

// The gain of an instruction's operand, given the gain of the instruction's result.
GainTowardsOutput gain_of_operand(const FormulaInstruction *instruction, int operand,
                                  GainTowardsOutput path);

typedef struct {
    double value;     // NaN if it is unknown
    bool is_of_a_row; // it comes from the largest item of a table that a loop reads
} TypicalValue;

// typical_values.c. A rough value for each instruction's result.
const TypicalValue *find_typical_values(FormulaCompiler *compiler);

// jumps.c. `gains` are those of the instructions' results, along linear paths alone.
FormulaLargestJump find_largest_jump(FormulaCompiler *compiler, const GainTowardsOutput *gains);
