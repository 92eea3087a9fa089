// Finds the largest amount that an output may jump by: one that a condition, a flag, a count or an
// index switches on (FormulaLargestJump in formula/program.h).
#include <math.h>

#include "formula/lower/stakes.h"

enum { LONG_TABLE = 8192 };      // items
enum { MAX_SINGLE_LOOKUPS = 3 }; // more are taken for an unrolled loop

// What is known of each instruction's result.
typedef struct {
    const GainTowardsOutput *gains;
    const TypicalValue *typical_values;
    const bool *fractions, *is_random;
} InstructionFacts;

static bool may_be_fraction(const bool *fractions, InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY ? fractions[operand.index]
                                             : operand.value != floor(operand.value);
}

static bool gives_fraction(const FormulaInstruction *instruction, const bool *fractions,
                           const bool *locals) {
    int subject = instruction->subject;
    const InstructionOperand *operands = instruction->operands;
    switch (instruction->op) {
    case OP_DRAW: return !draws_a_count(subject);
    case OP_GET: return locals[subject];
    case OP_PUT: return may_be_fraction(fractions, operands[1]);
    case OP_APPLY: break;
    default: return true;
    }
    if ((subject >= FN_LESS && subject <= FN_NOT) || rounds(subject))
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
    bool selects = is_applied(instruction, FN_SELECT);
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

// The value of a constant operand. A drawn amount counts too where it is added, chosen or
// multiplied.
static TypicalValue amount_of_operand(const FormulaInstruction *instruction, int operand,
                                      const TypicalValue *typical_values) {
    InstructionOperand own = instruction->operands[operand];
    if (own.kind != OPERAND_TEMPORARY)
        return (TypicalValue){own.value};
    bool is_an_amount = (is_factor(instruction, operand) &&
                         instruction->operands[!operand].kind == OPERAND_TEMPORARY) ||
                        (instruction->op == OP_APPLY &&
                         (instruction->subject == FN_ADD || instruction->subject == FN_SELECT));
    return is_an_amount ? typical_values[own.index] : (TypicalValue){0};
}

// The amount that an operand brings in some samples and not in others, or 0. A product that is
// added under a condition is such an amount as a whole, though it has been fused into the addition.
static TypicalValue switched_amount(const FormulaInstruction *instruction, int operand,
                                    GainTowardsOutput path, const InstructionFacts *facts,
                                    bool is_conditional) {
    TypicalValue amount = amount_of_operand(instruction, operand, facts->typical_values);
    if (is_switched(instruction, operand, path, facts->fractions, is_conditional))
        return amount;
    InstructionOperand other = instruction->operands[!operand];
    if (!is_conditional || !is_factor(instruction, operand) ||
        instruction->subject != FN_MULTIPLY_ADD || other.kind != OPERAND_TEMPORARY)
        return (TypicalValue){0};
    TypicalValue factor = facts->typical_values[other.index];
    return (TypicalValue){amount.value * factor.value, amount.is_of_a_row || factor.is_of_a_row};
}

static FormulaLargestJump largest_switched_amount(FormulaCompiler *compiler,
                                                  const InstructionFacts *facts) {
    const FormulaInstruction *code = compiler->instructions;
    const bool *conditional_locals = find_conditional_locals(compiler);
    FormulaLargestJump largest = {0};
    for (int i = 0, scopes = 0, fixed_ifs = 0; i < compiler->instruction_count; i++) {
        scopes += (code[i].op == OP_IF || code[i].op == OP_BLOCK) -
                  (code[i].op == OP_END && code[code[i].subject].op != OP_LOOP);
        int opener = code[i].op == OP_END ? code[i].subject : i;
        if (code[opener].op == OP_IF && !facts->is_random[opener])
            fixed_ifs += opener == i ? 1 : -1;
        bool is_conditional =
            code[i].op == OP_PUT ? conditional_locals[code[i].subject] : scopes > 0;
        for (int j = 0; j < 3; j++) {
            GainTowardsOutput path = gain_of_operand(&code[i], j, facts->gains[i]);
            TypicalValue amount =
                switched_amount(&code[i], j, facts->gains[i], facts, is_conditional);
            double size = fabs(amount.value) * path.gain;
            if (!(size > 0 && size >= largest.size && isfinite(size)) || path.is_nonlinear)
                continue;
            bool is_fixed = fixed_ifs || has_fixed_switch(&code[i], j, facts->is_random);
            largest = (FormulaLargestJump){size, path.output, code[i].line, is_fixed,
                                           is_fixed || path.competes || amount.is_of_a_row};
        }
    }
    return largest;
}

// A table's item may be out of the index's range. Only in a loop, as of a Markov chain, or in a
// long table, is it likely to be reached in a way that the search cannot follow.
static void add_stakes_of_tables(const FormulaCompiler *compiler, const GainTowardsOutput *gains,
                                 FormulaLargestJump *largest) {
    const FormulaInstruction *code = compiler->instructions;
    int lookups = 0,
        items = compiler->items_around_outlier < LONG_TABLE ? 0 : compiler->items_around_outlier;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops += loops_entered_backwards(code, i);
        double size = code[i].has_drawn_index ? code[i].stake * gains[i].gain : 0;
        if (!(size > 0 && size >= largest->size && isfinite(size)))
            continue;
        bool repeats = loops || ++lookups > MAX_SINGLE_LOOKUPS;
        *largest = (FormulaLargestJump){size, gains[i].output, code[i].line,
                                        .may_never_apply = !(repeats || items) || gains[i].competes,
                                        .items = items};
    }
}

FormulaLargestJump find_largest_jump(FormulaCompiler *compiler, const GainTowardsOutput *gains) {
    InstructionFacts facts = {gains, find_typical_values(compiler), find_fractions(compiler),
                              find_randomness(compiler).temporaries};
    FormulaLargestJump largest = largest_switched_amount(compiler, &facts);
    add_stakes_of_tables(compiler, gains, &largest);
    return largest;
}
