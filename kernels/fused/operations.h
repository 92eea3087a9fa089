// Finds the row of formula/functions.h that defines a function for the values of one type.
#pragma once

#include "kernels/fused/program.h"

// What a fused program's FUSED_APPLY does for one function and one type of operands.
typedef struct {
    int arity;
    int cost;               // in additions
    const char *expression; // NULL if the function does not take the type
} ElementwiseOpSourceAndCost;

ElementwiseOpSourceAndCost fused_operation(MathFunction function, Dtype operands);

// The type of the operands of a FUSED_APPLY instruction, apart from the condition of FN_SELECT.
static inline Dtype operand_dtype(const FusedInstruction *program,
                                  const FusedInstruction *instruction) {
    return program[instruction->operands[instruction->function == FN_SELECT]].dtype;
}

#define GIVES_BOOL(function)                                                                       \
    (((function) >= FN_LESS && (function) <= FN_NOT) || (function) == FN_IS_FINITE)
