// Statements.
#include "formula/lower/compiler.h"

// Each taken branch but the last leaves one block, so a long chain of elif does not nest.
static void lower_if(Compiler *compiler, const Node *node) {
    Block end = begin_block(compiler);
    int next = 0;
    for (; next + 1 < node->count && compiler->flow.reachable; next += 2) {
        Number test = lower_number(compiler, node->children[next]);
        if (is_decided(compiler, test)) {
            if (test.value == 0)
                continue;
            next++;
            break;
        }
        Branch branch = begin_if(compiler, test);
        lower_statement(compiler, node->children[next + 1]);
        if (next + 3 == node->count) {
            begin_else(compiler, &branch);
            lower_statement(compiler, node->children[++next + 1]);
        } else if (next + 2 < node->count && compiler->flow.reachable) {
            leave_block(compiler, &end);
        }
        end_if(compiler, &branch);
    }
    if (next < node->count && compiler->flow.reachable)
        lower_statement(compiler, node->children[next]);
    end_block(compiler, &end);
}

static void lower_jump(Compiler *compiler, const Node *node) {
    Block *block =
        node->kind == NODE_BREAK ? compiler->context.loop_end : compiler->context.turn_end;
    if (!block)
        refuse(compiler, node, "`break` and `continue` belong inside a loop.");
    leave_block(compiler, block);
}

void lower_statement(Compiler *compiler, const Node *node) {
    descend_into(compiler, node);
    switch (node->kind) {
    case NODE_BODY:
        for (int i = 0; i < node->count && compiler->flow.reachable; i++)
            lower_statement(compiler, node->children[i]);
        break;
    case NODE_ASSIGN: lower_assignment(compiler, node); break;
    case NODE_UPDATE: lower_update(compiler, node); break;
    case NODE_IF: lower_if(compiler, node); break;
    case NODE_FOR: lower_for(compiler, node); break;
    case NODE_WHILE: lower_while(compiler, node); break;
    case NODE_DEF: lower_definition(compiler, node); break;
    case NODE_RETURN: lower_return(compiler, node); break;
    case NODE_BREAK:
    case NODE_CONTINUE: lower_jump(compiler, node); break;
    case NODE_STRING: break; // a docstring
    default: lower_anything(compiler, node);
    }
    compiler->depth--;
}
