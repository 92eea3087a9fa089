// How the CPU cuts a fused node's iteration shape into blocks that stay in cache.
//
// A block is a box of positions. A tile is a box of the kept axes, and a reduction takes one step
// for each block of a tile. The steps of a tile are cut into parts, so that a few tiles can still
// use all cores. The tiling depends on the plan alone, and so results do not depend on the threads.
#pragma once

#include "kernels/fused/plan.h"

// The most bytes that one instruction's values take in a block, so narrow types get longer blocks.
enum { MAX_BLOCK_BYTES = 8 << 10, MAX_BLOCK_WORDS = MAX_BLOCK_BYTES / sizeof(uint64_t) };

// The CPU's blocks for one fused node.
typedef struct {
    size_t extents[MAX_FUSED_AXES]; // a whole block's length along each axis
    int order[MAX_FUSED_AXES];      // the axes as a block's values are laid out, outermost first
    bool has_kept_axes_inside;      // whether `order` has the reduced axes first
    size_t block_items, tile_items; // the positions in a whole block, and in a whole tile
    size_t item_bytes;              // the size of the widest value that the node computes
    size_t tiles, steps, parts;
} CpuFusedTiling;

CpuFusedTiling cpu_tiling(const FusedPlan *plan);

// The memory in which one thread holds a block of each instruction.
enum { BLOCK_MEMORY_BYTES = 512 << 10 };

// The node's work in slices, and the bytes that its partial results take.
double cpu_slices(const FusedPlan *plan, const CpuFusedTiling *tiling);
size_t cpu_partial_bytes(const CpuFusedTiling *tiling);
