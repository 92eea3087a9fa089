// A run of bytes that belongs to someone else, and need not end in a NUL.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct {
    const char *data;
    size_t size;
} Text;

// The arguments for "%.*s", cut to a length that suits a message.
#define SHOWN(text) (int)((text).size < 60 ? (text).size : 60), (text).data

// Copies as much of a string as fits into a char array.
#define COPY_STRING(array, string)                                                                 \
    snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, string)

Text text_of(const char *string);
bool text_is(Text text, const char *string);
bool text_is_any_case(Text text, const char *string);
bool text_starts_with(Text text, const char *prefix);
Text text_after(Text text, size_t count);
Text text_trim(Text text);
Text text_without_bom(Text text);

// Returns what stands before the first `separator`, and leaves what follows it in `rest`. Without a
// separator it returns everything, and `rest->data` becomes NULL.
Text text_split(Text *rest, Text separator);

// Finds the likeliest meaning of a mistyped word among the names that it is offered.
typedef struct {
    Text word;
    Text best; // empty until a name is offered
    size_t distance;
} Nearest;

void nearest_offer(Nearest *nearest, Text name);
bool nearest_is_close(const Nearest *nearest);

// Returns the text, for the caller to free; or NULL.
__attribute__((format(printf, 1, 2))) char *text_format(const char *format, ...);

// Closes a stream from open_memstream, and tells whether all that was written is in its buffer.
bool stream_finish(FILE *stream);

bool write_all(int file, Text text);
