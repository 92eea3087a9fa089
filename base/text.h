// Text is a string view: it points to bytes that it does not own, which need not end in a NUL.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct {
    const char *data;
    size_t size;
} StringView;

// Expands to the two arguments that "%.*s" takes, with the text truncated to suit an error message.
#define SHOWN(text) (int)((text).size < 60 ? (text).size : 60), (text).data

// Copies as much of a string as fits into a char array.
#define COPY_STRING(array, string)                                                                 \
    snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, string)

StringView text_of(const char *string);
bool text_is(StringView text, const char *string);
bool text_is_any_case(StringView text, const char *string);
bool text_starts_with(StringView text, const char *prefix);
StringView text_after(StringView text, size_t count);
StringView text_trim(StringView text);
StringView text_without_bom(StringView text);

// Returns the text before the first `separator`, and leaves the text after the separator in `rest`.
// If there is no separator, returns all of `rest` and sets `rest->data` to NULL.
StringView text_split(StringView *rest, StringView separator);

// A search for a "Did you mean" suggestion. Call nearest_offer with each valid name, and `best`
// becomes the name closest to the mistyped `word`.
typedef struct {
    StringView word;
    StringView best; // the closest valid name so far; empty until a name is offered
    size_t distance;
} DidYouMeanSearch;

void nearest_offer(DidYouMeanSearch *nearest, StringView name);
bool nearest_is_close(const DidYouMeanSearch *nearest);

// Formats a string as printf does. The caller frees the result, which is NULL if memory is short.
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

// Closes a stream from open_memstream, and returns whether every write reached the stream's buffer.
bool stream_finish(FILE *stream);

bool write_all(int file, StringView text);
