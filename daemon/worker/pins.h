// The segments of the arena that this worker has pinned, so that the GPU copies straight from them.
// A segment is pinned at its first use, and stays so until the front gives it back.
#pragma once

#include "kernels/gpu.h"

bool pin_region(Region region, Error *error);
bool unpin_segments(const uint64_t serials[MAX_FORGOTTEN], bool *has_unpinned, Error *error);
