// A block is a box of a fused node's positions (tiling.h), whose values the CPU holds densely.
// These functions move values between that dense layout and a tensor.
#pragma once

#include "kernels/fused/cpu/tiling.h"

// The place and shape of one block.
typedef struct {
    size_t starts[MAX_FUSED_AXES]; // the block's first position along each axis of the plan
    // The plan's axes along which the block is longer than 1, outermost first, with its lengths.
    int rank, axes[MAX_FUSED_AXES];
    size_t extents[MAX_FUSED_AXES];
    size_t count, kept_count; // the block's positions, and those along the kept axes alone
} FusedCpuBlockBounds;

// Stands in place of a step to select only the kept axes of a tile.
#define NO_STEP SIZE_MAX

FusedCpuBlockBounds block_at(const FusedPlan *plan, const CpuFusedTiling *tiling, size_t tile,
                             size_t step);

// The offset in a tensor, in values, of the block's first position.
ptrdiff_t block_offset(const FusedCpuBlockBounds *block, const FusedStrides *strides);

// Whether the block's values lie in a tensor just as they do in the dense layout.
bool block_is_dense(const FusedCpuBlockBounds *block, const FusedStrides *strides);

// `first` is the address in the tensor of the block's first value, and `size` a value's bytes.
void block_read(const FusedCpuBlockBounds *block, const FusedStrides *strides, const void *first,
                size_t size, void *dense);
void block_write(const FusedCpuBlockBounds *block, const FusedStrides *strides, void *first,
                 size_t size, const void *dense);

// Like block_read, but each value lies further on by its entry of `shifts`, which is dense and
// counts values. `dense` may be the very same memory as `shifts`.
void block_gather(const FusedCpuBlockBounds *block, const FusedStrides *strides, const void *first,
                  const int64_t *shifts, size_t size, void *dense);

// Writes the offset in a tensor of each of the block's positions.
void block_offsets(const FusedCpuBlockBounds *block, const FusedStrides *strides, int64_t *offsets);

// Copies `count` values of `size` bytes. The steps count values.
void copy_line(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step, size_t size,
               size_t count);
