// An input is a number or an array that a request gives to its formula by name. In a job that takes
// inputs, every field that is not one of the job's own is an input, and so is any `inputs.NAME`.
//
// The formula may be the last field to arrive, so inputs are only collected while the request is
// read. fields_parse_inputs then decodes them, and refuses a mistyped field before decoding its
// value.
#pragma once

#include "protocol/api/field_value.h"

#define INPUT_PREFIX "inputs."

enum { MAX_INPUTS = 64, MAX_INPUT_NAME = 64 };

// One input of a formula. It points into itself, so it must not be copied.
typedef struct {
    char field_name[sizeof INPUT_PREFIX + MAX_INPUT_NAME]; // the field's name in the request
    const char *name; // the name in the formula, which is `field_name` without INPUT_PREFIX
    RequestFieldSpec field;
    RequestFieldValue value;
    // The input's text in the request, and its parser; `parse` is NULL for a decoded array.
    JsonScanner text;
    FieldParser *parse;
} FormulaInputField;

// The inputs of one request, in the order in which they were sent. All zeros is an empty list.
typedef struct {
    FormulaInputField *items;
    size_t count;
} RequestInputs;

// True if a field of this name can be an input: after any INPUT_PREFIX, it must look like a Python
// name of at most MAX_INPUT_NAME bytes.
bool is_input_name(StringView field_name);

// Adds an input with no value yet, whose name is_input_name accepts. Returns NULL with an error if
// the name is given twice, or there are too many inputs.
FormulaInputField *inputs_add(RequestInputs *inputs, StringView field_name, Error *error);

// Decodes an input's value into the array that a formula sees. A bare JSON list or number takes the
// type that NumPy would give it, a CSV of one row or column is a vector, and a bool is 0 or 1.
bool input_parse(FormulaInputField *input, const RequestFieldParseContext *context, Error *error);

// True if the input's name is one of the formula's words. The word may stand in a comment, so only
// the formula's compiler can tell that the input is read.
bool formula_mentions(StringView formula, const FormulaInputField *input);

// Offers each of the formula's words to a "Did you mean" search.
void offer_formula_words(StringView formula, DidYouMeanSearch *nearest);
