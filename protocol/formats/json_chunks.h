// The fast path for a large JSON array, which parses chunks of its text on several threads.
#pragma once

#include "protocol/arrays/array.h"
#include "protocol/json/scanner.h"

enum { MAX_JSON_CHUNKS = 256 };

// A JSON array's text, split at commas into chunks. Exactly one comma precedes every value but the
// first, so the count of commas before a chunk gives the index of the chunk's first value.
typedef struct {
    JsonScanner whole;
    size_t count;
    const char *starts[MAX_JSON_CHUNKS + 1];
    size_t commas_before[MAX_JSON_CHUNKS + 1];
} JsonChunks;

// Splits the text of a JSON array into chunks, and returns an upper bound on its count of values.
size_t json_chunks_split(JsonScanner text, JsonChunks *chunks);

// Fills in the shape and values of an array whose `dtype` and `data` are already set. Returns
// false, with no reason, if the text has any error or an empty axis. The caller then uses the
// sequential parser in json_read.c.
bool json_chunks_read(const JsonChunks *chunks, Array *array);
