// Places a graph's temporary buffers in one block of memory. Buffers that are never live at the
// same time may share an address.
#pragma once

#include "base/error.h"

// The alignment in bytes that cudaMalloc promises, and that cuBLAS runs best with.
enum { DEVICE_ALIGNMENT = 256 };

// A temporary buffer that is live from the node `first_use` to the node `last_use`, both included.
typedef struct {
    size_t size;
    int first_use, last_use;
    size_t offset; // the buffer's offset in scratch memory, set by place_by_liveness
} BufferLiveRange;

// Gives each temporary buffer an aligned offset, so that buffers that are live at one time do not
// overlap, and reorders `ranges`. Sets `total` to the size of the whole block, or to SIZE_MAX if
// that overflows. Fails only if memory is short, and never for a single buffer.
bool place_by_liveness(BufferLiveRange **ranges, size_t count, size_t *total, Error *error);
