// Recognizes the usual shapes of a peak: a bell curve such as exp(-((x - a) / w)**2), and a
// resonance such as 1 / ((x - a)**2 + w**2), or a power of one.
#include "formula/lower/shapes.h"

#define STEEP_POWER 100 // cos(x)**n is a narrow bell curve beyond this n

enum { MAX_VARYING_FACTORS = 2 }; // through which a bell curve is looked for

// Whether a result is a multiple of a distance or its square, or a sum of those.
static bool is_a_distance(FormulaCompiler *compiler, InstructionOperand operand, int depth) {
    const FormulaInstruction *source = source_of(compiler, without_scale(compiler, operand));
    if (!source || depth > MAX_SHAPE_DEPTH)
        return false;
    charge_work(compiler->workspace, 1);
    const InstructionOperand *operands = source->operands;
    switch (source->subject) {
    case FN_ABS:
    case FN_HYPOT: return true;
    case FN_SQRT: return is_a_distance(compiler, operands[0], depth + 1);
    case FN_MULTIPLY: // within a sum, any product may be a term of a quadratic form
        return depth > 0 ||
               without_scale(compiler, operands[0]).index ==
                   without_scale(compiler, operands[1]).index ||
               (is_a_distance(compiler, operands[0], depth + 1) &&
                is_a_distance(compiler, operands[1], depth + 1));
    case FN_ADD:
    case FN_SUBTRACT:
        return is_a_distance(compiler, operands[0], depth + 1) &&
               is_a_distance(compiler, operands[1], depth + 1);
    default: return false;
    }
}

// An exponent without its constant terms, which only set a bell curve's height. A known 0 unless
// what is left is a multiple of a distance.
static ConstantOrRuntimeScalar distance_in_exponent(FormulaCompiler *compiler,
                                                    InstructionOperand exponent, int depth) {
    if (is_a_distance(compiler, exponent, 0))
        return scalar_for(compiler, exponent);
    if (!source_of(compiler, exponent) || depth == MAX_SHAPE_DEPTH)
        return known(0);
    FormulaInstruction source = *source_of(compiler, exponent);
    int varying = source.operands[0].kind != OPERAND_TEMPORARY;
    bool is_shift = source.subject == FN_ADD || source.subject == FN_SUBTRACT;
    bool is_scale = source.subject == FN_MULTIPLY || (source.subject == FN_DIVIDE && varying == 0);
    if (!(is_shift || is_scale) || source.operands[!varying].kind == OPERAND_TEMPORARY)
        return known(0);
    ConstantOrRuntimeScalar operands[3] = {0};
    operands[varying] = distance_in_exponent(compiler, source.operands[varying], depth + 1);
    operands[!varying] = is_shift ? known(0) : scalar_for(compiler, source.operands[!varying]);
    return operands[varying].known
               ? known(0)
               : apply_to_measure(compiler, (MathFunction)source.subject, operands);
}

// In an integral, a term such as exp(-x / w) may be a thin layer at an end of the range.
static bool may_be_a_layer(const FormulaCompiler *compiler, ConstantOrRuntimeScalar exponent) {
    return compiler->has_over &&
           without_scale(compiler, operand_of(compiler, exponent)).index != exponent.temporary;
}

// The sum of the exponents of the bell curves that are factors of `term`; a known 0 if there is
// none.
static ConstantOrRuntimeScalar sum_exponents(FormulaCompiler *compiler, InstructionOperand term,
                                             int depth) {
    term = without_scale(compiler, term);
    if (!source_of(compiler, term))
        return known(0);
    FormulaInstruction source = *source_of(compiler, term);
    ConstantOrRuntimeScalar exponent = exponent_of(compiler, scalar_for(compiler, term));
    if (source.subject == FN_POWER && source.operands[1].value > STEEP_POWER)
        return log_of_power(compiler, scalar_for(compiler, term));
    if (!exponent.known) {
        ConstantOrRuntimeScalar distance =
            distance_in_exponent(compiler, operand_of(compiler, exponent), 0);
        return distance.known && may_be_a_layer(compiler, exponent) ? exponent : distance;
    }
    if (source.subject != FN_MULTIPLY || depth == MAX_VARYING_FACTORS)
        return known(0);
    ConstantOrRuntimeScalar first = sum_exponents(compiler, source.operands[0], depth + 1);
    return MEASURE(compiler, FN_ADD, first, sum_exponents(compiler, source.operands[1], depth + 1));
}

ConstantOrRuntimeScalar exponent_of_bell(FormulaCompiler *compiler, ConstantOrRuntimeScalar term) {
    return sum_exponents(compiler, operand_of(compiler, term), 0);
}

// The x of a multiple of x**n, for a small n. Such a power has become a product of x and its root,
// so this is the first factor of any product.
static InstructionOperand base_of(const FormulaCompiler *compiler, InstructionOperand power) {
    power = without_scale(compiler, power);
    for (int depth = 0; depth < MAX_SHAPE_DEPTH && source_of(compiler, power); depth++) {
        const FormulaInstruction *source = source_of(compiler, power);
        if (source->subject != FN_SQRT && source->subject != FN_MULTIPLY)
            break;
        power = without_scale(compiler, source->operands[0]);
    }
    return power;
}

bool is_power_of_a_radius(FormulaCompiler *compiler, ConstantOrRuntimeScalar number) {
    InstructionOperand base = base_of(compiler, operand_of(compiler, number));
    const FormulaInstruction *source = source_of(compiler, base);
    return source && (source->subject == FN_ADD || source->subject == FN_HYPOT) &&
           is_a_distance(compiler, base, 0);
}

ConstantOrRuntimeScalar nearness_to_resonance(FormulaCompiler *compiler,
                                              ConstantOrRuntimeScalar divisor) {
    InstructionOperand sum = base_of(compiler, operand_of(compiler, divisor));
    const FormulaInstruction *source = source_of(compiler, sum);
    if (!source || source->subject != FN_ADD)
        return known(0);
    int first = source->operands[0].kind != OPERAND_TEMPORARY;
    InstructionOperand distance = source->operands[first], width = source->operands[!first];
    if (!is_a_distance(compiler, distance, 0) ||
        (width.kind == OPERAND_TEMPORARY && !is_a_distance(compiler, width, 0)))
        return known(0);
    // width - distance = sum - 2 * distance
    ConstantOrRuntimeScalar twice =
        MEASURE(compiler, FN_MULTIPLY, scalar_for(compiler, distance), known(2));
    return MEASURE(compiler, FN_SUBTRACT, scalar_for(compiler, sum), twice);
}
