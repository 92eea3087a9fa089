// Finds the operations that sort samples into cases with no comparison in the formula: `abs`, and
// a rounding such as that of `integers` or `choice`. The rare-event search
// follows an event within each case (jobs/montecarlo/learn/cases.h).
#include "formula/lower/compiler.h"

enum { MAX_CLASSIFIERS = 6 }; // each takes registers on a GPU

static bool is_classifier(const FormulaInstruction *instruction) {
    int function = instruction->subject;
    return instruction->op == OP_APPLY && !instruction->comparison &&
           (function == FN_ABS || function == FN_FLOOR || function == FN_INT);
}

// The last classifiers outside of loops take the entries that the comparisons leave free.
static void number_classifiers(FormulaCompiler *compiler, FormulaProgram *program,
                               const bool *is_random) {
    FormulaInstruction *code = compiler->instructions;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        int entry = margin_count(program);
        if (entry == MAX_COMPARISONS || program->classifier_count == MAX_CLASSIFIERS)
            return;
        if (loops || !is_random[i] || !is_classifier(&code[i]))
            continue;
        program->comparisons[entry] = (RareEventComparison){
            rounds(code[i].subject) ? COMPARISON_ROUNDING : COMPARISON_ORDER, code[i].line};
        program->classifier_count++;
        code[i].comparison = entry + 1;
    }
}

// Whether an instruction is the rounding of draw_below, with few enough classes to follow each.
static bool picks_a_followed_class(const FormulaInstruction *code, int index) {
    const FormulaInstruction *product = &code[code[index].operands[0].index];
    if (!code[index].comparison || product->op != OP_APPLY || product->subject != FN_MULTIPLY)
        return false;
    InstructionOperand unit = product->operands[0], count = product->operands[1];
    return unit.kind == OPERAND_TEMPORARY && code[unit.index].op == OP_DRAW &&
           code[unit.index].subject == DRAW_UNIFORM && count.kind == OPERAND_LITERAL &&
           count.value <= MAX_CLASSES;
}

// A rounding function counts as periodic, since x - floor(x) repeats just as x % 1 does.
static bool is_periodic(const FormulaInstruction *code, int index) {
    int function = code[index].subject;
    if (code[index].op != OP_APPLY || code[index].indexes_sorted)
        return false;
    return function == FN_SIN || function == FN_COS || function == FN_TAN ||
           (rounds(function) && !picks_a_followed_class(code, index));
}

void find_classifiers(FormulaCompiler *compiler, FormulaProgram *program) {
    if (compiler->settings->is_plain)
        return;
    const bool *is_random = find_randomness(compiler).temporaries;
    number_classifiers(compiler, program, is_random);
    for (int i = 0; i < compiler->instruction_count; i++)
        program->is_periodic |= is_random[i] && is_periodic(compiler->instructions, i);
}
