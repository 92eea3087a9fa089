// Cuts a filter pass's output into tiles, and runs the tiles on OpenMP threads. Tiles write
// disjoint outputs, so they may run in any order.
#pragma once

#include "kernels/filter/pass.h"

// Filtering fewer values than this takes less time than waking a thread.
enum { MIN_VALUES_PER_THREAD = 1 << 14 };

typedef struct {
    int64_t height, width;
} FilterTileSize;

// A rectangle of one image's output, which one thread computes.
typedef struct {
    const FilterPassWithBuffers *stencil;
    // The tile's image, and the tile's position and size in output pixels.
    int64_t image, y, x, height, width;
} FilterOutputTile;

// A thread's scratch memory, which is reused from one tile to the next.
typedef struct {
    char *memory;
    size_t size;
} FilterThreadScratch;

// Returns at least `size` bytes of the scratch memory, aligned for SIMD and with arbitrary
// contents; or NULL if memory runs out.
void *scratch_reserve(FilterThreadScratch *scratch, size_t size);

// Runs `run` on this slice's image tiles, which have the given size, or are smaller if that keeps
// more threads busy. `run` and run_tiles both return false if memory runs out.
typedef bool TileFunction(FilterOutputTile tile, FilterThreadScratch *scratch);
bool run_tiles(const FilterPassWithBuffers *stencil, FilterTileSize size, TileFunction *run);

// Returns how many inputs along an axis are spanned by the windows of `outputs` consecutive
// outputs.
static inline int64_t span_of(const FilterWindowAxis *axis, int64_t outputs) {
    return places_of(axis, outputs) + axis->size - 1;
}
