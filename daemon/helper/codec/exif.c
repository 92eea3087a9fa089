#include "daemon/helper/codec/exif.h"

#include <libexif/exif-data.h>

#include "base/size.h"

int exif_orientation(StringView data) {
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
