// Gives each temporary a batch, and uses it again once the temporary is dead, so that a formula's
// working set stays in the first-level cache.
#include "formula/cpu/layout.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/size.h"

typedef struct {
    int scope;      // the instruction that opened the innermost scope around it, or -1
    int end;        // of the scope that it opens
    int last_use;   // of its temporary
    int first_dead; // a list of the temporaries whose last use it is; -1 ends it
    int next_dead;  // in that list
    int next_free;  // a list of the dead temporaries whose batches are free
} Life;

static void find_scopes(Layout *layout, Life *lives) {
    const Instruction *code = program_instructions(layout->program);
    int count = layout->program->instruction_count, scope = -1, depth = 0;
    for (int i = 0; i < count; i++) {
        lives[i] = (Life){.scope = scope, .last_use = i, .first_dead = -1};
        if (opens_scope(code[i].op)) {
            layout->placements[i].depth = depth++;
            layout->depth = MAX(layout->depth, depth);
            scope = i;
        } else if (refers_to_scope(code[i].op)) {
            layout->placements[i].depth = layout->placements[code[i].subject].depth;
        }
        if (code[i].op == OP_END) {
            lives[scope].end = i;
            scope = lives[scope].scope;
            depth--;
        }
    }
    for (int i = count - 1; i >= 0; i--) {
        int next = i + 1;
        if (next < count && opens_scope(code[next].op))
            layout->placements[i].closer = layout->placements[lives[next].end].closer;
        else if (next < count && code[next].op != OP_END && code[next].op != OP_ELSE)
            layout->placements[i].closer = layout->placements[next].closer;
        else
            layout->placements[i].closer = next;
    }
}

// A temporary from outside a loop is needed until the loop ends. So are the loop's own two.
static void find_last_uses(const Program *program, Life *lives) {
    const Instruction *code = program_instructions(program);
    for (int i = 0; i < program->instruction_count; i++) {
        int use = code[i].op == OP_LOOP ? lives[i].end : i;
        lives[i].last_use = use;
        for (const Operand *operand = code[i].operands; operand < code[i].operands + 3; operand++) {
            if (operand->kind != OPERAND_TEMPORARY)
                continue;
            int *last_use = &lives[operand->index].last_use;
            *last_use = MAX(*last_use, use);
            for (int scope = lives[i].scope; scope > operand->index; scope = lives[scope].scope)
                if (code[scope].op == OP_LOOP)
                    *last_use = MAX(*last_use, lives[scope].end);
        }
    }
}

static void place_temporaries(Layout *layout, Life *lives) {
    const Instruction *code = program_instructions(layout->program);
    int first_free = -1;
    for (int i = 0; i < layout->program->instruction_count; i++) {
        if (gives_temporary(code[i].op)) {
            layout->placements[i].result =
                first_free < 0 ? layout->batches++ : layout->placements[first_free].result;
            first_free = first_free < 0 ? -1 : lives[first_free].next_free;
            lives[i].next_dead = lives[lives[i].last_use].first_dead;
            lives[lives[i].last_use].first_dead = i;
        }
        for (int dead = lives[i].first_dead; dead >= 0; dead = lives[dead].next_dead) {
            lives[dead].next_free = first_free;
            first_free = dead;
        }
    }
}

static bool takes_narrow(const Program *program, const Instruction *instruction, int operand) {
    if (instruction->op == OP_PUT)
        return program->single && operand == 1 &&
               !program_stores(program)[instruction->subject].wide;
    return program->single && instruction->op == OP_APPLY && !instruction->wide;
}

// Constant 0 stands for an absent operand.
static void place_operands(Layout *layout) {
    const Instruction *code = program_instructions(layout->program);
    int constants = 1;
    layout->constants[0] = (Chunk){0};
    for (int i = 0; i < layout->program->instruction_count; i++) {
        for (int j = 0; j < 3; j++) {
            Operand operand = code[i].operands[j];
            int *slot = &layout->placements[i].slots[j];
            *slot =
                operand.kind == OPERAND_TEMPORARY ? layout->placements[operand.index].result : ~0;
            if (operand.kind < OPERAND_LITERAL)
                continue;
            for (int lane = 0; lane < CHUNK; lane++)
                layout->constants[constants].lane[lane] = takes_narrow(layout->program, &code[i], j)
                                                              ? (float)operand.value
                                                              : operand.value;
            *slot = ~constants++;
        }
    }
}

Layout *layout_create(const Program *program) {
    size_t count = (size_t)program->instruction_count;
    AUTO_FREE Life *lives = calloc(count, sizeof *lives);
    Layout *layout = malloc(sizeof *layout);
    if (!layout)
        return NULL;
    *layout = (Layout){.program = program,
                       .placements = calloc(count, sizeof(Placement)),
                       .store_slots = calloc((size_t)program->store_count, sizeof(int)),
                       .constants = aligned_alloc(sizeof(Chunk), (3 * count + 1) * sizeof(Chunk))};
    if (!lives || !layout->placements || !layout->store_slots || !layout->constants) {
        layout_destroy(layout);
        return NULL;
    }
    for (int i = 0; i < program->store_count; i++) {
        layout->store_slots[i] = layout->batches;
        layout->batches += program_stores(program)[i].size;
    }
    find_scopes(layout, lives);
    find_last_uses(program, lives);
    place_temporaries(layout, lives);
    place_operands(layout);
    return layout;
}

void layout_destroy(Layout *layout) {
    if (!layout)
        return;
    free(layout->placements);
    free(layout->store_slots);
    free(layout->constants);
    free(layout);
}
