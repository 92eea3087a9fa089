// Reads and writes of locals, with tracking of what each cell is known to hold. A read of a known
// cell emits no instruction, so most locals are never read and are removed as dead code.
#include <math.h>

#include "formula/lower/compiler.h"

FormulaLocalStorage *new_local(Compiler *compiler, int size) {
    FormulaLocalStorage *local = NEW(compiler->workspace, FormulaLocalStorage, 1);
    *local = (FormulaLocalStorage){.index = compiler->local_count,
                                   .size = size,
                                   .cells = NEW(compiler->workspace, KnownArrayElement, size)};
    *APPEND(compiler->workspace, compiler->locals, compiler->local_count) = local;
    return local;
}

FormulaLocalStorage *new_table(Compiler *compiler, const double *values, int size,
                               Dependencies dependencies) {
    FormulaLocalStorage *local = NEW(compiler->workspace, FormulaLocalStorage, 1);
    *local = (FormulaLocalStorage){
        .size = size, .values = values, .dependencies = dependencies, .table_offset = -1};
    return local;
}

static bool still_holds(Compiler *compiler, const FormulaLocalStorage *local,
                        const KnownArrayElement *cell) {
    const ControlRegion *region = cell->region;
    for (; region && region->closed && region->certain; region = region->parent)
        charge_work(compiler->workspace, 1);
    return region && !region->closed && cell->time > local->forgotten_at;
}

static void learn(Compiler *compiler, FormulaLocalStorage *local, int cell, CompilerScalar number) {
    local->cells[cell] = (KnownArrayElement){number, compiler->region, ++compiler->time};
}

// A known index outside a local is reached only after a bounds check that fails the sample, so such
// an access is left out.
static bool is_inside(const FormulaLocalStorage *local, CompilerScalar at) {
    return at.value >= 0 && at.value < local->size;
}

static int emit_access(Compiler *compiler, Opcode op, const FormulaLocalStorage *local,
                       CompilerScalar at, CompilerScalar number) {
    int index =
        emit(compiler, op, local->index, op == OP_PUT ? 2 : 1, (CompilerScalar[]){at, number});
    Instruction *instruction = &compiler->instructions[index];
    if (is_static(compiler, at)) {
        instruction->offset = (int)at.value;
        instruction->operands[0] = (Operand){0};
    } else {
        compiler->cost += 4 * compiler->context.typical_iterations;
    }
    return index;
}

static CompilerScalar look_up(Compiler *compiler, FormulaLocalStorage *local, CompilerScalar at) {
    Dependencies dependencies = local->dependencies | at.dependencies;
    if (at.known)
        return (CompilerScalar){
            .known = true, .value = local->values[(int)at.value], .dependencies = dependencies};
    if (local->table_offset < 0) {
        local->table_offset = compiler->table_size;
        for (int i = 0; i < local->size; i++)
            *APPEND(compiler->workspace, compiler->table, compiler->table_size) = local->values[i];
    }
    int instruction = emit_access(compiler, OP_LOOKUP, local, at, at);
    compiler->instructions[instruction].offset = local->table_offset;
    return temporary_of(compiler, instruction, false, dependencies);
}

CompilerScalar get(Compiler *compiler, FormulaLocalStorage *local, CompilerScalar at) {
    if (!local->size || (at.known && !is_inside(local, at)))
        return known(0);
    if (local->values)
        return look_up(compiler, local, at);
    bool is_fixed = is_static(compiler, at);
    if (is_fixed && still_holds(compiler, local, &local->cells[(int)at.value]))
        return local->cells[(int)at.value].number;
    int instruction = emit_access(compiler, OP_GET, local, at, at);
    CompilerScalar number =
        temporary_of(compiler, instruction, local->wide, local->dependencies | at.dependencies);
    if (is_fixed)
        learn(compiler, local, (int)at.value, number);
    return number;
}

void put(Compiler *compiler, FormulaLocalStorage *local, CompilerScalar at, CompilerScalar number) {
    if (!local->size || (at.known && !is_inside(local, at)))
        return;
    emit_access(compiler, OP_PUT, local, at, number);
    local->dependencies |= number.dependencies | at.dependencies | compiler->region->dependencies;
    if (is_static(compiler, at))
        learn(compiler, local, (int)at.value, number);
    else
        forget(compiler, local, 0);
}

void forget(Compiler *compiler, FormulaLocalStorage *local, Dependencies dependencies) {
    if (local->values)
        return;
    local->forgotten_at = ++compiler->time;
    local->dependencies |= dependencies;
}
