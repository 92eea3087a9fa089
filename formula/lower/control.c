// Branches, blocks and loops that run at run time.
#include <math.h>

#include "formula/lower/compiler.h"

enum { GUESSED_TURNS = 16 }; // of a loop that depends on draws

static void open_region(Compiler *compiler, Sources sources, bool certain) {
    Region *region = NEW(compiler->workspace, Region, 1);
    *region = (Region){.parent = compiler->region,
                       .certain = certain,
                       .sources = compiler->region->sources | sources};
    compiler->region = region;
}

static Sources close_region(Compiler *compiler) {
    Region *region = compiler->region;
    region->closed = true;
    compiler->region = region->parent;
    return region->sources;
}

static void end_construct(Compiler *compiler, int instruction) {
    close_region(compiler);
    emit(compiler, OP_END, instruction, 0, NULL);
}

Branch begin_if(Compiler *compiler, Number test) {
    Branch branch = {emit(compiler, OP_IF, 0, 1, &test), compiler->flow};
    open_region(compiler, test.sources, false);
    return branch;
}

void begin_else(Compiler *compiler, Branch *branch) {
    open_region(compiler, close_region(compiler), false);
    emit(compiler, OP_ELSE, branch->instruction, 0, NULL);
    Flow before = branch->other;
    branch->other = compiler->flow;
    compiler->flow = before;
}

void end_if(Compiler *compiler, const Branch *branch) {
    end_construct(compiler, branch->instruction);
    compiler->flow = merge_flows(compiler, compiler->flow, branch->other);
}

Block begin_block(Compiler *compiler) {
    open_region(compiler, 0, true);
    return (Block){.instruction = emit(compiler, OP_BLOCK, 0, 0, NULL), .region = compiler->region};
}

bool is_sure_to_leave(const Compiler *compiler, const Block *block) {
    for (const Region *region = compiler->region; region != block->region->parent;
         region = region->parent)
        if (!region->certain)
            return false;
    return true;
}

// A sure exit needs no instruction: lowering just skips what follows it.
void leave_block(Compiler *compiler, Block *block) {
    if (!is_sure_to_leave(compiler, block)) {
        emit(compiler, OP_EXIT, block->instruction, 0, NULL);
        block->region->certain = false;
        for (Region *region = compiler->region; region != block->region; region = region->parent)
            region->parent->sources |= region->sources;
    }
    block->flow = merge_flows(compiler, block->flow, compiler->flow);
    compiler->flow.reachable = false;
}

void leave_block_if(Compiler *compiler, Block *block, Number test) {
    if (is_decided(compiler, test)) {
        if (test.value != 0)
            leave_block(compiler, block);
        return;
    }
    Branch branch = begin_if(compiler, test);
    leave_block(compiler, block);
    end_if(compiler, &branch);
}

void end_block(Compiler *compiler, const Block *block) {
    end_construct(compiler, block->instruction);
    compiler->flow = merge_flows(compiler, compiler->flow, block->flow);
}

Loop begin_loop(Compiler *compiler, Number count, Sources sources) {
    Context *context = &compiler->context;
    Loop loop = {.outside = *context};
    bool is_counted = count.known && isfinite(count.value);
    context->most_turns *= is_counted ? fmax(count.value, 1) : INFINITY;
    context->typical_turns *= is_counted ? fmin(fmax(count.value, 1), MAX_STEPS) : GUESSED_TURNS;
    context->rolled_loops++;
    compiler->has_open_loop |= !is_counted;
    compiler->cost += context->typical_turns;
    sources |= count.sources;
    loop.turn = temporary_of(compiler, emit(compiler, OP_LOOP, 0, 1, &count), true, sources);
    open_region(compiler, sources, false);
    return loop;
}

void end_loop(Compiler *compiler, const Loop *loop) {
    end_construct(compiler, loop->turn.temporary);
    compiler->context = loop->outside;
}
