#include "base/error.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

void error_set_va(Error *error, ErrorCode code, const char *format, va_list arguments) {
    *error = (Error){.code = code};
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
}

void error_set(Error *error, ErrorCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_va(error, code, format, arguments);
    va_end(arguments);
}

void error_set_invalid(Error *error, const char *field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_va(error, ERROR_INVALID_FIELD, format, arguments);
    va_end(arguments);
    error_set_field(error, field);
}

void error_set_too_large(Error *error, uint64_t limit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_va(error, ERROR_TOO_LARGE, format, arguments);
    va_end(arguments);
    error_add(error, FIGURE_LIMIT, limit);
}

void error_set_field(Error *error, const char *field) {
    COPY_STRING(error->field, field);
}

void error_append(Error *error, const char *format, ...) {
    size_t used = strlen(error->detail);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->detail + used, sizeof error->detail - used, format, arguments);
    va_end(arguments);
}

void error_add_cuda(Error *error, const char *library, const char *call, int code, const char *name,
                    const char *message) {
    CudaErrorDetails *report = &error->cuda;
    report->code = code;
    COPY_STRING(report->library, library);
    COPY_STRING(report->name, name);
    COPY_STRING(report->message, message);
    snprintf(report->call, sizeof report->call, "%.*s", (int)strcspn(call, "("), call);
}
