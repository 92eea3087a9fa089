// A scan is a chain of graph nodes, each of which is one pass. A long line is cut into chunks. One
// pass sums each chunk, those sums are scanned in the same way, and a last pass scans each chunk
// from the sum of the chunks before it. So no thread waits for another, and the order of the
// additions is fixed. This file is compiled for both the CPU and the GPU.
#pragma once

#include "kernels/index_range.h"

// The attributes of one graph node of a scan. The source has the shape [outer, length, inner], and
// its lines run along the middle axis. Sums of chunks have the shape [outer, chunks, inner], and
// are float64 for floats and uint64 for integers.
typedef struct {
    bool is_summing; // the pass writes only each chunk's sum
    size_t outer, length, inner;
    size_t chunk_length, chunks;
} ScanPass;

// SCAN_CARRIES has the scanned sums of the chunks, if the pass needs them.
enum { SCAN_SOURCE, SCAN_CARRIES, SCAN_INPUTS };

// Whether a GPU gives each chunk to a warp. Otherwise a chunk gets one thread, and neighbouring
// threads read neighbouring lines.
static inline bool scan_uses_warps(const ScanPass *pass) {
    return pass->inner < 8 && pass->length >= 16;
}

// Where one chunk of one line lies.
typedef struct {
    size_t first, length; // the index of the chunk's first value in the source, and its length
    bool has_carry;       // the chunk is not the first of its line
} ScanChunk;

// `index` is the index of the chunk's sum among all the sums.
PORTABLE ScanChunk scan_chunk(const ScanPass *pass, size_t index) {
    size_t row = index / pass->inner, start = row % pass->chunks * pass->chunk_length;
    ScanChunk chunk = {(row / pass->chunks * pass->length + start) * pass->inner +
                           index % pass->inner,
                       MIN(pass->chunk_length, pass->length - start), start > 0};
    return chunk;
}

// The number of chunks in all lines, which are the units of the pass's work.
static inline size_t scan_chunk_count(const ScanPass *pass) {
    return pass->outer * pass->chunks * pass->inner;
}

// The sum of no values. For floats it is -0.0, since adding 0.0 would change a line's first -0.0.
#define EMPTY_SUM(Sum) (-(Sum)0)
