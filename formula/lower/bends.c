// Marks the bends of a formula: the places where it turns from one level to another with no
// comparison. Such are 0 for ndtr and the logistic function, the ends and the steepest piece of
// `interp`, the steps of a rounding, and the flank of a peak (peak_shapes.c). The rare-event search
// follows a bend that lies far out as it would a comparison.
#include <math.h>

#include "formula/lower/emit.h"

enum { BENDS_OF_A_CALL = 3 };

#define FLANK_OF_A_BELL (-2.0) // the exponent at two standard deviations from the centre
#define NEAR_A_STEP 0.02       // the distance from a rounding's step at which it counts as reached

// The result passes through a choice between itself and itself, or the comparison would be removed
// as dead code.
ConstantOrRuntimeScalar track_bend(FormulaCompiler *compiler, ConstantOrRuntimeScalar result,
                                   ConstantOrRuntimeScalar x, ConstantOrRuntimeScalar place,
                                   int number) {
    if (compiler->settings->is_plain || x.known || result.known)
        return result;
    ConstantOrRuntimeScalar is_past = UNTRACKED(compiler, FN_GREATER, x, place);
    compiler->instructions[is_past.temporary].comparison =
        BEND_MARK + BENDS_OF_A_CALL * compiler->workspace->location.column + number;
    return apply_untracked(compiler, FN_SELECT,
                           (ConstantOrRuntimeScalar[]){is_past, result, result}, result.wide);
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
    case FN_STDTR: return operands[1];
    case FN_LOG1P: return exponent_of(compiler, operands[0]);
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

ConstantOrRuntimeScalar track_bend_of_function(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands,
                                               ConstantOrRuntimeScalar result) {
    if (compiler->settings->is_plain)
        return result;
    ConstantOrRuntimeScalar x = function == FN_DIVIDE
                                    ? nearness_to_resonance(compiler, operands[1])
                                    : bending_operand(compiler, function, operands);
    if (x.known && (function == FN_ADD || function == FN_SUBTRACT))
        return track_bends_of_sum(compiler, operands, result);
    return track_bend(compiler, result, x, known(0), 0);
}

ConstantOrRuntimeScalar track_steps(FormulaCompiler *compiler, MathFunction function,
                                    ConstantOrRuntimeScalar x, ConstantOrRuntimeScalar result) {
    bool has_steps =
        function == FN_FLOOR || function == FN_CEIL || function == FN_INT || function == FN_ROUND;
    if (!has_steps || compiler->settings->is_plain || x.known ||
        !(x.dependencies & DEPENDS_ON_DRAW))
        return result;
    // The steps lie half a unit to each side of the middle of the numbers that give this result.
    ConstantOrRuntimeScalar shift = known(function == FN_ROUND  ? 0
                                          : function == FN_CEIL ? -0.5
                                                                : 0.5);
    if (function == FN_INT) // it rounds a negative number up
        shift = UNTRACKED(compiler, FN_SUBTRACT, shift, UNTRACKED(compiler, FN_LESS, x, known(0)));
    ConstantOrRuntimeScalar offset =
        UNTRACKED(compiler, FN_SUBTRACT, UNTRACKED(compiler, FN_SUBTRACT, x, result), shift);
    return track_bend(compiler, result, UNTRACKED(compiler, FN_MULTIPLY, offset, offset),
                      known(pow(0.5 - NEAR_A_STEP, 2)), 0);
}
