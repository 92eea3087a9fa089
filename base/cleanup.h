// Scope-based cleanup. A variable's declaration names the function that releases it, and that
// function runs on every path out of the scope.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(release) __attribute__((cleanup(release)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

static inline void free_pointer(void *pointer) {
    free(*(void **)pointer);
}

static inline void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

// take_pointer and take_descriptor pass a variable's value to a new owner. They clear the variable,
// so that its cleanup function releases nothing.
static inline void *take_pointer(void *pointer) {
    void *value = *(void **)pointer;
    *(void **)pointer = NULL;
    return value;
}

static inline int take_descriptor(int *descriptor) {
    int value = *descriptor;
    *descriptor = -1;
    return value;
}
