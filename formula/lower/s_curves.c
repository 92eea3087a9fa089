// Recognizes the usual S-curves: Hill's x**n / (k**n + x**n), a softmax exp(a) / (exp(a) + exp(b))
// and Gompertz's exp(-k * exp(x)). They are measured by logarithms, which still lead to the middle
// of a curve from where its value has rounded to 0 or 1.
#include "formula/lower/shapes.h"

static ConstantOrRuntimeScalar log_of_size(FormulaCompiler *compiler, InstructionOperand operand) {
    return MEASURE(compiler, FN_LOG, MEASURE(compiler, FN_ABS, scalar_for(compiler, operand)));
}

static ConstantOrRuntimeScalar log_of_multiple(FormulaCompiler *compiler, InstructionOperand power,
                                               int depth) {
    if (!source_of(compiler, power) || depth == MAX_SHAPE_DEPTH)
        return known(0);
    FormulaInstruction source = *source_of(compiler, power);
    const InstructionOperand *operands = source.operands;
    switch (source.subject) {
    case FN_EXP: return scalar_for(compiler, operands[0]);
    case FN_POWER:
        return MEASURE(compiler, FN_MULTIPLY, scalar_for(compiler, operands[1]),
                       log_of_size(compiler, operands[0]));
    case FN_NEGATE: return log_of_multiple(compiler, operands[0], depth + 1);
    case FN_MULTIPLY: break;
    default: return known(0);
    }
    int varying = operands[0].kind != OPERAND_TEMPORARY;
    if (operands[!varying].kind == OPERAND_TEMPORARY)
        return known(0);
    ConstantOrRuntimeScalar rest = log_of_multiple(compiler, operands[varying], depth + 1);
    return rest.known ? rest
                      : MEASURE(compiler, FN_ADD, rest, log_of_size(compiler, operands[!varying]));
}

ConstantOrRuntimeScalar log_of_power(FormulaCompiler *compiler, ConstantOrRuntimeScalar power) {
    return log_of_multiple(compiler, operand_of(compiler, power), 0);
}

ConstantOrRuntimeScalar log_odds_of_sum(FormulaCompiler *compiler, ConstantOrRuntimeScalar sum) {
    const FormulaInstruction *source = source_of(compiler, operand_of(compiler, sum));
    if (!source || source->subject != FN_ADD)
        return known(0);
    InstructionOperand terms[] = {source->operands[0], source->operands[1]};
    ConstantOrRuntimeScalar logs[2];
    for (int i = 0; i < 2; i++) {
        bool varies = terms[i].kind == OPERAND_TEMPORARY;
        logs[i] = varies ? log_of_multiple(compiler, terms[i], 0) : log_of_size(compiler, terms[i]);
        if (varies && logs[i].known)
            return known(0);
    }
    return MEASURE(compiler, FN_SUBTRACT, logs[0], logs[1]);
}
