// Reads and writes TIFF with libtiff. Grey and RGB samples of 8 bits or more are read unchanged.
// Everything else (palettes, fewer bits, YCbCr, CMYK) goes through libtiff's conversion to 8-bit
// RGBA.
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <tiffio.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/helper/codec/image.h"

// The first error message from libtiff, which reports errors only through a global handler.
static char first_error[200];

static void record_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    if (!*first_error)
        vsnprintf(first_error, sizeof first_error, format, arguments);
}

static TIFF *open_tiff(int descriptor, const char *mode) {
    TIFFSetErrorHandler(record_error);
    TIFFSetWarningHandler(NULL);
    return TIFFFdOpen(descriptor, "the file", mode);
}

static void close_tiff(TIFF **tiff) {
    if (*tiff)
        TIFFClose(*tiff);
}

static bool refuse(Error *error) {
    return refuse_file(
        "TIFF", *first_error ? first_error : "its data is shorter than its header says", error);
}

static unsigned short_field(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool is_grey(TIFF *tiff) {
    uint16_t *red, *green, *blue;
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE ||
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue))
        return short_field(tiff, TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
    size_t bytes = sizeof *red << short_field(tiff, TIFFTAG_BITSPERSAMPLE);
    return !memcmp(red, green, bytes) && !memcmp(red, blue, bytes);
}

static bool has_direct_samples(TIFF *tiff) {
    unsigned photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC),
             bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE);
    return bits > 8 ||
           (bits == 8 && (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB));
}

static bool describe_page(TIFF *tiff, DecodedImage *page, Error *error) {
    unsigned format = short_field(tiff, TIFFTAG_SAMPLEFORMAT),
             bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE);
    unsigned photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC),
             samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    uint16_t extras = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    *page = (DecodedImage){.dtype = DTYPE_UINT8,
                           .size = {1, long_field(tiff, TIFFTAG_IMAGELENGTH),
                                    long_field(tiff, TIFFTAG_IMAGEWIDTH), samples},
                           .stored_channels = samples,
                           // OpenCV writes RGBA without marking the fourth sample as alpha.
                           .has_alpha = (extras && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED) ||
                                        (photometric == PHOTOMETRIC_RGB && samples == 4),

                           .orientation = (int)short_field(tiff, TIFFTAG_ORIENTATION)};
    if (!has_direct_samples(tiff)) {
        page->size.channels = (is_grey(tiff) ? 1U : 3U) + page->has_alpha;
        page->stored_channels = 4;
        return true;
    }
    int kind = format == SAMPLEFORMAT_IEEEFP ? 'f'
               : format == SAMPLEFORMAT_INT  ? 'i'
               : format == SAMPLEFORMAT_UINT ? 'u'
                                             : 0;
    while (page->dtype < DTYPE_COUNT &&
           (dtype_kind(page->dtype) != kind || 8 * dtype_size(page->dtype) != bits))
        page->dtype++;
    return (page->dtype < DTYPE_COUNT &&
            (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB ||
             (photometric == PHOTOMETRIC_MINISWHITE && kind == 'u' && samples == 1))) ||
           fail(
               error, ERROR_INVALID_FIELD,
               "The TIFF file has %u-bit samples of format %u and photometric interpretation %u%s. "
               "Save it as grey with 0 for black, or as RGB, with 8, 16, 32 or 64 bits.",
               bits, format, photometric,
               photometric == PHOTOMETRIC_LOGLUV ? " (LogLuv compression)" : "");
}

// How a TIFF page's samples are divided into tiles. A strip is treated as a tile that is as wide as
// the page.
typedef struct {
    // `sample_bytes` is the size of one pixel in one plane of the TIFF page.
    size_t width, height, planes, sample_bytes;
} TiffTileLayout;

static void copy_tile(const DecodedImage *image, TiffTileLayout tiles, const char *tile, size_t y,
                      size_t x, char *plane) {
    const ImageStackShape *page = &image->size;
    size_t pixel = tiles.sample_bytes * tiles.planes;
    for (size_t row = 0; row < MIN(tiles.height, page->height - y); row++)
        for (size_t column = 0; column < MIN(tiles.width, page->width - x); column++)
            memcpy(plane + ((y + row) * page->width + x + column) * pixel,
                   tile + (row * tiles.width + column) * tiles.sample_bytes, tiles.sample_bytes);
}

static bool read_samples(TIFF *tiff, const DecodedImage *image, char *out, Error *error) {
    const ImageStackShape *page = &image->size;
    bool tiled = TIFFIsTiled(tiff);
    TiffTileLayout tiles = {
        tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : page->width,
        tiled ? long_field(tiff, TIFFTAG_TILELENGTH)
              : MIN(long_field(tiff, TIFFTAG_ROWSPERSTRIP), page->height),
        short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? page->channels : 1};
    tiles.sample_bytes = dtype_size(image->dtype) * page->channels / tiles.planes;
    size_t bytes = size_multiply(size_multiply(tiles.width, tiles.height), tiles.sample_bytes);
    AUTO_FREE char *tile = bytes ? calloc(bytes, 1) : NULL;
    uint32_t index = 0;
    for (size_t plane = 0; plane < tiles.planes; plane++) {
        for (size_t y = 0; y < page->height; y += tiles.height) {
            for (size_t x = 0; x < page->width; x += tiles.width) {
                if (!tile || (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                                 tiff, index++, tile, (tmsize_t)bytes) < 0)
                    return refuse(error);
                copy_tile(image, tiles, tile, y, x, out + plane * tiles.sample_bytes);
            }
        }
    }
    return true;
}

static bool is_premultiplied(TIFF *tiff) {
    uint16_t extras = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    return extras && kinds[extras - 1] == EXTRASAMPLE_ASSOCALPHA;
}

// Brings TIFF samples in line with the other image formats: inverts an image in which 0 is white,
// and divides premultiplied colours by their alpha.
static void normalize_samples(TIFF *tiff, const DecodedImage *page, char *values) {
    size_t size = dtype_size(page->dtype), pixel = size * page->stored_channels;
    char *end = values + page->size.height * page->size.width * pixel;
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE)
        for (char *byte = values; byte < end; byte++)
            *byte = (char)~*byte;
    bool is_float = dtype_kind(page->dtype) == 'f';
    double opaque = is_float ? 1 : ldexp(1, 8 * (int)size) - 1;
    for (char *at = is_premultiplied(tiff) ? values : end; at < end; at += pixel) {
        double alpha = dtype_load(page->dtype, at + pixel - size) / opaque;
        for (char *sample = at; alpha > 0 && sample < at + pixel - size; sample += size) {
            double straight = dtype_load(page->dtype, sample) / alpha;
            dtype_store(page->dtype, is_float ? straight : fmin(rint(straight), opaque), sample);
        }
    }
}

// Reads one TIFF page. libtiff is asked for the page's own orientation, so that it leaves the rows
// as stored; image_write applies the orientation later.
static bool read_page(TIFF *tiff, const DecodedImage *image, size_t number, Error *error) {
    DecodedImage page;
    if (!describe_page(tiff, &page, error))
        return false;
    const ImageStackShape *own = &page.size, *first = &image->size;
    if (page.dtype != image->dtype || page.stored_channels != image->stored_channels ||
        page.orientation != image->orientation || own->height != first->height ||
        own->width != first->width || own->channels != first->channels)
        return fail(error, ERROR_INVALID_FIELD,
                    "Page %zu of the TIFF file differs from the first in size or type.",
                    number + 1);
    char *out = image->values +
                number * own->height * own->width * page.stored_channels * dtype_size(page.dtype);
    if (has_direct_samples(tiff)) {
        bool is_read = read_samples(tiff, image, out, error);
        normalize_samples(tiff, &page, out);
        return is_read;
    }
    return TIFFReadRGBAImageOriented(tiff, (uint32_t)own->width, (uint32_t)own->height,
                                     (uint32_t *)out, page.orientation, true) ||
           refuse(error);
}

// Moves to the next TIFF page that is not a thumbnail.
static bool next_page(TIFF *tiff) {
    while (TIFFReadDirectory(tiff))
        if (!(long_field(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE))
            return true;
    return false;
}

// Refuses a TIFF file that has more images than pages, since only the pages would be read.
// Volumetric files and ImageJ's largest stacks are stored that way.
static bool check_all_are_pages(TIFF *tiff, size_t pages, Error *error) {
    const char *about = "", *count = NULL;
    if (TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &about) &&
        text_starts_with(text_of(about), "ImageJ="))
        count = strstr(about, "\nimages=");
    bool has_more =
        pages == 1 && count &&
        strtoull(strchr(count, '=') + 1, NULL, 10) > short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    return (!has_more && long_field(tiff, TIFFTAG_IMAGEDEPTH) <= 1) ||
           fail(error, ERROR_INVALID_FIELD,
                "The TIFF file holds several images in one page. Save it with a page for each, or "
                "as .npy.");
}

bool decode_tiff(StringView file, size_t max_bytes, DecodedImage *image, Error *error) {
    // Libtiff needs a descriptor that starts with the TIFF file.
    int copy = memfd_create("tiff", MFD_CLOEXEC);
    if (copy < 0 || !write_all(copy, file) || lseek(copy, 0, SEEK_SET) < 0)
        return fail_no_memory(error);
    CLEANUP(close_tiff) TIFF *tiff = open_tiff(copy, "r");
    if (!tiff)
        return refuse(error);
    if (!describe_page(tiff, image, error))
        return false;
    *first_error = '\0';
    while (next_page(tiff))
        image->size.pages++;
    if (*first_error || !TIFFSetDirectory(tiff, 0))
        return refuse(error);
    if (!check_all_are_pages(tiff, image->size.pages, error) ||
        !image_allocate(image, max_bytes, error))
        return false;
    for (size_t page = 0; page < image->size.pages; page++) {
        if (page && !next_page(tiff))
            return refuse(error);
        if (!read_page(tiff, image, page, error))
            return false;
    }
    return true;
}

static bool write_page(TIFF *tiff, Dtype dtype, ImageStackShape size, char *values, size_t bytes) {
    char kind = dtype_kind(dtype);
    return TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)size.width) &&
           TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)size.height) &&
           TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)size.height) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, (int)size.channels) &&
           TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * (int)dtype_size(dtype)) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                        kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                        : kind == 'i' ? SAMPLEFORMAT_INT
                                      : SAMPLEFORMAT_UINT) &&
           TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
                        size.channels > 2 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK) &&
           TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           (size.channels % 2 ||
            TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){EXTRASAMPLE_UNASSALPHA})) &&
           TIFFWriteRawStrip(tiff, 0, values, (tmsize_t)bytes) >= 0 && TIFFWriteDirectory(tiff);
}

// Writes an uncompressed TIFF, or a BigTIFF if the file might be too large for 32-bit offsets.
bool encode_tiff(const Array *array, FILE *out, Error *error) {
    ImageStackShape size = image_size_of(&array->shape);
    size_t bytes = array_bytes(array) / size.pages;
    CLEANUP(close_tiff)
    TIFF *tiff = open_tiff(dup(fileno(out)), (bytes + KIB) * size.pages > UINT32_MAX ? "w8" : "w");
    for (size_t page = 0; page < size.pages; page++)
        if (!tiff ||
            !write_page(tiff, array->dtype, size, (char *)array->data + page * bytes, bytes))
            return fail_invalid(error, "format", "The TIFF cannot be written: %s.", first_error);
    return true;
}
