// Statements.
#include "formula/lower/compiler.h"

// Each taken branch leaves one block, so that a long chain of elif does not nest. The last test
// needs no exit: what remains of the statement is its else.
static void lower_if(Compiler *compiler, const Node *node) {
    const Node *otherwise = node->count % 2 ? last_child(node) : NULL;
    Block end = begin_block(compiler);
    for (int next = 0; next + 1 < node->count && compiler->flow.reachable; next += 2) {
        const Node *body = node->children[next + 1];
        Number test = lower_number(compiler, node->children[next]);
        if (is_decided(compiler, test) && test.value != 0) {
            otherwise = body;
            break;
        }
        if (is_decided(compiler, test))
            continue;
        bool is_last_test = next + 3 >= node->count;
        Branch branch = begin_if(compiler, test);
        lower_statement(compiler, body);
        if (!is_last_test && compiler->flow.reachable)
            leave_block(compiler, &end);
        if (is_last_test && otherwise) {
            begin_else(compiler, &branch);
            lower_statement(compiler, otherwise);
            otherwise = NULL;
        }
        end_if(compiler, &branch);
    }
    if (otherwise && compiler->flow.reachable)
        lower_statement(compiler, otherwise);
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
