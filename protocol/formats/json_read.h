// Arrays in JSON: a nested list, a number, {"data": ...} or {"ref": ...}. The two objects may have
// `shape` and `dtype` too.
#pragma once

#include "protocol/arrays/array.h"
#include "protocol/json/scanner.h"

// Finds a kept array by its name, and has the lease hold its values.
typedef struct {
    bool (*find)(const void *context, Text name, Lease *lease, Array *array, Error *error);
    const void *context;
} Finder;

typedef struct {
    Lease *lease;
    Dtype untyped_as;
    Finder finder; // optional
} JsonSetting;

// The array may be part of a larger text.
bool json_array_read(Scanner scanner, JsonSetting setting, Array *array, Error *error);
