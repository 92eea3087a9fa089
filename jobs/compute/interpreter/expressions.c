// Evaluates the expressions of an array formula.
#include <ctype.h>

#include "jobs/compute/interpreter/interpreter.h"

enum { MAX_DEPTH = 500, WORK_OF_A_NODE = 20 };

void py_descend(PyInterpreter *py, const AstNode *node) {
    py->ir->workspace->location = node->location;
    charge_work(py->ir->workspace, WORK_OF_A_NODE);
    if (++py->at.depth > MAX_DEPTH)
        ir_refuse(py->ir, "Calls nest too deeply here. A function may call itself only to a depth "
                          "that follows from shapes and bare numbers.");
}

static PyValue read_integer(ArrayIrBuilder *ir, StringView digits, int base) {
    static const char all_digits[] = "0123456789abcdef";
    charge_work(ir->workspace, WORK_OF_A_NODE * digits.size);
    PyValue value = py_int(0);
    for (size_t i = 0; i < digits.size; i++) {
        const char *digit =
            memchr(all_digits, tolower((unsigned char)digits.data[i]), (size_t)base);
        if (!digit && digits.data[i] != '_')
            ir_refuse(ir, "`%.*s` is not a number in base %d.", SHOWN(digits), base);
        if (!digit)
            continue;
        PyValue shifted = py_number_binary(ir, FN_MULTIPLY, value, py_int(base));
        value = py_number_binary(ir, FN_ADD, shifted, py_int(digit - all_digits));
    }
    return value;
}

static PyValue read_number(ArrayIrBuilder *ir, const AstNode *node) {
    StringView text = node->name;
    int prefix = text.size > 2 && *text.data == '0' ? tolower((unsigned char)text.data[1]) : 0;
    charge_work(ir->workspace, text.size);
    if (isalpha((unsigned char)*text.data))
        return py_bool(node->number != 0);
    if (prefix == 'x' || prefix == 'o' || prefix == 'b')
        return read_integer(ir, text_after(text, 2), prefix == 'x' ? 16 : prefix == 'o' ? 8 : 2);
    for (size_t i = 0; i < text.size; i++)
        if (strchr(".eE", text.data[i]))
            return py_float(node->number);
    return read_integer(ir, text, 10);
}

static PyValue evaluate_items(PyInterpreter *py, const AstNode *node, PyValueKind kind) {
    PyValue *items = NEW(py->ir->workspace, PyValue, node->count);
    for (int i = 0; i < node->count; i++)
        items[i] = py_evaluate(py, node->children[i]);
    return py_container(py->ir, kind, items, node->count);
}

static PyValue evaluate_dict(PyInterpreter *py, const AstNode *node) {
    PyValue dict = evaluate_items(py, node, PY_DICT);
    StringView *keys = NEW(py->ir->workspace, StringView, node->count);
    for (int i = 0; i < node->count; i++) {
        keys[i] = node->children[i]->name;
        charge_work(py->ir->workspace, (size_t)i);
        for (int j = 0; j < i; j++)
            if (same_name(keys[j], keys[i]))
                refuse_at(py->ir->workspace, node->children[i]->location,
                          "The key \"%.*s\" is given twice.", SHOWN(keys[i]));
    }
    dict.keys = keys;
    return dict;
}

static PyValue evaluate_arithmetic(PyInterpreter *py, const AstNode *node) {
    PyValue value = py_evaluate(py, node->children[0]);
    for (int i = 1; i < node->count; i++) {
        PyValue operand = py_evaluate(py, node->children[i]);
        py->ir->workspace->location = node->children[i]->location;
        value = py_binary(py->ir, node->children[i]->operator_before, value, operand);
    }
    return value;
}

// The items that a comprehension has made so far.
typedef struct {
    PyValue *items;
    int count;
} ComprehensionItems;

static void run_clauses(PyInterpreter *py, const AstNode *node, int next, ComprehensionItems *made);

// Runs a comprehension from its clause number `index`, whose sequence or test has this value.
static void run_clause(PyInterpreter *py, const AstNode *node, int index, PyValue value,
                       ComprehensionItems *made) {
    const AstNode *clause = node->children[index];
    py_descend(py, clause);
    if (clause->kind == AST_FOR_CLAUSE) {
        PyValue items = py_items(py->ir, value);
        for (int i = 0; i < items.count; i++) {
            py_assign(py, clause->children[0], items.items[i]);
            run_clauses(py, node, index + 1, made);
        }
    } else if (py_to_flag(py->ir, py_truth(py->ir, value), "The test in a comprehension")) {
        run_clauses(py, node, index + 1, made);
    }
    py->at.depth--;
}

static void run_clauses(PyInterpreter *py, const AstNode *node, int next,
                        ComprehensionItems *made) {
    if (next < node->count) {
        run_clause(py, node, next, py_evaluate(py, last_child(node->children[next])), made);
        return;
    }
    PyValue item = py_evaluate(py, node->children[0]);
    *APPEND(py->ir->workspace, made->items, made->count) = item;
}

// As in Python, the first clause's sequence is evaluated outside the comprehension's scope.
static PyValue evaluate_comprehension(PyInterpreter *py, const AstNode *node) {
    PyValue first_sequence = py_evaluate(py, last_child(node->children[1]));
    PyScopeAndJumpTargets outside = py->at;
    ComprehensionItems made = {0};
    py_enter_scope(py, outside.scope);
    for (int i = 1; i < node->count; i++)
        py_declare_names(py, node->children[i]);
    run_clause(py, node, 1, first_sequence, &made);
    py_leave_scope(py, outside);
    return py_container(py->ir, PY_LIST, made.items, made.count);
}

static PyValue evaluate_index(PyInterpreter *py, const AstNode *node) {
    PyValue object = py_evaluate(py, node->children[0]), key = py_evaluate(py, node->children[1]);
    return py_get_item(py->ir, object, key);
}

static PyValue evaluate_by_kind(PyInterpreter *py, const AstNode *node) {
    ArrayIrBuilder *ir = py->ir;
    switch (node->kind) {
    case AST_NUMBER: return read_number(ir, node);
    case AST_NAME: return py_read(py, node->name);
    case AST_STRING: return (PyValue){.kind = PY_STRING, .text = node->name};
    case AST_ELLIPSIS: return (PyValue){PY_ELLIPSIS};
    case AST_KEYED: return py_evaluate(py, node->children[0]);
    case AST_LIST: return evaluate_items(py, node, node->is_tuple ? PY_TUPLE : PY_LIST);
    case AST_SLICE_BOUNDS: return evaluate_items(py, node, PY_SLICE);
    case AST_DICT: return evaluate_dict(py, node);
    case AST_UNARY: return py_unary(ir, node->function, py_evaluate(py, node->children[0]));
    case AST_ARITHMETIC: return evaluate_arithmetic(py, node);
    case AST_COMPARISON:
    case AST_AND:
    case AST_OR: return py_short_circuit(py, node);
    case AST_CONDITIONAL: return py_choose(py, node);
    case AST_ATTRIBUTE: return py_attribute(ir, py_evaluate(py, node->children[0]), node->name);
    case AST_CALL_OF: return py_evaluate_call(py, node, false);
    case AST_INDEX: return evaluate_index(py, node);
    case AST_COMPREHENSION:
    case AST_GENERATOR: return evaluate_comprehension(py, node);
    default: return py_none();
    }
}

// An error in what follows points to the place that it did before.
PyValue py_evaluate_iterable(PyInterpreter *py, const AstNode *node) {
    SourceLocation outer = py->ir->workspace->location;
    size_t held_count = py->at.held_count;
    py_descend(py, node);
    PyValue value = evaluate_by_kind(py, node);
    py->ir->workspace->location = node->location;
    py_check_usable(py->ir, value);
    py->at.depth--;
    py->at.held_count = held_count;
    py_hold(py, value);
    py->ir->workspace->location = outer;
    return value;
}

PyValue py_evaluate(PyInterpreter *py, const AstNode *node) {
    if (node->kind == AST_GENERATOR)
        refuse_at(py->ir->workspace, node->location,
                  "A generator can only be unpacked, or given to sum, min, max, list or tuple. "
                  "Write it in square brackets, as a list.");
    return py_evaluate_iterable(py, node);
}
