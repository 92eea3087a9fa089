// Lowers a formula's statements from syntax tree to program instructions.
#include "formula/lower/compiler.h"

// Lowers if, elif and else. Each branch ends by jumping out of one shared block, so a long chain of
// elif does not nest. The last test needs no jump, because the rest of the statement is its else
// branch.
static void lower_if(FormulaCompiler *compiler, const AstNode *node) {
    const AstNode *otherwise = node->count % 2 ? last_child(node) : NULL;
    MonteCarloJumpTargetBlock end = begin_block(compiler);
    for (int next = 0; next + 1 < node->count && compiler->flow.reachable; next += 2) {
        const AstNode *body = node->children[next + 1];
        ConstantOrRuntimeScalar test = lower_number(compiler, node->children[next]);
        if (is_static(compiler, test) && test.value != 0) {
            otherwise = body;
            break;
        }
        if (is_static(compiler, test))
            continue;
        bool is_last_test = next + 3 >= node->count;
        MonteCarloIfLoweringState branch = begin_if(compiler, test);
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

static void lower_jump(FormulaCompiler *compiler, const AstNode *node) {
    MonteCarloJumpTargetBlock *block =
        node->kind == AST_BREAK ? compiler->context.loop_end : compiler->context.iteration_end;
    if (!block)
        refuse(compiler, node, "`break` and `continue` belong inside a loop.");
    leave_block(compiler, block);
}

void lower_statement(FormulaCompiler *compiler, const AstNode *node) {
    descend_into(compiler, node);
    switch (node->kind) {
    case AST_BODY:
        for (int i = 0; i < node->count && compiler->flow.reachable; i++)
            lower_statement(compiler, node->children[i]);
        break;
    case AST_ASSIGN: lower_assignment(compiler, node); break;
    case AST_UPDATE: lower_update(compiler, node); break;
    case AST_IF: lower_if(compiler, node); break;
    case AST_FOR: lower_for(compiler, node); break;
    case AST_WHILE: lower_while(compiler, node); break;
    case AST_DEF: lower_definition(compiler, node); break;
    case AST_RETURN: lower_return(compiler, node); break;
    case AST_BREAK:
    case AST_CONTINUE: lower_jump(compiler, node); break;
    case AST_STRING: break; // a docstring has no effect
    default: lower_anything(compiler, node);
    }
    compiler->depth--;
}
