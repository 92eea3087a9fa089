// kiln-codec FORMAT: decodes or encodes one image file, as protocol/formats/codec.h describes.
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/helper/codec/image.h"
#include "protocol/ipc/helper.h"

#define CODEC_ROW(name) {#name, decode_##name, encode_##name},

// kiln-codec's memory limit, as a multiple of the image's size. A grey image may be decoded as
// RGBA, and a progressive JPEG also keeps its coefficients in memory.
enum { MAX_EXPANSION = 6 };

static const struct {
    const char *name;
    bool (*decode)(StringView file, size_t max_bytes, DecodedImage *image, Error *error);
    bool (*encode)(const Array *array, FILE *out, Error *error);
} codecs[] = {CODECS(CODEC_ROW)};

static bool handle_request(const char *name, StringView input, FILE *out, Error *error) {
    size_t row = 0;
    while (row < LENGTH(codecs) && strcmp(codecs[row].name, name) != 0)
        row++;
    ImageCodecRequest request;
    if (row == LENGTH(codecs) || input.size < sizeof request)
        return fail(error, ERROR_WORKER_CRASHED, "kiln-codec is not of this daemon's version.");
    memcpy(&request, input.data, sizeof request);
    StringView data = text_after(input, sizeof request);
    helper_limit_memory(
        size_add(size_multiply(MAX(request.max_bytes, data.size), MAX_EXPANSION), 256 * MIB));
    if (request.operation == CODEC_ENCODE) {
        Array array = image_header_to_array(&request.image);
        array.data = (void *)data.data;
        return codecs[row].encode(&array, out, error);
    }
    CLEANUP(image_release) DecodedImage image = {0};
    return codecs[row].decode(data, request.max_bytes, &image, error) &&
           image_write(&image, out, error);
}

int main(int argc, char **argv) {
    return helper_main(argc == 2 ? argv[1] : NULL, handle_request);
}
