// Finds the comparisons whose margins an evaluator must report (Comparison, in formula/program.h).
// They are those that the user wrote and whose operands depend on draws, and one for each count.
#include "formula/lower/compiler.h"

// Unrolled copies of a comparison are watched apart while there are at most this many in all.
// Past that the copies share an entry, since each entry takes registers on a GPU.
enum { MAX_SEPARATE_COPIES = 16, COST_OF_WATCHING = 3 };
enum { COUNT_MARK = -1 };

// Until the comparisons are numbered, the mark on an instruction is its column in the text.
Number compare(Compiler *compiler, const Node *node, Function function, Number a, Number b) {
    Number result = APPLY(compiler, function, a, b);
    if (result.known)
        return result;
    Instruction *instruction = &compiler->instructions[result.temporary];
    instruction->line = node->place.line;
    instruction->comparison = node->place.column;
    compiler->cost += COST_OF_WATCHING * compiler->context.typical_turns;
    return result;
}

// The count is made to depend on the comparison, which would otherwise be dead code.
Number watch_count(Compiler *compiler, Number count) {
    Number is_positive = apply_wide(compiler, FN_GREATER, (Number[]){count, known(0.5)});
    compiler->instructions[is_positive.temporary].comparison = COUNT_MARK;
    return apply_wide(compiler, FN_MULTIPLY, (Number[]){count, is_positive});
}

// Which temporaries and stores may differ from one sample to the next.
typedef struct {
    bool *temporaries, *stores;
    bool control; // some branch or loop depends on draws
} Random;

static bool has_random_operand(const Instruction *instruction, const Random *random) {
    for (const Operand *operand = instruction->operands; operand < instruction->operands + 3;
         operand++)
        if (operand->kind == OPERAND_TEMPORARY && random->temporaries[operand->index])
            return true;
    return false;
}

// Returns whether it found anything that earlier instructions may depend on, through a loop.
static bool propagate_randomness(const Compiler *compiler, Random *random) {
    bool found = false;
    for (int i = 0, depth = 0; i < compiler->instruction_count; i++) {
        const Instruction *instruction = &compiler->instructions[i];
        Opcode op = instruction->op;
        depth += opens_scope(op) - (op == OP_END);
        bool is_random = op == OP_DRAW || has_random_operand(instruction, random) ||
                         (op == OP_GET && random->stores[instruction->subject]) ||
                         ((op == OP_PUT || op == OP_LOOP) && depth && random->control);
        bool *flag = op == OP_PUT                   ? &random->stores[instruction->subject]
                     : op == OP_IF || op == OP_LOOP ? &random->control
                                                    : NULL;
        random->temporaries[i] = is_random;
        if (flag && is_random && !*flag)
            found = *flag = true;
    }
    return found;
}

static bool is_step_function(const Instruction *instruction) {
    int subject = instruction->subject;
    if (instruction->op == OP_DRAW)
        return subject == DRAW_POISSON || subject == DRAW_BINOMIAL || subject == DRAW_BELOW;
    if (instruction->op != OP_APPLY || subject == FN_MINIMUM || subject == FN_MAXIMUM)
        return false;
    return instruction->comparison || subject == FN_FLOOR || subject == FN_CEIL ||
           subject == FN_ROUND || subject == FN_INT || subject == FN_FLOOR_DIVIDE ||
           subject == FN_MODULO;
}

// Takes the mark off comparisons that are the same in every sample, and counts the others.
static int unmark_fixed(Compiler *compiler, bool *has_jumps) {
    Random random = {NEW(compiler->workspace, bool, compiler->instruction_count),
                     NEW(compiler->workspace, bool, compiler->store_count)};
    while (propagate_randomness(compiler, &random))
        spend(compiler->workspace, (size_t)compiler->instruction_count);
    int count = 0;
    for (int i = 0; i < compiler->instruction_count; i++) {
        if (!random.temporaries[i])
            compiler->instructions[i].comparison = 0;
        else
            *has_jumps |= is_step_function(&compiler->instructions[i]);
        count += compiler->instructions[i].comparison != 0;
    }
    return count;
}

static ComparisonKind kind_of(const Instruction *instruction) {
    if (instruction->comparison == COUNT_MARK)
        return COMPARISON_COUNT;
    switch (instruction->subject) {
    case FN_EQUAL:
    case FN_UNEQUAL: return COMPARISON_EQUALITY;
    case FN_MINIMUM:
    case FN_MAXIMUM: return COMPARISON_MIN_MAX;
    default: return COMPARISON_ORDER;
    }
}

// The entry that an earlier copy of this instruction made, or the count of entries.
static int find_copy(const Program *program, const Instruction *firsts, const Instruction *copy) {
    int i = 0;
    while (i < program->comparison_count &&
           (firsts[i].line != copy->line || firsts[i].comparison != copy->comparison ||
            firsts[i].subject != copy->subject))
        i++;
    return i;
}

// Entries go from the end of the formula backwards. So if they run out, those that remain unwatched
// are the farthest from the outputs.
void number_comparisons(Compiler *compiler, Program *program) {
    bool copies_share = unmark_fixed(compiler, &program->has_jumps) > MAX_SEPARATE_COPIES;
    Instruction firsts[MAX_COMPARISONS], *code = compiler->instructions;
    for (int i = compiler->instruction_count - 1, loops = 0; i >= 0; i--) {
        loops +=
            (code[i].op == OP_END && code[code[i].subject].op == OP_LOOP) - (code[i].op == OP_LOOP);
        if (!code[i].comparison)
            continue;
        int entry = copies_share ? find_copy(program, firsts, &code[i]) : program->comparison_count;
        if (entry < program->comparison_count) {
            program->comparisons[entry].repeats = true;
        } else if (entry < MAX_COMPARISONS) {
            firsts[program->comparison_count++] = code[i];
            program->comparisons[entry] = (Comparison){kind_of(&code[i]), code[i].line, loops > 0};
        }
        code[i].comparison = entry < MAX_COMPARISONS ? entry + 1 : 0;
    }
}
