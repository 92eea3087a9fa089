#include "kernels/filter/cpu/tiles.h"

#include <omp.h>

#include "base/cleanup.h"
#include "base/size.h"

enum { ALIGNMENT = 64, MIN_TILE_WIDTH = 48 };

void *scratch_reserve(FilterThreadScratch *scratch, size_t size) {
    if (size > scratch->size) {
        free(scratch->memory);
        scratch->memory = aligned_alloc(ALIGNMENT, round_up(size, ALIGNMENT));
        scratch->size = scratch->memory ? size : 0;
        if (scratch->memory)
            memset(scratch->memory, 0, size); // denormals left in unused SIMD lanes would be slow
    }
    return scratch->memory;
}

static void scratch_release(FilterThreadScratch *scratch) {
    free(scratch->memory);
}

static int64_t tiles_along(const FilterWindowAxis *axis, int64_t length) {
    return (axis->outputs - 1) / length + 1;
}

static size_t count_tiles(const FilterPass *pass, FilterTileSize size) {
    return (size_t)(pass->images * tiles_along(&pass->y, size.height) *
                    tiles_along(&pass->x, size.width));
}

// Halves the tile size until every slice has tiles for each thread. Each step halves the side that
// adds the least halo.
static FilterTileSize fit_tiles(const FilterPassWithBuffers *stencil, FilterTileSize size) {
    const FilterPass *pass = &stencil->pass;
    size = (FilterTileSize){MIN(size.height, pass->y.outputs), MIN(size.width, pass->x.outputs)};
    size_t threads = (size_t)omp_get_max_threads();
    size_t wanted = stencil->slices > 1
                        ? stencil->slices * 2 * threads
                        : MIN(output_pixels(pass) / MIN_VALUES_PER_THREAD, 2 * threads);
    while (count_tiles(pass, size) < wanted && (size.width > MIN_TILE_WIDTH || size.height > 1)) {
        bool is_wide = size.width * pass->y.size > size.height * pass->x.size;
        if (size.width > MIN_TILE_WIDTH && (is_wide || size.height == 1))
            size.width = (int64_t)round_up((size_t)size.width / 2, MIN_TILE_WIDTH);
        else
            size.height = (size.height + 1) / 2;
    }
    return size;
}

static FilterOutputTile tile_at(const FilterPassWithBuffers *stencil, FilterTileSize size,
                                int64_t index) {
    const FilterPass *pass = &stencil->pass;
    int64_t across = tiles_along(&pass->x, size.width), down = tiles_along(&pass->y, size.height);
    int64_t y = index / across % down * size.height, x = index % across * size.width;
    return (FilterOutputTile){stencil,
                              index / across / down,
                              y,
                              x,
                              MIN(size.height, pass->y.outputs - y),
                              MIN(size.width, pass->x.outputs - x)};
}

bool run_tiles(const FilterPassWithBuffers *stencil, FilterTileSize size, TileFunction *run) {
    size = fit_tiles(stencil, size);
    IndexRange share = range_of_pass(stencil, count_tiles(&stencil->pass, size));
    bool has_memory = true;
#pragma omp parallel reduction(&& : has_memory) if (share.end - share.first > 1)
    {
        CLEANUP(scratch_release) FilterThreadScratch scratch = {0};
#pragma omp for schedule(guided)
        for (size_t index = share.first; index < share.end; index++)
            has_memory = has_memory && run(tile_at(stencil, size, (int64_t)index), &scratch);
    }
    return has_memory;
}
