// A job's named fields: how a kind describes them, and the checked values of one request.
#pragma once

#include "protocol/api/field.h"
#include "protocol/formats/json_read.h"

enum { MAX_FIELDS = 32 };

typedef struct {
    Lease *lease;  // holds arrays and texts
    Finder finder; // optional
    FieldValue values[MAX_FIELDS];
    size_t count;
    size_t json_bytes; // read so far outside arrays
} Fields;

void fields_start(Fields *fields, Lease *lease);

// Adds a table of fields, which ends in a row without a name. A name already there is passed over.
void fields_describe(Fields *fields, const Field *table);
void fields_release(Fields *fields);

// Each reads and checks a field's value: a member of a JSON object, text from a query, and a part
// or a whole body, which must lie in the lease.
bool fields_read_json(Fields *fields, Text name, Scanner value, Error *error);
bool fields_read_query(Fields *fields, Text name, Text value, Error *error);
bool fields_read_file(Fields *fields, Text name, Text value, Error *error);

// For an array that came under its own name.
bool fields_take_array(Fields *fields, Text name, Array array, const Format *format, Error *error);

bool fields_read_members(Fields *fields, const Members *members, Error *error);

bool fields_check_required(const Fields *fields, Error *error);

// A described field's value, or its default. This notes that the job uses the field.
FieldValue *fields_use(Fields *fields, const char *name);

// The same without that note.
const FieldValue *fields_peek(Fields *fields, const char *name);

// As fields_use, for a field that only some requests need; NULL with an error if it was not given.
FieldValue *fields_require(Fields *fields, const char *name, Error *error);

// A field that was given and never used would be ignored in silence, so it is an error.
bool fields_check_used(const Fields *fields, Error *error);
