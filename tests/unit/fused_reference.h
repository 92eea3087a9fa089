// The plain definition of a fused node, one value at a time, in types wide enough to need no care.
#pragma once

#include "kernels/fused/node.h"

// A long double holds every value of every Dtype exactly.
long double load_exactly(Dtype dtype, const void *values, ptrdiff_t index);

// Converts as NumPy's astype does on x86-64, and stores the result.
void store_converted(Dtype dtype, long double value, bool is_float, void *values, ptrdiff_t index);

// What a fused node must write for one kept position.
typedef struct {
    long double value;
    long double tolerance; // how far rounding may move a float result
    ptrdiff_t index;       // where the value goes in the target's buffer
} ExpectedValue;

// `buffers` has the start of each input's buffer, and `kept` counts in row-major order.
ExpectedValue fused_reference(const FusedNodeSpec *spec, void *const *buffers, size_t kept);
