#include "daemon/helper/codec/image.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"

static size_t bytes_with_channels(const DecodedImage *image, size_t channels) {
    const ImageStackShape *size = &image->size;
    return size_multiply(size_multiply(size->pages, size->height),
                         size_multiply(size->width, channels * dtype_size(image->dtype)));
}

size_t image_bytes(const DecodedImage *image) {
    return bytes_with_channels(image, image->size.channels);
}

bool image_allocate(DecodedImage *image, size_t max_bytes, Error *error) {
    size_t bytes = image_bytes(image);
    if (bytes > max_bytes)
        return fail_too_large(error, max_bytes,
                              "The file's header tells of %zu by %zu pixels and %zu bytes in all. "
                              "The daemon has %zu to give (--max-memory).",
                              image->size.width, image->size.height, bytes, max_bytes);
    size_t stored = bytes_with_channels(image, image->stored_channels);
    if (!stored)
        return fail(error, ERROR_MALFORMED_BODY,
                    "The file's header tells of a picture with no pixels.");
    image->values = calloc(stored, 1);
    return image->values || fail_no_memory(error);
}

void image_release(DecodedImage *image) {
    free(take_pointer(&image->values));
}

// Returns the stored pixel that appears at (y, x) in the upright image. EXIF orientations 5 to 8
// transpose the image, and all but 1 and 5 also flip one axis or both.
static const char *pixel_at(const DecodedImage *image, size_t page, size_t y, size_t x) {
    const ImageStackShape *stored = &image->size;
    int orientation = image->orientation;
    size_t row = orientation >= 5 ? x : y, column = orientation >= 5 ? y : x;
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
        row = stored->height - 1 - row;
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
        column = stored->width - 1 - column;
    return image->values + ((page * stored->height + row) * stored->width + column) *
                               image->stored_channels * dtype_size(image->dtype);
}

static void write_row(const DecodedImage *image, size_t page, size_t y, size_t width, char *row,
                      FILE *out) {
    size_t size = dtype_size(image->dtype), channels = image->size.channels;
    bool needs_no_copy = image->orientation <= 1 && channels == image->stored_channels;
    for (size_t x = 0; x < width && !needs_no_copy; x++) {
        const char *pixel = pixel_at(image, page, y, x);
        memcpy(row + x * channels * size, pixel, channels * size);
        if (channels == 2) // in a grey image with alpha, the alpha is the last stored channel
            memcpy(row + (2 * x + 1) * size, pixel + (image->stored_channels - 1) * size, size);
    }
    fwrite(needs_no_copy ? pixel_at(image, page, y, 0) : row, channels * size, width, out);
}

bool image_write(const DecodedImage *image, FILE *out, Error *error) {
    ImageStackShape size = image->size;
    if (image->orientation >= 5) {
        size.height = image->size.width;
        size.width = image->size.height;
    }
    fwrite(&(RawPixelsHeader){size, image->dtype, image->has_alpha}, sizeof(RawPixelsHeader), 1,
           out);
    if (!image->values)
        return true;
    AUTO_FREE char *row = calloc(size.width, size.channels * dtype_size(image->dtype));
    if (!row)
        return fail_no_memory(error);
    for (size_t page = 0; page < size.pages; page++)
        for (size_t y = 0; y < size.height; y++)
            write_row(image, page, y, size.width, row, out);
    return true;
}

bool refuse_file(const char *format, const char *cause, Error *error) {
    return fail(error, ERROR_MALFORMED_BODY,
                "The %s file cannot be read: %.200s. If it is cut and curl sent it, use "
                "--data-binary, not -d.",
                format, cause);
}
