// Lowers expressions.
#include "formula/lower/vectors.h"

enum { MAX_DEPTH = 600, WORK_PER_NODE = 20 };

void descend_into(FormulaCompiler *compiler, const AstNode *node) {
    compiler->workspace->location = node->location;
    charge_work(compiler->workspace, WORK_PER_NODE);
    if (++compiler->depth > MAX_DEPTH)
        refuse(compiler, node, "Calls, loops and expressions nest too deeply here.");
}

ConstantOrRuntimeScalar as_number(FormulaCompiler *compiler, const AstNode *node,
                                  LoweredValue value) {
    if (is_vector(value))
        refuse(compiler, node,
               "A number is needed here, and this is a vector. Item by item there are where, "
               "minimum and maximum; sum, mean, any and all give one number.");
    if (value.kind != VALUE_NUMBER)
        refuse(compiler, node,
               "A number is needed here. To work on each item of a list, make it a vector with "
               "array(items), or write [... for x in items].");
    return value.number;
}

ConstantOrRuntimeScalar lower_number(FormulaCompiler *compiler, const AstNode *node) {
    return as_number(compiler, node, lower_value(compiler, node));
}

LoweredValue lower_operand(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue value = lower_value(compiler, node);
    return is_vector(value) ? value : number_value(as_number(compiler, node, value));
}

LoweredValue lower_list(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue value = lower_value(compiler, node);
    if (value.kind != VALUE_LIST)
        refuse(compiler, node, "A list is needed here, and this is a number.");
    return value;
}

LoweredValue combine(FormulaCompiler *compiler, const AstNode *node, MathFunction function,
                     LoweredValue a, LoweredValue b) {
    if (function == FN_MATMUL && a.type && b.type && !is_vector(a) && !is_vector(b))
        refuse(compiler, node, "@ does not multiply lists. Make them vectors with array(items).");
    if (function == FN_MATMUL)
        return matrix_product(compiler, node, a, b);
    if (is_vector(a) || is_vector(b))
        return map_function(compiler, node, function, (LoweredValue[]){a, b});
    if (function == FN_ADD && a.type && b.type)
        return concatenate(compiler, node, a, b);
    if (function == FN_MULTIPLY && !a.type != !b.type)
        return a.type ? repeat(compiler, node, a, b.number) : repeat(compiler, node, b, a.number);
    ConstantOrRuntimeScalar left = as_number(compiler, node, a),
                            right = as_number(compiler, node, b);
    return number_value(
        apply_as_written(compiler, function, (ConstantOrRuntimeScalar[3]){left, right}));
}

static LoweredValue lower_arithmetic(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue value = lower_value(compiler, node->children[0]);
    for (int i = 1; i < node->count; i++)
        value = combine(compiler, node, node->children[i]->operator_before, value,
                        lower_value(compiler, node->children[i]));
    return value;
}

// True if an expression that `test` guards may be evaluated unconditionally, which saves a branch.
// A comparison may not: its margins (the differences between its sides) must come only from the
// samples that really reach it, or a rare outcome would look common. A statistic can guard
// nothing, since no sample knows it.
static bool needs_no_guard(const AstNode *node, ConstantOrRuntimeScalar test) {
    return is_statistic(test) || (node->is_pure && (test.known || !node->has_comparison));
}

// The state of lowering `a and b`, `a or b` or `a < b < c`. A later operand is evaluated only if
// the earlier ones have not decided the result.
typedef struct {
    const AstNode *node;
    // `left` is the left operand of the next comparison in a chain such as a < b < c.
    ConstantOrRuntimeScalar result, left;
} ShortCircuitChain;

static ConstantOrRuntimeScalar next_in_chain(FormulaCompiler *compiler, ShortCircuitChain *chain,
                                             const AstNode *operand) {
    ConstantOrRuntimeScalar number = lower_number(compiler, operand), left = chain->left;
    chain->left = number;
    return chain->node->kind == AST_COMPARISON
               ? compare(compiler, operand, operand->operator_before, left, number)
               : number;
}

static ConstantOrRuntimeScalar is_settled(FormulaCompiler *compiler,
                                          const ShortCircuitChain *chain) {
    return chain->node->kind == AST_OR ? chain->result : APPLY(compiler, FN_NOT, chain->result);
}

// Whether a chain's progress is tracked (progress.c). The margin of the second of two operands
// already says how near a sample came to passing both.
static bool is_long_chain(const ShortCircuitChain *chain) {
    return chain->node->kind != AST_COMPARISON && chain->node->count > 2;
}

static ConstantOrRuntimeScalar finish_chain_lazily(FormulaCompiler *compiler,
                                                   ShortCircuitChain *chain, int next) {
    CompileTimeLocalArray *result = new_local(compiler, 1);
    MonteCarloJumpTargetBlock end = begin_block(compiler);
    put(compiler, result, known(0), chain->result);
    EarlyExitSeries series;
    int count = chain->node->count;
    if (is_long_chain(chain))
        begin_series(compiler, &series, chain->node->children[1], known(count));
    for (; next < count; next++) {
        series.done = known(next - 1);
        leave_block_if(compiler, &end, is_settled(compiler, chain));
        if (!compiler->flow.reachable)
            break;
        chain->result = next_in_chain(compiler, chain, chain->node->children[next]);
        put(compiler, result, known(0), chain->result);
    }
    if (is_long_chain(chain))
        end_series(compiler, &series,
                   APPLY(compiler, FN_SELECT, is_settled(compiler, chain), known(count - 1),
                         known(count)));
    end_block(compiler, &end);
    return get(compiler, result, known(0));
}

static ConstantOrRuntimeScalar lower_chain(FormulaCompiler *compiler, const AstNode *node) {
    ConstantOrRuntimeScalar first = lower_number(compiler, node->children[0]);
    ShortCircuitChain chain = {node, first, first};
    int next = 1;
    if (node->kind == AST_COMPARISON)
        chain.result = next_in_chain(compiler, &chain, node->children[next++]);
    for (; next < node->count; next++) {
        if (!needs_no_guard(node->children[next], chain.result) ||
            ((node->kind == AST_COMPARISON || is_long_chain(&chain)) && !chain.result.known) ||
            is_static(compiler, chain.result))
            return finish_chain_lazily(compiler, &chain, next);
        ConstantOrRuntimeScalar later = next_in_chain(compiler, &chain, node->children[next]);
        chain.result =
            APPLY(compiler, FN_SELECT, is_settled(compiler, &chain), chain.result, later);
    }
    return chain.result;
}

// Lowers a comparison of two operands, either of which may be a vector.
static LoweredValue lower_comparison(FormulaCompiler *compiler, const AstNode *node) {
    const AstNode *left = node->children[0], *right = node->children[1];
    LoweredValue a = lower_value(compiler, left), b = lower_value(compiler, right);
    if (!is_vector(a) && !is_vector(b)) {
        as_number(compiler, left, a);
        as_number(compiler, right, b);
    }
    return map_function(compiler, right, right->operator_before, (LoweredValue[]){a, b});
}

static LoweredValue lower_unary(FormulaCompiler *compiler, const AstNode *node) {
    const AstNode *child = node->children[0];
    LoweredValue operand = node->function == FN_NOT ? number_value(lower_number(compiler, child))
                                                    : lower_operand(compiler, child);
    return map_function(compiler, node, node->function, &operand);
}

static void check_alike(FormulaCompiler *compiler, const AstNode *node,
                        ConstantOrRuntimeScalar test, LoweredValue a, LoweredValue b) {
    if (same_type(compiler, a.type, b.type))
        return;
    try_specializing(compiler, test.dependencies);
    refuse(compiler, node,
           "Both values of this `if` must be numbers, or lists or vectors of one length.");
}

static LoweredValue lower_conditional(FormulaCompiler *compiler, const AstNode *node) {
    const AstNode *if_true = node->children[1], *if_false = node->children[2];
    ConstantOrRuntimeScalar test = lower_number(compiler, node->children[0]);
    if (is_static(compiler, test))
        return lower_value(compiler, test.value != 0 ? if_true : if_false);
    if (needs_no_guard(if_true, test) && needs_no_guard(if_false, test)) {
        LoweredValue a = lower_value(compiler, if_true), b = lower_value(compiler, if_false);
        if (!a.type && !b.type)
            return number_value(APPLY(compiler, FN_SELECT, test, a.number, b.number));
    }
    MonteCarloIfLoweringState branch = begin_if(compiler, test);
    LoweredValue a = lower_value(compiler, if_true), result = new_value(compiler, a.type);
    write_view(compiler, result, a);
    begin_else(compiler, &branch);
    LoweredValue b = lower_value(compiler, if_false);
    check_alike(compiler, node, test, a, b);
    write_view(compiler, result, b);
    end_if(compiler, &branch);
    result.origins = set_union(compiler, a.origins, b.origins);
    return read_view(compiler, result);
}

static LoweredValue lower_literal_list(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue *items = NEW(compiler->workspace, LoweredValue, node->count);
    for (int i = 0; i < node->count; i++)
        items[i] = lower_value(compiler, node->children[i]);
    return list_of(compiler, node, items, node->count);
}

static LoweredValue lower_index(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue list = lower_list(compiler, node->children[0]);
    LoweredValue given = lower_value(compiler, node->children[1]);
    if (given.type)
        refuse(compiler, node->children[1],
               "An index must be one number. Write where(mask, x, 0) in place of x[mask], and "
               "array([x[i] for i in indexes]) for several items.");
    ConstantOrRuntimeScalar index = given.number;
    compiler->workspace->location = node->location;
    return read_view(compiler, item_view(compiler, node, list, position_of(compiler, list, index)));
}

static LoweredValue lower_by_kind(FormulaCompiler *compiler, const AstNode *node) {
    switch (node->kind) {
    case AST_NUMBER: return number_value(known(node->number));
    case AST_NAME: return read_name(compiler, node);
    case AST_LIST: return lower_literal_list(compiler, node);
    case AST_UNARY: return lower_unary(compiler, node);
    case AST_ARITHMETIC: return lower_arithmetic(compiler, node);
    case AST_COMPARISON:
        return node->count == 2 ? lower_comparison(compiler, node)
                                : number_value(lower_chain(compiler, node));
    case AST_AND:
    case AST_OR: return number_value(lower_chain(compiler, node));
    case AST_CONDITIONAL: return lower_conditional(compiler, node);
    case AST_CALL: return lower_call(compiler, node);
    case AST_INDEX: return lower_index(compiler, node);
    case AST_SLICE: return lower_slice(compiler, node);
    case AST_COMPREHENSION: return lower_comprehension(compiler, node);
    case AST_GENERATOR:
        refuse(compiler, node,
               "A generator can only be the argument of sum, prod, min, max, any or all. Put it in "
               "square brackets to make a list.");
    case AST_DICT:
        refuse(compiler, node, "A dict can only be the formula's last line, to name its outputs.");
    default:
        refuse(compiler, node,
               "Text in quotes can only name an output. Use a number to stand for a choice, and "
               "inf for infinity.");
    }
}

LoweredValue lower_anything(FormulaCompiler *compiler, const AstNode *node) {
    descend_into(compiler, node);
    LoweredValue value = lower_by_kind(compiler, node);
    compiler->depth--;
    return value;
}

LoweredValue lower_value(FormulaCompiler *compiler, const AstNode *node) {
    LoweredValue value = lower_anything(compiler, node);
    if (value.kind == VALUE_FUNCTION)
        refuse(compiler, node, "This is a function: call it with ( ).");
    if (value.kind == VALUE_NOTHING)
        refuse(compiler, node, "This function returns no value. End it with `return` and one.");
    return value;
}
