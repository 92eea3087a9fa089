// Drops the instructions and stores that no output needs, and packs the rest into a Program.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formula/lower/compiler.h"

// Every thread of a GPU has its own copy of the stores, temporary lists included.
enum { MAX_CELLS = 4 * MAX_LIST_ITEMS };

typedef struct {
    bool *instructions, *stores;
} Needed;

static bool has_effect(const Instruction *instruction, const Needed *needed, bool counts_steps) {
    switch (instruction->op) {
    case OP_APPLY:
    case OP_LOOKUP:
    case OP_GET:
    case OP_BLOCK:
    case OP_END: return false;
    case OP_PUT: return needed->stores[instruction->subject];
    case OP_STEP: return counts_steps;
    default: return true;
    }
}

// Returns whether a store came to be needed: in a loop its writes may stand after its reads.
static bool mark_backwards(const Compiler *compiler, const Needed *needed, bool counts_steps) {
    bool found = false;
    for (int i = compiler->instruction_count - 1; i >= 0; i--) {
        const Instruction *instruction = &compiler->instructions[i];
        needed->instructions[i] |= has_effect(instruction, needed, counts_steps);
        if (!needed->instructions[i])
            continue;
        for (int j = 0; j < 3; j++)
            if (instruction->operands[j].kind == OPERAND_TEMPORARY)
                needed->instructions[instruction->operands[j].index] = true;
        if (instruction->op == OP_EXIT)
            needed->instructions[instruction->subject] = true;
        if (instruction->op == OP_GET && !needed->stores[instruction->subject])
            found = needed->stores[instruction->subject] = true;
    }
    return found;
}

static Needed find_needed(Compiler *compiler) {
    Needed needed = {NEW(compiler->workspace, bool, compiler->instruction_count),
                     NEW(compiler->workspace, bool, compiler->store_count)};
    // Steps are also where a sample looks at the clock.
    bool counts_steps =
        compiler->has_open_loop || compiler->steps > MAX_STEPS || compiler->cost > MAX_STEPS;
    needed.stores[OUTPUT_STORE] = true;
    while (mark_backwards(compiler, &needed, counts_steps))
        spend(compiler->workspace, (size_t)compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        if (compiler->instructions[i].op == OP_END)
            needed.instructions[i] = needed.instructions[compiler->instructions[i].subject];
    return needed;
}

static bool is_apply(const Instruction *instruction, Function function) {
    return instruction->op == OP_APPLY && instruction->subject == (int)function;
}

// A product that only one sum uses joins that sum, which saves the CPU a pass over its batch.
static void join_products(Compiler *compiler, const Needed *needed) {
    Instruction *code = compiler->instructions;
    int *uses = NEW(compiler->workspace, int, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        for (int j = 0; j < 3 && needed->instructions[i]; j++)
            if (code[i].operands[j].kind == OPERAND_TEMPORARY)
                uses[code[i].operands[j].index]++;
    for (int i = 0; i < compiler->instruction_count; i++) {
        for (int j = 1; j >= 0 && needed->instructions[i] && is_apply(&code[i], FN_ADD); j--) {
            Operand term = code[i].operands[j];
            const Instruction *product = &code[term.index];
            if (term.kind != OPERAND_TEMPORARY || uses[term.index] > 1 ||
                !is_apply(product, FN_MULTIPLY) || product->wide != code[i].wide)
                continue;
            code[i].subject = FN_MULTIPLY_ADD;
            code[i].operands[2] = code[i].operands[1 - j];
            memcpy(code[i].operands, product->operands, 2 * sizeof(Operand));
            needed->instructions[term.index] = false;
        }
    }
}

// Moves the needed instructions together. Their arguments go to the end of the table.
static int compact(Compiler *compiler, const Needed *needed) {
    int *moved_to = NEW(compiler->workspace, int, compiler->instruction_count);
    int count = 0, arguments = 0;
    for (int i = 0; i < compiler->instruction_count; i++) {
        if (!needed->instructions[i])
            continue;
        Instruction instruction = compiler->instructions[i];
        for (Operand *operand = instruction.operands; operand < instruction.operands + 3;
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

static StoreShape *shape_stores(Compiler *compiler, const Needed *needed) {
    StoreShape *shapes = NEW(compiler->workspace, StoreShape, compiler->store_count);
    int cells = 0;
    for (int i = 0; i < compiler->store_count; i++) {
        shapes[i] = (StoreShape){needed->stores[i] ? compiler->stores[i]->size : 0,
                                 compiler->stores[i]->wide};
        int items = shapes[i].size - (i == OUTPUT_STORE); // the weight is no list's item
        cells += items > 1 ? items : 0;
        if (cells > MAX_CELLS)
            refuse(
                compiler, last_child(compiler->formula),
                "With the copies that they need, this formula's lists have over %d items. Change "
                "a list's items in place rather than building new lists.",
                MAX_CELLS);
    }
    return shapes;
}

static char *append(char *out, const void *items, int count, size_t size) {
    return count ? mempcpy(out, items, (size_t)count * size) : out;
}

Program *finish_program(Compiler *compiler) {
    Needed needed = find_needed(compiler);
    const StoreShape *shapes = shape_stores(compiler, &needed);
    join_products(compiler, &needed);
    int arguments = compact(compiler, &needed);
    Program header = {.single = compiler->setting->single,
                      .instruction_count = compiler->instruction_count,
                      .store_count = compiler->store_count,
                      .table_size = compiler->table_size,
                      .argument_count = arguments,
                      .outputs = shapes[OUTPUT_STORE].size - 1,
                      .draws = compiler->draws,
                      .quantile_cost = fmin(compiler->quantile_cost, 1e12),
                      .cost = fmin(compiler->cost, 1e12) + 10 * (shapes[OUTPUT_STORE].size - 1),
                      .cost_is_bounded = !compiler->has_open_loop};
    number_comparisons(compiler, &header);
    Program *program = malloc(program_bytes(&header));
    if (!program) {
        (void)fail_no_memory(compiler->workspace->error);
        escape(compiler->workspace);
    }
    *program = header;
    char *out = append((char *)(program + 1), compiler->table, header.table_size, sizeof(double));
    out = append(out, compiler->instructions, header.instruction_count, sizeof(Instruction));
    append(out, shapes, header.store_count, sizeof(StoreShape));
    return program;
}
