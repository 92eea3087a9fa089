// kiln-codec FORMAT: decodes or encodes one image file, as protocol/formats/coded.h describes.
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/helper/codec/picture.h"
#include "protocol/ipc/helper.h"

#define CODEC_ROW(name) {#name, decode_##name, encode_##name},

// A grey picture may be decoded as RGBA, and a progressive JPEG keeps its coefficients too.
enum { MAX_EXPANSION = 6 };

static const struct {
    const char *name;
    bool (*decode)(Text file, size_t most_bytes, Picture *picture, Error *error);
    bool (*encode)(const Array *array, FILE *out, Error *error);
} codecs[] = {CODECS(CODEC_ROW)};

static void release_picture(Picture *picture) {
    free(picture->values);
}

static bool obey(const char *name, Text input, FILE *out, Error *error) {
    size_t row = 0;
    while (row < LENGTH(codecs) && strcmp(codecs[row].name, name) != 0)
        row++;
    CodecOrder order;
    if (row == LENGTH(codecs) || input.size < sizeof order)
        return fail(error, ERROR_WORKER_CRASHED, "kiln-codec is not of this daemon's version.");
    memcpy(&order, input.data, sizeof order);
    Text data = text_after(input, sizeof order);
    helper_limit_memory(
        size_add(size_multiply(MAX(order.most_bytes, data.size), MAX_EXPANSION), 256 * MIB));
    order.array.data = (void *)data.data;
    if (order.encode)
        return codecs[row].encode(&order.array, out, error);
    CLEANUP(release_picture) Picture picture = {0};
    return codecs[row].decode(data, order.most_bytes, &picture, error) &&
           picture_write(&picture, out, error);
}

int main(int argc, char **argv) {
    return helper_main(argc == 2 ? argv[1] : NULL, obey);
}
