// Reads one value by its field's type and bounds. For fields.c alone.
#pragma once

#include "protocol/api/fields.h"

FieldValue field_value_default(const Field *field);

bool field_value_from_json(Fields *fields, FieldValue *value, Scanner text, Error *error);
bool field_value_from_query(Fields *fields, FieldValue *value, Scanner text, Error *error);
bool field_value_from_file(Fields *fields, FieldValue *value, Scanner text, Error *error);

void field_append_choices(const Field *field, Error *error);
