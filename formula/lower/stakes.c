// Reads from a formula's constants how much may be at stake where no sample has been: by how much
// constants magnify each tracked comparison's result (see RareEventComparison in
// formula/program.h), and the largest constant that an output may jump by (FormulaLargestJump).
//
// A factor that varies counts as 1, and so does a function's slope. The results are therefore only
// guides, which decide whether a warning is worth giving and which comparisons are worth tracking.
#include <float.h>
#include <math.h>

#include "formula/lower/compiler.h"

// A table of up to so many items has a stake if one is DWARFING times as large as half of them.
enum { MAX_ITEMS_OF_A_TABLE = 1024, DWARFING = 100 };
enum { MAX_SINGLE_LOOKUPS = 3 }; // more are taken for an unrolled loop

// How strongly a value reaches the output that it reaches most strongly.
typedef struct {
    double gain;
    int output;
    bool is_bent; // the path leads through a function or a comparison, not only sums and products
    bool is_compared; // some comparison reads the value itself
    // The value reaches the output only if it beats another in a min or a max.
    bool competes;
} GainTowardsOutput;

static void raise_gain(GainTowardsOutput *kept, GainTowardsOutput path) {
    bool is_compared = kept->is_compared || path.is_compared;
    bool competes = kept->competes || path.competes;
    if (path.gain > kept->gain || (path.gain == kept->gain && !path.is_bent))
        *kept = path;
    kept->is_compared = is_compared;
    kept->competes = competes;
}

static double constant_size(InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY ? 1 : fabs(operand.value);
}

// The gain of an instruction's operand, given the gain of the instruction's result.
static GainTowardsOutput gain_of_operand(const FormulaInstruction *instruction, int operand,
                                         GainTowardsOutput path) {
    if (picks_between_two(instruction)) {
        path.competes = true;
        return path;
    }
    path.is_compared = instruction->comparison != 0;
    if (instruction->op != OP_APPLY) {
        path.is_bent |= instruction->op != OP_PUT || operand == 0;
        return path;
    }
    switch (instruction->subject) {
    case FN_MULTIPLY:
    case FN_MULTIPLY_ADD:
        path.gain *= operand < 2 ? constant_size(instruction->operands[!operand]) : 1;
        break;
    case FN_DIVIDE:
        path.gain /= operand == 0 ? constant_size(instruction->operands[1]) : 1;
        path.is_bent |= operand == 1;
        break;
    case FN_SELECT: path.is_bent |= operand == 0; break;
    case FN_ADD:
    case FN_SUBTRACT:
    case FN_NEGATE: break;
    default: path.is_bent = true;
    }
    return path;
}

// Returns the gain of each instruction's result, or of the value that the instruction writes. One
// backward pass is made, so a value that a loop carries is followed through one iteration. A
// branch's test has the greatest gain of any write between the branch and the end of the scope
// around it, since a jump in the branch may skip those writes.
static GainTowardsOutput *find_gains(FormulaCompiler *compiler, int outputs) {
    int count = compiler->instruction_count, depth = 0;
    GainTowardsOutput *gains = NEW(compiler->workspace, GainTowardsOutput, count);
    GainTowardsOutput *locals = NEW(compiler->workspace, GainTowardsOutput, compiler->local_count);
    GainTowardsOutput *scopes = NEW(compiler->workspace, GainTowardsOutput, count);
    for (int i = count - 1; i >= 0; i--) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        if (instruction->op == OP_END) {
            scopes[++depth] = (GainTowardsOutput){0};
        } else if (opens_scope(instruction->op)) {
            depth--;
            raise_gain(&scopes[depth], scopes[depth + 1]);
            gains[i] = scopes[depth ? depth : 1];
        } else if (instruction->op == OP_GET) {
            raise_gain(&locals[instruction->subject], gains[i]);
        } else if (instruction->op == OP_PUT) {
            bool is_weight = instruction->offset >= outputs;
            gains[i] = instruction->subject == OUTPUT_LOCAL
                           ? (GainTowardsOutput){1, is_weight ? 0 : instruction->offset, is_weight}
                           : locals[instruction->subject];
            raise_gain(&scopes[depth], gains[i]);
        }
        for (int j = 0; j < 3; j++)
            if (instruction->operands[j].kind == OPERAND_TEMPORARY)
                raise_gain(&gains[instruction->operands[j].index],
                           gain_of_operand(instruction, j, gains[i]));
    }
    return gains;
}

const double *gains_of_instructions(FormulaCompiler *compiler, int outputs) {
    const GainTowardsOutput *paths = find_gains(compiler, outputs);
    double *gains = NEW(compiler->workspace, double, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        gains[i] = paths[i].gain;
    return gains;
}

static bool may_be_fraction(const bool *fractions, InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY ? fractions[operand.index]
                                             : operand.value != floor(operand.value);
}

static bool gives_fraction(const FormulaInstruction *instruction, const bool *fractions,
                           const bool *locals) {
    int subject = instruction->subject;
    const InstructionOperand *operands = instruction->operands;
    switch (instruction->op) {
    case OP_DRAW: return subject != DRAW_POISSON && subject != DRAW_BINOMIAL;
    case OP_GET: return locals[subject];
    case OP_PUT: return may_be_fraction(fractions, operands[1]);
    case OP_APPLY: break;
    default: return true;
    }
    if (subject >= FN_LESS && subject <= FN_NOT)
        return false;
    return !functions[subject].exact ||
           (subject != FN_SELECT && may_be_fraction(fractions, operands[0])) ||
           may_be_fraction(fractions, operands[1]) || may_be_fraction(fractions, operands[2]);
}

// Flags each instruction whose result may be other than a truth value or a count.
static bool *find_fractions(FormulaCompiler *compiler) {
    bool *fractions = NEW(compiler->workspace, bool, compiler->instruction_count);
    bool *locals = NEW(compiler->workspace, bool, compiler->local_count);
    for (bool found = true; found;) {
        charge_work(compiler->workspace, (size_t)compiler->instruction_count);
        found = false;
        for (int i = 0; i < compiler->instruction_count; i++) {
            const FormulaInstruction *instruction = &compiler->instructions[i];
            fractions[i] = gives_fraction(instruction, fractions, locals);
            if (instruction->op == OP_PUT && fractions[i] && !locals[instruction->subject])
                found = locals[instruction->subject] = true;
        }
    }
    return fractions;
}

static bool is_factor(const FormulaInstruction *instruction, int operand) {
    return instruction->op == OP_APPLY && operand < 2 &&
           (instruction->subject == FN_MULTIPLY || instruction->subject == FN_MULTIPLY_ADD);
}

// Whether a constant operand reaches the instruction's result in some samples and not in others. A
// constant that is written to a variable which a comparison reads is a starting bound, not a jump.
// So is one that a min or a max reads, unless a condition decides what the variable holds.
static bool is_switched(const FormulaInstruction *instruction, int operand, GainTowardsOutput path,
                        const bool *fractions, bool is_conditional) {
    if (instruction->op == OP_PUT)
        return !path.is_compared && (!path.competes || is_conditional);
    if (is_factor(instruction, operand))
        return !may_be_fraction(fractions, instruction->operands[!operand]);
    if (instruction->subject == FN_SELECT) // a bend (bends.c) chooses between a value and itself
        return instruction->operands[1].kind != OPERAND_TEMPORARY ||
               instruction->operands[2].kind != OPERAND_TEMPORARY ||
               instruction->operands[1].index != instruction->operands[2].index;
    return is_conditional;
}

// Whether a condition that no draw affects chooses the instruction's operand, or multiplies it.
static bool has_fixed_switch(const FormulaInstruction *instruction, int operand,
                             const bool *is_random) {
    bool selects = instruction->op == OP_APPLY && instruction->subject == FN_SELECT;
    if (!selects && !is_factor(instruction, operand))
        return false;
    InstructionOperand condition = instruction->operands[selects ? 0 : !operand];
    return condition.kind != OPERAND_TEMPORARY || !is_random[condition.index];
}

// Flags each local that is written under an `if`.
static bool *find_conditional_locals(FormulaCompiler *compiler) {
    bool *locals = NEW(compiler->workspace, bool, compiler->local_count);
    const FormulaInstruction *code = compiler->instructions;
    for (int i = 0, ifs = 0; i < compiler->instruction_count; i++) {
        ifs += (code[i].op == OP_IF) - (code[i].op == OP_END && code[code[i].subject].op == OP_IF);
        if (ifs && code[i].op == OP_PUT)
            locals[code[i].subject] = true;
    }
    return locals;
}

void note_stake_of_table(FormulaCompiler *compiler, const CompileTimeLocalArray *table,
                         ConstantOrRuntimeScalar item) {
    FormulaInstruction *lookup = &compiler->instructions[item.temporary];
    if (lookup->op != OP_LOOKUP || !table->values || table->size > MAX_ITEMS_OF_A_TABLE)
        return;
    charge_work(compiler->workspace, (size_t)table->size / 16);
    double largest = 0;
    int dwarfed = 0;
    for (int i = 0; i < table->size; i++)
        largest = isfinite(table->values[i]) ? fmax(largest, fabs(table->values[i])) : largest;
    for (int i = 0; i < table->size; i++)
        dwarfed += DWARFING * fabs(table->values[i]) < largest;
    lookup->stake = 2 * dwarfed >= table->size ? (float)fmin(largest, FLT_MAX) : 0;
}

// The size of a constant operand. A drawn amount counts too where it is added, chosen or
// multiplied.
static double size_of_operand(const FormulaInstruction *instruction, int operand,
                              const double *typical_values) {
    InstructionOperand own = instruction->operands[operand];
    if (own.kind != OPERAND_TEMPORARY)
        return fabs(own.value);
    bool is_an_amount = (is_factor(instruction, operand) &&
                         instruction->operands[!operand].kind == OPERAND_TEMPORARY) ||
                        (instruction->op == OP_APPLY &&
                         (instruction->subject == FN_ADD || instruction->subject == FN_SELECT));
    return is_an_amount ? fabs(typical_values[own.index]) : 0;
}

static FormulaLargestJump find_largest_jump(FormulaCompiler *compiler,
                                            const GainTowardsOutput *gains) {
    const bool *fractions = find_fractions(compiler);
    const FormulaInstruction *code = compiler->instructions;
    const bool *is_random = find_randomness(compiler).temporaries;
    const bool *conditional_locals = find_conditional_locals(compiler);
    const double *typical_values = find_typical_values(compiler);
    FormulaLargestJump largest = {0};
    for (int i = 0, scopes = 0, fixed_ifs = 0; i < compiler->instruction_count; i++) {
        scopes += (code[i].op == OP_IF || code[i].op == OP_BLOCK) -
                  (code[i].op == OP_END && code[code[i].subject].op != OP_LOOP);
        int opener = code[i].op == OP_END ? code[i].subject : i;
        if (code[opener].op == OP_IF && !is_random[opener])
            fixed_ifs += opener == i ? 1 : -1;
        bool is_conditional =
            code[i].op == OP_PUT ? conditional_locals[code[i].subject] : scopes > 0;
        for (int j = 0; j < 3; j++) {
            GainTowardsOutput path = gain_of_operand(&code[i], j, gains[i]);
            double size = size_of_operand(&code[i], j, typical_values) * path.gain;
            if (size > 0 && size >= largest.size && isfinite(size) && !path.is_bent &&
                is_switched(&code[i], j, gains[i], fractions, is_conditional))
                largest = (FormulaLargestJump){size, path.output, code[i].line,
                                               fixed_ifs || path.competes ||
                                                   has_fixed_switch(&code[i], j, is_random)};
        }
    }
    return largest;
}

// A table's item may be out of the index's range. Only in a loop, as of a Markov chain, is it
// likely to be reached in a way that the search cannot follow.
static void add_stakes_of_tables(const FormulaCompiler *compiler, const GainTowardsOutput *gains,
                                 FormulaLargestJump *largest) {
    const FormulaInstruction *code = compiler->instructions;
    int lookups = 0;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        double size = code[i].stake * gains[i].gain;
        if (!(size > 0 && size >= largest->size && isfinite(size)) || gains[i].is_bent)
            continue;
        bool repeats = loops || ++lookups > MAX_SINGLE_LOOKUPS;
        *largest = (FormulaLargestJump){size, gains[i].output, code[i].line,
                                        !repeats || gains[i].competes};
    }
}

void find_stakes(FormulaCompiler *compiler, FormulaProgram *program) {
    if (!program->comparison_count)
        return;
    const GainTowardsOutput *gains = find_gains(compiler, program->outputs);
    for (int i = 0; i < compiler->instruction_count; i++) {
        int entry = compiler->instructions[i].comparison - 1;
        if (entry >= 0 && gains[i].gain > program->comparisons[entry].gain) {
            program->comparisons[entry].gain = gains[i].gain;
            program->comparisons[entry].output = gains[i].output;
        }
    }
    program->largest_jump = find_largest_jump(compiler, gains);
    add_stakes_of_tables(compiler, gains, &program->largest_jump);
}
