// The file formats of arrays. A new one is a file in this folder and a row in FORMATS.
#pragma once

#include "base/text.h"
#include "protocol/arrays/array.h"
#include "protocol/json/scanner.h"

// In the order in which they are tried on a file.
#define FORMATS(X) X(safetensors) X(npy) X(bmp) X(png) X(jpeg) X(tiff) X(json) X(csv)

typedef struct {
    const char *name;
    Array array;
} Output;

// What an answer holds.
typedef struct {
    const Output *outputs;
    size_t count;
    Text
        facts; // a JSON object about the job, for a format with room for it; empty for a kept array
} Contents;

// A file as a format encodes it. The file is `written` alone, unless `values_follow`: then the
// memory of each output follows in order, and can be sent without a copy.
typedef struct {
    Text written;
    bool values_follow;
} Encoded;

typedef struct {
    const char *name, *media_type;
    bool holds_several;
    bool is_image;
    bool uses_helper; // and so takes milliseconds, however small the file
    bool (*recognizes)(Text file);

    // `file` lies in the lease, so the array may point into it.
    bool (*decode)(Text file, Lease *lease, Array *array, Error *error);

    // From shapes and types alone: the most bytes that `encode` writes, the facts apart, or why the
    // format cannot hold these outputs.
    bool (*measure)(const Contents *contents, size_t *bytes, Error *error);
    bool (*encode)(const Contents *contents, char *room, Encoded *encoded, Error *error);
} Format;

#define DECLARE_FORMAT(name) extern const Format name##_format;
FORMATS(DECLARE_FORMAT)

extern const Format *const formats[];    // ends in NULL
extern const char *const format_names[]; // likewise

// The format that the file's first bytes announce, or NULL with an error.
const Format *format_of_file(Text file, Error *error);

// Whether someone typed a file's name where its contents belong.
bool looks_like_a_file_name(Text text);

// Adds to an error what stands where JSON or a known format should.
void append_how_it_starts(Text file, Error *error);

// The format that an Accept header asks for, if it names just one type; else NULL.
const Format *format_accepted(Text accept);

// For a file that is shorter than its header says.
#define CUT_FILE_ADVICE "If curl sent it, use --data-binary: -d cuts binary files."
