// A parallel for loop. Its threads exit when the loop ends, so an idle process has no thread pool
// left spinning.
#pragma once

#include <stddef.h>

// Calls `run(context, i)` for each i below `count`, in any order, on up to one thread a core.
void parallel_for(size_t count, void (*run)(void *context, size_t index), void *context);
