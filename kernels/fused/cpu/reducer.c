#include "kernels/fused/cpu/reducer.h"

#include "kernels/fused/cpu/loops.h"
#include "kernels/fused/values.h"

// The rows of `levels` in a search for a position. The last two hold the present block's winners.
enum { KEYS, POSITIONS, EXTREMES, EXTREME_KEYS };

void reducer_start(CpuTileReductionState *reducer, const FusedPlan *plan,
                   const CpuFusedTiling *tiling, size_t width) {
    reducer->plan = plan;
    reducer->tiling = tiling;
    reducer->dtype = working_dtype(fused_result_dtype(plan));
    reducer->width = width;
    reducer->added = 0;
    reducer->depth = 0;
}

static void combine(const CpuTileReductionState *reducer, const void *a, const void *b, void *out,
                    size_t count) {
    apply_loop(combining_function(reducer->plan->reduction, reducer->dtype), reducer->dtype,
               (const void *[]){a, b, b}, out, count);
}

// Combines the rows of a matrix by halving it, and returns where the one row that is left lies.
static const void *fold_rows(CpuTileReductionState *reducer, const char *values, size_t rows,
                             size_t width) {
    size_t row_bytes = width * dtype_size(reducer->dtype);
    char *work = (char *)reducer->work;
    for (; rows > 1; rows -= rows / 2, values = work) {
        size_t half = rows / 2;
        combine(reducer, values, values + (rows - half) * row_bytes, work, half * width);
        if (rows % 2 && values != work)
            memcpy(work + half * row_bytes, values + half * row_bytes, row_bytes);
    }
    return values;
}

// Pushes a result for each kept position, and combines the results that cover equally many blocks.
static void push(CpuTileReductionState *reducer, const void *results) {
    for (size_t carries = reducer->added++; carries & 1; carries >>= 1) {
        void *top = reducer->levels[--reducer->depth];
        combine(reducer, top, results, top, reducer->width);
        results = top;
    }
    void *top = reducer->levels[reducer->depth++];
    if (results != top)
        memcpy(top, results, reducer->width * dtype_size(reducer->dtype));
}

// Maps values to keys of which the lowest wins. NaN gets the key 0, so it beats every number.
VECTORIZED static void make_keys(Dtype dtype, bool seeks_maximum, const void *values,
                                 uint64_t *keys, size_t count) {
    uint64_t flip = seeks_maximum ? UINT64_MAX : 0;
    if (dtype_kind(dtype) == 'f') {
        cast_loop(dtype, DTYPE_FLOAT64, values, keys, count);
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            double value = double_from_bits(keys[i]);
            keys[i] = value != value ? 0 : ordered_key(value) ^ flip;
        }
        return;
    }
    cast_loop(dtype, DTYPE_INT64, values, keys, count);
    flip ^= (uint64_t)(dtype != DTYPE_UINT64) << 63;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        keys[i] ^= flip;
}

// The first position of `wanted` in a row that holds that value. A NaN matches any NaN.
static size_t find_value(CpuTileReductionState *reducer, const void *row, size_t length,
                         const void *wanted, bool is_nan) {
    uint8_t matches[MAX_BLOCK_WORDS];
    copy_line(reducer->work, 1, wanted, 0, dtype_size(reducer->dtype), length);
    apply_loop(is_nan ? FN_UNEQUAL : FN_EQUAL, reducer->dtype,
               (const void *[]){row, is_nan ? row : reducer->work, row}, matches, length);
    return (size_t)((uint8_t *)memchr(matches, 1, length) - matches);
}

// Finds each row's extreme, and looks for its position only if it beats the earlier blocks.
static void search_rows(CpuTileReductionState *reducer, const char *values, size_t length,
                        uint64_t first_position) {
    bool seeks_maximum = reducer->plan->reduction == REDUCE_ARGMAX;
    Dtype dtype = reducer->dtype;
    size_t size = dtype_size(dtype);
    char *extremes = (char *)reducer->levels[EXTREMES];
    uint64_t *keys = reducer->levels[EXTREME_KEYS];
    fold_loop(seeks_maximum ? FN_MAXIMUM : FN_MINIMUM, dtype, values, reducer->width, length,
              reducer->work, extremes);
    make_keys(dtype, seeks_maximum, extremes, keys, reducer->width);
    for (size_t i = 0; i < reducer->width; i++) {
        if (keys[i] >= reducer->levels[KEYS][i])
            continue;
        reducer->levels[KEYS][i] = keys[i];
        reducer->levels[POSITIONS][i] =
            first_position + find_value(reducer, values + i * length * size, length,
                                        extremes + i * size, dtype_kind(dtype) == 'f' && !keys[i]);
    }
}

VECTORIZED static void search_columns(const uint64_t *keys, size_t rows, size_t width,
                                      uint64_t first_position, uint64_t *best,
                                      uint64_t *positions) {
    for (size_t row = 0; row < rows; row++, keys += width) {
#pragma omp simd
        for (size_t i = 0; i < width; i++) {
            positions[i] = keys[i] < best[i] ? first_position + row : positions[i];
            best[i] = keys[i] < best[i] ? keys[i] : best[i];
        }
    }
}

static void search_block(CpuTileReductionState *reducer, const FusedCpuBlockBounds *block,
                         const void *values) {
    const FusedPlan *plan = reducer->plan;
    uint64_t *best = reducer->levels[KEYS], *positions = reducer->levels[POSITIONS], first = 0;
    size_t width = reducer->width, length = block->count / width;
    for (int axis = plan->kept_rank; axis < plan->rank; axis++)
        first = first * plan->lengths[axis] + block->starts[axis];
    for (size_t i = 0; !reducer->added && i < width; i++)
        best[i] = UINT64_MAX, positions[i] = first;
    reducer->added++;
    if (!reducer->tiling->has_kept_axes_inside || width == 1) {
        search_rows(reducer, values, length, first);
        return;
    }
    make_keys(reducer->dtype, plan->reduction == REDUCE_ARGMAX, values, reducer->work,
              block->count);
    search_columns(reducer->work, length, width, first, best, positions);
}

void reducer_add_block(CpuTileReductionState *reducer, const FusedCpuBlockBounds *block,
                       const void *values) {
    size_t width = reducer->width, length = block->count / width;
    if (finds_position(reducer->plan->reduction)) {
        search_block(reducer, block, values);
    } else if (reducer->tiling->has_kept_axes_inside) {
        push(reducer, fold_rows(reducer, values, length, width));
    } else {
        void *results = reducer->levels[reducer->depth];
        fold_loop(combining_function(reducer->plan->reduction, reducer->dtype), reducer->dtype,
                  values, width, length, reducer->work, results);
        push(reducer, results);
    }
}

void reducer_add_partial(CpuTileReductionState *reducer, const uint64_t *partial) {
    if (!finds_position(reducer->plan->reduction)) {
        push(reducer, partial);
        return;
    }
    for (size_t i = 0; i < reducer->width; i++) {
        if (reducer->added && partial[i] >= reducer->levels[KEYS][i])
            continue;
        reducer->levels[KEYS][i] = partial[i];
        reducer->levels[POSITIONS][i] = partial[reducer->width + i];
    }
    reducer->added++;
}

void reducer_save_partial(CpuTileReductionState *reducer, uint64_t *partial) {
    size_t width = reducer->width;
    if (finds_position(reducer->plan->reduction)) {
        memcpy(partial, reducer->levels[KEYS], width * sizeof *partial);
        memcpy(partial + width, reducer->levels[POSITIONS], width * sizeof *partial);
    } else {
        memcpy(partial, reducer_finish(reducer), width * dtype_size(reducer->dtype));
    }
}

const void *reducer_finish(CpuTileReductionState *reducer) {
    if (finds_position(reducer->plan->reduction))
        return reducer->levels[POSITIONS];
    for (; reducer->depth > 1; reducer->depth--) {
        void *below = reducer->levels[reducer->depth - 2];
        combine(reducer, below, reducer->levels[reducer->depth - 1], below, reducer->width);
    }
    return reducer->levels[0];
}
