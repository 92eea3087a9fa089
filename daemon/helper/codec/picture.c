#include "daemon/helper/codec/picture.h"

#include <libexif/exif-data.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"

static size_t bytes_with(const Picture *picture, size_t channels) {
    const Extents *extents = &picture->extents;
    return size_multiply(size_multiply(extents->pages, extents->height),
                         size_multiply(extents->width, channels * dtype_size(picture->dtype)));
}

bool picture_allocate(Picture *picture, size_t most_bytes, Error *error) {
    size_t bytes = bytes_with(picture, picture->extents.channels);
    if (bytes > most_bytes)
        return fail_too_large(error, most_bytes,
                              "The file's header tells of %zu by %zu pixels and %zu bytes in all. "
                              "The daemon has %zu to give (--max-memory).",
                              picture->extents.width, picture->extents.height, bytes, most_bytes);
    size_t stored = bytes_with(picture, picture->stored_channels);
    if (!stored)
        return fail(error, ERROR_MALFORMED_BODY,
                    "The file's header tells of a picture with no pixels.");
    picture->values = calloc(stored, 1);
    return picture->values || fail_no_memory(error);
}

// Orientations from 5 up swap the axes. The rest of each is a mirroring of the stored picture.
static const char *pixel_at(const Picture *picture, size_t page, size_t y, size_t x) {
    const Extents *stored = &picture->extents;
    int turn = picture->orientation;
    size_t row = turn >= 5 ? x : y, column = turn >= 5 ? y : x;
    if (turn == 3 || turn == 4 || turn == 6 || turn == 7)
        row = stored->height - 1 - row;
    if (turn == 2 || turn == 3 || turn == 7 || turn == 8)
        column = stored->width - 1 - column;
    return picture->values + ((page * stored->height + row) * stored->width + column) *
                                 picture->stored_channels * dtype_size(picture->dtype);
}

static void write_row(const Picture *picture, size_t page, size_t y, size_t width, char *row,
                      FILE *out) {
    size_t size = dtype_size(picture->dtype), channels = picture->extents.channels;
    bool is_as_stored = picture->orientation <= 1 && channels == picture->stored_channels;
    for (size_t x = 0; x < width && !is_as_stored; x++) {
        const char *pixel = pixel_at(picture, page, y, x);
        memcpy(row + x * channels * size, pixel, channels * size);
        if (channels == 2) // grey, and the last channel
            memcpy(row + (2 * x + 1) * size, pixel + (picture->stored_channels - 1) * size, size);
    }
    fwrite(is_as_stored ? pixel_at(picture, page, y, 0) : row, channels * size, width, out);
}

bool picture_write(const Picture *picture, FILE *out, Error *error) {
    Extents extents = picture->extents;
    size_t height = picture->orientation >= 5 ? extents.width : extents.height,
           width = picture->orientation >= 5 ? extents.height : extents.width;
    Array array = {picture->dtype,
                   {extents.channels > 1 ? 3 : 2, {height, width, extents.channels}},
                   .has_alpha = picture->has_alpha};
    if (extents.pages > 1)
        array.shape = (Shape){4, {extents.pages, height, width, extents.channels}};
    AUTO_FREE char *row = calloc(width, extents.channels * dtype_size(picture->dtype));
    if (!row)
        return fail_no_memory(error);
    fwrite(&array, sizeof array, 1, out);
    for (size_t page = 0; page < extents.pages; page++)
        for (size_t y = 0; y < height; y++)
            write_row(picture, page, y, width, row, out);
    return true;
}

int exif_orientation(Text data) {
    ExifData *exif = exif_data_new_from_data((const unsigned char *)data.data,
                                             (unsigned)MIN(data.size, UINT32_MAX));
    const ExifEntry *entry =
        exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                          : 1;
    exif_data_unref(exif);
    return orientation <= 8 ? orientation : 1;
}

bool refuse_file(const char *format, const char *cause, Error *error) {
    return fail(error, ERROR_MALFORMED_BODY,
                "The %s file cannot be read: %.200s. If it is cut and curl sent it, use "
                "--data-binary, not -d.",
                format, cause);
}
