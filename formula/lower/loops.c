// for and while: each unrolled if short and known, else left a loop.
#include <math.h>

#include "formula/lower/compiler.h"

// Unrolling keeps short lists in registers, but NVRTC's time grows faster than the code.
enum { MAX_UNROLLED_TURNS = 32, MAX_UNROLLED_NODES = 1500, LARGE_PROGRAM = 4000, LOOP_BITS = 30 };

static Sources source_of(const Node *loop) {
    return (Sources)1 << (32 + loop->serial % LOOP_BITS);
}

static bool is_pinned(const Compiler *compiler, const Node *loop) {
    return compiler->setting->pinned & source_of(loop);
}

bool unrolls(const Compiler *compiler, const Node *loop, Number count, double weight) {
    return is_decided(compiler, count) &&
           (count.value == 0 || is_pinned(compiler, loop) ||
            (count.value <= MAX_UNROLLED_TURNS && compiler->instruction_count < LARGE_PROGRAM &&
             count.value * weight * compiler->context.copies <= MAX_UNROLLED_NODES));
}

void unroll(Compiler *compiler, double count, Turn *body, void *data) {
    double copies = compiler->context.copies;
    compiler->context.copies *= count;
    for (int turn = 0; turn < count && compiler->flow.reachable; turn++)
        body(compiler, known(turn), data);
    compiler->context.copies = copies;
}

// Returns whether a turn leaves lists shared that were not shared when it began.
static bool roll_once(Compiler *compiler, const Node *node, Number count, Turn *body, void *data,
                      Flow *entry) {
    forget_assigned(compiler, node, source_of(node) | count.sources);
    Loop loop = begin_loop(compiler, count, source_of(node));
    body(compiler, loop.turn, data);
    end_loop(compiler, &loop);
    const Link *aliases = entry->aliases;
    if (compiler->flow.reachable)
        entry->aliases = join_links(compiler, aliases, compiler->flow.aliases);
    if (entry->aliases == aliases)
        return false;
    compiler->instructions[loop.turn.temporary].operands[0] =
        (Operand){.kind = OPERAND_LITERAL, .value = 0};
    return true;
}

// A turn must be sound after any earlier one. So while turns add sharing, the loop is given no
// turns and lowered again with that sharing. Afterwards the flow is that of a loop that ran out.
void roll(Compiler *compiler, const Node *node, Number count, Turn *body, void *data) {
    Flow entry = compiler->flow;
    while (roll_once(compiler, node, count, body, data, &entry))
        compiler->flow = entry;
    if (!count.known || count.value < 1)
        compiler->flow = merge_flows(compiler, entry, compiler->flow);
}

void run_turns(Compiler *compiler, const Node *node, Number count, double weight, Turn *body,
               void *data) {
    if (unrolls(compiler, node, count, weight))
        unroll(compiler, count.value, body, data);
    else
        roll(compiler, node, count, body, data);
}

void count_turn(Compiler *compiler, const Node *loop) {
    compiler->workspace->place = loop->place;
    count_step(compiler);
}

static void lower_body(Compiler *compiler, const Node *loop, Block *loop_end) {
    Context outside = compiler->context;
    Block turn_end = begin_block(compiler);
    compiler->context.loop_end = loop_end;
    compiler->context.turn_end = &turn_end;
    lower_statement(compiler, last_child(loop));
    compiler->context = outside;
    end_block(compiler, &turn_end);
}

typedef struct {
    const Node *node;
    Block end;
    Sequence sequence; // of a for
    Block finished;    // of a while, whose test failed
} Statement;

static void lower_for_turn(Compiler *compiler, Number turn, void *data) {
    Statement *loop = data;
    count_turn(compiler, loop->node);
    assign(compiler, loop->node->children[0], sequence_item(compiler, &loop->sequence, turn));
    lower_body(compiler, loop->node, &loop->end);
}

void lower_for(Compiler *compiler, const Node *node) {
    Statement loop = {.node = node, .sequence = lower_sequence(compiler, node->children[1])};
    detach_sequence(compiler, &loop.sequence, node);
    compiler->context.loops++;
    loop.end = begin_block(compiler);
    run_turns(compiler, node, loop.sequence.count, node->weight, lower_for_turn, &loop);
    end_block(compiler, &loop.end);
    compiler->context.loops--;
}

static void lower_while_turn(Compiler *compiler, Number turn, void *data) {
    (void)turn;
    Statement *loop = data;
    Number test = lower_number(compiler, loop->node->children[0]);
    leave_block_if(compiler, &loop->finished, APPLY(compiler, FN_NOT, test));
    if (!compiler->flow.reachable)
        return;
    count_turn(compiler, loop->node);
    lower_body(compiler, loop->node, &loop->end);
}

// Whether the test is known to hold, where asking has no effect.
static bool surely_holds(Compiler *compiler, const Node *test, bool *is_known) {
    Number number = test->is_plain ? lower_number(compiler, test) : (Number){0};
    *is_known = is_decided(compiler, number);
    return number.known && number.value != 0;
}

// The test ends the loop after a whole turn, or at once. A loop with no way out at all ends in the
// step limit, but the code after it is still checked.
static void settle_flow_after_while(Compiler *compiler, Statement *loop, bool is_entered) {
    const Call *call = compiler->context.call;
    if (is_entered && compiler->flow.reachable)
        loop->finished.flow.assigned = compiler->flow.assigned;
    bool leaves_otherwise = loop->end.flow.reachable || (call && call->returns);
    if (!loop->finished.flow.reachable && leaves_otherwise)
        compiler->flow.reachable = false;
}

void lower_while(Compiler *compiler, const Node *node) {
    Statement loop = {.node = node, .end = begin_block(compiler)};
    loop.finished = begin_block(compiler);
    compiler->context.loops++;
    bool is_known, is_entered = surely_holds(compiler, node->children[0], &is_known);
    while (is_known && is_pinned(compiler, node) && compiler->flow.reachable) {
        lower_while_turn(compiler, known(0), &loop);
        is_entered =
            compiler->flow.reachable && surely_holds(compiler, node->children[0], &is_known);
    }
    if (compiler->flow.reachable)
        roll(compiler, node, known(INFINITY), lower_while_turn, &loop);
    settle_flow_after_while(compiler, &loop, is_entered);
    compiler->context.loops--;
    end_block(compiler, &loop.finished);
    end_block(compiler, &loop.end);
}
