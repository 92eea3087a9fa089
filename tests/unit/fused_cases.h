// The table of fused nodes that both back ends are tested on, and whose kernels are compiled in CI.
#pragma once

#include "kernels/fused/node.h"

typedef enum {
    VIEW_DENSE,
    VIEW_ROW,    // varies along the last axis alone
    VIEW_COLUMN, // varies along all axes but the last
    VIEW_SCALAR,
    VIEW_SHIFTED, // the inside of an array with a border of one value, as a stencil reads it
    VIEW_TRANSPOSED,
    VIEW_FLIPPED,
    VIEW_STEPPED,
    VIEW_KIND_COUNT
} TestViewKind;

// The programs read the inputs x and y.
typedef enum {
    PROGRAM_ARITHMETIC, // x * 3 + y, or x | y on bool
    PROGRAM_IN_PLACE,   // the same, written over x
    PROGRAM_COPY,
    PROGRAM_SPECIAL,   // a copy of values that include NaN, infinities and extreme integers
    PROGRAM_FUNCTIONS, // on such values, a different function in each row
    PROGRAM_CASTS,     // on such values, a cast from a different type in each row
    PROGRAM_GATHER,    // x at a computed offset, stored at a computed offset if nothing is reduced
    PROGRAM_CANCEL,    // x * y - x * y on fractions, which a fused multiply-add would spoil
    PROGRAM_LONG,      // MAX_FUSED_INSTRUCTIONS instructions, with half of them alive at once
    PROGRAM_BRANCHES,  // where(x > y, sqrt(x*x + y*y), 0.5*exp(-x) + y)
    PROGRAM_FAR_INDEX, // x + an index whose stride is past 32 bits, on int64
} TestProgramKind;

typedef struct {
    TestProgramKind program;
    Dtype dtype;
    Shape shape;
    TestViewKind x, y, target;
    ReductionKind reduction;
    int reduced_rank;
} FusedTestCase;

extern const FusedTestCase fused_cases[];
extern const int fused_case_count;

enum { MAX_TEST_INPUTS = DTYPE_COUNT + 3 };

// The node of a FusedTestCase. An input with a buffer has the number 1 in place of it.
typedef struct {
    FusedNodeSpec spec;
    FusedInstruction program[MAX_FUSED_INSTRUCTIONS];
    Tensor inputs[MAX_TEST_INPUTS];
    size_t input_sizes[MAX_TEST_INPUTS], target_size; // each buffer's count of values
} FusedTestNode;

void make_fused_test_node(const FusedTestCase *test, FusedTestNode *node);
