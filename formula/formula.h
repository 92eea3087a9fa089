// The compiler of the formula language, a subset of Python (docs/formulas.md).
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"
#include "formula/program.h"

enum { MAX_FORMULA_BYTES = 64 << 10, MAX_LIST_ITEMS = 4096 };

typedef struct {
    Program *program;
    bool is_scalar; // its result is one number, not a list or a dict
    json_t *names;  // of a dict's outputs; else NULL
} Formula;

// `constants` is an object or NULL. On failure nothing is left to release.
bool formula_compile(Text source, json_t *constants, bool single, Formula *formula, Error *error);
void formula_release(Formula *formula);
