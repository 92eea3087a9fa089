#include "jobs/montecarlo/learn/operand_goals.h"

#include "base/size.h"

// The most arithmetic steps between a comparison and a min or max, or between two of those.
enum { MAX_DEPTH = 6 };

// A value in the formula, and how much nearer to the outcome a sample comes as it rises by 1.
typedef struct {
    InstructionOperand value;
    double gain;
} MarginTerm;

static bool varies(InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY;
}

// Whether a condition is `x == x`, by which NumPy's minimum and maximum look for NaN.
static bool tests_for_nan(const FormulaProgram *program, InstructionOperand condition) {
    const FormulaInstruction *test = &program_instructions(program)[condition.index];
    return varies(condition) && test->op == OP_APPLY && test->subject == FN_EQUAL &&
           varies(test->operands[0]) && varies(test->operands[1]) &&
           test->operands[0].index == test->operands[1].index;
}

// The derivative of an OP_APPLY by one of its operands if that is a constant, and otherwise 0.
static double slope_of(const FormulaProgram *program, const FormulaInstruction *instruction,
                       int operand) {
    InstructionOperand other = instruction->operands[!operand];
    switch (instruction->subject) {
    case FN_ADD: return 1;
    case FN_SUBTRACT: return operand ? -1 : 1;
    case FN_NEGATE: return -1;
    case FN_MULTIPLY:
    case FN_MULTIPLY_ADD: return operand == 2 ? 1 : varies(other) ? 0 : other.value;
    case FN_DIVIDE: return varies(other) || operand ? 0 : 1 / other.value;
    case FN_SELECT: return operand == 1 && tests_for_nan(program, other);
    default: return 0;
    }
}

// Finds within a term a max that must be large or a min that must be small, for which either
// operand will do. The result's `gain` is 0 if there is none.
static MarginTerm find_alternatives(const FormulaProgram *program, MarginTerm term, int depth) {
    if (!varies(term.value) || !isnormal(term.gain) || depth > MAX_DEPTH)
        return (MarginTerm){0};
    const FormulaInstruction *instruction = &program_instructions(program)[term.value.index];
    if (instruction->op != OP_APPLY)
        return (MarginTerm){0};
    if (picks_between_two(instruction) && instruction->comparison &&
        !program->comparisons[instruction->comparison - 1].repeats &&
        (instruction->subject == FN_MAXIMUM) == (term.gain > 0))
        return term;
    MarginTerm found = {0};
    for (int i = 0; i < 3 && found.gain == 0; i++) {
        MarginTerm inner = {instruction->operands[i],
                            term.gain * slope_of(program, instruction, i)};
        found = find_alternatives(program, inner, depth + 1);
    }
    return found;
}

static const FormulaInstruction *instruction_of(const FormulaProgram *program, int comparison) {
    const FormulaInstruction *instruction = program_instructions(program);
    while (instruction->comparison != comparison + 1)
        instruction++;
    return instruction;
}

// How many parts of a term must all go far, each by any of several operands.
static int count_parts(const FormulaProgram *program, MarginTerm term, int depth) {
    if (!varies(term.value) || !isnormal(term.gain) || depth > 2 * MAX_DEPTH)
        return 0;
    const FormulaInstruction *instruction = &program_instructions(program)[term.value.index];
    if (instruction->op != OP_APPLY)
        return 0;
    bool picks = picks_between_two(instruction);
    int most = 0, sum = 0;
    for (int i = 0; i < (picks ? 2 : 3); i++) {
        double slope = picks ? 1 : slope_of(program, instruction, i);
        int parts = count_parts(program, (MarginTerm){instruction->operands[i], term.gain * slope},
                                depth + 1);
        most = MAX(most, parts);
        sum += parts;
    }
    bool either_will_do = (instruction->subject == FN_MAXIMUM) == (term.gain > 0);
    return !picks ? most : either_will_do ? MAX(most, 1) : sum;
}

bool has_combinations_of_operands(const FormulaProgram *program, int comparison, bool above) {
    const FormulaInstruction *instruction = instruction_of(program, comparison);
    for (int i = 0; i < 2 && program->comparisons[comparison].kind == COMPARISON_ORDER; i++) {
        double gain = (i == margin_minuend(instruction)) == above ? 1 : -1;
        if (count_parts(program, (MarginTerm){instruction->operands[i], gain}, 0) > 1)
            return true;
    }
    return false;
}

static MarginTerm alternatives_in_margin(const FormulaProgram *program, int comparison,
                                         bool above) {
    const RareEventComparison *tracked = &program->comparisons[comparison];
    const FormulaInstruction *instruction = instruction_of(program, comparison);
    bool is_threshold = tracked->kind == COMPARISON_ORDER ||
                        (tracked->kind == COMPARISON_MIN_MAX && !picks_between_two(instruction));
    MarginTerm found = {0};
    for (int i = 0; i < 2 && is_threshold && !tracked->repeats && found.gain == 0; i++) {
        double gain = (i == margin_minuend(instruction)) == above ? 1 : -1;
        found = find_alternatives(program, (MarginTerm){instruction->operands[i], gain}, 0);
    }
    return found;
}

// Extends a goal to one operand of `alternatives`, and returns the further alternatives in that
// operand. The margin of a min or max is positive where it picks its second operand.
static MarginTerm pick_operand(const FormulaProgram *program, MarginTerm alternatives, int operand,
                               OperandGoal *goal) {
    const FormulaInstruction *extreme = &program_instructions(program)[alternatives.value.index];
    goal->steps[goal->step_count++] =
        (OperandStep){extreme->comparison - 1, copysign(alternatives.gain, operand ? -1 : 1)};
    return find_alternatives(program, (MarginTerm){extreme->operands[operand], alternatives.gain},
                             0);
}

int operand_goals_list(const FormulaProgram *program, int comparison, bool above, int room,
                       OperandGoal goals[MAX_OPERAND_GOALS]) {
    MarginTerm unsplit[MAX_OPERAND_GOALS] = {alternatives_in_margin(program, comparison, above)};
    goals[0] = (OperandGoal){0};
    int count = 1;
    for (int i = 0; i < count; i++) {
        for (; unsplit[i].gain != 0 && count < MIN(room, MAX_OPERAND_GOALS); count++) {
            goals[count] = goals[i];
            unsplit[count] = pick_operand(program, unsplit[i], 0, &goals[count]);
            unsplit[i] = pick_operand(program, unsplit[i], 1, &goals[i]);
        }
        goals[i].is_several = unsplit[i].gain != 0;
    }
    return count > 1 ? count : 0;
}

double operand_goal_lag(const OperandGoal *goal, const PilotRunSampleRecords *pilot,
                        const PilotSampleRecord *record) {
    double lag = 0;
    for (const OperandStep *step = goal->steps; step < goal->steps + goal->step_count; step++)
        lag += larger(step->gain * greatest_margin(pilot, record, step->comparison), 0);
    return lag;
}
