// A decoded picture on its way to being an array, and the codecs that make and take one.
#pragma once

#include "base/text.h"
#include "protocol/formats/coded.h"

typedef struct {
    Dtype dtype;
    Extents extents;
    size_t stored_channels; // in `values`: as many as the picture has, or RGBA
    bool has_alpha;
    int orientation; // as EXIF and TIFF count, 1 to 8
    char *values;
} Picture;

// Refuses a picture of more than `most_bytes` before it makes room for the values.
bool picture_allocate(Picture *picture, size_t most_bytes, Error *error);

// Writes the Array and its values: upright, and with the picture's own channels.
bool picture_write(const Picture *picture, FILE *out, Error *error);

// From a JPEG file, or from EXIF data that starts with "Exif".
int exif_orientation(Text data);

bool refuse_file(const char *format, const char *cause, Error *error);

#define CODECS(X) X(png) X(jpeg) X(tiff)
#define DECLARE_CODEC(name)                                                                        \
    bool decode_##name(Text file, size_t most_bytes, Picture *picture, Error *error);              \
    bool encode_##name(const Array *array, FILE *out, Error *error);
CODECS(DECLARE_CODEC)
