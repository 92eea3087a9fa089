// NumPy's sorts, and np.take_along_axis, which applies their positions.
#include "jobs/compute/numpy/numpy.h"
#include "kernels/sort/node.h"

// The attributes of a sort in the IR.
typedef struct {
    bool gives_positions, is_negated;
} SortAttributes;

static void add_sort(ArrayIrBuilder *ir, const ArrayExpr *expr, const Tensor *operands,
                     Tensor target) {
    const SortAttributes *sort = expr->attributes;
    SortNodeSpec spec = {operands[0], sort->is_negated, ir_first_needed(expr),
                         target.shape.axes[target.shape.rank - 1]};
    *(sort->gives_positions ? &spec.indices : &spec.values) = target;
    sort_add_node(ir->graph, &spec);
}

// If only a few ranks of the result are read, only those are selected. And since np.argsort(-x) is
// how NumPy's users ask for the greatest values, the op negates as it reads.
ArrayExpr *np_sort_lines(ArrayIrBuilder *ir, ArrayExpr *array, bool gives_positions) {
    static const ArrayOpLoweringCallbacks sort_op = {add_sort, .can_narrow = true};
    bool is_negated =
        array->kind == EXPR_APPLY && array->function == FN_NEGATE && is_float(array->dtype);
    SortAttributes sort = {gives_positions, is_negated};
    ArrayExpr *source = is_negated ? array->operands[0] : array;
    Dtype dtype = gives_positions ? DTYPE_INT64 : array->dtype;
    ArrayIrOpCallArguments op = {&sort_op, dtype, array->shape, &source, 1, &sort, sizeof sort};
    ArrayExpr *sorted = ir_op(ir, op);
    if (gives_positions)
        sorted->bounds = (IntegerBounds){0, (double)array->shape.axes[array->shape.rank - 1] - 1};
    return sorted;
}

// The variant is true for np.argsort. Every kind of sort is served by the stable one.
PyValue np_sort(const PyBuiltinCall *call) {
    static const char *const kinds[] = {"stable", "quicksort", "mergesort", "heapsort", NULL};
    ArrayIrBuilder *ir = call->ir;
    py_choice_argument(call, "kind", kinds);
    if (!call->builtin->variant && py_argument(call, "axis").kind != PY_NONE &&
        !py_array_argument(call, "a")->shape.rank)
        ir_refuse(ir, "`sort` needs an array with at least one axis, but is given a number.");
    int axis;
    ArrayExpr *array = np_array_and_axis(call, py_int(-1), &axis);
    int last = array->shape.rank - 1;
    ArrayExpr *sorted =
        np_sort_lines(ir, ir_move_axis(ir, array, axis, last), call->builtin->variant);
    return py_array(ir, ir_move_axis(ir, sorted, last, axis));
}

static PyValue take_along_axis(const PyBuiltinCall *call) {
    ArrayIrBuilder *ir = call->ir;
    ArrayExpr *array = py_array_argument(call, "arr");
    PyValue given = py_argument(call, "axis");
    array = given.kind == PY_NONE ? ir_ravel(ir, array) : array;
    int axis = py_to_axis(ir, py_is_given(given) ? given : py_int(-1), array->shape.rank);
    ArrayExpr *positions = py_to_index(ir, py_argument(call, "indices"), array->shape.axes[axis]);
    if (positions->shape.rank != array->shape.rank)
        ir_refuse(ir,
                  "The indices have shape %s and the array %s, but both need as many axes. Use "
                  "keepdims=True, or add an axis as in i[:, None].",
                  shape_text(&positions->shape).text, shape_text(&array->shape).text);
    Shape others = array->shape;
    others.axes[axis] = 1;
    ArraySelection selection = select_all(ir_common_shape(ir, others, positions->shape));
    for (int own = 0; own < others.rank; own++)
        selection.map[own].axis = others.axes[own] == 1 ? NO_AXIS : own;
    selection.indexes[axis] = ir_broadcast(ir, positions, selection.shape);
    return py_array(ir, ir_select(ir, array, &selection));
}

const PyBuiltinFunctionEntry sorting_functions[] = {
    {"sort", SORT_PARAMETERS, np_sort, false},
    {"argsort", SORT_PARAMETERS, np_sort, true, .is_method = true},
    {"take_along_axis", "arr indices axis?", take_along_axis},
    {0},
};
