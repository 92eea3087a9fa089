// Marks the bends of a formula: the places where a function turns from one level to another with no
// comparison, as ndtr and the logistic function do at 0, and `interp` does at the second point from
// either end. The rare-event search follows a bend that lies far out as it would a comparison.
#include "formula/lower/emit.h"

enum { BENDS_OF_A_CALL = 2 };

// The result passes through a choice between itself and itself, or the comparison would be removed
// as dead code.
ConstantOrRuntimeScalar track_bend(FormulaCompiler *compiler, ConstantOrRuntimeScalar result,
                                   ConstantOrRuntimeScalar x, ConstantOrRuntimeScalar place,
                                   int number) {
    if (compiler->settings->is_plain || x.known || result.known)
        return result;
    ConstantOrRuntimeScalar is_past = APPLY(compiler, FN_GREATER, x, place);
    compiler->instructions[is_past.temporary].comparison =
        BEND_MARK + BENDS_OF_A_CALL * compiler->workspace->location.column + number;
    return APPLY(compiler, FN_SELECT, is_past, result, result);
}

static bool is_an_exponential(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number) {
    return !number.known && compiler->instructions[number.temporary].op == OP_APPLY &&
           compiler->instructions[number.temporary].subject == FN_EXP;
}

// The x of exp(x), which must be the result of an instruction.
static ConstantOrRuntimeScalar exponent_of(const FormulaCompiler *compiler,
                                           ConstantOrRuntimeScalar power) {
    power.temporary = compiler->instructions[power.temporary].operands[0].index;
    power.wide = compiler->instructions[power.temporary].wide;
    return power;
}

// The number that bends a function's result where it passes 0, or a known number if there is none.
static ConstantOrRuntimeScalar bending_operand(const FormulaCompiler *compiler,
                                               MathFunction function,
                                               const ConstantOrRuntimeScalar *operands) {
    switch (function) {
    case FN_NDTR:
    case FN_ERF:
    case FN_ERFC:
    case FN_TANH:
    case FN_ATAN2: return operands[0];
    case FN_LOG1P:
        return is_an_exponential(compiler, operands[0]) ? exponent_of(compiler, operands[0])
                                                        : known(0);
    case FN_ADD:
        for (int i = 0; i < 2; i++)
            if (is_an_exponential(compiler, operands[i]) && is_literally(compiler, operands[!i], 1))
                return exponent_of(compiler, operands[i]);
        return known(0);
    default: return known(0);
    }
}

ConstantOrRuntimeScalar track_bend_of_function(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands,
                                               ConstantOrRuntimeScalar result) {
    return track_bend(compiler, result, bending_operand(compiler, function, operands), known(0), 0);
}
