#include "kernels/fused/cpu/block.h"

#include "base/size.h"

enum {
    MIN_LINE = 16,   // a block whose last extent is shorter is copied along its longest axis
    GATHER_RUN = 64, // a gather looks for neighbouring values in runs of this length
};

FusedCpuBlockBounds block_at(const FusedPlan *plan, const CpuFusedTiling *tiling, size_t tile,
                             size_t step) {
    FusedCpuBlockBounds block = {.count = 1, .kept_count = 1};
    int rank = step == NO_STEP ? plan->kept_rank : plan->rank;
    for (int axis = rank - 1; axis >= 0; axis--) {
        size_t *index = axis < plan->kept_rank ? &tile : &step;
        bool is_outermost = axis == 0 || axis == plan->kept_rank;
        size_t blocks =
            is_outermost ? SIZE_MAX : divide_up(plan->lengths[axis], tiling->extents[axis]);
        block.starts[axis] = (is_outermost ? *index : *index % blocks) * tiling->extents[axis];
        *index = is_outermost ? 0 : *index / blocks;
    }
    for (int i = 0; i < plan->rank; i++) {
        int axis = tiling->order[i];
        size_t extent = MIN(tiling->extents[axis], plan->lengths[axis] - block.starts[axis]);
        if (extent == 1 || axis >= rank)
            continue;
        block.axes[block.rank] = axis;
        block.extents[block.rank++] = extent;
        block.count *= extent;
        block.kept_count *= axis < plan->kept_rank ? extent : 1;
    }
    return block;
}

ptrdiff_t block_offset(const FusedCpuBlockBounds *block, const FusedStrides *strides) {
    size_t offset = 0;
    for (int axis = 0; axis < MAX_FUSED_AXES; axis++)
        offset += block->starts[axis] * (size_t)strides->along[axis];
    return (ptrdiff_t)offset;
}

bool block_is_dense(const FusedCpuBlockBounds *block, const FusedStrides *strides) {
    size_t dense_stride = 1;
    for (int i = block->rank - 1; i >= 0; dense_stride *= block->extents[i--])
        if ((size_t)strides->along[block->axes[i]] != dense_stride)
            return false;
    return true;
}

#define FOR_SIZE(size, statement)                                                                  \
    switch (size) {                                                                                \
        SIZE_CASE(uint8_t, statement)                                                              \
        SIZE_CASE(uint16_t, statement)                                                             \
        SIZE_CASE(uint32_t, statement)                                                             \
        SIZE_CASE(uint64_t, statement)                                                             \
    }
#define SIZE_CASE(Type, statement)                                                                 \
    case sizeof(Type): {                                                                           \
        typedef Type __attribute__((may_alias)) Bits;                                              \
        Bits *target = to;                                                                         \
        const Bits *restrict source = from;                                                        \
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) statement;        \
        break;                                                                                     \
    }

VECTORIZED static void fill_line(void *to, const void *from, size_t size, size_t count) {
    uint64_t value = 0; // a copy that the stores cannot change, so the loop loads it only once
    from = memcpy(&value, from, size);
    FOR_SIZE(size, target[i] = *source)
}

void copy_line(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step, size_t size,
               size_t count) {
    if (to_step == 1 && from_step == 1)
        memmove(to, from, count * size);
    else if (to_step == 1 && from_step == 0)
        fill_line(to, from, size, count);
    else if (to != from || to_step != from_step)
        FOR_SIZE(size, target[i * to_step] = source[i * from_step])
}

// A walk over the lines of a block, which follows them both in a tensor and in the dense layout.
typedef struct {
    int rank; // the axes that the lines do not run along
    size_t extents[MAX_FUSED_AXES], position[MAX_FUSED_AXES];
    ptrdiff_t tensor_strides[MAX_FUSED_AXES], dense_strides[MAX_FUSED_AXES];
    size_t length;
    ptrdiff_t tensor_step, dense_step, tensor_offset, dense_offset;
} CpuFusedBlockLineIterator;

static CpuFusedBlockLineIterator first_line(const FusedCpuBlockBounds *block,
                                            const FusedStrides *strides) {
    CpuFusedBlockLineIterator walk = {.length = 1, .tensor_step = 1, .dense_step = 1};
    int along = block->rank - 1;
    for (int i = 0; i < block->rank && block->extents[block->rank - 1] < MIN_LINE; i++)
        along = block->extents[i] > block->extents[along] ? i : along;
    ptrdiff_t dense_stride = 1;
    for (int i = block->rank - 1; i >= 0; dense_stride *= (ptrdiff_t)block->extents[i--]) {
        if (i == along) {
            walk.length = block->extents[i];
            walk.tensor_step = strides->along[block->axes[i]];
            walk.dense_step = dense_stride;
        } else {
            walk.extents[walk.rank] = block->extents[i];
            walk.tensor_strides[walk.rank] = strides->along[block->axes[i]];
            walk.dense_strides[walk.rank++] = dense_stride;
        }
    }
    return walk;
}

static inline bool next_line(CpuFusedBlockLineIterator *walk) {
    for (int i = 0; i < walk->rank; i++) {
        bool wraps = ++walk->position[i] == walk->extents[i];
        ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)walk->extents[i] : 1;
        walk->tensor_offset += steps * walk->tensor_strides[i];
        walk->dense_offset += steps * walk->dense_strides[i];
        if (!wraps)
            return true;
        walk->position[i] = 0;
    }
    return false;
}

void block_read(const FusedCpuBlockBounds *block, const FusedStrides *strides, const void *first,
                size_t size, void *dense) {
    CpuFusedBlockLineIterator walk = first_line(block, strides);
    do
        copy_line((char *)dense + walk.dense_offset * (ptrdiff_t)size, walk.dense_step,
                  (const char *)first + walk.tensor_offset * (ptrdiff_t)size, walk.tensor_step,
                  size, walk.length);
    while (next_line(&walk));
}

void block_write(const FusedCpuBlockBounds *block, const FusedStrides *strides, void *first,
                 size_t size, const void *dense) {
    CpuFusedBlockLineIterator walk = first_line(block, strides);
    do
        copy_line((char *)first + walk.tensor_offset * (ptrdiff_t)size, walk.tensor_step,
                  (const char *)dense + walk.dense_offset * (ptrdiff_t)size, walk.dense_step, size,
                  walk.length);
    while (next_line(&walk));
}

// Whether `count` shifts are evenly spaced by `difference`. Most that are not cost one comparison.
INLINED bool is_progression(const int64_t *shifts, int64_t difference, size_t count) {
    uint64_t expected = (uint64_t)shifts[0], errors = 0;
    if ((uint64_t)shifts[count - 1] != expected + (count - 1) * (uint64_t)difference)
        return false;
    for (size_t i = 0; i < count; i++, expected += (uint64_t)difference)
        errors |= (uint64_t)shifts[i] ^ expected;
    return !errors;
}

INLINED void gather_values(void *to, ptrdiff_t to_step, const void *from, ptrdiff_t from_step,
                           const int64_t *shifts, size_t size, size_t count) {
    FOR_SIZE(size, target[i * to_step] = source[i * from_step + shifts[i * to_step]]);
}

// Gathers a line that is dense in `to`. Runs of values that are neighbours in the tensor, as after
// np.roll, np.pad or a choice of rows, are copied at once.
VECTORIZED static void gather_dense_line(char *to, const char *from, ptrdiff_t from_step,
                                         const int64_t *shifts, size_t size, size_t length) {
    for (size_t done = 0; done < length; done += GATHER_RUN) {
        size_t count = MIN(GATHER_RUN, length - done);
        const char *run = from + (ptrdiff_t)done * from_step * (ptrdiff_t)size;
        if (is_progression(shifts + done, 1 - from_step, count))
            memcpy(to + done * size, run + shifts[done] * (ptrdiff_t)size, count * size);
        else
            gather_values(to + done * size, 1, run, from_step, shifts + done, size, count);
    }
}

void block_gather(const FusedCpuBlockBounds *block, const FusedStrides *strides, const void *first,
                  const int64_t *shifts, size_t size, void *dense) {
    CpuFusedBlockLineIterator walk = first_line(block, strides);
    do {
        char *to = (char *)dense + walk.dense_offset * (ptrdiff_t)size;
        const char *from = (const char *)first + walk.tensor_offset * (ptrdiff_t)size;
        const int64_t *own = shifts + walk.dense_offset;
        if (walk.dense_step == 1)
            gather_dense_line(to, from, walk.tensor_step, own, size, walk.length);
        else
            gather_values(to, walk.dense_step, from, walk.tensor_step, own, size, walk.length);
    } while (next_line(&walk));
}

VECTORIZED void block_offsets(const FusedCpuBlockBounds *block, const FusedStrides *strides,
                              int64_t *offsets) {
    CpuFusedBlockLineIterator walk = first_line(block, strides);
    uint64_t first = (uint64_t)block_offset(block, strides), step = (uint64_t)walk.tensor_step;
    do {
        uint64_t offset = first + (uint64_t)walk.tensor_offset;
        for (ptrdiff_t i = 0; i < (ptrdiff_t)walk.length; i++, offset += step)
            offsets[walk.dense_offset + i * walk.dense_step] = (int64_t)offset;
    } while (next_line(&walk));
}
