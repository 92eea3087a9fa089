// The safetensors format, the only binary format that holds several named arrays in one file.
#pragma once

#include "protocol/formats/format.h"

#define SAFETENSORS_TYPE "application/x-safetensors"

// The most tensors that a request's body may hold, which is as many as a formula has inputs.
enum { MAX_TENSORS = 64 };

typedef struct {
    struct {
        char name[80]; // the tensor's name, cut short only if it is too long for any field
        Array array;   // the tensor's data points into the safetensors file
    } items[MAX_TENSORS];
    size_t count;
} SafetensorsFile;

// safetensors_header_length and safetensors_read need a file that safetensors_format recognizes.
size_t safetensors_header_length(StringView file);
bool safetensors_read(StringView file, SafetensorsFile *tensors, Error *error);

// Parses one tensor's entry in a safetensors header. Sets the array's type and shape, and the
// `offset` of its values from the end of the header.
bool safetensors_read_entry(const char *name, const json_t *entry, Array *array, size_t *offset,
                            Error *error);

// safetensors_write_header writes everything that precedes the values, in at most
// safetensors_header_room bytes.
size_t safetensors_header_room(const NamedOutputArray *tensors, size_t count);
StringView safetensors_write_header(const NamedOutputArray *tensors, size_t count, char *buffer);
