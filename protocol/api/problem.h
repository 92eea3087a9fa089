// Converts an Error to an HTTP status and an application/problem+json body (RFC 9457).
#pragma once

#include <jansson.h>

#include "base/error.h"

// The JSON member name of each number that an error can carry, then NULL.
extern const char *const figure_names[FIGURE_COUNT + 1];

const char *problem_code(ErrorCode code);
unsigned problem_status(const Error *error);
bool problem_is_retryable(const Error *error);

// Builds the JSON body of an error response. `job` is the job's id, or NULL. Returns NULL if memory
// is short.
json_t *problem_report(const Error *error, const char *job);
