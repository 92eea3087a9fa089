// Medians of small whole numbers, from a histogram that slides with the window.
#pragma once

#include "kernels/filter/cpu/tiles.h"

typedef struct {
    TileSize size;       // of `medians`
    int64_t rows, pitch; // of `keys`, which hold every window whole
    uint32_t *keys, *medians;
    void *room; // of histogram_bytes
} Keys;

size_t histogram_bytes(const Pass *pass, Keys keys);

// For keys below 256. Its cost does not grow with the window.
void medians_of_bytes(const Pass *pass, Keys keys);

// For keys that all differ, counted from 0. Those from `numbers` on stand for NaN, and a window
// that holds one gets the last.
void medians_of_ranks(const Pass *pass, Keys keys, uint32_t numbers);
