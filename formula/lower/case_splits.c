// Finds the case splits, which sort samples into cases with no comparison in the formula: `abs`,
// and a rounding such as that of `integers` or `choice`. The rare-event search follows an event
// within each case (jobs/montecarlo/learn/cases.h).
#include "formula/lower/compiler.h"

enum { MAX_SPLITS = 6 }; // each takes registers on a GPU

static bool is_split(const FormulaInstruction *code, int index, RareEventComparisonKind kind) {
    int function = code[index].subject;
    if (code[index].op != OP_APPLY || code[index].measures_bend)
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

void find_case_splits(FormulaCompiler *compiler, FormulaProgram *program) {
    if (compiler->settings->is_plain)
        return;
    const bool *is_random = find_randomness(compiler).temporaries;
    number_splits(compiler, program, is_random, COMPARISON_ROUNDING);
    number_splits(compiler, program, is_random, COMPARISON_SIGN);
    describe_choices(compiler, program, is_random);
}
