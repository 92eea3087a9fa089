// safetensors, which alone among the formats names several arrays in one file.
#pragma once

#include "protocol/formats/format.h"

#define SAFETENSORS_TYPE "application/x-safetensors"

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

// One member of the header: a type and a shape, and where the values start among all values.
bool safetensors_read_entry(const char *name, const json_t *entry, Array *array, size_t *offset,
                            Error *error);

// All that stands before the values. The names must need no escapes in JSON.
size_t safetensors_header_room(size_t count);
Text safetensors_write_header(const Output *tensors, size_t count, char *room);
