// Removes the instructions and locals that no output needs, and packs the rest into a
// FormulaProgram.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formula/lower/compiler.h"

// The limit on the total size of a program's lists, including temporary ones. Every GPU thread has
// its own copy of each.
enum { MAX_CELLS = 4 * MAX_LIST_ITEMS };

typedef struct {
    bool *instructions, *locals;
} LiveCodeFlags;

static bool has_effect(const FormulaInstruction *instruction, const LiveCodeFlags *live,
                       bool counts_steps) {
    switch (instruction->op) {
    case OP_APPLY: return is_progress_report(instruction);
    case OP_LOOKUP:
    case OP_GET:
    case OP_BLOCK:
    case OP_END: return false;
    case OP_PUT: return live->locals[instruction->subject];
    case OP_STEP: return counts_steps;
    default: return true;
    }
}

// Makes one backward pass that marks live instructions. Returns true if a local became live, which
// needs another pass because in a loop the local's writes may come after its reads.
static bool mark_backwards(const FormulaCompiler *compiler, const LiveCodeFlags *live,
                           bool counts_steps) {
    bool found = false;
    for (int i = compiler->instruction_count - 1; i >= 0; i--) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        live->instructions[i] |= has_effect(instruction, live, counts_steps);
        if (!live->instructions[i])
            continue;
        for (int j = 0; j < 3; j++)
            if (instruction->operands[j].kind == OPERAND_TEMPORARY)
                live->instructions[instruction->operands[j].index] = true;
        if (instruction->op == OP_EXIT)
            live->instructions[instruction->subject] = true;
        if (instruction->op == OP_GET && !live->locals[instruction->subject])
            found = live->locals[instruction->subject] = true;
    }
    return found;
}

static LiveCodeFlags find_live_code(FormulaCompiler *compiler) {
    LiveCodeFlags live = {NEW(compiler->workspace, bool, compiler->instruction_count),
                          NEW(compiler->workspace, bool, compiler->local_count)};
    // OP_STEP also checks the deadline, so a costly program keeps it even if it cannot reach
    // MAX_STEPS.
    bool counts_steps =
        compiler->has_unbounded_loop || compiler->steps > MAX_STEPS || compiler->cost > MAX_STEPS;
    live.locals[OUTPUT_LOCAL] = true;
    while (mark_backwards(compiler, &live, counts_steps))
        charge_work(compiler->workspace, (size_t)compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        if (compiler->instructions[i].op == OP_END)
            live.instructions[i] = live.instructions[compiler->instructions[i].subject];
    return live;
}

// Fuses a product into the addition that is its only use, which saves the CPU evaluator one pass
// over a batch.
static void fuse_multiply_adds(FormulaCompiler *compiler, const LiveCodeFlags *live) {
    FormulaInstruction *code = compiler->instructions;
    int *uses = NEW(compiler->workspace, int, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        for (int j = 0; j < 3 && live->instructions[i]; j++)
            if (code[i].operands[j].kind == OPERAND_TEMPORARY)
                uses[code[i].operands[j].index]++;
    for (int i = 0; i < compiler->instruction_count; i++) {
        for (int j = 1; j >= 0 && live->instructions[i] && is_applied(&code[i], FN_ADD); j--) {
            InstructionOperand term = code[i].operands[j];
            const FormulaInstruction *product = &code[term.index];
            if (term.kind != OPERAND_TEMPORARY || uses[term.index] > 1 ||
                !is_applied(product, FN_MULTIPLY) || product->wide != code[i].wide)
                continue;
            code[i].subject = FN_MULTIPLY_ADD;
            code[i].operands[2] = code[i].operands[1 - j];
            memcpy(code[i].operands, product->operands, 2 * sizeof(InstructionOperand));
            live->instructions[term.index] = false;
        }
    }
}

// Removes dead instructions and renumbers the rest. Appends the values of argument operands to the
// table, and returns their count.
static int compact(FormulaCompiler *compiler, const LiveCodeFlags *live) {
    int *moved_to = NEW(compiler->workspace, int, compiler->instruction_count);
    int count = 0, arguments = 0;
    for (int i = 0; i < compiler->instruction_count; i++) {
        if (!live->instructions[i])
            continue;
        FormulaInstruction instruction = compiler->instructions[i];
        for (InstructionOperand *operand = instruction.operands; operand < instruction.operands + 3;
             operand++) {
            if (operand->kind == OPERAND_TEMPORARY)
                operand->index = moved_to[operand->index];
            if (operand->kind == OPERAND_ARGUMENT) {
                operand->index = arguments++;
                *APPEND(compiler->workspace, compiler->table, compiler->table_size) =
                    operand->value;
            }
        }
        if (refers_to_scope(instruction.op))
            instruction.subject = moved_to[instruction.subject];
        moved_to[i] = count;
        compiler->instructions[count++] = instruction;
    }
    compiler->instruction_count = count;
    return arguments;
}

static LocalArrayLengthAndPrecision *shape_locals(FormulaCompiler *compiler,
                                                  const LiveCodeFlags *live) {
    LocalArrayLengthAndPrecision *shapes =
        NEW(compiler->workspace, LocalArrayLengthAndPrecision, compiler->local_count);
    int cells = 0;
    for (int i = 0; i < compiler->local_count; i++) {
        shapes[i] = (LocalArrayLengthAndPrecision){live->locals[i] ? compiler->locals[i]->size : 0,
                                                   compiler->locals[i]->wide};
        // The sample's weight in OUTPUT_LOCAL does not count toward the limit on list items.
        int items = shapes[i].size - (i == OUTPUT_LOCAL);
        cells += items > 1 ? items : 0;
        if (cells > MAX_CELLS)
            refuse(compiler, last_child(compiler->formula),
                   "With the copies that they need, this formula's lists and vectors have over %d "
                   "items. Change a list's items in place rather than building new lists. A long "
                   "vector needs no room if it is used once, item by item, on its way to a sum or "
                   "a mean.",
                   MAX_CELLS);
    }
    return shapes;
}

static char *append(char *out, const void *items, int count, size_t size) {
    return count ? mempcpy(out, items, (size_t)count * size) : out;
}

FormulaProgram *finish_program(FormulaCompiler *compiler) {
    if (compiler->has_vector_loops)
        fuse_vector_loops(compiler, find_live_code(compiler).instructions);
    LiveCodeFlags live = find_live_code(compiler);
    const LocalArrayLengthAndPrecision *shapes = shape_locals(compiler, &live);
    fuse_multiply_adds(compiler, &live);
    int arguments = compact(compiler, &live);
    FormulaProgram header = {.single = compiler->settings->single,
                             .instruction_count = compiler->instruction_count,
                             .local_count = compiler->local_count,
                             .table_size = compiler->table_size,
                             .argument_count = arguments,
                             .outputs = compiler->output_count,
                             .has_over = compiler->has_over,
                             .has_remainder = compiler->has_remainder,
                             .draws = compiler->draws,
                             .samples_per_visit = compiler->samples_per_visit,
                             .quantile_cost = fmin(compiler->quantile_cost, 1e12),
                             .cost = fmin(compiler->cost, 1e12) +
                                     COST_OF_AN_OUTPUT * (shapes[OUTPUT_LOCAL].size - 1),
                             .cost_is_bounded = !compiler->has_unbounded_loop,
                             .held_items = compiler->held_items};
    header.has_many_flags = header.outputs > MAX_NARROW_OUTPUTS && !compiler->statistics &&
                            !compiler->has_over && outputs_are_flags(compiler);
    number_comparisons(compiler, &header);
    find_comparison_sides(compiler, &header);
    find_stakes(compiler, &header);
    find_case_splits(compiler, &header);
    FormulaProgram *program = malloc(program_bytes(&header));
    if (!program) {
        (void)fail_no_memory(compiler->workspace->error);
        abort_compilation(compiler->workspace);
    }
    *program = header;
    char *out = append((char *)(program + 1), compiler->table, header.table_size, sizeof(double));
    out = append(out, compiler->instructions, header.instruction_count, sizeof(FormulaInstruction));
    append(out, shapes, header.local_count, sizeof(LocalArrayLengthAndPrecision));
    return program;
}
