// The messages between the front and kiln-codec, the helper process that reads and writes image
// files. An image decoder that crashes or runs away there costs only one request.
//
// The helper's argument is the format's name. To decode, its input is an ImageCodecRequest followed
// by the file, and its result is a RawPixelsHeader followed by the pixel values. To encode, its
// input is an ImageCodecRequest followed by the pixel values, and its result is the file.
#pragma once

#include "base/size.h"
#include "protocol/arrays/array.h"

typedef struct {
    size_t pages, height, width, channels;
} ImageStackShape;

// Describes the pixel values that follow it. Every member is a plain integer, so that the front can
// safely read whatever bytes a helper wrote, and then check them.
typedef struct {
    ImageStackShape size;
    uint32_t dtype;     // the pixel values' element type, as a Dtype
    uint32_t has_alpha; // 1 if the last channel is opacity, else 0
} RawPixelsHeader;

typedef enum { CODEC_DECODE, CODEC_ENCODE } ImageCodecOperation;

typedef struct {
    ImageCodecOperation operation;
    size_t max_bytes;      // for decoding an image, the limit in bytes on its pixel values
    RawPixelsHeader image; // for encoding an image, the size and type of the input's pixel values
} ImageCodecRequest;

// Reads a shape of two to four axes as [pages,] height, width [, channels].
static inline ImageStackShape image_size_of(const Shape *shape) {
    const size_t *image = shape->axes + (shape->rank == 4);
    return (ImageStackShape){shape->rank == 4 ? shape->axes[0] : 1, image[0], image[1],
                             shape->rank > 2 ? image[2] : 1};
}

// Returns the array that a valid header describes, without its values. A single page gets no axis
// for pages, and then a single channel gets no axis for channels.
static inline Array image_header_to_array(const RawPixelsHeader *header) {
    ImageStackShape size = header->size;
    Shape shape = size.pages > 1 ? (Shape){4, {size.pages, size.height, size.width, size.channels}}
                                 : (Shape){size.channels > 1 ? 3 : 2,
                                           {size.height, size.width, size.channels}};
    return (Array){.dtype = (Dtype)header->dtype, .shape = shape, .has_alpha = header->has_alpha};
}

// The sizes in bytes of a BMP file's first header, and of the two versions of its second header
// that Kiln writes. The front needs them to reserve memory for the file that kiln-codec will write.
enum { BMP_FILE_HEADER_BYTES = 14, BMP_BASIC_INFO_BYTES = 40, BMP_V4_INFO_BYTES = 108 };

// BMP pads each row of pixels to a multiple of four bytes.
static inline size_t bmp_row_bytes(size_t width, size_t bits_per_pixel) {
    return size_multiply(divide_up(size_multiply(width, bits_per_pixel), 32), 4);
}

// Where the pixels start in a BMP file that Kiln writes. Grey needs a palette, and alpha needs the
// longer header.
static inline size_t bmp_pixel_offset(size_t channels) {
    return BMP_FILE_HEADER_BYTES + (channels == 4 ? BMP_V4_INFO_BYTES : BMP_BASIC_INFO_BYTES) +
           (channels == 1 ? 256 * 4 : 0);
}
