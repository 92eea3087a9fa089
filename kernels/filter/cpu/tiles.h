// Cuts a pass's outputs into tiles, and shares them among the threads.
#pragma once

#include "kernels/filter/pass.h"

enum { VALUES_FOR_A_THREAD = 1 << 14 }; // fewer are done before a thread has woken

typedef struct {
    int64_t height, width;
} TileSize;

typedef struct {
    const Stencil *stencil;
    int64_t image, y, x, height, width; // in outputs
} Tile;

// A thread's working memory, which its tiles use one after the other.
typedef struct {
    char *memory;
    size_t size;
} Workspace;

// Returns that many bytes, aligned for vectors and with anything in them; or NULL.
void *workspace_of(Workspace *workspace, size_t size);

// Whether there was memory enough. Tiles are of `size`, or smaller where that keeps threads busy.
typedef bool RunTile(Tile tile, Workspace *workspace);
bool run_tiles(const Stencil *stencil, TileSize size, RunTile *run);

// How many inputs along an axis the windows of so many outputs span.
static inline int64_t span_of(const Axis *axis, int64_t outputs) {
    return places_of(axis, outputs) + axis->size - 1;
}
