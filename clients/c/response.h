// Receives the body of an HTTP response: as text, or as tensors that are written straight into the
// caller's arrays.
#pragma once

#include "clients/c/arrays.h"

// The body of one HTTP response, as far as it has been received.
typedef struct {
    // The response's body, NUL-terminated; for a safetensors response, only the header.
    char *text;
    size_t size, capacity;
    NamedArrays arrays;
    void *owned[MAX_ARRAYS];  // buffers for job outputs that the caller gave no array for
    ScatterGatherList values; // the buffers that receive the response's tensors, in order
} ReceivedResponseBody;

// Frees the response body and leaves the struct empty. A zeroed struct is valid input.
void response_clear(ReceivedResponseBody *response);

static inline StringView response_text(const ReceivedResponseBody *response) {
    return (StringView){response->text ? response->text : "", response->size};
}

// True if the array points into an HTTP response's memory, which response_clear would free.
bool response_owns(const ReceivedResponseBody *response, const kiln_array *array);

// Both functions append the next bytes of the response body.
bool response_append_text(ReceivedResponseBody *response, StringView part,
                          ClientErrorStorage *report);
bool response_append_tensors(ReceivedResponseBody *response, StringView part,
                             const NamedArrays *destinations, ClientErrorStorage *report);

// Checks that a finished safetensors response held all the values that its header announced.
bool response_check_tensors(ReceivedResponseBody *response, ClientErrorStorage *report);

// Parses the response as JSON. Returns NULL, with an error, unless the body is an object that has
// `member`.
json_t *response_json(const ReceivedResponseBody *response, const char *member,
                      ClientErrorStorage *report);
