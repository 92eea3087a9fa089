// A caller's arrays as safetensors, which go out from where they lie and come in to where they
// belong.
#pragma once

#include "clients/c/report.h"
#include "protocol/arrays/array.h"

enum { MAX_ARRAYS = 8 };

typedef struct {
    char name[129];
    kiln_array array;
} NamedArray;

typedef struct {
    NamedArray items[MAX_ARRAYS];
    size_t count;
} Arrays;

// Bytes that lie in several places, to be read or written in order.
typedef struct {
    Text pieces[1 + MAX_ARRAYS];
    size_t count;
    size_t piece, offset; // how far that has come
} Pieces;

// Copies a struct that the caller may have compiled at another size. Returns NULL, or what is wrong
// with it.
const char *array_adopt(const kiln_array *given, kiln_array *array);

static inline bool array_has_values(const kiln_array *array) {
    return !array->kept && !array->file;
}

Shape array_shape(const kiln_array *array);
size_t array_size(const kiln_array *array);

const kiln_array *arrays_find(const Arrays *arrays, const char *name);

// Adds or replaces one. False if there is no room for it or its name.
bool arrays_set(Arrays *arrays, const char *name, kiln_array array);

void arrays_remove(Arrays *arrays, const char *name);

// Each returns the first of the pieces, for the caller to free; or NULL. A lone array may also be a
// file or a kept one.
char *lay_out_alone(const kiln_array *array, Pieces *file);
char *lay_out_as_tensors(const Arrays *arrays, Pieces *file);

// {"ref": NAME}, for the caller to free; or NULL.
char *reference_to(const char *kept);

// How many bytes the header of a file has, as far as its start tells.
size_t arrays_header_size(Text start);

// Gives the names, types and shapes, in the order of their values.
bool arrays_read_header(Text header, Arrays *arrays);

size_t pieces_size(const Pieces *pieces);

// The next bytes, at most so many. Empty at the end.
Text pieces_next(Pieces *pieces, size_t most);
