// Where the CPU evaluator keeps a Program's values. For layout.c and evaluator.c alone.
#pragma once

#include "formula/cpu/evaluator.h"

// Loops take a batch in chunks. A constant is one chunk that they read again and again.
enum { CHUNK = 8 };

typedef struct {
    _Alignas(64) double lane[CHUNK];
} Chunk;

typedef struct {
    int slots[3]; // of the operands: a batch, or if negative the constant ~slot
    int result;   // a batch
    int closer;   // the else or end of the innermost scope that is open after this instruction
    int depth;    // of the scope that this instruction opens, continues, leaves or ends
} Placement;

struct Layout {
    const Program *program;
    Placement *placements;
    int *store_slots; // the first batch of each store
    Chunk *constants;
    int batches, depth;
};
