// The image codecs of kiln-codec, a file for each format. The process handles one image and exits.
//
// A decoder fills in a DecodedImage with the pixels in the file's own orientation, and image_write
// then sends them upright to the front. A decoder compares the size that the file claims with
// `max_bytes` before it allocates memory for pixels.
#pragma once

#include "base/text.h"
#include "protocol/formats/codec.h"

typedef struct {
    Dtype dtype;
    ImageStackShape size; // the image's size as stored in the file, before `orientation` is applied
    // The channels per pixel in `values`: size.channels, or 4 if a decoding library gave RGBA.
    size_t stored_channels;
    bool has_alpha;
    int orientation; // the EXIF or TIFF orientation from 1 to 8, or 0 if the file has none
    char *values;    // the pixel values, which the image owns until image_release
} DecodedImage;

// The size of the pixel values that the front will receive.
size_t image_bytes(const DecodedImage *image);

// Allocates zeroed `values`, or fails with `too_large` if image_bytes is over `max_bytes`.
bool image_allocate(DecodedImage *image, size_t max_bytes, Error *error);
void image_release(DecodedImage *image);

// Writes a RawPixelsHeader and then the pixels, upright and with size.channels channels. If
// `values` is NULL, only the header is written.
bool image_write(const DecodedImage *image, FILE *out, Error *error);

// Sets a `malformed_body` error that quotes a library's reason, and returns false.
bool refuse_file(const char *format, const char *cause, Error *error);

// The formats that kiln-codec handles. Each has a decode_NAME and an encode_NAME.
#define CODECS(X) X(bmp) X(png) X(jpeg) X(tiff)
#define DECLARE_CODEC(name)                                                                        \
    bool decode_##name(StringView file, size_t max_bytes, DecodedImage *image, Error *error);      \
    bool encode_##name(const Array *array, FILE *out, Error *error);
CODECS(DECLARE_CODEC)
