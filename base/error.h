// The one way to report a failure: the function fills in its caller's Error and returns false (or
// NULL). An Error holds no pointers, so a worker sends it to the front as it is.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    ERROR_NONE,
    ERROR_MALFORMED_BODY,
    ERROR_UNKNOWN_FIELD,
    ERROR_MISSING_FIELD,
    ERROR_INVALID_FIELD,
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_METHOD_NOT_ALLOWED,
    ERROR_NOT_FINISHED,
    ERROR_CANCELLED,
    ERROR_TOO_LARGE,
    ERROR_UNSUPPORTED_ENCODING,
    ERROR_SHAPE_MISMATCH,
    ERROR_FORMULA,
    ERROR_SAMPLE,
    ERROR_CUDA,
    ERROR_WORKER_CRASHED,
    ERROR_WORKER_HUNG,
    ERROR_OVERLOADED,
    ERROR_SHUTTING_DOWN,
    ERROR_BACKEND_UNAVAILABLE,
    ERROR_TIMEOUT,
    ERROR_OUT_OF_MEMORY,
    ERROR_CODE_COUNT
} ErrorCode;

// Numbers that a report may carry beside its text.
typedef enum {
    FIGURE_POSITION,
    FIGURE_LINE,
    FIGURE_COLUMN,
    FIGURE_SAMPLE,
    FIGURE_LIMIT,
    FIGURE_BYTES_NEEDED,
    FIGURE_BYTES_FREE,
    FIGURE_COUNT
} Figure;

typedef struct {
    int code; // 0 when CUDA had no part in the error
    int device;
    bool sticky;       // the context is lost, and the worker must be replaced
    bool kernel_fault; // the running kernel caused it, so running it again would not help
    char name[48];
    char message[128];
    char library[8];
    char call[40];
    char phase[12];
    char kernel[32];
} CudaReport;

typedef struct {
    ErrorCode code;
    char detail[512];
    char field[64];
    char signal[16];
    unsigned figures_set; // a bit for each Figure
    uint64_t figures[FIGURE_COUNT];
    CudaReport cuda;
} Error;

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

// Each of these replaces all that the error held.
PRINTF_LIKE(3) void error_set(Error *error, ErrorCode code, const char *format, ...);
void error_set_list(Error *error, ErrorCode code, const char *format, va_list arguments);
PRINTF_LIKE(3) void error_set_invalid(Error *error, const char *field, const char *format, ...);
PRINTF_LIKE(3) void error_set_too_large(Error *error, uint64_t limit, const char *format, ...);

// The same as expressions that are false, for `return fail(...)`.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_invalid(...) (error_set_invalid(__VA_ARGS__), false)
#define fail_too_large(...) (error_set_too_large(__VA_ARGS__), false)
#define fail_no_memory(error) fail(error, ERROR_OVERLOADED, "The server is out of memory just now.")

// These add to an error that is already set, and are false too.
static inline bool error_add(Error *error, Figure figure, uint64_t value) {
    error->figures_set |= 1U << figure;
    error->figures[figure] = value;
    return false;
}

void error_set_field(Error *error, const char *field);

static inline bool error_blame(Error *error, const char *field) {
    error_set_field(error, field);
    return false;
}

PRINTF_LIKE(2) void error_append(Error *error, const char *format, ...);

// `call` is the text of the call that failed, of which the report keeps the function's name.
void error_add_cuda(Error *error, const char *library, const char *call, int code, const char *name,
                    const char *message);
