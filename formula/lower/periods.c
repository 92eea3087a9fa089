// Finds the choices and periodic functions of a formula, which can make an event recur along a
// draw's range with no comparison to show it.
#include "formula/lower/compiler.h"

// A choice is a rounding, or the draw that draw_below makes in its place.
static bool is_choice(const FormulaInstruction *instruction) {
    return instruction->op == OP_DRAW
               ? instruction->subject == DRAW_BELOW
               : instruction->op == OP_APPLY && rounds(instruction->subject) &&
                     !instruction->measures_bend;
}

double count_of_classes(const FormulaInstruction *code, int index) {
    const FormulaInstruction *product = &code[code[index].operands[0].index];
    if (code[index].subject != FN_FLOOR || product->op != OP_APPLY ||
        product->subject != FN_MULTIPLY)
        return 0;
    InstructionOperand unit = product->operands[0], count = product->operands[1];
    bool is_a_draw = unit.kind == OPERAND_TEMPORARY && code[unit.index].op == OP_DRAW &&
                     code[unit.index].subject == DRAW_UNIFORM;
    return is_a_draw && count.kind == OPERAND_LITERAL ? fabs(count.value) : 0;
}

// A rounding function counts as periodic, since x - floor(x) repeats just as x % 1 does, unless the
// search can follow every combination of the classes that are drawn.
static bool is_periodic(const FormulaCompiler *compiler, const bool *is_random) {
    const FormulaInstruction *code = compiler->instructions;
    double combinations = 1;
    for (int i = 0; i < compiler->instruction_count; i++) {
        int function = code[i].subject;
        if (!is_random[i] || code[i].indexes_sorted)
            continue;
        if (code[i].op == OP_APPLY &&
            (function == FN_SIN || function == FN_COS || function == FN_TAN))
            return true;
        if (is_choice(&code[i]))
            combinations *= code[i].comparison ? ceil(count_of_classes(code, i)) : 0;
    }
    return combinations == 0 || combinations > MAX_CLASSES;
}

static int count_choices(const FormulaCompiler *compiler, const bool *is_random) {
    const FormulaInstruction *code = compiler->instructions;
    int count = 0;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        if (is_random[i] && is_choice(&code[i]))
            count += loops ? MANY_CHOICES : 1;
    }
    return count;
}

void describe_choices(const FormulaCompiler *compiler, FormulaProgram *program,
                      const bool *is_random) {
    program->is_periodic = is_periodic(compiler, is_random);
    program->choice_count = count_choices(compiler, is_random);
}
