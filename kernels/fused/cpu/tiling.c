#include "kernels/fused/cpu/tiling.h"

#include <assert.h>
#include <stdlib.h>

#include "base/size.h"

enum {
    MAX_SHORT_ROW = 32,     // shorter rows are reduced side by side, a row in each SIMD lane
    TRANSPOSED_EXTENT = 32, // a block's last extent if an input is read across its rows
    MIN_PARALLEL_PARTS = 256,
    MIN_PART_STEPS = 16,
    MAX_PARTIALS = 1 << 20,
};

static const double SLICE_ADDITIONS = 4e9;

// Gives a block as much as `room` allows of the axes from before `end` down to `first`. Returns the
// room that is left for other axes. Only the outermost axis that the block spans can be cut.
static size_t take_axes(const FusedPlan *plan, int first, int end, size_t room, size_t *extents) {
    for (int axis = end - 1; axis >= first; axis--) {
        extents[axis] = MIN(plan->lengths[axis], room);
        room /= extents[axis];
    }
    return room;
}

// Returns an outer axis along which an input is dense although it is not along the last, or -1.
static int transposed_axis(const FusedPlan *plan) {
    for (int input = 0; input < plan->input_count; input++) {
        const ptrdiff_t *along = fused_strides(plan)[input].along;
        for (int axis = 0; axis < plan->rank - 1; axis++)
            if (labs(along[axis]) == 1 && labs(along[plan->rank - 1]) >= TRANSPOSED_EXTENT)
                return axis;
    }
    return -1;
}

static void choose_extents(const FusedPlan *plan, size_t room, CpuFusedTiling *tiling) {
    int rank = plan->rank, kept_rank = plan->kept_rank;
    int across = plan->reduction == REDUCE_NONE ? transposed_axis(plan) : -1;
    size_t *extents = tiling->extents;
    if (across >= 0 && MIN(plan->lengths[across], plan->lengths[rank - 1]) >= TRANSPOSED_EXTENT) {
        take_axes(plan, 0, rank, 1, extents);
        extents[rank - 1] = TRANSPOSED_EXTENT;
        extents[across] = room / TRANSPOSED_EXTENT;
    } else if (plan->is_columnwise) {
        take_axes(plan, kept_rank, rank, take_axes(plan, 0, kept_rank, room, extents), extents);
    } else {
        take_axes(plan, 0, rank, room, extents);
    }
}

static double total_slices(const FusedPlan *plan) {
    return (double)plan->kept_count * (double)plan->reduced_count * plan->item_cost /
           SLICE_ADDITIONS;
}

static size_t choose_parts(const FusedPlan *plan, const CpuFusedTiling *tiling) {
    assert(tiling->tiles > 0 && tiling->tile_items > 0);
    double wanted = MIN_PARALLEL_PARTS * ceil(total_slices(plan)) / (double)tiling->tiles;
    size_t most =
        MIN(tiling->steps / MIN_PART_STEPS, MAX_PARTIALS / tiling->tile_items / tiling->tiles);
    return MAX((size_t)fmin(ceil(wanted), (double)most), 1);
}

static size_t widest_value(const FusedPlan *plan) {
    size_t bytes = finds_position(plan->reduction) ? sizeof(int64_t) : 1;
    for (int i = 0; i < plan->instruction_count; i++)
        bytes = MAX(bytes, dtype_size(working_dtype(fused_instructions(plan)[i].dtype)));
    return bytes;
}

CpuFusedTiling cpu_tiling(const FusedPlan *plan) {
    CpuFusedTiling tiling = {.block_items = 1, .tile_items = 1, .tiles = 1, .steps = 1};
    tiling.item_bytes = widest_value(plan);
    size_t room = floor_power_of_two(BLOCK_MEMORY_BYTES / (size_t)plan->instruction_count);
    choose_extents(plan, MIN(room, MAX_BLOCK_BYTES) / tiling.item_bytes, &tiling);
    tiling.has_kept_axes_inside = plan->is_columnwise || plan->reduced_count <= MAX_SHORT_ROW;
    for (int axis = 0; axis < plan->rank; axis++) {
        tiling.order[axis] =
            tiling.has_kept_axes_inside ? (axis + plan->kept_rank) % plan->rank : axis;
        assert(tiling.extents[axis] > 0);
        size_t *blocks = axis < plan->kept_rank ? &tiling.tiles : &tiling.steps;
        *blocks = size_multiply(*blocks, divide_up(plan->lengths[axis], tiling.extents[axis]));
        tiling.block_items *= tiling.extents[axis];
        tiling.tile_items *= axis < plan->kept_rank ? tiling.extents[axis] : 1;
    }
    tiling.parts = choose_parts(plan, &tiling);
    return tiling;
}

double cpu_slices(const FusedPlan *plan, const CpuFusedTiling *tiling) {
    return fmin(total_slices(plan), (double)tiling->tiles * (double)tiling->parts);
}

size_t cpu_partial_bytes(const CpuFusedTiling *tiling) {
    size_t partials = tiling->parts > 1 ? tiling->tiles * tiling->parts * tiling->tile_items : 0;
    return partials * 2 * sizeof(uint64_t);
}
