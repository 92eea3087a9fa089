// Pins segments of the arena (shared memory), so that the GPU copies straight from them. A segment
// is pinned at its first use, and stays pinned until the front frees it.
#pragma once

#include "kernels/gpu.h"

bool pin_region(SharedMemoryRegion region, Error *error);
bool unpin_segments(const uint64_t serials[MAX_FORGOTTEN], bool *has_unpinned, Error *error);
