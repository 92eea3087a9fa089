// Finds the comparisons whose margins an evaluator must report (see RareEventComparison in
// formula/program.h). These are the comparisons in the formula whose operands depend on draws, plus
// one for each Poisson or binomial draw, each series that may end early (progress.c) and each bend
// (bends.c).
#include <math.h>

#include "formula/lower/compiler.h"

// The unrolled copies of a comparison are tracked separately if the program has at most
// MAX_SEPARATE_COPIES comparisons in all. Otherwise the copies share one entry, because each entry
// takes registers on a GPU.
enum { MAX_SEPARATE_COPIES = 16, TRACKING_COST = 3 };
// Likewise, the copies of a series share one entry if there are more series than this. So do those
// of a bend.
enum { MAX_SEPARATE_SERIES = 6, MAX_SEPARATE_BENDS = 12 };
// When all the entries are taken, a comparison displaces one whose gain (stakes.c) is less by this
// factor.
#define DISPLACING_GAIN 100

// A comparison's line and column identify its copies.
ConstantOrRuntimeScalar compare(FormulaCompiler *compiler, const AstNode *node,
                                MathFunction function, ConstantOrRuntimeScalar a,
                                ConstantOrRuntimeScalar b) {
    ConstantOrRuntimeScalar result = APPLY(compiler, function, a, b);
    if (result.known)
        return result;
    FormulaInstruction *instruction = &compiler->instructions[result.temporary];
    instruction->line = node->location.line;
    instruction->comparison = node->location.column;
    compiler->cost += TRACKING_COST * compiler->context.typical_iterations;
    return result;
}

// A Poisson or binomial draw is multiplied by the result of its tracked comparison with 0, because
// that comparison would otherwise be removed as dead code.
ConstantOrRuntimeScalar track_count(FormulaCompiler *compiler, ConstantOrRuntimeScalar count) {
    ConstantOrRuntimeScalar is_positive =
        apply_wide(compiler, FN_GREATER, (ConstantOrRuntimeScalar[]){count, known(0.5)});
    compiler->instructions[is_positive.temporary].comparison = COUNT_MARK;
    return apply_wide(compiler, FN_MULTIPLY, (ConstantOrRuntimeScalar[]){count, is_positive});
}

ConstantOrRuntimeScalar track_failed_trials(FormulaCompiler *compiler,
                                            ConstantOrRuntimeScalar count,
                                            ConstantOrRuntimeScalar trials) {
    ConstantOrRuntimeScalar any_failed =
        WIDE(compiler, FN_GREATER, WIDE(compiler, FN_SUBTRACT, trials, count), known(0.5));
    compiler->instructions[any_failed.temporary].comparison = FAILED_TRIALS_MARK;
    return WIDE(compiler, FN_SELECT, any_failed, count, trials);
}

// The groups in which marked instructions get their entries, the earlier first.
typedef enum {
    GROUP_COMPARISONS,
    GROUP_PROGRESS,
    GROUP_BENDS,
    GROUP_ROUNDINGS,
    GROUP_NONE
} MarkGroup;

// Valid until the instruction has its entry, after which it counts among the comparisons.
static MarkGroup group_of(const FormulaInstruction *instruction) {
    int mark = instruction->comparison;
    if (mark >= BEND_MARK && mark < ARGUMENT_MARK)
        return mark & ROUNDING_MARK ? GROUP_ROUNDINGS : GROUP_BENDS;
    return is_progress_report(instruction) ? GROUP_PROGRESS : mark ? GROUP_COMPARISONS : GROUP_NONE;
}

static int count_marks(const FormulaCompiler *compiler, MarkGroup group) {
    int count = 0;
    for (int i = 0; i < compiler->instruction_count; i++)
        count += group_of(&compiler->instructions[i]) == group;
    return count;
}

static bool is_step_function(const FormulaInstruction *instruction) {
    int subject = instruction->subject;
    if (instruction->op == OP_DRAW)
        return draws_a_count(subject);
    if (instruction->op != OP_APPLY || subject == FN_MINIMUM || subject == FN_MAXIMUM ||
        instruction->measures_bend)
        return false;
    return instruction->comparison || rounds(subject) || subject == FN_ATAN2;
}

// Stops tracking the comparisons whose outcome is the same in every sample.
static void unmark_non_random(FormulaCompiler *compiler, FormulaProgram *program) {
    RandomnessDependenceFlags random = find_randomness(compiler);
    for (int i = 0; i < compiler->instruction_count; i++) {
        if (is_progress_report(&compiler->instructions[i]) && random.control)
            continue;
        if (random.temporaries[i])
            program->has_jumps |= is_step_function(&compiler->instructions[i]);
        else
            compiler->instructions[i].comparison = 0;
    }
}

static RareEventComparisonKind kind_of(const FormulaInstruction *instruction) {
    if (is_progress_report(instruction))
        return COMPARISON_PROGRESS;
    if (instruction->measures_bend)
        return COMPARISON_BEND;
    if (instruction->comparison == COUNT_MARK || instruction->comparison == FAILED_TRIALS_MARK)
        return COMPARISON_COUNT;
    switch (instruction->subject) {
    case FN_EQUAL:
    case FN_UNEQUAL: return COMPARISON_EQUALITY;
    case FN_MINIMUM:
    case FN_MAXIMUM: return COMPARISON_MIN_MAX;
    default: return COMPARISON_ORDER;
    }
}

// The state of one pass that gives comparisons their entries in the program's table.
typedef struct {
    FormulaProgram *program;
    FormulaInstruction firsts[MAX_COMPARISONS]; // the marked instruction that created each entry
    double gains[MAX_COMPARISONS];              // the greatest of each entry's instructions
    const double *instruction_gains;
    bool copies_share;
} ComparisonNumberingState;

// Returns the entry that an instruction shares with another, or the count of entries if there is
// none. All the reports of one series share an entry.
static int find_copy(const ComparisonNumberingState *state, const FormulaInstruction *copy) {
    int i = 0;
    for (; i < state->program->comparison_count; i++) {
        const FormulaInstruction *first = &state->firsts[i];
        if (first->line == copy->line && first->comparison == copy->comparison &&
            first->subject == copy->subject &&
            (state->copies_share || (is_progress_report(copy) && first->offset == copy->offset)))
            break;
    }
    return i;
}

// Returns an entry for the instruction at `index`, or MAX_COMPARISONS if there is none for it. The
// instructions after it have their entries already.
static int claim_entry(FormulaCompiler *compiler, ComparisonNumberingState *state, int index) {
    if (state->program->comparison_count < MAX_COMPARISONS)
        return state->program->comparison_count++;
    FormulaInstruction *code = compiler->instructions;
    int least = 0;
    for (int entry = 1; entry < MAX_COMPARISONS; entry++)
        least = state->gains[entry] <= state->gains[least] ? entry : least;
    if (group_of(&code[index]) != GROUP_COMPARISONS ||
        !(state->instruction_gains[index] > DISPLACING_GAIN * state->gains[least]))
        return MAX_COMPARISONS;
    charge_work(compiler->workspace, (size_t)compiler->instruction_count);
    for (int i = index + 1; i < compiler->instruction_count; i++)
        if (code[i].comparison == least + 1)
            code[i].comparison = 0;
    return least;
}

static void give_entry(FormulaCompiler *compiler, ComparisonNumberingState *state, int index,
                       bool is_in_loop) {
    FormulaInstruction *instruction = &compiler->instructions[index];
    FormulaProgram *program = state->program;
    int entry = find_copy(state, instruction);
    if (entry < program->comparison_count) {
        program->comparisons[entry].repeats |=
            !is_progress_report(instruction) || state->firsts[entry].offset != instruction->offset;
    } else {
        entry = claim_entry(compiler, state, index);
        if (entry == MAX_COMPARISONS) {
            instruction->comparison = 0;
            return;
        }
        state->firsts[entry] = *instruction;
        program->comparisons[entry] =
            (RareEventComparison){kind_of(instruction), instruction->line, is_in_loop, index,
                                  .has_steps = group_of(instruction) == GROUP_ROUNDINGS &&
                                               instruction->comparison & STEPS_MARK};
    }
    state->gains[entry] = fmax(state->gains[entry], state->instruction_gains[index]);
    instruction->comparison = entry + 1;
}

static void number_backwards(FormulaCompiler *compiler, ComparisonNumberingState *state,
                             MarkGroup group) {
    FormulaInstruction *code = compiler->instructions;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        if (group_of(&code[i]) == group)
            give_entry(compiler, state, i, loops > 0);
    }
}

// A series is identified by the index that its first report had, so those indices rise.
static int count_series(const FormulaCompiler *compiler) {
    int count = 0;
    for (int i = 0, latest = 0; i < compiler->instruction_count; i++) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        if (is_progress_report(instruction) && instruction->offset > latest) {
            latest = instruction->offset;
            count++;
        }
    }
    return count;
}

// Comparisons are numbered from the end of the formula backwards. If there are more than
// MAX_COMPARISONS, the untracked comparisons are therefore the farthest from the outputs, unless
// large constants magnify them. The reports of progress and the bends get only the entries that the
// others leave free.
void number_comparisons(FormulaCompiler *compiler, FormulaProgram *program) {
    unmark_non_random(compiler, program);
    ComparisonNumberingState state = {
        program, .copies_share = count_marks(compiler, GROUP_COMPARISONS) > MAX_SEPARATE_COPIES};
    state.instruction_gains = gains_of_instructions(compiler, program->outputs);
    number_backwards(compiler, &state, GROUP_COMPARISONS);
    state.copies_share = count_series(compiler) > MAX_SEPARATE_SERIES;
    number_backwards(compiler, &state, GROUP_PROGRESS);
    for (MarkGroup group = GROUP_BENDS; group <= GROUP_ROUNDINGS; group++) {
        state.copies_share = count_marks(compiler, group) > MAX_SEPARATE_BENDS;
        number_backwards(compiler, &state, group);
    }
}
