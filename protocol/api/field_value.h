// Parses the value of one field, and checks it against the field's type and bounds. Only fields.c
// and inputs.c call these functions.
#pragma once

#include "protocol/api/field.h"
#include "protocol/formats/json_read.h"

// What the parser of one field's value needs from the rest of the request.
typedef struct {
    // The options for reading a JSON array, whose lease also holds copies of text values.
    JsonArrayOptions arrays;
    size_t *json_bytes; // the request's running total of JSON outside arrays, which is limited
} RequestFieldParseContext;

RequestFieldValue field_value_default(const RequestFieldSpec *field);

// Parses `text` into `value`, whose `field` is already set. There is one parser for each place that
// a value can come from: a member of a JSON object, a query parameter, and a file (a multipart part
// or the whole body).
typedef bool FieldParser(const RequestFieldParseContext *context, RequestFieldValue *value,
                         JsonScanner text, Error *error);
FieldParser field_value_from_json, field_value_from_query, field_value_from_file;

// Adds a sentence that lists the field's choices to an error's text.
void field_append_choices(const RequestFieldSpec *field, Error *error);
