// The layout says in which batch of memory the CPU evaluator keeps each value of a Program. All
// threads share one layout, and only formula/cpu/ looks inside it.
#pragma once

#include "formula/cpu/lanes.h"
#include "formula/program.h"

// SIMD loops process a batch in chunks of this many lanes. A constant is stored as a single chunk,
// which a loop reads repeatedly.
enum { CHUNK = 8 };

typedef struct {
    _Alignas(64) double lane[CHUNK];
} LaneChunk;

typedef struct {
    // For each operand, the index of its batch, or if negative the constant numbered ~slot.
    int slots[3];
    int result; // the index of the batch that holds the instruction's result
    // Where to continue if no lane is active: the else or end of the innermost scope that is open
    // after this instruction.
    int closer;
    int depth; // the nesting depth of the scope that this instruction opens, continues or closes
} InstructionSlots;

typedef struct {
    const Program *program;
    InstructionSlots *placements;
    int *local_slots; // the index of each local's first batch
    LaneChunk *constants;
    int batches, depth;
} EvaluatorLayout;

EvaluatorLayout *layout_create(const Program *program);
void layout_destroy(EvaluatorLayout *layout);
