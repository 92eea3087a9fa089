#pragma once

#include "base/error.h"
#include "base/text.h"

// Turns a BMP file's run-length coded pixels of 4 or 8 bits into plain `rows`, `stride` bytes
// apart. Pixels that the file skips get colour 0.
bool bmp_expand_runs(Text coded, size_t depth, size_t stride, size_t height, uint8_t *rows,
                     Error *error);
