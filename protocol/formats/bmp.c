// Windows bitmaps: palettes of 1 to 8 bits, run-length coded too, and 16 to 32 bits with bit
// fields. Rows are padded to four bytes, and stand bottom first unless the height is negative.
#include <string.h>

#include "base/size.h"
#include "protocol/formats/bmp_runs.h"
#include "protocol/formats/format.h"

typedef struct __attribute__((packed)) {
    char magic[2];
    uint32_t file_size, reserved, pixel_offset;
    uint32_t info_size; // counts from itself, and tells the kinds of header apart
    int32_t width, height;
    uint16_t planes, depth;
    uint32_t compression, pixel_bytes, resolution[2], colours, important_colours;
    uint32_t masks[4]; // red, green, blue, alpha
    char colour_space[4];
    uint32_t calibration[12];
} Header;

enum { FILE_HEADER = 14, CORE_INFO = 12, BASIC_INFO = 40, INFO_WITH_ALPHA = 56, V4_INFO = 108 };
enum { MAX_BYTES_FROM_A_BYTE = 1024 }; // runs give 128; only skipping most of a picture gives more
enum {
    UNCOMPRESSED = 0,
    RUNS_OF_8_BITS = 1,
    RUNS_OF_4_BITS = 2,
    BIT_FIELDS = 3,
    ALPHA_BIT_FIELDS = 6
};

typedef struct {
    Header header;
    size_t width, height, channels;
    uint8_t palette[256][3]; // red, green, blue
} Bitmap;

static size_t row_bytes(size_t width, size_t depth) {
    return divide_up(width * depth, 32) * 4;
}

static bool has_runs(const Header *header) {
    return (header->compression == RUNS_OF_8_BITS && header->depth == 8) ||
           (header->compression == RUNS_OF_4_BITS && header->depth == 4);
}

// The zero in the header's size tells it from a table about BMI. curl's -d cuts a file before that.
static bool recognizes(Text file) {
    return text_starts_with(file, "BM") &&
           (file.size <= 6 || memchr(file.data, 0, MIN(file.size, FILE_HEADER + 4)));
}

static bool refuse_cut(Text file, size_t needed, Error *error) {
    return fail(error, ERROR_MALFORMED_BODY,
                "The BMP file is cut: it has %zu bytes, and needs at least %zu. " CUT_FILE_ADVICE,
                file.size, needed);
}

// OS/2's header has 16-bit sizes, and ends after the depth.
static void widen_core_header(Header *header) {
    uint16_t fields[4];
    memcpy(fields, (char *)header + offsetof(Header, width), sizeof fields);
    *header = (Header){.pixel_offset = header->pixel_offset,
                       .info_size = CORE_INFO,
                       .width = fields[0],
                       .height = fields[1],
                       .depth = fields[3]};
}

static bool read_header(Text file, Header *header, Error *error) {
    memcpy(header, file.data, MIN(file.size, sizeof *header));
    size_t end = FILE_HEADER + (size_t)MAX(header->info_size, CORE_INFO);
    if (file.size < end)
        return refuse_cut(file, end, error);
    if (header->info_size == CORE_INFO)
        widen_core_header(header);
    else if (header->info_size < BASIC_INFO)
        return fail(error, ERROR_MALFORMED_BODY, "The BMP header has the unknown size %u.",
                    header->info_size);
    bool has_masks = header->depth > 8 &&
                     (header->compression == BIT_FIELDS || header->compression == ALPHA_BIT_FIELDS);
    if (header->compression != UNCOMPRESSED && !has_masks && !has_runs(header))
        return fail(error, ERROR_INVALID_FIELD,
                    "The BMP file is compressed (method %u). Save it without compression.",
                    header->compression);
    unsigned depth = header->depth;
    if (header->width <= 0 || !header->height || !depth || depth > 32 ||
        (depth != 24 && depth != floor_power_of_two(depth)) || header->pixel_offset < end)
        return fail(error, ERROR_MALFORMED_BODY,
                    "The BMP header makes no sense: %d by %d pixels of %u bits, from byte %u.",
                    header->width, header->height, depth, header->pixel_offset);
    if (!has_masks)
        memcpy((char *)header + offsetof(Header, masks),
               depth == 16 ? (uint32_t[4]){0x7C00, 0x3E0, 0x1F}
                           : (uint32_t[4]){0xFF0000, 0xFF00, 0xFF},
               sizeof header->masks);
    else if (header->compression == BIT_FIELDS && header->info_size < INFO_WITH_ALPHA)
        header->masks[3] = 0;
    return true;
}

// The palette lies between the header and the pixels, which the file is known to reach.
static void read_palette(Text file, Bitmap *bitmap) {
    Header *header = &bitmap->header;
    size_t start = FILE_HEADER + header->info_size, entry = header->info_size == CORE_INFO ? 3 : 4;
    size_t most = MIN((size_t)1 << header->depth, (header->pixel_offset - start) / entry);
    header->colours = (uint32_t)(header->colours ? MIN(header->colours, most) : most);
    bitmap->channels = 1;
    for (size_t i = 0; i < header->colours; i++) {
        const uint8_t *bgr = (const uint8_t *)file.data + start + i * entry;
        memcpy(bitmap->palette[i], (uint8_t[]){bgr[2], bgr[1], bgr[0]}, 3);
        if (bgr[0] != bgr[1] || bgr[1] != bgr[2])
            bitmap->channels = 3;
    }
}

static bool read_indexed_row(const Bitmap *bitmap, const uint8_t *row, uint8_t *out, Error *error) {
    size_t depth = bitmap->header.depth;
    for (size_t bit = 0; bit < bitmap->width * depth; bit += depth) {
        unsigned index = row[bit / 8] >> (8 - depth - bit % 8) & ((1U << depth) - 1);
        if (index >= bitmap->header.colours)
            return fail(error, ERROR_MALFORMED_BODY,
                        "The BMP file uses colour %u of a palette of %u.", index,
                        bitmap->header.colours);
        for (size_t channel = 0; channel < bitmap->channels; channel++)
            *out++ = bitmap->palette[index][channel];
    }
    return true;
}

static uint8_t read_field(uint32_t pixel, uint32_t mask) {
    if (!mask)
        return 0;
    uint64_t value = (pixel & mask) >> __builtin_ctz(mask), top = mask >> __builtin_ctz(mask);
    return (uint8_t)(top == 255 ? value : (value * 255 + top / 2) / top);
}

static void read_direct_row(const Bitmap *bitmap, const uint8_t *row, uint8_t *out) {
    size_t size = bitmap->header.depth / 8;
    for (size_t x = 0; x < bitmap->width; x++) {
        uint32_t pixel = 0;
        for (size_t byte = 0; byte < size; byte++)
            pixel |= (uint32_t)*row++ << 8 * byte;
        for (size_t channel = 0; channel < bitmap->channels; channel++)
            *out++ = read_field(pixel, bitmap->header.masks[channel]);
    }
}

static bool read_rows(const Bitmap *bitmap, const uint8_t *rows, uint8_t *out, Error *error) {
    const Header *header = &bitmap->header;
    for (size_t y = 0; y < bitmap->height; y++, out += bitmap->width * bitmap->channels) {
        const uint8_t *row = rows + row_bytes(bitmap->width, header->depth) *
                                        (header->height < 0 ? y : bitmap->height - 1 - y);
        if (header->depth > 8)
            read_direct_row(bitmap, row, out);
        else if (!read_indexed_row(bitmap, row, out, error))
            return false;
    }
    return true;
}

static bool decode(Text file, Lease *lease, Array *array, Error *error) {
    Bitmap bitmap = {0};
    const Header *header = &bitmap.header;
    if (!read_header(file, &bitmap.header, error))
        return false;
    bitmap.width = (size_t)header->width;
    bitmap.height = (size_t)llabs(header->height);
    bitmap.channels = header->masks[3] ? 4 : 3;
    size_t stride = row_bytes(bitmap.width, header->depth);
    size_t plain_bytes = size_multiply(stride, bitmap.height);
    size_t end = size_add(header->pixel_offset,
                          has_runs(header) ? plain_bytes / MAX_BYTES_FROM_A_BYTE : plain_bytes);
    if (file.size < end)
        return refuse_cut(file, end, error);
    if (header->depth <= 8)
        read_palette(file, &bitmap);

    *array = (Array){
        .dtype = DTYPE_UINT8,
        .shape = {bitmap.channels > 1 ? 3 : 2, {bitmap.height, bitmap.width, bitmap.channels}},
        .has_alpha = bitmap.channels == 4};
    if (!array_allocate(array, lease, error))
        return false;
    Text pixels = {file.data + header->pixel_offset, file.size - header->pixel_offset};
    if (!has_runs(header))
        return read_rows(&bitmap, (const uint8_t *)pixels.data, array->data, error);
    uint8_t *plain = lease_take(lease, plain_bytes, error);
    bool is_read = plain &&
                   bmp_expand_runs(pixels, header->depth, stride, bitmap.height, plain, error) &&
                   read_rows(&bitmap, plain, array->data, error);
    lease_return(lease, plain);
    return is_read;
}

static size_t channels_of(const Array *array) {
    return array->shape.rank == 3 ? array->shape.axes[2] : 1;
}

static size_t pixel_offset(size_t channels) {
    return FILE_HEADER + (channels == 4 ? V4_INFO : BASIC_INFO) + (channels == 1 ? 256 * 4 : 0);
}

static bool measure(const Contents *contents, size_t *bytes, Error *error) {
    const Array *array = &contents->outputs->array;
    const Shape *shape = &array->shape;
    size_t channels = channels_of(array);
    if (shape->rank < 2 || shape->rank > 3 || channels == 2 || channels > 4 || !shape_count(shape))
        return fail(error, ERROR_INVALID_FIELD,
                    "BMP holds one image of 1, 3 or 4 channels, not shape %s. Ask for format=npy.",
                    shape_text(shape).text);
    if (array->dtype != DTYPE_UINT8)
        return fail(error, ERROR_INVALID_FIELD,
                    "BMP holds uint8, and the output is %s. Ask for format=npy, or for a filter's "
                    "dtype=uint8 to round and clamp it.",
                    dtype_names[array->dtype]);
    *bytes = size_add(pixel_offset(channels),
                      size_multiply(row_bytes(shape->axes[1], 8 * channels), shape->axes[0]));
    return *bytes <= INT32_MAX ||
           fail(error, ERROR_INVALID_FIELD, "BMP holds at most 2 GiB. Ask for format=npy.");
}

static void write_row(uint8_t *out, const uint8_t *row, size_t size, size_t channels) {
    memcpy(out, row, size);
    memset(out + size, 0, round_up(size, 4) - size);
    for (size_t at = 0; channels > 1 && at < size; at += channels) {
        out[at] = row[at + 2];
        out[at + 2] = row[at];
    }
}

static bool encode(const Contents *contents, char *room, Encoded *encoded, Error *error) {
    (void)error;
    const Array *array = &contents->outputs->array;
    size_t height = array->shape.axes[0], width = array->shape.axes[1],
           channels = channels_of(array);
    size_t start = pixel_offset(channels), stride = row_bytes(width, 8 * channels);
    Header header = {.magic = {'B', 'M'},
                     .file_size = (uint32_t)(start + stride * height),
                     .pixel_offset = (uint32_t)start,
                     .info_size = channels == 4 ? V4_INFO : BASIC_INFO,
                     .width = (int32_t)width,
                     .height = (int32_t)height,
                     .planes = 1,
                     .depth = (uint16_t)(8 * channels),
                     .compression = channels == 4 ? BIT_FIELDS : UNCOMPRESSED,
                     .pixel_bytes = (uint32_t)(stride * height),
                     .colours = channels == 1 ? 256 : 0,
                     .masks = {0xFF0000, 0xFF00, 0xFF, 0xFF000000},
                     .colour_space = {'B', 'G', 'R', 's'}};
    char *out = mempcpy(room, &header, FILE_HEADER + header.info_size);
    for (uint32_t grey = 0; grey < header.colours; grey++)
        out = mempcpy(out, &(uint32_t){grey * 0x010101}, 4);
    for (size_t y = 0; y < height; y++)
        write_row((uint8_t *)out + stride * (height - 1 - y),
                  (const uint8_t *)array->data + y * width * channels, width * channels, channels);
    *encoded = (Encoded){.written = {room, header.file_size}};
    return true;
}

const Format bmp_format = {
    .name = "bmp",
    .media_type = "image/bmp",
    .is_image = true,
    .recognizes = recognizes,
    .decode = decode,
    .measure = measure,
    .encode = encode,
};
