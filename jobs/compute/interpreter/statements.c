// Runs the statements of an array formula.
#include "jobs/compute/interpreter/interpreter.h"

void py_check_reachable(PyInterpreter *py) {
    if (!py->at.is_reachable)
        ir_refuse(py->ir, "This loop never ends. Give it a test that can fail, or a `break`.");
}

// The value is held between targets, since it may be a view of an array that one of them changes.
static void run_assignment(PyInterpreter *py, const AstNode *node) {
    size_t held_count = py->at.held_count;
    bool only_unpacks = node->count == 2 && node->children[0]->kind == AST_LIST;
    PyValue value = (only_unpacks ? py_evaluate_iterable : py_evaluate)(py, last_child(node));
    if (value.kind == PY_ZIP && node->count > 2)
        py_refuse_kept_iterator(py->ir);
    for (int i = 0; i < node->count - 1; i++) {
        if (i == node->count - 2)
            py->at.held_count = held_count;
        py_assign(py, node->children[i], value);
    }
}

static void run_jump(PyInterpreter *py, const AstNode *node) {
    bool returns = node->kind == AST_RETURN;
    ControlFlowJoin *join = returns                   ? py->at.return_to
                            : node->kind == AST_BREAK ? py->at.break_to
                                                      : py->at.continue_to;
    if (!join && returns)
        ir_refuse(py->ir,
                  "`return` belongs inside a function. End the formula with just the expression.");
    if (!join)
        ir_refuse(py->ir, "`break` and `continue` belong inside a loop.");
    join_jump(py, join, returns ? py_evaluate(py, node->children[0]) : py_none());
}

void py_run(PyInterpreter *py, const AstNode *node) {
    size_t held_count = py->at.held_count;
    py_descend(py, node);
    switch (node->kind) {
    case AST_BODY:
        for (int i = 0; i < node->count && py->at.is_reachable; i++)
            py_run(py, node->children[i]);
        break;
    case AST_ASSIGN: run_assignment(py, node); break;
    case AST_UPDATE: py_update(py, node); break;
    case AST_IF: py_choose(py, node); break;
    case AST_FOR:
    case AST_WHILE: py_run_loop(py, node); break;
    case AST_DEF: py_define(py, node); break;
    case AST_RETURN:
    case AST_BREAK:
    case AST_CONTINUE: run_jump(py, node); break;
    case AST_IMPORT: py_bind(py, node->name, py_import(py->ir, node)); break;
    case AST_CALL_OF: py_evaluate_call(py, node, true); break;
    default: py_evaluate(py, node);
    }
    py->at.depth--;
    py->at.held_count = held_count;
}
