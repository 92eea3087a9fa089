// The compiler of array formulas (docs/compute.md): it turns Python that calls NumPy and SciPy
// into a job's graph.
#pragma once

#include "jobs/plan.h"

enum { MAX_COMPUTE_INPUTS = 64, MAX_COMPUTE_OUTPUTS = 64 };

// What an input of an array formula is in Python: a NumPy array, or a bare bool, int or float.
typedef enum { INPUT_ARRAY, INPUT_BOOL, INPUT_INT, INPUT_FLOAT } ArrayInputPythonType;

// One named input of an array formula.
typedef struct {
    const char *name;  // the name in the formula, without any `inputs.` before it
    const char *field; // the name that an error about this input gives as its `field`
    ArrayInputPythonType kind;
    const RequestFieldValue *value; // for INPUT_ARRAY, the array in the type that the formula sees
    __extension__ __int128 whole;   // for INPUT_BOOL and INPUT_INT
    double real;                    // for INPUT_FLOAT
} ArrayFormulaNamedInput;

// An array formula with its inputs, and what compiling has found out about it.
typedef struct {
    StringView source;
    const ArrayFormulaNamedInput *inputs;
    size_t input_count;
    uint64_t seed;

    bool gives_dict;  // set if the formula's last statement is a dict of outputs
    bool uses_random; // set if the formula calls `rng`
} ArrayFormulaWithInputs;

// Adds the formula's inputs, nodes and outputs to the plan. A lone output is named `result`. An
// input that the formula does not read is an `unknown_field` error.
bool compute_compile(JobPlan *plan, ArrayFormulaWithInputs *formula, Error *error);
