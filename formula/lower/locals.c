// Reads and writes of locals, with tracking of what each cell is known to hold. A read of a known
// cell emits no instruction, so most locals are never read and are removed as dead code.
#include <math.h>

#include "formula/lower/emit.h"

CompileTimeLocalArray *new_local(FormulaCompiler *compiler, int size) {
    CompileTimeLocalArray *local = NEW(compiler->workspace, CompileTimeLocalArray, 1);
    *local = (CompileTimeLocalArray){.index = compiler->local_count, .size = size};
    if (size <= MAX_LIST_ITEMS)
        local->cells = NEW(compiler->workspace, KnownLocalCellValue, size);
    *APPEND(compiler->workspace, compiler->locals, compiler->local_count) = local;
    return local;
}

CompileTimeLocalArray *new_table(FormulaCompiler *compiler, const double *values, int size,
                                 Dependencies dependencies) {
    CompileTimeLocalArray *local = NEW(compiler->workspace, CompileTimeLocalArray, 1);
    *local = (CompileTimeLocalArray){
        .size = size, .values = values, .dependencies = dependencies, .table_offset = -1};
    return local;
}

static bool still_holds(FormulaCompiler *compiler, const CompileTimeLocalArray *local,
                        const KnownLocalCellValue *cell) {
    const KnownFactsValidityScope *region = cell->region;
    for (; region && region->closed && region->certain; region = region->parent)
        charge_work(compiler->workspace, 1);
    return region && !region->closed && cell->time > local->forgotten_at;
}

static void learn(FormulaCompiler *compiler, CompileTimeLocalArray *local, int cell,
                  ConstantOrRuntimeScalar number) {
    local->cells[cell] = (KnownLocalCellValue){number, compiler->region, ++compiler->time};
}

// A known index outside a local is reached only after a bounds check that fails the sample, so such
// an access is left out.
static bool is_inside(const CompileTimeLocalArray *local, ConstantOrRuntimeScalar at) {
    return at.value >= 0 && at.value < local->size;
}

static int emit_access(FormulaCompiler *compiler, Opcode op, const CompileTimeLocalArray *local,
                       ConstantOrRuntimeScalar at, ConstantOrRuntimeScalar number) {
    int index = emit(compiler, op, local->index, op == OP_PUT ? 2 : 1,
                     (ConstantOrRuntimeScalar[]){at, number});
    FormulaInstruction *instruction = &compiler->instructions[index];
    if (is_static(compiler, at)) {
        instruction->offset = (int)at.value;
        instruction->operands[0] = (InstructionOperand){0};
    } else {
        compiler->cost += 4 * compiler->context.typical_iterations;
    }
    return index;
}

static ConstantOrRuntimeScalar look_up(FormulaCompiler *compiler, CompileTimeLocalArray *local,
                                       ConstantOrRuntimeScalar at) {
    Dependencies dependencies = local->dependencies | at.dependencies;
    if (at.known)
        return (ConstantOrRuntimeScalar){
            .known = true, .value = local->values[(int)at.value], .dependencies = dependencies};
    if (local->table_offset < 0 && local->table_kind == TABLE_OF_DATA)
        local->table_offset = place_in_data(compiler, local);
    if (local->table_offset < 0) {
        local->table_offset = compiler->table_size;
        for (int i = 0; i < local->size; i++)
            *APPEND(compiler->workspace, compiler->table, compiler->table_size) = local->values[i];
    }
    int instruction = emit_access(compiler, OP_LOOKUP, local, at, at);
    compiler->instructions[instruction].offset = local->table_offset;
    compiler->instructions[instruction].subject = (int)local->table_kind;
    compiler->instructions[instruction].stake = stake_of_lookup(compiler, local, at);
    compiler->instructions[instruction].has_drawn_index = at.dependencies & DEPENDS_ON_DRAW;
    return temporary_of(compiler, instruction, local->wide, dependencies);
}

ConstantOrRuntimeScalar get(FormulaCompiler *compiler, CompileTimeLocalArray *local,
                            ConstantOrRuntimeScalar at) {
    if (is_statistic(at))
        refuse_statistic_in_sample(compiler);
    if (!local->size || (at.known && !is_inside(local, at)))
        return known(0);
    if (local->values)
        return look_up(compiler, local, at);
    bool is_fixed = local->cells && is_static(compiler, at);
    if (is_fixed && still_holds(compiler, local, &local->cells[(int)at.value]))
        return local->cells[(int)at.value].number;
    int instruction = emit_access(compiler, OP_GET, local, at, at);
    ConstantOrRuntimeScalar number =
        temporary_of(compiler, instruction, local->wide, local->dependencies | at.dependencies);
    if (is_fixed)
        learn(compiler, local, (int)at.value, number);
    return number;
}

void put(FormulaCompiler *compiler, CompileTimeLocalArray *local, ConstantOrRuntimeScalar at,
         ConstantOrRuntimeScalar number) {
    if (!local->size || (at.known && !is_inside(local, at)))
        return;
    emit_access(compiler, OP_PUT, local, at, number);
    local->dependencies |= number.dependencies | at.dependencies | compiler->region->dependencies;
    if (local->cells && is_static(compiler, at))
        learn(compiler, local, (int)at.value, number);
    else
        forget(compiler, local, 0);
}

void forget(FormulaCompiler *compiler, CompileTimeLocalArray *local, Dependencies dependencies) {
    if (local->values)
        return;
    local->forgotten_at = ++compiler->time;
    local->dependencies |= dependencies;
}
