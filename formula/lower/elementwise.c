// Applies operations to vectors item by item.
#include <math.h>

#include "formula/lower/vectors.h"

// The cost of a function, in additions, that takes as long as the compiler's own work on an item.
enum { COST_OF_AN_ITEM = 64 };

typedef struct {
    const ElementwiseOperation *operation;
    LoweredValue operands[MAX_ITEM_OPERANDS];
    int count, size;
} ElementwiseLoweringState;

// Whether an operand's items can be repeated to fill an array of the type `whole`.
static bool broadcasts_to(FormulaCompiler *compiler, const FormulaListType *part,
                          const FormulaListType *whole) {
    if (!part || (part->size == 1 && whole && part->depth <= whole->depth))
        return true;
    for (; whole; whole = whole->item)
        if (same_type(compiler, part, whole))
            return true;
    return false;
}

static noreturn void refuse_shapes(FormulaCompiler *compiler, const AstNode *node,
                                   const FormulaListType *a, const FormulaListType *b) {
    if (a->item || b->item)
        refuse(compiler, node,
               "A matrix combines item by item with a number, with a vector as "
               "long as its rows, or with a matrix of its own shape.");
    refuse(compiler, node, "Vectors of %d and %d items cannot be combined item by item.", a->length,
           b->length);
}

static const FormulaListType *result_type(FormulaCompiler *compiler,
                                          const ElementwiseLoweringState *state) {
    const FormulaListType *type = state->operation->type;
    for (int i = 0; i < state->count; i++) {
        const FormulaListType *own = state->operands[i].type;
        if (broadcasts_to(compiler, own, type))
            continue;
        if (type && (state->operation->type || !broadcasts_to(compiler, type, own)))
            refuse_shapes(compiler, state->operation->node, type, own);
        type = own;
    }
    return type;
}

static ConstantOrRuntimeScalar lower_item(FormulaCompiler *compiler,
                                          ConstantOrRuntimeScalar position, void *data) {
    const ElementwiseLoweringState *state = data;
    ConstantOrRuntimeScalar items[MAX_ITEM_OPERANDS] = {0};
    for (int i = 0; i < state->count; i++) {
        const LoweredValue *operand = &state->operands[i];
        int size = size_of(operand->type);
        ConstantOrRuntimeScalar at = size == 1 ? known(0)
                                     : size == state->size
                                         ? position
                                         : WIDE(compiler, FN_MODULO, position, known(size));
        items[i] = operand->type ? cell_of(compiler, *operand, at) : operand->number;
    }
    return state->operation->lower(compiler, state->operation, items);
}

static ConstantOrRuntimeScalar apply_function(FormulaCompiler *compiler,
                                              const ElementwiseOperation *operation,
                                              const ConstantOrRuntimeScalar *items) {
    MathFunction function = operation->function;
    if (function >= FN_LESS && function <= FN_UNEQUAL)
        return compare(compiler, operation->node, function, items[0], items[1]);
    if (function == FN_MINIMUM || function == FN_MAXIMUM)
        return extreme_of(compiler, operation->node, function, items[0], items[1]);
    return apply_as_written(compiler, function, items);
}

// Applies a row of formula/functions.h to constant operands, several times as fast as folding each
// item through `apply` does.
static LoweredValue fold_function(FormulaCompiler *compiler, const ElementwiseLoweringState *state,
                                  const FormulaListType *type) {
    static const double absent = 0;
    const double *values[3] = {&absent, &absent, &absent};
    int sizes[3] = {1, 1, 1}, at[3] = {0};
    Dependencies dependencies = 0;
    for (int i = 0; i < state->count && i < 3; i++) {
        const LoweredValue *operand = &state->operands[i];
        values[i] = operand->type ? constant_values(*operand) : &operand->number.value;
        sizes[i] = size_of(operand->type);
        dependencies |=
            operand->type ? constant_dependencies(*operand) : operand->number.dependencies;
    }
    LoweredValue result;
    double *out = new_constant_array(compiler, type, dependencies, &result);
    for (int item = 0; item < type->size; item++) {
        out[item] = function_value(state->operation->function, values[0][at[0]], values[1][at[1]],
                                   values[2][at[2]]);
        for (int i = 0; i < 3; i++)
            at[i] = at[i] + 1 < sizes[i] ? at[i] + 1 : 0;
    }
    return result;
}

LoweredValue map_items(FormulaCompiler *compiler, const ElementwiseOperation *operation,
                       const LoweredValue *operands, int count) {
    ElementwiseLoweringState state = {operation, .count = count};
    bool is_constant = !operation->is_random;
    for (int i = 0; i < count; i++) {
        state.operands[i] = as_array(compiler, operation->node, operands[i]);
        is_constant &= make_constant(compiler, &state.operands[i]);
    }
    const FormulaListType *type = result_type(compiler, &state);
    if (!type)
        return number_value(lower_item(compiler, known(0), &state));
    state.size = type->size;
    if (is_constant)
        charge_items(compiler, (size_t)type->size * (size_t)functions[operation->function].cost /
                                   COST_OF_AN_ITEM);
    bool is_extreme = operation->function == FN_MINIMUM || operation->function == FN_MAXIMUM;
    bool can_fold = is_constant && operation->lower == apply_function && !is_extreme;
    for (int i = 0; can_fold && i < count; i++)
        can_fold = !holds_statistic(state.operands[i]);
    if (can_fold)
        return fold_function(compiler, &state, type);
    return generate_array(compiler, type, is_constant, lower_item, &state);
}

LoweredValue map_function(FormulaCompiler *compiler, const AstNode *node, MathFunction function,
                          const LoweredValue *operands) {
    return map_items(compiler, &(ElementwiseOperation){apply_function, node, function}, operands,
                     functions[function].arity);
}

// Python's min and max already give NaN if their first argument is NaN.
ConstantOrRuntimeScalar extreme_of(FormulaCompiler *compiler, const AstNode *node,
                                   MathFunction function, ConstantOrRuntimeScalar a,
                                   ConstantOrRuntimeScalar b) {
    if (b.known && !isnan(b.value))
        return compare(compiler, node, function, a, b);
    if (a.known && !isnan(a.value))
        return compare(compiler, node, function, b, a);
    ConstantOrRuntimeScalar extreme = compare(compiler, node, function, a, b);
    return APPLY(compiler, FN_SELECT, APPLY(compiler, FN_EQUAL, b, b), extreme, b);
}
