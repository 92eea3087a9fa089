// Recognizes the usual shapes of a peak in the instructions emitted so far: a bell curve such as
// exp(-((x - a) / w)**2), and a resonance such as 1 / ((x - a)**2 + w**2). bends.c tracks their
// flanks.
#include "formula/lower/emit.h"

// How far back a shape is looked for: in steps of arithmetic, and in factors that vary.
enum { MAX_DEPTH = 8, MAX_VARYING_FACTORS = 2 };

static InstructionOperand operand_for(ConstantOrRuntimeScalar number) {
    return (InstructionOperand){number.known ? OPERAND_LITERAL : OPERAND_TEMPORARY,
                                number.temporary};
}

static ConstantOrRuntimeScalar scalar_for(const FormulaCompiler *compiler,
                                          InstructionOperand temporary) {
    return (ConstantOrRuntimeScalar){.temporary = temporary.index,
                                     .wide = compiler->instructions[temporary.index].wide};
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

ConstantOrRuntimeScalar exponent_of(const FormulaCompiler *compiler,
                                    ConstantOrRuntimeScalar power) {
    const FormulaInstruction *source = source_of(compiler, operand_for(power));
    if (source && source->subject == FN_EXP)
        return scalar_for(compiler, source->operands[0]);
    bool has_constant_base =
        source && source->subject == FN_POWER && source->operands[0].kind != OPERAND_TEMPORARY;
    return has_constant_base ? scalar_for(compiler, source->operands[1]) : known(0);
}

// An exponent without its constant terms, which only set a bell curve's height. A known 0 unless
// what is left is a multiple of a distance.
static ConstantOrRuntimeScalar distance_in_exponent(FormulaCompiler *compiler,
                                                    InstructionOperand exponent) {
    bool is_negated = false;
    for (int depth = 0; depth < MAX_DEPTH && source_of(compiler, exponent); depth++) {
        const FormulaInstruction *source = source_of(compiler, exponent);
        int varying = source->operands[0].kind != OPERAND_TEMPORARY;
        if ((source->subject != FN_ADD && source->subject != FN_SUBTRACT) ||
            source->operands[!varying].kind == OPERAND_TEMPORARY)
            break;
        is_negated ^= source->subject == FN_SUBTRACT && varying == 1;
        exponent = source->operands[varying];
    }
    if (!is_a_distance(compiler, exponent, 0))
        return known(0);
    ConstantOrRuntimeScalar rest = scalar_for(compiler, exponent);
    return is_negated ? UNTRACKED(compiler, FN_NEGATE, rest) : rest;
}

// The sum of the exponents of the bell curves that are factors of `term`; a known 0 if there is
// none.
static ConstantOrRuntimeScalar sum_exponents(FormulaCompiler *compiler, InstructionOperand term,
                                             int depth) {
    term = without_scale(compiler, term);
    if (!source_of(compiler, term))
        return known(0);
    FormulaInstruction source = *source_of(compiler, term); // a copy, since more are emitted
    ConstantOrRuntimeScalar exponent = exponent_of(compiler, scalar_for(compiler, term));
    if (!exponent.known)
        return distance_in_exponent(compiler, operand_for(exponent));
    if (source.subject != FN_MULTIPLY || depth == MAX_VARYING_FACTORS)
        return known(0);
    ConstantOrRuntimeScalar first = sum_exponents(compiler, source.operands[0], depth + 1);
    return UNTRACKED(compiler, FN_ADD, first,
                     sum_exponents(compiler, source.operands[1], depth + 1));
}

ConstantOrRuntimeScalar exponent_of_bell(FormulaCompiler *compiler, ConstantOrRuntimeScalar term) {
    return sum_exponents(compiler, operand_for(term), 0);
}

ConstantOrRuntimeScalar nearness_to_resonance(FormulaCompiler *compiler,
                                              ConstantOrRuntimeScalar divisor) {
    InstructionOperand sum = without_scale(compiler, operand_for(divisor));
    if (source_of(compiler, sum) && source_of(compiler, sum)->subject == FN_SQRT)
        sum = source_of(compiler, sum)->operands[0];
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
        UNTRACKED(compiler, FN_MULTIPLY, scalar_for(compiler, distance), known(2));
    return UNTRACKED(compiler, FN_SUBTRACT, scalar_for(compiler, sum), twice);
}
