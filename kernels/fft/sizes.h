// Chooses the lengths to which a convolution's operands are padded.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The CPU's longest transform. pocketfft transforms a line in one call on one thread, in memory of
// its own that is several times the line's.
enum { MAX_CPU_TRANSFORM_LENGTH = 1 << 24 };

// Returns a length of at least `least` on which a transform is quick. The last axis is the one
// along which real values become complex. Adds the number of lengths that it tried to `tried`.
size_t fft_padded_size(size_t least, bool is_last_axis, size_t *tried);
