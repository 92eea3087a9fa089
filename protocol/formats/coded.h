// What the front and kiln-codec say to each other. PNG, JPEG and TIFF are decoded by large
// libraries, so that happens in a helper, where a crash costs one request.
//
// The helper's argument is the format's name. Its input is a CodecOrder and then the file or the
// values. It gives an Array and then its values, or the file.
#pragma once

#include "protocol/arrays/array.h"

typedef struct {
    bool encode;
    size_t most_bytes; // that the decoded values may take
    Array array;       // to encode; its `data` means nothing to the helper
} CodecOrder;

typedef struct {
    size_t pages, height, width, channels;
} Extents;

// For an array of two to four axes.
static inline Extents extents_of(const Shape *shape) {
    const size_t *image = shape->axes + (shape->rank == 4);
    return (Extents){shape->rank == 4 ? shape->axes[0] : 1, image[0], image[1],
                     shape->rank > 2 ? image[2] : 1};
}
