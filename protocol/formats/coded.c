#include "protocol/formats/coded.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "protocol/formats/format.h"
#include "protocol/ipc/helper.h"

enum { CODEC_SECONDS = 120, LARGEST_JPEG_SIDE = 65500, LARGEST_SIDE = INT32_MAX };

static int run_codec(const char *name, CodecOrder order, Text data, size_t *size, Error *error) {
    return helper_run("kiln-codec", name, (Text){(const char *)&order, sizeof order}, data,
                      CODEC_SECONDS, size, error);
}

static bool decode_as(const char *name, Text file, Lease *lease, Array *array, Error *error) {
    size_t size;
    AUTO_CLOSE int result =
        run_codec(name, (CodecOrder){.most_bytes = lease_room(lease)}, file, &size, error);
    return result >= 0 && helper_read(result, 0, sizeof *array, array, error) &&
           array_allocate(array, lease, error) &&
           helper_read(result, sizeof *array, array_bytes(array), array->data, error);
}

// Room for the worst that any of the three makes of the values: JPEG pads them to 16 by 16 blocks,
// and may need twice their bytes.
static size_t longest_file(const Array *array) {
    Extents extents = extents_of(&array->shape);
    size_t pixels = size_multiply(round_up(extents.height, 16), round_up(extents.width, 16));
    size_t page = size_add(
        size_multiply(pixels, extents.channels * MAX(dtype_size(array->dtype) + 1, 2)), 4 * KIB);
    return size_multiply(page, extents.pages);
}

static bool encode_as(const char *name, const Contents *contents, char *room, Encoded *encoded,
                      Error *error) {
    const Array *array = &contents->outputs->array;
    size_t size;
    AUTO_CLOSE int result = run_codec(name, (CodecOrder){.encode = true, .array = *array},
                                      (Text){array->data, array_bytes(array)}, &size, error);
    if (result < 0)
        return false;
    if (size > longest_file(array))
        return fail(error, ERROR_WORKER_CRASHED, "The %s file came out larger than one can be.",
                    name);
    *encoded = (Encoded){.written = {room, size}};
    return helper_read(result, 0, size, room, error);
}

// `holds` says what the format can, for when `fits` is false.
static bool measure_if(bool (*fits)(Dtype, Extents), const char *holds, const Contents *contents,
                       size_t *bytes, Error *error) {
    const Array *array = &contents->outputs->array;
    const Shape *shape = &array->shape;
    Extents extents = extents_of(shape);
    if (shape->rank < 2 || shape->rank > 4 || !shape_count(shape) || extents.channels > 4 ||
        MAX(extents.height, extents.width) > LARGEST_SIDE || !fits(array->dtype, extents))
        return fail(error, ERROR_INVALID_FIELD,
                    "%s, and the output is %s of shape %s. Ask for format=npy%s.", holds,
                    dtype_names[array->dtype], shape_text(shape).text,
                    shape->rank > 1 && !fits(array->dtype, extents) && fits(DTYPE_UINT8, extents)
                        ? ", or for another `dtype`"
                        : "");
    *bytes = longest_file(array);
    return true;
}

static bool is_png(Text file) {
    return text_starts_with(file, "\x89PNG");
}

static bool fits_png(Dtype dtype, Extents extents) {
    return extents.pages == 1 && (dtype == DTYPE_UINT8 || dtype == DTYPE_UINT16);
}

static bool is_jpeg(Text file) {
    return text_starts_with(file, "\xFF\xD8\xFF");
}

static bool fits_jpeg(Dtype dtype, Extents extents) {
    return extents.pages == 1 && dtype == DTYPE_UINT8 && extents.channels % 2 == 1 &&
           MAX(extents.height, extents.width) <= LARGEST_JPEG_SIDE;
}

static bool is_tiff(Text file) {
    static const char starts[][4] = {
        {'I', 'I', 42, 0}, {'M', 'M', 0, 42}, {'I', 'I', 43, 0}, {'M', 'M', 0, 43}};
    for (size_t i = 0; i < LENGTH(starts) && file.size >= sizeof *starts; i++)
        if (!memcmp(file.data, starts[i], sizeof *starts))
            return true;
    return false;
}

static bool fits_tiff(Dtype dtype, Extents extents) {
    (void)extents;
    return dtype != DTYPE_BOOL && dtype != DTYPE_BFLOAT16;
}

#define CODED_FORMAT(id, holds)                                                                    \
    static bool decode_##id(Text file, Lease *lease, Array *array, Error *error) {                 \
        return decode_as(#id, file, lease, array, error);                                          \
    }                                                                                              \
    static bool measure_##id(const Contents *contents, size_t *bytes, Error *error) {              \
        return measure_if(fits_##id, holds, contents, bytes, error);                               \
    }                                                                                              \
    static bool encode_##id(const Contents *contents, char *room, Encoded *encoded,                \
                            Error *error) {                                                        \
        return encode_as(#id, contents, room, encoded, error);                                     \
    }                                                                                              \
    const Format id##_format = {.name = #id,                                                       \
                                .media_type = "image/" #id,                                        \
                                .is_image = true,                                                  \
                                .uses_helper = true,                                               \
                                .recognizes = is_##id,                                             \
                                .decode = decode_##id,                                             \
                                .measure = measure_##id,                                           \
                                .encode = encode_##id}

CODED_FORMAT(png, "PNG holds one image of uint8 or uint16");
CODED_FORMAT(jpeg, "JPEG holds one image of uint8, grey or RGB, up to 65500 a side");
CODED_FORMAT(tiff, "TIFF holds images of up to 4 channels");
