// safetensors, which alone among the formats names several arrays in one file.
#pragma once

#include "protocol/formats/format.h"

enum { MAX_TENSORS = 8 }; // more than any job has array fields

typedef struct {
    struct {
        char name[64];
        Array array; // points into the file
    } items[MAX_TENSORS];
    size_t count;
} Tensors;

// Both are for a file that the format recognizes.
size_t safetensors_header_length(Text file);
bool safetensors_read(Text file, Tensors *tensors, Error *error);
