// Evaluates a formula roughly, with each draw at about its median. That tells the size of a drawn
// amount, such as lognormal(18, 1), which no constant of the formula shows. A loop over a table is
// evaluated at the largest item of each column.
#include <math.h>

#include "formula/lower/stakes.h"

static double typical_draw(RandomDistributionKind kind, const double *parameters) {
    switch (kind) {
    case DRAW_UNIFORM: return 0.5;
    case DRAW_NORMAL: return 0;
    case DRAW_GAMMA: return parameters[0] * parameters[1];
    default: return NAN;
    }
}

static TypicalValue typical_result(const FormulaInstruction *instruction,
                                   const TypicalValue *earlier) {
    if (instruction->op == OP_LOOKUP && instruction->stake > 0 && !instruction->has_drawn_index)
        return (TypicalValue){instruction->stake, true};
    TypicalValue result = {NAN};
    double inputs[3];
    for (int j = 0; j < 3; j++) {
        InstructionOperand operand = instruction->operands[j];
        TypicalValue input = operand.kind == OPERAND_TEMPORARY ? earlier[operand.index]
                                                               : (TypicalValue){operand.value};
        inputs[j] = input.value;
        result.is_of_a_row |= input.is_of_a_row;
    }
    if (instruction->op == OP_DRAW)
        result.value = typical_draw(instruction->subject, inputs);
    else if (instruction->op == OP_APPLY && isfinite(inputs[0] + inputs[1] + inputs[2]))
        result.value = function_value(instruction->subject, inputs[0], inputs[1], inputs[2]);
    return result;
}

const TypicalValue *find_typical_values(FormulaCompiler *compiler) {
    TypicalValue *values = NEW(compiler->workspace, TypicalValue, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        values[i] = typical_result(&compiler->instructions[i], values);
    return values;
}
