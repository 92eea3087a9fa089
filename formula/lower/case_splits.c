// Finds the case splits, which sort samples into cases with no comparison in the formula: `abs`,
// and a rounding such as that of `integers` or `choice`. The rare-event search follows an event
// within each case (jobs/montecarlo/learn/cases.h). A formula whose roundings have more cases than
// it can follow counts as periodic.
#include "formula/lower/compiler.h"

enum { MAX_SPLITS = 6 }; // each takes registers on a GPU

// How many classes an instruction picks from if it is the rounding of draw_below, with a literal
// count; otherwise 0.
static double count_of_classes(const FormulaInstruction *code, int index) {
    const FormulaInstruction *product = &code[code[index].operands[0].index];
    if (code[index].subject != FN_FLOOR || product->op != OP_APPLY ||
        product->subject != FN_MULTIPLY)
        return 0;
    InstructionOperand unit = product->operands[0], count = product->operands[1];
    bool is_a_draw = unit.kind == OPERAND_TEMPORARY && code[unit.index].op == OP_DRAW &&
                     code[unit.index].subject == DRAW_UNIFORM;
    return is_a_draw && count.kind == OPERAND_LITERAL ? fabs(count.value) : 0;
}

static bool is_split(const FormulaInstruction *code, int index, RareEventComparisonKind kind) {
    int function = code[index].subject;
    if (code[index].op != OP_APPLY)
        return false;
    if (kind == COMPARISON_SIGN)
        return function == FN_ABS;
    return (function == FN_FLOOR || function == FN_INT) &&
           count_of_classes(code, index) <= MAX_CLASSES;
}

// Gives the last splits of one kind, outside of loops, the entries that are still free.
static void number_splits(FormulaCompiler *compiler, FormulaProgram *program, const bool *is_random,
                          RareEventComparisonKind kind) {
    FormulaInstruction *code = compiler->instructions;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        int entry = margin_count(program);
        if (entry == MAX_COMPARISONS || program->split_count == MAX_SPLITS)
            return;
        if (loops || !is_random[i] || !is_split(code, i, kind))
            continue;
        program->comparisons[entry] = (RareEventComparison){kind, code[i].line, .position = i};
        program->split_count++;
        code[i].comparison = entry + 1;
    }
}

// A rounding function counts as periodic, since x - floor(x) repeats just as x % 1 does, unless the
// search can follow every combination of the classes that are drawn.
static bool is_periodic(const FormulaCompiler *compiler, const bool *is_random) {
    const FormulaInstruction *code = compiler->instructions;
    double combinations = 1;
    for (int i = 0; i < compiler->instruction_count; i++) {
        int function = code[i].subject;
        if (!is_random[i] || code[i].op != OP_APPLY || code[i].indexes_sorted)
            continue;
        if (function == FN_SIN || function == FN_COS || function == FN_TAN)
            return true;
        if (rounds(function))
            combinations *= code[i].comparison ? ceil(count_of_classes(code, i)) : 0;
    }
    return combinations == 0 || combinations > MAX_CLASSES;
}

static int count_choices(const FormulaCompiler *compiler, const bool *is_random) {
    const FormulaInstruction *code = compiler->instructions;
    int count = 0;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        if (is_random[i] && code[i].op == OP_APPLY && rounds(code[i].subject))
            count += loops ? MANY_CHOICES : 1;
    }
    return count;
}

void find_case_splits(FormulaCompiler *compiler, FormulaProgram *program) {
    if (compiler->settings->is_plain)
        return;
    const bool *is_random = find_randomness(compiler).temporaries;
    number_splits(compiler, program, is_random, COMPARISON_ROUNDING);
    number_splits(compiler, program, is_random, COMPARISON_SIGN);
    program->is_periodic = is_periodic(compiler, is_random);
    program->choice_count = count_choices(compiler, is_random);
}
