// Evaluates a formula roughly, with each draw at about its median. That tells the size of a drawn
// amount, such as lognormal(18, 1), which no constant of the formula shows.
#include <math.h>

#include "formula/lower/compiler.h"

static double typical_draw(RandomDistributionKind kind, const double *parameters) {
    switch (kind) {
    case DRAW_UNIFORM: return 0.5;
    case DRAW_NORMAL: return 0;
    case DRAW_GAMMA: return parameters[0] * parameters[1];
    default: return NAN;
    }
}

const double *find_typical_values(FormulaCompiler *compiler) {
    double *values = NEW(compiler->workspace, double, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        double inputs[3];
        for (int j = 0; j < 3; j++) {
            InstructionOperand operand = instruction->operands[j];
            inputs[j] = operand.kind == OPERAND_TEMPORARY ? values[operand.index] : operand.value;
        }
        if (instruction->op == OP_DRAW)
            values[i] = typical_draw(instruction->subject, inputs);
        else if (instruction->op == OP_APPLY && isfinite(inputs[0] + inputs[1] + inputs[2]))
            values[i] = function_value(instruction->subject, inputs[0], inputs[1], inputs[2]);
        else
            values[i] = NAN;
    }
    return values;
}
