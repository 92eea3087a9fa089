#include "formula/lower/shapes.h"

// An argument no longer tells which constants it came from. It is taken to depend on all of them,
// so that its value stays out of the generated code.
ConstantOrRuntimeScalar scalar_for(const FormulaCompiler *compiler, InstructionOperand operand) {
    if (operand.kind == OPERAND_TEMPORARY)
        return (ConstantOrRuntimeScalar){.temporary = operand.index,
                                         .wide = compiler->instructions[operand.index].wide};
    ConstantOrRuntimeScalar constant = known(operand.value);
    if (operand.kind == OPERAND_ARGUMENT)
        constant.dependencies = ~(DEPENDS_ON_DRAW | DEPENDS_ON_STATISTIC);
    return constant;
}

const FormulaInstruction *source_of(const FormulaCompiler *compiler, InstructionOperand operand) {
    bool is_applied =
        operand.kind == OPERAND_TEMPORARY && compiler->instructions[operand.index].op == OP_APPLY;
    return is_applied ? &compiler->instructions[operand.index] : NULL;
}

// The operand that an instruction only scales or passes on, or NULL.
static const InstructionOperand *scaled_operand(const FormulaInstruction *instruction) {
    const InstructionOperand *operands = instruction->operands;
    if (instruction->subject == FN_NEGATE || instruction->subject == FN_DIVIDE)
        return operands;
    if (instruction->subject == FN_SELECT && instruction->measures_bend)
        return &operands[1];
    for (int i = 0; i < 2 && instruction->subject == FN_MULTIPLY; i++)
        if (operands[!i].kind != OPERAND_TEMPORARY)
            return &operands[i];
    return NULL;
}

InstructionOperand without_scale(const FormulaCompiler *compiler, InstructionOperand operand) {
    for (int depth = 0; depth < MAX_SHAPE_DEPTH; depth++) {
        const FormulaInstruction *source = source_of(compiler, operand);
        if (!source || !scaled_operand(source))
            break;
        operand = *scaled_operand(source);
    }
    return operand;
}

ConstantOrRuntimeScalar exponent_of(const FormulaCompiler *compiler,
                                    ConstantOrRuntimeScalar power) {
    const FormulaInstruction *source = source_of(compiler, operand_of(compiler, power));
    if (source && source->subject == FN_EXP)
        return scalar_for(compiler, source->operands[0]);
    bool has_constant_base =
        source && source->subject == FN_POWER && source->operands[0].kind != OPERAND_TEMPORARY;
    return has_constant_base ? scalar_for(compiler, source->operands[1]) : known(0);
}
