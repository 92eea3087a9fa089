// A fused node's attributes: its program, and its iteration shape after ordering and merging axes.
//
// These things always hold:
//
// - The kept axes come first, and the reduced axes after them. There is at least one kept axis,
//   and with a reduction at least one reduced axis. No axis has length 1 unless it is the only axis
//   of its kind.
// - The last axis of each kind is the one along which memory is best read.
// - The node's input tensors, and its first output, give only buffers, offsets and types. Their
//   strides are in the plan, where the target is the tensor after the last input.
// - The node's second output is scratch memory for the partial results of a reduction.
#pragma once

#include "graph/graph.h"
#include "kernels/fused/program.h"

enum { MAX_FUSED_AXES = MAX_RANK + 1 };
enum { FUSED_TARGET, FUSED_PARTIALS }; // the outputs of a fused node

// A tensor's step along each axis of a FusedPlan, in values.
typedef struct {
    ptrdiff_t along[MAX_FUSED_AXES];
} FusedStrides;

// The instructions follow a FusedPlan in memory, and then a FusedStrides for each tensor. Operands
// that an instruction does not have are NO_OPERAND.
typedef struct {
    int instruction_count, input_count;
    int target_offset;
    ReductionKind reduction;
    int rank, kept_rank;
    size_t lengths[MAX_FUSED_AXES];
    size_t kept_count, reduced_count; // the products of the lengths of each kind of axis
    // Whether the inputs lie closer together along the last kept axis than along the last reduced
    // axis, as in a sum down the columns of a matrix.
    bool is_columnwise;
    double item_cost; // the work at one position, in additions
} FusedPlan;

static inline const FusedInstruction *fused_instructions(const FusedPlan *plan) {
    return (const FusedInstruction *)(plan + 1);
}

static inline const FusedStrides *fused_strides(const FusedPlan *plan) {
    return (const FusedStrides *)(fused_instructions(plan) + plan->instruction_count);
}

static inline const FusedStrides *fused_target_strides(const FusedPlan *plan) {
    return fused_strides(plan) + plan->input_count;
}

static inline Dtype fused_result_dtype(const FusedPlan *plan) {
    return fused_instructions(plan)[plan->instruction_count - 1].dtype;
}

static inline int count_numbers(const FusedPlan *plan) {
    int count = 0;
    for (int i = 0; i < plan->instruction_count; i++)
        count += fused_instructions(plan)[i].opcode == FUSED_NUMBER;
    return count;
}

static inline bool finds_position(ReductionKind reduction) {
    return reduction == REDUCE_ARGMIN || reduction == REDUCE_ARGMAX;
}

static inline bool is_16_bit_float(Dtype dtype) {
    return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
}

// The type in which a fused program holds and computes values of a type.
static inline Dtype working_dtype(Dtype dtype) {
    return is_16_bit_float(dtype) ? DTYPE_FLOAT32 : dtype;
}

// The function that combines two values in a reduction that does not find a position.
static inline MathFunction combining_function(ReductionKind reduction, Dtype dtype) {
    if (reduction == REDUCE_SUM)
        return dtype == DTYPE_BOOL ? FN_MAXIMUM : FN_ADD;
    return reduction == REDUCE_PRODUCT ? FN_MULTIPLY
           : reduction == REDUCE_MIN   ? FN_MINIMUM
                                       : FN_MAXIMUM;
}

// Where part number `part` begins, when `count` things are cut into `parts` nearly equal parts.
static inline size_t start_of_part(size_t count, size_t parts, size_t part) {
    return count / parts * part + (part < count % parts ? part : count % parts);
}
