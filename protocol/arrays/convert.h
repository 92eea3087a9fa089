// Bulk conversion of array values from one dtype to another.
#pragma once

#include "protocol/arrays/array.h"

// Converts values until one does not fit the target type (see dtype_store), and returns how many
// were converted.
size_t convert_values(Dtype from, const void *source, Dtype to, void *target, size_t count);

// Converts the values of `from` into `to`, which has the same shape. A large array is converted on
// several threads.
bool array_convert_into(const Array *from, const Array *to, Error *error);

// A file may hold any byte as a bool. If a bool array has a byte other than 0 or 1, this replaces
// its `data` with a copy in which every such byte is 1.
bool array_normalize_bools(Array *array, SharedMemoryLease *lease, Error *error);

// Replaces the array's `data` with an aligned copy converted to `dtype`. The original values are
// not freed or changed.
bool array_convert(Array *array, Dtype dtype, SharedMemoryLease *lease, Error *error);
