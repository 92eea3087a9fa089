// Reads and writes JPEG with libjpeg-turbo.
#include <string.h>
#include <turbojpeg.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/helper/codec/exif.h"
#include "daemon/helper/codec/image.h"

enum { QUALITY = 95 };

static void destroy_codec(tjhandle *codec) {
    if (*codec)
        tjDestroy(*codec);
}

static void free_file(unsigned char **file) {
    tjFree(*file);
}

// Converts CMYK pixels to RGB in place. Adobe's programs store CMYK inverted, so each RGB value is
// the stored C, M or Y times the stored K.
static void cmyk_to_rgb(DecodedImage *image) {
    uint8_t *pixel = (uint8_t *)image->values;
    for (size_t i = 0; i < image->size.height * image->size.width; i++, pixel += 4)
        for (int channel = 0; channel < 3; channel++)
            pixel[channel] = (uint8_t)((pixel[channel] * pixel[3] + 127) / 255);
}

// libjpeg reports a truncated or damaged file only as a warning, so warnings count as failures,
// except for two harmless ones. libjpeg reports only the first warning, which could hide a
// truncation, so the file must then also have its end marker.
static bool has_failed(int result, tjhandle codec, StringView file) {
    const char *cause = tjGetErrorStr2(codec);
    StringView end = text_after(file, file.size - MIN(file.size, KIB));
    return result &&
           !(tjGetErrorCode(codec) == TJERR_WARNING && memmem(end.data, end.size, "\xFF\xD9", 2) &&
             (strstr(cause, "extraneous bytes") || strstr(cause, "JFIF revision")));
}

bool decode_jpeg(StringView file, size_t max_bytes, DecodedImage *image, Error *error) {
    CLEANUP(destroy_codec) tjhandle codec = tjInitDecompress();
    const unsigned char *bytes = (const unsigned char *)file.data;
    int width = 0, height = 0, subsampling, space;
    if (!codec ||
        has_failed(
            tjDecompressHeader3(codec, bytes, file.size, &width, &height, &subsampling, &space),
            codec, file) ||
        !width || !height)
        return refuse_file("JPEG", tjGetErrorStr2(codec), error);
    int layout = space == TJCS_GRAY                         ? TJPF_GRAY
                 : space == TJCS_CMYK || space == TJCS_YCCK ? TJPF_CMYK
                                                            : TJPF_RGB;
    *image = (DecodedImage){.dtype = DTYPE_UINT8,
                            .size = {1, (size_t)height, (size_t)width, layout == TJPF_GRAY ? 1 : 3},
                            .stored_channels = (size_t)tjPixelSize[layout],
                            .orientation = exif_orientation(file)};
    if (!image_allocate(image, max_bytes, error))
        return false;
    if (has_failed(tjDecompress2(codec, bytes, file.size, (unsigned char *)image->values, width, 0,
                                 height, layout, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS),
                   codec, file))
        return refuse_file("JPEG", tjGetErrorStr2(codec), error);
    if (layout == TJPF_CMYK)
        cmyk_to_rgb(image);
    return true;
}

bool encode_jpeg(const Array *array, FILE *out, Error *error) {
    CLEANUP(destroy_codec) tjhandle codec = tjInitCompress();
    CLEANUP(free_file) unsigned char *file = NULL;
    unsigned long file_bytes = 0;
    ImageStackShape size = image_size_of(&array->shape);
    bool is_grey = size.channels == 1;
    if (!codec || tjCompress2(codec, array->data, (int)size.width, 0, (int)size.height,
                              is_grey ? TJPF_GRAY : TJPF_RGB, &file, &file_bytes,
                              is_grey ? TJSAMP_GRAY : TJSAMP_444, QUALITY, TJFLAG_ACCURATEDCT))
        return fail_invalid(error, "format", "The JPEG cannot be written: %s.",
                            tjGetErrorStr2(codec));
    fwrite(file, 1, file_bytes, out);
    return true;
}
