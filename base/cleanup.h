// The one way to clean up: a variable names what releases it, and every path out of its scope does.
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

// These hand a value on to a new owner, leaving nothing for the cleanup to release.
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
