#pragma once

#include "base/text.h"

// Returns the EXIF orientation of a JPEG file, or of raw EXIF data that starts with "Exif". The
// result is 1 (upright) if the data has no orientation.
int exif_orientation(StringView data);
