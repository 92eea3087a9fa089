// Reduces the blocks of one tile on the CPU. Values are combined pairwise, both within a block and
// between blocks, so the error of a float sum grows only with the logarithm of its length.
#pragma once

#include "kernels/fused/cpu/block.h"

enum { MAX_REDUCER_LEVELS = 64 };

// One thread's running reduction for each kept position of a tile.
typedef struct {
    const FusedPlan *plan;
    const CpuFusedTiling *tiling;
    Dtype dtype;  // the working_dtype of the values
    size_t width; // the tile's kept positions
    size_t added; // how many blocks or partial results the reduction has taken in
    // A stack of results, with one for each bit that is set in `added`. A search for a position
    // keeps the best values' keys and their positions in the first two rows.
    int depth;
    _Alignas(64) uint64_t levels[MAX_REDUCER_LEVELS + 1][MAX_BLOCK_WORDS];
    _Alignas(64) uint64_t work[MAX_BLOCK_WORDS];
} CpuTileReductionState;

void reducer_start(CpuTileReductionState *reducer, const FusedPlan *plan,
                   const CpuFusedTiling *tiling, size_t width);

// Blocks, and partial results, must be added in the order of their positions.
void reducer_add_block(CpuTileReductionState *reducer, const FusedCpuBlockBounds *block,
                       const void *values);
void reducer_add_partial(CpuTileReductionState *reducer, const uint64_t *partial);

// Writes the results so far as a partial result, which takes 16 bytes for each kept position.
void reducer_save_partial(CpuTileReductionState *reducer, uint64_t *partial);

// Returns the tile's results: values of the reducer's type, or positions as int64.
const void *reducer_finish(CpuTileReductionState *reducer);
