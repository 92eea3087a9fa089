// Tests, and the choices that follow from them. A test that is known while compiling leaves no
// trace in the IR, and only the branch that it takes is interpreted.
#include "jobs/compute/interpreter/interpreter.h"

void py_place_label(PyInterpreter *py, ArrayIrLabel *label) {
    py->at.is_reachable |= label->jumps > 0;
    ir_place_label(py->ir, label);
}

void py_branch_on(PyInterpreter *py, PyValue value, bool when, ArrayIrLabel *label) {
    ArrayIrBuilder *ir = py->ir;
    PyValue truth = py_truth(ir, value);
    if (truth.kind == PY_COMPUTED_NUMBER) {
        ir_jump_unless(ir, when ? ir_unary(ir, FN_NOT, truth.array) : truth.array, label);
    } else if (truth.whole == when) {
        ir_jump(ir, label);
        py->at.is_reachable = false;
    }
}

// An operand of `or` that is true decides the whole, and so does an operand of `and` that is false.
static void branch_on_operands(PyInterpreter *py, const AstNode *test, bool when,
                               ArrayIrLabel *label) {
    bool deciding = test->kind == AST_OR;
    ArrayIrLabel *other_outcome = ir_new_label(py->ir);
    for (int i = 0; i < test->count && py->at.is_reachable; i++) {
        bool is_last = i + 1 == test->count;
        py_branch_if(py, test->children[i], is_last ? when : deciding,
                     is_last || when == deciding ? label : other_outcome);
    }
    py_place_label(py, other_outcome);
}

// The paths that leave a test are taken to have the same variables, so a test may change none.
static PyValue evaluate_test(PyInterpreter *py, const AstNode *test) {
    ChangeLogMark start = py_mark(py);
    size_t held_count = py->at.held_count;
    PyValue value = py_evaluate(py, test);
    py->at.held_count = held_count;
    ChangedVariables changes = py_changes_since(py, start);
    if (changes.count)
        ir_refuse(py->ir, "This test changes `%.*s` in place. Assign its value to a name first.",
                  SHOWN(changes.bindings[0].variable->name));
    return value;
}

void py_branch_if(PyInterpreter *py, const AstNode *test, bool when, ArrayIrLabel *label) {
    py_descend(py, test);
    if (test->kind == AST_UNARY && test->function == FN_NOT)
        py_branch_if(py, test->children[0], !when, label);
    else if (test->kind == AST_AND || test->kind == AST_OR)
        branch_on_operands(py, test, when, label);
    else
        py_branch_on(py, evaluate_test(py, test), when, label);
    py->at.depth--;
}

// `is_sure` says that the branch runs whenever its `if` does.
static PyValue run_branch(PyInterpreter *py, const AstNode *node, int index, bool is_sure) {
    ArrayIrBuilder *ir = py->ir;
    PyValue result = py_none();
    if (!py->at.is_reachable || index == node->count)
        return result;
    const ArrayIrLoop *outer = ir->branching_loop;
    size_t held_count = py->at.held_count;
    ir->branching_loop = is_sure ? outer : ir->loop;
    if (node->kind == AST_CONDITIONAL)
        result = py_evaluate(py, node->children[index]);
    else
        py_run(py, node->children[index]);
    ir->branching_loop = outer;
    py->at.held_count = held_count;
    return result;
}

PyValue py_choose(PyInterpreter *py, const AstNode *node) {
    ControlFlowJoin end = join_open(py);
    bool is_sure = true;
    int next = 0;
    for (; next + 1 < node->count; next += 2) {
        ArrayIrLabel *otherwise = ir_new_label(py->ir);
        py_branch_if(py, node->children[next], false, otherwise);
        is_sure &= !py->at.is_reachable || !otherwise->jumps;
        PyValue result = run_branch(py, node, next + 1, is_sure);
        if (!otherwise->jumps)
            return join_close(py, &end, result);
        join_jump(py, &end, result);
        py_undo(py, end.start);
        py_place_label(py, otherwise);
    }
    return join_close(py, &end, run_branch(py, node, next, is_sure));
}

PyValue py_short_circuit(PyInterpreter *py, const AstNode *node) {
    ControlFlowJoin end = join_open(py);
    bool compares = node->kind == AST_COMPARISON;
    PyValue left = py_evaluate(py, node->children[0]), result = left;
    for (int i = 1; i < node->count; i++) {
        bool has_result_to_test = !compares || i > 1;
        if (has_result_to_test) {
            ArrayIrLabel *undecided = ir_new_label(py->ir);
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
