// What the passes that estimate a formula's stakes share. See stakes.c.
#pragma once

#include "formula/lower/compiler.h"

// How strongly a value reaches the output that it reaches most strongly.
typedef struct {
    double gain;
    int output;
    bool is_bent; // the path leads through a function or a comparison, not only sums and products
    bool is_compared; // some comparison reads the value itself
    // The value reaches the output only if it beats another in a min or a max.
    bool competes;
} GainTowardsOutput;

// The gain of an instruction's operand, given the gain of the instruction's result.
GainTowardsOutput gain_of_operand(const FormulaInstruction *instruction, int operand,
                                  GainTowardsOutput path);

typedef struct {
    double value;     // NaN if it is unknown
    bool is_of_a_row; // it is the value at the row of a table that has the table's `stake`
} TypicalValue;

// typical_values.c. A rough value for each instruction's result.
const TypicalValue *find_typical_values(FormulaCompiler *compiler);

// jumps.c. `gains` are those of the instructions' results.
FormulaLargestJump find_largest_jump(FormulaCompiler *compiler, const GainTowardsOutput *gains);
