#include "formula/functions.h"

#include <stddef.h>

#include "formula/arithmetic.h"

#define ROW(id, name, arity, exact, cost, expression) {#id, name, arity, exact, cost, #expression},
#define CASE(id, name, arity, exact, cost, expression)                                             \
    case FN_##id: return expression;

const MathFunctionInfo functions[FN_COUNT] = {FUNCTIONS(ROW)};

double function_value(MathFunction function, double a, double b, double c) {
    switch (function) {
        FUNCTIONS(CASE)
    default: return NAN;
    }
}
