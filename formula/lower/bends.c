// Marks the bends of a formula: the places where it turns from one level to another with no
// comparison. Such are 0 for ndtr and the logistic function, the ends and the steepest piece of
// `interp`, the steps of a rounding, the middle of an S-curve and the flank of a peak (shapes.h).
// The rare-event search follows a bend that lies far out as it would a comparison.
#include <math.h>

#include "formula/lower/shapes.h"

enum { BENDS_OF_A_CALL = 3 };

#define FLANK_OF_A_BELL (-2.0) // the exponent at two standard deviations from the centre
#define NEAR_A_STEP 0.02       // the distance from a rounding's step at which it counts as reached

ConstantOrRuntimeScalar apply_to_measure(FormulaCompiler *compiler, MathFunction function,
                                         const ConstantOrRuntimeScalar *operands) {
    int next = compiler->instruction_count;
    ConstantOrRuntimeScalar result = apply_untracked(compiler, function, operands, false);
    if (compiler->instruction_count > next)
        compiler->instructions[next].measures_bend = true;
    return result;
}

// The result passes through a choice between itself and itself, or the comparison would be removed
// as dead code.
ConstantOrRuntimeScalar track_bend(FormulaCompiler *compiler, ConstantOrRuntimeScalar result,
                                   ConstantOrRuntimeScalar x, ConstantOrRuntimeScalar place,
                                   int number) {
    if (compiler->settings->is_plain || x.known || result.known)
        return result;
    ConstantOrRuntimeScalar is_past = MEASURE(compiler, FN_GREATER, x, place);
    compiler->instructions[is_past.temporary].comparison =
        BEND_MARK + BENDS_OF_A_CALL * compiler->workspace->location.column + number;
    is_past.dependencies = 0; // the result is the same either way
    result = apply_untracked(compiler, FN_SELECT,
                             (ConstantOrRuntimeScalar[]){is_past, result, result}, result.wide);
    compiler->instructions[result.temporary].measures_bend = true;
    return result;
}

// log1p(exp(x)) is a hinge, and log1p(x**2) the logarithm of a resonance.
static ConstantOrRuntimeScalar bend_of_log1p(FormulaCompiler *compiler, ConstantOrRuntimeScalar x) {
    ConstantOrRuntimeScalar exponent = exponent_of(compiler, x);
    return exponent.known ? nearness_to_resonance(compiler, MEASURE(compiler, FN_ADD, known(1), x))
                          : exponent;
}

// The number that bends a function's result where it passes 0, or a known number if there is none.
static ConstantOrRuntimeScalar bending_operand(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands) {
    switch (function) {
    case FN_NDTR:
    case FN_ERF:
    case FN_ERFC:
    case FN_TANH:
    case FN_ATAN2: return operands[0];
    case FN_STDTR: return operands[1];
    case FN_LOG1P: return bend_of_log1p(compiler, operands[0]);
    case FN_LOG:
    case FN_POWER: return nearness_to_resonance(compiler, operands[0]);
    case FN_EXP: return log_of_power(compiler, operands[0]);
    case FN_COSH:
        return MEASURE(compiler, FN_SUBTRACT, known(1), MEASURE(compiler, FN_ABS, operands[0]));
    case FN_ADD:
        for (int i = 0; i < 2; i++)
            if (!exponent_of(compiler, operands[i]).known &&
                is_literally(compiler, operands[!i], 1))
                return exponent_of(compiler, operands[i]);
        return known(0);
    default: return known(0);
    }
}

static bool is_abs_of(const FormulaCompiler *compiler, ConstantOrRuntimeScalar size,
                      ConstantOrRuntimeScalar x) {
    if (size.known || x.known)
        return false;
    const FormulaInstruction *source = &compiler->instructions[size.temporary];
    return is_applied(source, FN_ABS) && source->operands[0].index == x.temporary;
}

// A sum bends where a bell curve in it rises, and `abs(x) + x` is a hinge.
static ConstantOrRuntimeScalar track_bends_of_sum(FormulaCompiler *compiler,
                                                  const ConstantOrRuntimeScalar *terms,
                                                  ConstantOrRuntimeScalar sum) {
    for (int i = 0; i < 2; i++) {
        if (is_abs_of(compiler, terms[!i], terms[i]))
            sum = track_bend(compiler, sum, terms[i], known(0), i);
        else
            sum = track_bend(compiler, sum, exponent_of_bell(compiler, terms[i]),
                             known(FLANK_OF_A_BELL), i);
    }
    return sum;
}

// A quotient bends at a resonance, in the middle of an S-curve, and where a potential such as
// sigma / r passes 1.
static ConstantOrRuntimeScalar track_bends_of_quotient(FormulaCompiler *compiler,
                                                       ConstantOrRuntimeScalar dividend,
                                                       ConstantOrRuntimeScalar divisor,
                                                       ConstantOrRuntimeScalar quotient) {
    quotient =
        track_bend(compiler, quotient, nearness_to_resonance(compiler, divisor), known(0), 0);
    quotient = track_bend(compiler, quotient, log_odds_of_sum(compiler, divisor), known(0), 1);
    if (!dividend.known || !is_power_of_a_radius(compiler, divisor))
        return quotient;
    return track_bend(compiler, quotient, divisor, MEASURE(compiler, FN_ABS, dividend), 2);
}

ConstantOrRuntimeScalar track_bend_of_function(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands,
                                               ConstantOrRuntimeScalar result) {
    if (compiler->settings->is_plain)
        return result;
    if (function == FN_DIVIDE)
        return track_bends_of_quotient(compiler, operands[0], operands[1], result);
    ConstantOrRuntimeScalar x = bending_operand(compiler, function, operands);
    if (x.known && (function == FN_ADD || function == FN_SUBTRACT))
        return track_bends_of_sum(compiler, operands, result);
    return track_bend(compiler, result, x, known(0), 0);
}

// The number whose whole part decides a function's result, or a known 0 if there is none.
static ConstantOrRuntimeScalar stepping_operand(FormulaCompiler *compiler, MathFunction function,
                                                const ConstantOrRuntimeScalar *operands) {
    switch (function) {
    case FN_FLOOR:
    case FN_CEIL: return operands[0];
    case FN_INT: return MEASURE(compiler, FN_ABS, operands[0]);
    case FN_ROUND: return MEASURE(compiler, FN_ADD, operands[0], known(0.5));
    case FN_FLOOR_DIVIDE:
    case FN_MODULO: return MEASURE(compiler, FN_DIVIDE, operands[0], operands[1]);
    default: return known(0);
    }
}

// There are two bends. The number itself leads to the steps beside its usual value. Its nearness to
// any step serves where it has several usual values, as a noisy digit has.
ConstantOrRuntimeScalar track_steps(FormulaCompiler *compiler, MathFunction function,
                                    const ConstantOrRuntimeScalar *operands,
                                    ConstantOrRuntimeScalar result) {
    if (compiler->settings->is_plain || result.known || !(result.dependencies & DEPENDS_ON_DRAW))
        return result;
    ConstantOrRuntimeScalar x = stepping_operand(compiler, function, operands);
    if (x.known)
        return result;
    result = track_bend(compiler, result, x, known(0), ROUNDING_MARK + STEPS_MARK);
    ConstantOrRuntimeScalar middle =
        MEASURE(compiler, FN_ADD, MEASURE(compiler, FN_FLOOR, x), known(0.5));
    ConstantOrRuntimeScalar offset = MEASURE(compiler, FN_SUBTRACT, x, middle);
    return track_bend(compiler, result, MEASURE(compiler, FN_MULTIPLY, offset, offset),
                      known(pow(0.5 - NEAR_A_STEP, 2)), ROUNDING_MARK);
}
