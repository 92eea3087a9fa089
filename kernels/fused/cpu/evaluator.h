// Runs a fused program on one block at a time, with one SIMD loop for each instruction.
//
// An instruction's values lie in a slot of the evaluator's memory, which a later instruction
// reuses, or in the input itself if the block is dense there. An instruction that has one value all
// over a block is computed once for the block, and its slot is refilled only when that value
// changes.
#pragma once

#include "kernels/call.h"
#include "kernels/fused/cpu/block.h"

// The state of one instruction in a FusedEvaluator.
typedef struct {
    const void *values; // the instruction's values for the present block, in its working_dtype
    char *slot;
    bool is_uniform;      // the instruction has one value all over a block
    bool needs_block;     // all the values of a block are read, and not only the first
    bool keeps_slot;      // no other instruction uses the slot, so it lasts from block to block
    bool is_filled;       // a kept slot holds the values for `filled_with`
    uint64_t filled_with; // the bits of a uniform value, or the address that a load began at
} FusedCpuInstructionValues;

// One thread's memory for running a fused node.
typedef struct {
    const GraphOpInvocation *call;
    const FusedPlan *plan;
    const CpuFusedTiling *tiling;
    FusedCpuBlockBounds block; // the present block
    FusedCpuInstructionValues states[MAX_FUSED_INSTRUCTIONS];
    _Alignas(64) uint16_t packed[MAX_BLOCK_BYTES / sizeof(float)]; // the bits of 16-bit floats
    _Alignas(64) char slots[BLOCK_MEMORY_BYTES];
} FusedEvaluator;

void fused_evaluator_start(FusedEvaluator *evaluator, const GraphOpInvocation *call,
                           const CpuFusedTiling *tiling);

// Runs the program on a block, and returns the result's values in its working_dtype.
const void *fused_evaluate(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block);

// Runs a program that has no reduction on a block, and writes its results to the node's target.
void fused_evaluate_to_target(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block);

// Runs a node that has one position and no reduction, as most nodes of a loop over scalars do.
void fused_evaluate_scalar(const GraphOpInvocation *call);

// Writes values of the target's working_dtype to a block of the node's target.
void fused_store(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block, const void *values);
