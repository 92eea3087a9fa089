// Tests, and the choices that follow from them. A test that is known while compiling leaves no
// trace in the IR, and only the branch that it takes is interpreted.
#include "jobs/compute/interpreter/interpreter.h"

void py_place_label(PyInterpreter *py, IrLabel *label) {
    py->at.is_reachable |= label->jumps > 0;
    ir_place_label(py->ir, label);
}

void py_branch_on(PyInterpreter *py, PyValue value, bool when, IrLabel *label) {
    ArrayProgram *ir = py->ir;
    PyValue truth = py_truth(ir, value);
    if (truth.kind == PY_COMPUTED_NUMBER) {
        ir_jump_unless(ir, when ? ir_unary(ir, FN_NOT, truth.array) : truth.array, label);
    } else if (truth.whole == when) {
        ir_jump(ir, label);
        py->at.is_reachable = false;
    }
}

// An operand of `or` that is true decides the whole, and so does an operand of `and` that is false.
static void branch_on_operands(PyInterpreter *py, const AstNode *test, bool when, IrLabel *label) {
    bool deciding = test->kind == AST_OR;
    IrLabel *other_outcome = ir_new_label(py->ir);
    for (int i = 0; i < test->count && py->at.is_reachable; i++) {
        bool is_last = i + 1 == test->count;
        py_branch_if(py, test->children[i], is_last ? when : deciding,
                     is_last || when == deciding ? label : other_outcome);
    }
    py_place_label(py, other_outcome);
}

void py_branch_if(PyInterpreter *py, const AstNode *test, bool when, IrLabel *label) {
    py_descend(py, test);
    if (test->kind == AST_UNARY && test->function == FN_NOT)
        py_branch_if(py, test->children[0], !when, label);
    else if (test->kind == AST_AND || test->kind == AST_OR)
        branch_on_operands(py, test, when, label);
    else
        py_branch_on(py, py_evaluate(py, test), when, label);
    py->at.depth--;
}

static PyValue run_branch(PyInterpreter *py, const AstNode *node, int index) {
    if (!py->at.is_reachable || index == node->count)
        return py_none();
    if (node->kind == AST_CONDITIONAL)
        return py_evaluate(py, node->children[index]);
    py_run(py, node->children[index]);
    return py_none();
}

PyValue py_choose(PyInterpreter *py, const AstNode *node) {
    ControlFlowJoin end = join_open(py);
    int next = 0;
    for (; next + 1 < node->count; next += 2) {
        IrLabel *otherwise = ir_new_label(py->ir);
        py_branch_if(py, node->children[next], false, otherwise);
        PyValue result = run_branch(py, node, next + 1);
        if (!otherwise->jumps)
            return join_close(py, &end, result);
        join_jump(py, &end, result);
        py_undo(py, end.start);
        py_place_label(py, otherwise);
    }
    return join_close(py, &end, run_branch(py, node, next));
}

PyValue py_short_circuit(PyInterpreter *py, const AstNode *node) {
    ControlFlowJoin end = join_open(py);
    bool compares = node->kind == AST_COMPARISON;
    PyValue left = py_evaluate(py, node->children[0]), result = left;
    for (int i = 1; i < node->count; i++) {
        if (i > compares) {
            IrLabel *undecided = ir_new_label(py->ir);
            py_branch_on(py, result, node->kind != AST_OR, undecided);
            join_jump(py, &end, result);
            if (!undecided->jumps)
                break;
            py_place_label(py, undecided);
        }
        PyValue right = py_evaluate(py, node->children[i]);
        result =
            compares ? py_binary(py->ir, node->children[i]->operator_before, left, right) : right;
        left = right;
    }
    return join_close(py, &end, result);
}
