// Turns a request's body into fields.
#pragma once

#include "protocol/api/fields.h"

// `main_field` takes a body that is no set of fields; it may be NULL.
bool body_read(Fields *fields, Text content_type, Text body, const char *main_field, Error *error);
