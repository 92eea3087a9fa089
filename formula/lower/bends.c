// Marks the bends of a formula: the places where a function turns from one level to another with no
// comparison, as ndtr and the logistic function do at 0, and `interp` does at the second point from
// either end. So does the flank of a bell curve that is added to something else. The rare-event
// search follows a bend that lies far out as it would a comparison.
#include "formula/lower/emit.h"

enum { BENDS_OF_A_CALL = 2 };
// How far back a bell curve is looked for: in steps of arithmetic, and in factors that vary.
enum { MAX_DEPTH = 8, MAX_VARYING_FACTORS = 2 };

#define FLANK_OF_A_BELL (-2.0) // the exponent at two standard deviations from the centre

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

// The instruction that computes an operand by a function, or NULL.
static const FormulaInstruction *source_of(const FormulaCompiler *compiler,
                                           InstructionOperand operand) {
    bool is_applied =
        operand.kind == OPERAND_TEMPORARY && compiler->instructions[operand.index].op == OP_APPLY;
    return is_applied ? &compiler->instructions[operand.index] : NULL;
}

// The operand that an instruction only scales: by a sign, a divisor or a constant factor. NULL if
// there is none.
static const InstructionOperand *scaled_operand(const FormulaInstruction *instruction) {
    const InstructionOperand *operands = instruction->operands;
    if (instruction->subject == FN_NEGATE || instruction->subject == FN_DIVIDE)
        return operands;
    for (int i = 0; i < 2 && instruction->subject == FN_MULTIPLY; i++)
        if (operands[!i].kind != OPERAND_TEMPORARY)
            return &operands[i];
    return NULL;
}

static InstructionOperand without_scale(const FormulaCompiler *compiler,
                                        InstructionOperand operand) {
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        const FormulaInstruction *source = source_of(compiler, operand);
        if (!source || !scaled_operand(source))
            break;
        operand = *scaled_operand(source);
    }
    return operand;
}

// Whether a result is a multiple of a distance or its square, or a sum of those.
static bool is_a_distance(FormulaCompiler *compiler, InstructionOperand operand, int depth) {
    const FormulaInstruction *source = source_of(compiler, without_scale(compiler, operand));
    if (!source || depth > MAX_DEPTH)
        return false;
    charge_work(compiler->workspace, 1);
    const InstructionOperand *operands = source->operands;
    switch (source->subject) {
    case FN_ABS:
    case FN_HYPOT: return true;
    case FN_SQRT: return is_a_distance(compiler, operands[0], depth + 1);
    case FN_MULTIPLY:
        return without_scale(compiler, operands[0]).index ==
               without_scale(compiler, operands[1]).index;
    case FN_ADD:
    case FN_SUBTRACT:
        return is_a_distance(compiler, operands[0], depth + 1) &&
               is_a_distance(compiler, operands[1], depth + 1);
    default: return false;
    }
}

// The sum of the exponents of the bell curves that are factors of `term`; a known 0 if there is
// none.
static ConstantOrRuntimeScalar exponent_of_bell(FormulaCompiler *compiler, InstructionOperand term,
                                                int depth) {
    term = without_scale(compiler, term);
    if (!source_of(compiler, term))
        return known(0);
    FormulaInstruction source = *source_of(compiler, term); // a copy, since more are emitted
    if (source.subject == FN_EXP && is_a_distance(compiler, source.operands[0], 0))
        return exponent_of(compiler, (ConstantOrRuntimeScalar){.temporary = term.index});
    if (source.subject != FN_MULTIPLY || depth == MAX_VARYING_FACTORS)
        return known(0);
    ConstantOrRuntimeScalar first = exponent_of_bell(compiler, source.operands[0], depth + 1);
    return APPLY(compiler, FN_ADD, first,
                 exponent_of_bell(compiler, source.operands[1], depth + 1));
}

ConstantOrRuntimeScalar track_bend_of_function(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands,
                                               ConstantOrRuntimeScalar result) {
    ConstantOrRuntimeScalar x = bending_operand(compiler, function, operands);
    if (!x.known || (function != FN_ADD && function != FN_SUBTRACT))
        return track_bend(compiler, result, x, known(0), 0);
    for (int i = 0; i < 2; i++) {
        InstructionOperand term = {operands[i].known ? OPERAND_LITERAL : OPERAND_TEMPORARY,
                                   operands[i].temporary};
        result = track_bend(compiler, result, exponent_of_bell(compiler, term, 0),
                            known(FLANK_OF_A_BELL), i);
    }
    return result;
}
