// Reads and writes PNG with libspng, which leaves 16-bit samples unchanged whatever gamma the file
// declares.
#include <spng.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/helper/codec/exif.h"
#include "daemon/helper/codec/image.h"

#define LAST_CHUNK "IEND\xAE\x42\x60\x82"

static void free_context(spng_ctx **context) {
    spng_ctx_free(*context);
}

static bool is_grey(spng_ctx *context, const struct spng_ihdr *header) {
    struct spng_plte palette;
    if (header->color_type != SPNG_COLOR_TYPE_INDEXED || spng_get_plte(context, &palette))
        return header->color_type == SPNG_COLOR_TYPE_GRAYSCALE ||
               header->color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA;
    for (const struct spng_plte_entry *entry = palette.entries;
         entry < palette.entries + palette.n_entries; entry++)
        if (entry->red != entry->green || entry->green != entry->blue)
            return false;
    return true;
}

static int orientation_of(spng_ctx *context) {
    static const char start[] = {'E', 'x', 'i', 'f', 0, 0};
    struct spng_exif exif;
    AUTO_FREE char *data =
        spng_get_exif(context, &exif) ? NULL : malloc(sizeof start + exif.length);
    if (!data)
        return 1;
    memcpy(mempcpy(data, start, sizeof start), exif.data, exif.length);
    return exif_orientation((StringView){data, sizeof start + exif.length});
}

bool decode_png(StringView file, size_t max_bytes, DecodedImage *image, Error *error) {
    CLEANUP(free_context) spng_ctx *context = spng_ctx_new(0);
    struct spng_ihdr header;
    int failure;
    if ((failure = spng_set_png_buffer(context, file.data, file.size)) ||
        (failure = spng_get_ihdr(context, &header)))
        return refuse_file("PNG", spng_strerror(failure), error);
    bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                     header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA ||
                     !spng_get_trns(context, &(struct spng_trns){0});
    bool is_16_bit = header.bit_depth == 16;
    *image = (DecodedImage){
        .dtype = is_16_bit ? DTYPE_UINT16 : DTYPE_UINT8,
        .size = {1, header.height, header.width, (is_grey(context, &header) ? 1U : 3U) + has_alpha},
        .stored_channels = 4,
        .has_alpha = has_alpha};
    if (!image_allocate(image, max_bytes, error))
        return false;
    size_t bytes = (size_t)header.height * header.width * (is_16_bit ? 8 : 4);
    if ((failure =
             spng_decode_image(context, image->values, bytes,
                               is_16_bit ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8, SPNG_DECODE_TRNS)) ||
        (failure = spng_decode_chunks(context)))
        return refuse_file("PNG", spng_strerror(failure), error);
    if (!memmem(file.data, file.size, LAST_CHUNK,
                // Libspng stops before the end of the IEND chunk, so it can miss a truncation.
                strlen(LAST_CHUNK)))
        return refuse_file("PNG", "it has no end", error);
    image->orientation = orientation_of(context);
    return true;
}

bool encode_png(const Array *array, FILE *out, Error *error) {
    static const uint8_t colour_types[] = {
        SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, SPNG_COLOR_TYPE_TRUECOLOR,
        SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
    CLEANUP(free_context) spng_ctx *context = spng_ctx_new(SPNG_CTX_ENCODER);
    ImageStackShape size = image_size_of(&array->shape);
    struct spng_ihdr header = {(uint32_t)size.width, (uint32_t)size.height,
                               (uint8_t)(8 * dtype_size(array->dtype)),
                               colour_types[size.channels - 1]};
    int failure;
    if ((failure = spng_set_png_file(context, out)) ||
        (failure = spng_set_ihdr(context, &header)) ||
        (failure = spng_encode_image(context, array->data, array_bytes(array), SPNG_FMT_PNG,
                                     SPNG_ENCODE_FINALIZE)))
        return fail_invalid(error, "format", "The PNG cannot be written: %s.",
                            spng_strerror(failure));
    return true;
}
