// Stores, and what is known of their cells. A read whose answer is known makes no instruction, so
// most stores end up unread and are dropped.
#include <math.h>

#include "formula/lower/compiler.h"

Store *new_store(Compiler *compiler, int size) {
    Store *store = NEW(compiler->workspace, Store, 1);
    *store = (Store){.index = compiler->store_count,
                     .size = size,
                     .cells = NEW(compiler->workspace, Knowledge, size)};
    *APPEND(compiler->workspace, compiler->stores, compiler->store_count) = store;
    return store;
}

Store *new_table(Compiler *compiler, const double *values, int size, Sources sources) {
    Store *store = NEW(compiler->workspace, Store, 1);
    *store = (Store){.size = size, .values = values, .sources = sources, .table_offset = -1};
    return store;
}

static bool still_holds(Compiler *compiler, const Store *store, const Knowledge *knowledge) {
    const Region *region = knowledge->region;
    for (; region && region->closed && region->certain; region = region->parent)
        spend(compiler->workspace, 1);
    return region && !region->closed && knowledge->time > store->forgotten_at;
}

static void learn(Compiler *compiler, Store *store, int cell, Number number) {
    store->cells[cell] = (Knowledge){number, compiler->region, ++compiler->time};
}

// A position outside the store comes only after a check that fails.
static bool is_inside(const Store *store, Number at) {
    return at.value >= 0 && at.value < store->size;
}

static int emit_access(Compiler *compiler, Opcode op, const Store *store, Number at,
                       Number number) {
    int index = emit(compiler, op, store->index, op == OP_PUT ? 2 : 1, (Number[]){at, number});
    Instruction *instruction = &compiler->instructions[index];
    if (is_decided(compiler, at)) {
        instruction->offset = (int)at.value;
        instruction->operands[0] = (Operand){0};
    } else {
        compiler->cost += 4 * compiler->context.typical_turns;
    }
    return index;
}

static Number look_up(Compiler *compiler, Store *store, Number at) {
    Sources sources = store->sources | at.sources;
    if (at.known)
        return (Number){.known = true, .value = store->values[(int)at.value], .sources = sources};
    if (store->table_offset < 0) {
        store->table_offset = compiler->table_size;
        for (int i = 0; i < store->size; i++)
            *APPEND(compiler->workspace, compiler->table, compiler->table_size) = store->values[i];
    }
    int instruction = emit_access(compiler, OP_LOOKUP, store, at, at);
    compiler->instructions[instruction].offset = store->table_offset;
    return temporary_of(compiler, instruction, false, sources);
}

Number get(Compiler *compiler, Store *store, Number at) {
    if (!store->size || (at.known && !is_inside(store, at)))
        return known(0);
    if (store->values)
        return look_up(compiler, store, at);
    bool is_fixed = is_decided(compiler, at);
    if (is_fixed && still_holds(compiler, store, &store->cells[(int)at.value]))
        return store->cells[(int)at.value].number;
    int instruction = emit_access(compiler, OP_GET, store, at, at);
    Number number = temporary_of(compiler, instruction, store->wide, store->sources | at.sources);
    if (is_fixed)
        learn(compiler, store, (int)at.value, number);
    return number;
}

void put(Compiler *compiler, Store *store, Number at, Number number) {
    if (!store->size || (at.known && !is_inside(store, at)))
        return;
    emit_access(compiler, OP_PUT, store, at, number);
    store->sources |= number.sources | at.sources | compiler->region->sources;
    if (is_decided(compiler, at))
        learn(compiler, store, (int)at.value, number);
    else
        forget(compiler, store, 0);
}

void forget(Compiler *compiler, Store *store, Sources sources) {
    if (store->values)
        return;
    store->forgotten_at = ++compiler->time;
    store->sources |= sources;
}
