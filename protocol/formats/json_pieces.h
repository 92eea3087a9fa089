// Reads a large nested list on several threads.
#pragma once

#include "protocol/arrays/array.h"
#include "protocol/json/scanner.h"

enum { MAX_PIECES = 256 };

// The text cut at commas. One stands before every value but the first, so counting them tells where
// each piece's values belong.
typedef struct {
    Scanner whole;
    size_t count;
    const char *starts[MAX_PIECES + 1];
    size_t commas_before[MAX_PIECES + 1];
} Pieces;

// Returns the most values that the text can hold.
size_t json_pieces_cut(Scanner text, Pieces *pieces);

// Fills in the shape and the values of an array that has its type and room. False, and without a
// reason, unless the list is faultless and has no empty axis.
bool json_pieces_read(const Pieces *pieces, Array *array);
