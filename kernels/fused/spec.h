// The description of a fused node, as its caller gives it to node.h.
#pragma once

#include "kernels/fused/program.h"

// A fused program with the tensors that it reads and writes.
typedef struct {
    const FusedInstruction *instructions;
    int instruction_count;
    Shape shape; // the iteration shape, which may have no axes or empty ones
    // Views of the iteration shape, with any strides: 0 and negative ones too.
    const Tensor *inputs;
    int input_count;

    ReductionKind reduction;
    int reduced_rank; // how many of the iteration shape's last axes are reduced

    // Where the results go: any view of the axes that are not reduced. It may be the very same view
    // as an input if there is no reduction, and overlaps no input otherwise. Its type is the
    // result's, or int64 for REDUCE_ARGMIN and REDUCE_ARGMAX, which count positions in row-major
    // order over the reduced axes.
    Tensor target;
    // NO_OPERAND, or the index of an int64 instruction that has one value at all positions: a count
    // of values that is added to the target's address. Only without a reduction.
    int target_offset;
} FusedNodeSpec;
