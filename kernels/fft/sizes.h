// Chooses the lengths to which a convolution's operands are padded.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Returns a length of at least `least` on which a transform is quick. The last axis is the one
// along which real values become complex.
size_t fft_padded_size(size_t least, bool is_last_axis);
