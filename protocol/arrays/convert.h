// Turns values of one type into another, many at a time.
#pragma once

#include "protocol/arrays/array.h"

// Returns how many were converted: fewer than `count` if the next does not fit, as in dtype_store.
size_t convert_values(Dtype from, const void *source, Dtype to, void *target, size_t count);

// Into an array of the same shape, on several threads if it is large.
bool array_convert_into(const Array *from, const Array *to, Error *error);

// Points the array at an aligned copy of its values as `dtype`. The old ones stay.
bool array_convert(Array *array, Dtype dtype, Lease *lease, Error *error);
