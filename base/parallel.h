// Shares a loop among threads that last only as long as it does, so that none is left spinning.
#pragma once

#include <stddef.h>

// Calls `run(context, i)` for each i below `count`, in any order, on up to one thread a core.
void parallel_for(size_t count, void (*run)(void *context, size_t index), void *context);
