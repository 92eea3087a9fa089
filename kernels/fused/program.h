// The fused op: a chain of item-by-item operations, and the reduction that may end it, run as one
// pass that reads each input once and keeps what lies between in registers or in cache.
//
// A node's program is a list of instructions in SSA form, which is evaluated at every position of
// one iteration shape. Each instruction's value is named by the instruction's index, and the last
// value is the result. Values follow NumPy 2: integers wrap, and every float result is rounded to
// the instruction's type.
#pragma once

#include "formula/functions.h"
#include "graph/tensor.h"

// The most instructions in one fused program, and so also the most tensors that it reads.
enum { MAX_FUSED_INSTRUCTIONS = 256 };

// Stands in place of an instruction's index where a fused instruction has no such operand.
enum { NO_OPERAND = -1 };

typedef enum {
    // Reads the node's input number `tensor` at the present position. If there is an operand, it is
    // an int64 count of values that is added to the address, and the caller keeps that in bounds.
    FUSED_LOAD,
    // Gives as an int64 the sum, over the axes, of the position times the stride of the node's
    // input number `tensor`. That input has no buffer.
    FUSED_INDEX,
    FUSED_NUMBER, // gives `number`, which generated code takes as an argument
    FUSED_CAST,   // converts the operand to `dtype`, as NumPy's astype does
    // Applies `function` to operands that all have one type. The result has that type too, but
    // comparisons, FN_NOT and FN_IS_FINITE give bool, and the first operand of FN_SELECT is bool.
    FUSED_APPLY,
} FusedOpcode;

// One array element of a known Dtype: `real` for the float types, and `whole` for the others. A
// uint64 above INT64_MAX wraps around.
typedef union {
    double real;
    int64_t whole;
} ElementValue;

typedef struct {
    FusedOpcode opcode;
    Dtype dtype; // the type of the instruction's value
    MathFunction function;
    int operands[3];
    int tensor;
    ElementValue number;
} FusedInstruction;

// How a fused node combines its results along the reduced axes. NaN wins in the last four, and the
// first position wins a tie, as in NumPy.
typedef enum {
    REDUCE_NONE,
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MIN, // of bool values this is `all`; of no bool values, true
    REDUCE_MAX, // of bool values this is `any`; of no bool values, false
    REDUCE_ARGMIN,
    REDUCE_ARGMAX,
} ReductionKind;
