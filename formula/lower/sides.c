// Finds the tracked comparisons whose margin is the difference of two varying sides, and marks the
// instructions whose operands are those sides (see ComparisonMarginDefinition in
// formula/program.h).
#include "formula/lower/compiler.h"

// The most steps from a comparison to the instruction that holds its sides.
enum { MAX_SIDES_DEPTH = 4 };
enum { WHOLE_MARGIN = -1 };

// Where a comparison's sides are looked for.
typedef struct {
    // 0 for the comparison's own operands, as in `a > b`; 1 for the operands of what is compared
    // with a constant, as in `a - b > 0`; and one more for each constant that shifts or scales
    // that, as in `(a - b) / 2 > 0`.
    int depth;
    // WHOLE_MARGIN, or the index of the operand there whose own two terms are taken as the sides.
    int term;
} ComparisonSidesNestingLevel;

// An instruction whose value v gives a comparison the margin `gain` * v + `offset`. The value of
// the comparison itself is taken to be its margin.
typedef struct {
    FormulaInstruction *instruction; // NULL if there is no such instruction
    double gain, offset;
} ComparisonMarginInstruction;

static bool is_temporary(InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY;
}

static bool is_sum(const FormulaInstruction *instruction) {
    return is_applied(instruction, FN_ADD) || is_applied(instruction, FN_SUBTRACT) ||
           is_applied(instruction, FN_MULTIPLY_ADD);
}

// Steps to an instruction's only varying operand, if the instruction just shifts or scales that.
static ComparisonMarginInstruction
step_inward(FormulaInstruction *code, ComparisonMarginInstruction outer, bool is_comparison) {
    const FormulaInstruction *instruction = outer.instruction;
    const InstructionOperand *operands = instruction->operands;
    int at = is_temporary(operands[1]);
    if (instruction->op != OP_APPLY || is_temporary(operands[0]) == at || is_temporary(operands[2]))
        return (ComparisonMarginInstruction){0};
    double constant = operands[!at].value, gain = 1, offset = 0;
    switch (is_comparison ? FN_SUBTRACT : instruction->subject) {
    case FN_SUBTRACT:
        gain = at == margin_minuend(instruction) ? 1 : -1;
        offset = -gain * constant;
        break;
    case FN_ADD: offset = constant; break;
    case FN_NEGATE: gain = -1; break;
    case FN_MULTIPLY: gain = constant; break;
    case FN_MULTIPLY_ADD:
        gain = constant;
        offset = operands[2].value;
        break;
    case FN_DIVIDE:
        if (at == 1)
            return (ComparisonMarginInstruction){0};
        gain = 1 / constant;
        break;
    default: return (ComparisonMarginInstruction){0};
    }
    return (ComparisonMarginInstruction){&code[operands[at].index], outer.gain * gain,
                                         outer.gain * offset + outer.offset};
}

// Steps to one operand of a comparison or a difference, if that operand is a sum. The result's
// `offset` is unknown, since the other operand varies.
static ComparisonMarginInstruction step_to_term(FormulaInstruction *code,
                                                ComparisonMarginInstruction outer,
                                                ComparisonSidesNestingLevel location) {
    const FormulaInstruction *instruction = outer.instruction;
    const InstructionOperand *operands = instruction->operands;
    if ((location.depth && !is_applied(instruction, FN_SUBTRACT)) || !is_temporary(operands[0]) ||
        !is_temporary(operands[1]) || !is_sum(&code[operands[location.term].index]))
        return (ComparisonMarginInstruction){0};
    return (ComparisonMarginInstruction){
        &code[operands[location.term].index],
        location.term == margin_minuend(instruction) ? outer.gain : -outer.gain};
}

// Finds the instruction whose operands would be a comparison's sides.
static ComparisonMarginInstruction holder_of_sides(FormulaInstruction *code,
                                                   FormulaInstruction *comparison,
                                                   ComparisonSidesNestingLevel location) {
    ComparisonMarginInstruction source = {comparison, 1};
    for (int depth = 0; source.instruction && depth < location.depth; depth++)
        source = step_inward(code, source, depth == 0);
    if (source.instruction && location.term != WHOLE_MARGIN)
        source = step_to_term(code, source, location);
    const FormulaInstruction *holder = source.instruction;
    bool can_hold = holder && !holder->sides &&
                    (holder == comparison || is_sum(holder) || is_applied(holder, FN_DIVIDE) ||
                     is_applied(holder, FN_MULTIPLY));
    return can_hold ? source : (ComparisonMarginInstruction){0};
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
                            ComparisonSidesNestingLevel location) {
    FormulaInstruction *code = compiler->instructions, *end = code + compiler->instruction_count;
    const FormulaInstruction *model = holder_of_sides(code, first, location).instruction;
    bool varies[3] = {0};
    for (FormulaInstruction *copy = first; model && copy < end; copy++) {
        if (copy->comparison != first->comparison)
            continue;
        const FormulaInstruction *holder = holder_of_sides(code, copy, location).instruction;
        if (!holder)
            return false;
        for (int i = 0; i < 3; i++)
            varies[i] |= may_differ(holder->operands[i], model->operands[i]);
    }
    return model && has_product_side(model) ? (varies[0] || varies[1]) && varies[2]
                                            : varies[0] && varies[1];
}

// A ratio's divisor is taken to be positive. If it is not, some samples are steered in vain.
static ComparisonMarginDefinition describe_sides(ComparisonMarginInstruction source,
                                                 ComparisonSidesNestingLevel location) {
    ComparisonMarginDefinition sides = {.is_reversed = source.gain < 0, .second_factor = 1};
    const FormulaInstruction *holder = source.instruction;
    sides.is_product = is_applied(holder, FN_MULTIPLY) ||
                       (is_applied(holder, FN_MULTIPLY_ADD) && !has_product_side(holder));
    if (location.term != WHOLE_MARGIN)
        sides.term_gain = fabs(source.gain);
    else if (sides.is_product)
        sides.product_limit = -source.offset / source.gain - holder->operands[2].value;
    else if (is_applied(holder, FN_DIVIDE))
        sides.second_factor = fmax(-source.offset / source.gain, 0);
    else
        sides.offset = source.offset / fabs(source.gain);
    return sides;
}

static void mark_sides(FormulaCompiler *compiler, FormulaProgram *program,
                       FormulaInstruction *first, ComparisonSidesNestingLevel location) {
    FormulaInstruction *code = compiler->instructions, *end = code + compiler->instruction_count;
    ComparisonMarginDefinition sides =
        describe_sides(holder_of_sides(code, first, location), location);
    sides.comparison = first->comparison - 1;
    program->sides[program->sides_count++] = sides;
    for (FormulaInstruction *copy = first; copy < end; copy++) {
        FormulaInstruction *holder = copy->comparison == first->comparison
                                         ? holder_of_sides(code, copy, location).instruction
                                         : NULL;
        if (holder)
            holder->sides = program->sides_count;
    }
}

// The operands of min(a, b) and max(a, b) are not tracked as sides, because nothing jumps where one
// passes the other. The difference in max(a - b, 0) is often all that an output consists of.
static void find_sides_of(FormulaCompiler *compiler, FormulaProgram *program, int entry, int term) {
    RareEventComparisonKind kind = program->comparisons[entry].kind;
    if (kind != COMPARISON_ORDER && kind != COMPARISON_MIN_MAX)
        return;
    FormulaInstruction *first = compiler->instructions;
    while (first->comparison != entry + 1)
        first++;
    for (int depth = kind == COMPARISON_MIN_MAX; depth <= MAX_SIDES_DEPTH; depth++) {
        ComparisonSidesNestingLevel location = {depth, term};
        if (both_sides_vary(compiler, first, location)) {
            mark_sides(compiler, program, first, location);
            return;
        }
    }
}

// The terms of a side get only the entries that whole margins leave free.
void find_comparison_sides(FormulaCompiler *compiler, FormulaProgram *program) {
    for (int term = WHOLE_MARGIN; term < 2; term++)
        for (int entry = 0;
             entry < program->comparison_count && program->sides_count < MAX_COMPARISONS_WITH_SIDES;
             entry++)
            find_sides_of(compiler, program, entry, term);
}
