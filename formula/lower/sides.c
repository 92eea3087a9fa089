// Finds the tracked comparisons whose margin is the difference of two varying sides, and marks the
// instructions whose operands are those sides (see ComparisonSides in formula/program.h).
#include "formula/lower/compiler.h"

// Where a comparison's sides are looked for: `a > b` has them as its own operands, and `a - b > 0`
// has them in the sum or difference that is compared with a constant.
typedef enum { IN_COMPARISON, IN_COMPARED_SUM } SidesLocation;

static bool is_temporary(InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY;
}

// Returns the instruction whose operands would be a comparison's sides, or NULL if there is none.
static FormulaInstruction *holder_of_sides(FormulaInstruction *code, FormulaInstruction *comparison,
                                           SidesLocation location) {
    if (location == IN_COMPARISON)
        return comparison;
    const InstructionOperand *operands = comparison->operands;
    if (is_temporary(operands[0]) == is_temporary(operands[1]))
        return NULL;
    FormulaInstruction *sum = &code[operands[is_temporary(operands[1])].index];
    bool is_sum = sum->op == OP_APPLY && (sum->subject == FN_ADD || sum->subject == FN_SUBTRACT ||
                                          sum->subject == FN_MULTIPLY_ADD);
    return is_sum && !sum->sides ? sum : NULL;
}

// Whether an operand may differ between runs, given the same operand of another unrolled copy.
static bool may_differ(InstructionOperand operand, InstructionOperand in_copy) {
    return is_temporary(operand) || operand.kind != in_copy.kind ||
           (operand.kind == OPERAND_ARGUMENT ? operand.index != in_copy.index
                                             : operand.value != in_copy.value);
}

// Whether both sides vary, over the samples and over the unrolled copies that share the entry of
// the comparison `first`.
static bool both_sides_vary(FormulaCompiler *compiler, FormulaInstruction *first,
                            SidesLocation location) {
    FormulaInstruction *code = compiler->instructions, *end = code + compiler->instruction_count;
    const FormulaInstruction *model = holder_of_sides(code, first, location);
    bool varies[3] = {0};
    for (FormulaInstruction *copy = first; model && copy < end; copy++) {
        if (copy->comparison != first->comparison)
            continue;
        const FormulaInstruction *holder = holder_of_sides(code, copy, location);
        if (!holder)
            return false;
        for (int i = 0; i < 3; i++)
            varies[i] |= may_differ(holder->operands[i], model->operands[i]);
    }
    return model && model->subject == FN_MULTIPLY_ADD ? (varies[0] || varies[1]) && varies[2]
                                                      : varies[0] && varies[1];
}

static void mark_sides(FormulaCompiler *compiler, FormulaProgram *program,
                       FormulaInstruction *first, SidesLocation location) {
    FormulaInstruction *code = compiler->instructions, *end = code + compiler->instruction_count;
    ComparisonSides sides = {.comparison = first->comparison - 1};
    if (location == IN_COMPARED_SUM) {
        int minuend = margin_minuend(first);
        sides.is_reversed = !is_temporary(first->operands[minuend]);
        sides.offset =
            sides.is_reversed ? first->operands[minuend].value : -first->operands[!minuend].value;
    }
    program->sides[program->sides_count++] = sides;
    for (FormulaInstruction *copy = first; copy < end; copy++) {
        FormulaInstruction *holder =
            copy->comparison == first->comparison ? holder_of_sides(code, copy, location) : NULL;
        if (holder)
            holder->sides = program->sides_count;
    }
}

// The operands of min(a, b) and max(a, b) are not tracked as sides, because nothing jumps where one
// passes the other. The difference in max(a - b, 0) is often all that an output consists of.
void find_comparison_sides(FormulaCompiler *compiler, FormulaProgram *program) {
    for (int entry = 0;
         entry < program->comparison_count && program->sides_count < MAX_COMPARISONS_WITH_SIDES;
         entry++) {
        FormulaInstruction *first = compiler->instructions;
        while (first->comparison != entry + 1)
            first++;
        RareEventComparisonKind kind = program->comparisons[entry].kind;
        if (kind == COMPARISON_ORDER && both_sides_vary(compiler, first, IN_COMPARISON))
            mark_sides(compiler, program, first, IN_COMPARISON);
        else if ((kind == COMPARISON_ORDER || kind == COMPARISON_MIN_MAX) &&
                 both_sides_vary(compiler, first, IN_COMPARED_SUM))
            mark_sides(compiler, program, first, IN_COMPARED_SUM);
    }
}
