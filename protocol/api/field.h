// One named parameter of a request: its description, and the value that a request gives it.
#pragma once

#include "protocol/formats/format.h"

typedef enum {
    FIELD_ARRAY,
    FIELD_TEXT,    // in JSON also a list of lines
    FIELD_CHOICE,  // one of `choices`, in any letter case
    FIELD_CHOICES, // several of them
    FIELD_FLAG,
    FIELD_NUMBER,
    FIELD_OBJECT,
    FIELD_LIST, // kept as JSON text, since its items may hold arrays
} FieldType;

typedef struct {
    const char *name, *help;
    FieldType type;
    bool required;
    const char *applies; // when the job uses it, as in "with border=constant"

    const char *const *choices; // ends in NULL
    double fallback;            // the default of a number, a flag or a choice
    bool has_no_default;        // that a document could state: the request decides

    // For arrays: the field that names the type into which JSON without one is read directly.
    const char *typed_by;

    // For numbers. With min and max both 0 there are no bounds, and non-finite values pass.
    double min, max;
    bool above_min; // the minimum itself is refused
    bool whole;
    bool per_axis; // one number, or [vertical, horizontal]
} Field;

static inline bool field_has_bounds(const Field *field) {
    return field->min != 0 || field->max != 0;
}

typedef struct {
    const Field *field;
    bool given, used;
    bool is_pair; // of a per-axis number
    union {
        struct {
            Array array;
            const Format *format; // that it came in; NULL for a `ref`
        };
        Text text;
        int choice;
        unsigned chosen; // a bit for each choice
        bool flag;
        double number;
        double per_axis[2];
        json_t *object;
    };
} FieldValue;
