// Correlation on the CPU. A thread takes a tile, and keeps the rows under its window as doubles
// with the border filled in. The inner loop then knows no borders and no types.
#include "kernels/filter/cpu_correlate.h"

#include <omp.h>

#include "base/cleanup.h"
#include "base/size.h"

enum {
    RUN = 32,                // values whose sums stay in registers
    TILE_ROWS = 64,          // unless the window is taller
    WINDOW_VALUES = 1 << 15, // in all the kept rows, so that they stay in the second-level cache
    WIDEST_TILE = 4096,
    NARROW_TILE = 2 * RUN,
};

typedef struct {
    const Stencil *stencil;
    int64_t height, width; // of a tile, in outputs
    size_t down, across;   // tiles in an image
    size_t pitch;          // values in a kept row
} Tiling;

typedef struct {
    int64_t image, x, width;
} Strip;

static size_t count_tiles(Tiling *tiling) {
    const Pass *pass = &tiling->stencil->pass;
    tiling->down = divide_up((size_t)pass->y.outputs, (size_t)tiling->height);
    tiling->across = divide_up((size_t)pass->x.outputs, (size_t)tiling->width);
    return (size_t)pass->images * tiling->down * tiling->across;
}

// Tiles shrink until every slice has some for each thread.
static Tiling tiling_of(const Stencil *stencil) {
    const Pass *pass = &stencil->pass;
    int64_t span =
        MAX(MIN(WINDOW_VALUES / pass->y.size, WIDEST_TILE), NARROW_TILE) / pass->channels;
    Tiling tiling = {stencil, MIN(MAX(TILE_ROWS, pass->y.size), pass->y.outputs),
                     MIN(MAX(span / pass->x.stride, 1), pass->x.outputs)};
    size_t wanted = stencil->pieces > 1 ? stencil->pieces * 2 * (size_t)omp_get_max_threads() : 1;
    while (count_tiles(&tiling) < wanted && (tiling.width > NARROW_TILE || tiling.height > 1)) {
        if (tiling.width > NARROW_TILE)
            tiling.width = (int64_t)round_up((size_t)tiling.width / 2, RUN);
        else
            tiling.height /= 2;
    }
    tiling.pitch =
        (size_t)(((tiling.width - 1) * pass->x.stride + pass->x.size) * pass->channels) + RUN;
    return tiling;
}

// With the type a constant, each of these loops loses its switch and vectorises.
#define FOR_DTYPE(dtype, loop)                                                                     \
    switch (dtype) {                                                                               \
    case DTYPE_UINT8: loop(DTYPE_UINT8); break;                                                    \
    case DTYPE_FLOAT32: loop(DTYPE_FLOAT32); break;                                                \
    default: loop(dtype);                                                                          \
    }

VECTORIZED static void load_run(Dtype dtype, const void *values, int64_t first, int64_t count,
                                double *restrict out) {
#define LOAD_ALL(type)                                                                             \
    for (int64_t i = 0; i < count; i++)                                                            \
    out[i] = load_value(type, values, first + i)
    FOR_DTYPE(dtype, LOAD_ALL)
}

VECTORIZED static void store_run(Dtype dtype, void *values, int64_t first, int64_t count,
                                 const double *restrict sums) {
#define STORE_ALL(type)                                                                            \
    for (int64_t i = 0; i < count; i++)                                                            \
    store_value(type, values, first + i, sums[i])
    FOR_DTYPE(dtype, STORE_ALL)
}

static void load_row(const Stencil *stencil, Strip strip, int64_t y, double *row) {
    const Pass *pass = &stencil->pass;
    int64_t start = window_start(&pass->x, strip.x),
            end = window_start(&pass->x, strip.x + strip.width - 1) + pass->x.size;
    int64_t source_y = inside(y, pass->y.inputs, pass->border);
    for (int64_t x = start, count; x < end; x += count) {
        double *out = row + (x - start) * pass->channels;
        bool is_inside = source_y >= 0 && x >= 0 && x < pass->x.inputs;
        count = is_inside ? MIN(end, pass->x.inputs) - x : 1;
        if (is_inside)
            load_run(pass->from, stencil->source,
                     ((strip.image * pass->y.inputs + source_y) * pass->x.inputs + x) *
                         pass->channels,
                     count * pass->channels, out);
        for (int channel = 0; !is_inside && channel < pass->channels; channel++)
            out[channel] = input_at(stencil, strip.image, y, x, channel);
    }
}

// The window's rows stand in a ring, from `top` on.
typedef struct {
    const double *rows;
    size_t pitch;
    int top;
} Window;

INLINED void sum_run(const Stencil *stencil, Window window, int64_t first, int count,
                     double *restrict out) {
    const Pass *pass = &stencil->pass;
    const double *weight = stencil->weights;
    double sums[RUN] = {0};
    for (int y = 0, slot = window.top; y < pass->y.size;
         y++, slot = slot + 1 == pass->y.size ? 0 : slot + 1) {
        const double *values = window.rows + (size_t)slot * window.pitch + first;
        for (int x = 0; x < pass->x.size; x++, weight++, values += pass->channels) {
            UNROLLED
            for (int i = 0; i < count; i++)
                sums[i] += *weight * values[i];
        }
    }
    memcpy(out, sums, (size_t)count * sizeof *sums);
}

VECTORIZED static void sum_row(const Stencil *stencil, Window window, int64_t width,
                               double *restrict sums) {
    int64_t channels = stencil->pass.channels, stride = stencil->pass.x.stride;
    bool by_runs = stride == 1 && width > 4;
    for (int64_t at = 0; by_runs && at < width * channels; at += RUN)
        sum_run(stencil, window, at, RUN, sums + at);
    for (int64_t x = 0; !by_runs && x < width; x++)
        sum_run(stencil, window, x * stride * channels, 4, sums + x * channels);
}

static void finish_row(const Stencil *stencil, Strip strip, int64_t y, double *sums) {
    const Pass *pass = &stencil->pass;
    for (int64_t x = 0; pass->border == BORDER_RENORMALIZE && x < strip.width; x++) {
        double weight = weight_inside(stencil, y, strip.x + x);
        for (int channel = 0; channel < pass->channels; channel++)
            sums[x * pass->channels + channel] /= weight;
    }
    store_run(pass->to, stencil->targets[0],
              ((strip.image * pass->y.outputs + y) * pass->x.outputs + strip.x) * pass->channels,
              strip.width * pass->channels, sums);
}

static void run_tile(const Tiling *tiling, size_t tile, double *memory) {
    const Stencil *stencil = tiling->stencil;
    const Pass *pass = &stencil->pass;
    int64_t x = (int64_t)(tile % tiling->across) * tiling->width;
    int64_t top = (int64_t)(tile / tiling->across % tiling->down) * tiling->height;
    Strip strip = {(int64_t)(tile / tiling->across / tiling->down), x,
                   MIN(tiling->width, pass->x.outputs - x)};
    double *sums = memory + (size_t)pass->y.size * tiling->pitch;
    int64_t origin = window_start(&pass->y, top), loaded = origin;
    for (int64_t y = top; y < MIN(top + tiling->height, pass->y.outputs); y++) {
        int64_t start = window_start(&pass->y, y);
        for (loaded = MAX(loaded, start); loaded < start + pass->y.size; loaded++)
            load_row(stencil, strip, loaded,
                     memory + (size_t)((loaded - origin) % pass->y.size) * tiling->pitch);
        sum_row(stencil, (Window){memory, tiling->pitch, (int)((start - origin) % pass->y.size)},
                strip.width, sums);
        finish_row(stencil, strip, y, sums);
    }
}

bool correlate_by_rows(const Stencil *stencil) {
    Tiling tiling = tiling_of(stencil);
    Share share = share_of(stencil, count_tiles(&tiling));
    bool has_memory = true;
#pragma omp parallel reduction(&& : has_memory) if (share.end - share.first > 1)
    {
        AUTO_FREE double *memory =
            calloc((size_t)stencil->pass.y.size + 1, tiling.pitch * sizeof(double));
        has_memory = memory != NULL;
#pragma omp for schedule(dynamic)
        for (size_t tile = share.first; tile < share.end; tile++)
            if (memory)
                run_tile(&tiling, tile, memory);
    }
    return has_memory;
}
