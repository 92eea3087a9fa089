// Lowers the built-in functions that need more than a row in formula/functions.h, such as sum, any
// and len.
#include "base/size.h"
#include "formula/lower/vectors.h"

typedef struct BuiltinLoweringTableEntry BuiltinLoweringTableEntry;
struct BuiltinLoweringTableEntry {
    const char *name;
    ConstantOrRuntimeScalar (*lower)(FormulaCompiler *compiler, const AstNode *call,
                                     const BuiltinLoweringTableEntry *builtin);
    MathFunction function; // the operation with which a reduction combines its items
    double start;          // the result of a reduction, such as sum(), over no items
};

void expect_arguments(FormulaCompiler *compiler, const AstNode *call, int min_count,
                      int max_count) {
    if (call->count && last_child(call)->kind == AST_KEYED)
        refuse(compiler, last_child(call), "`%.*s` takes no argument by name.", SHOWN(call->name));
    if (call->count < min_count || call->count > max_count) {
        int bound = call->count < min_count ? min_count : max_count;
        refuse(compiler, call, "`%.*s` takes %s%d argument%s, not %d.", SHOWN(call->name),
               min_count == max_count    ? ""
               : call->count < min_count ? "at least "
                                         : "at most ",
               bound, bound == 1 ? "" : "s", call->count);
    }
}

const AstNode *take_keyword(AstNode *call, const char *name) {
    if (!call->count || last_child(call)->kind != AST_KEYED ||
        !text_is(last_child(call)->name, name))
        return NULL;
    return call->children[--call->count]->children[0];
}

static ConstantOrRuntimeScalar apply_to_pair(FormulaCompiler *compiler, const AstNode *node,
                                             MathFunction function, ConstantOrRuntimeScalar a,
                                             ConstantOrRuntimeScalar b) {
    return function == FN_MINIMUM || function == FN_MAXIMUM
               ? compare(compiler, node, function, a, b)
               : APPLY(compiler, function, a, b);
}

static ConstantOrRuntimeScalar lower_operands(FormulaCompiler *compiler, const AstNode *call,
                                              MathFunction function) {
    ConstantOrRuntimeScalar result = lower_number(compiler, call->children[0]);
    for (int i = 1; i < call->count; i++) {
        result = compare(compiler, call->children[i], function, result,
                         lower_number(compiler, call->children[i]));
        if (!result.known)
            compiler->instructions[result.temporary].comparison |= ARGUMENT_MARK;
    }
    return result;
}

typedef struct {
    const AstNode *call;
    const BuiltinLoweringTableEntry *builtin;
    CompileTimeLocalArray *result, *has_items;
    MonteCarloJumpTargetBlock end;
} MonteCarloReduceLoweringState;

static void accumulate(FormulaCompiler *compiler, LoweredValue item, void *data) {
    const MonteCarloReduceLoweringState *reduction = data;
    ConstantOrRuntimeScalar number = as_number(compiler, reduction->call, item);
    ConstantOrRuntimeScalar result =
        apply_to_pair(compiler, reduction->call, reduction->builtin->function,
                      get(compiler, reduction->result, known(0)), number);
    if (reduction->has_items) {
        result = APPLY(compiler, FN_SELECT, get(compiler, reduction->has_items, known(0)), result,
                       number);
        put(compiler, reduction->has_items, known(0), known(1));
    }
    put(compiler, reduction->result, known(0), result);
}

// Lowers one item of any() or all(). As in Python, they stop at the first item that decides the
// result, so later items make no draws.
static void test_item(FormulaCompiler *compiler, LoweredValue item, void *data) {
    MonteCarloReduceLoweringState *reduction = data;
    ConstantOrRuntimeScalar truth =
        APPLY(compiler, FN_UNEQUAL, as_number(compiler, reduction->call, item), known(0));
    put(compiler, reduction->result, known(0), truth);
    leave_block_if(compiler, &reduction->end,
                   APPLY(compiler, FN_UNEQUAL, truth, known(reduction->builtin->start)));
}

static ConstantOrRuntimeScalar reduce(FormulaCompiler *compiler,
                                      MonteCarloReduceLoweringState *reduction,
                                      ConstantOrRuntimeScalar start, ItemVisitor *visit) {
    LoopCarriedLocal *outside = compiler->carried;
    reduction->result = new_local(compiler, 1);
    put(compiler, reduction->result, known(0), start);
    LoopCarriedLocal result = {reduction->result, outside},
                     has_items = {reduction->has_items, &result};
    compiler->carried = reduction->has_items ? &has_items : &result;
    reduction->end = begin_block(compiler);
    MathFunction fold = visit == accumulate ? reduction->builtin->function : FN_COUNT;
    visit_items(compiler, reduction->call->children[0], fold, visit, reduction);
    end_block(compiler, &reduction->end);
    compiler->carried = outside;
    return get(compiler, reduction->result, known(0));
}

static ConstantOrRuntimeScalar lower_total(FormulaCompiler *compiler, const AstNode *call,
                                           const BuiltinLoweringTableEntry *builtin) {
    AstNode rest = *call;
    const AstNode *given = take_keyword(&rest, "start");
    expect_arguments(compiler, &rest, 1, builtin->function == FN_ADD && !given ? 2 : 1);
    given = rest.count == 2 ? rest.children[1] : given;
    ConstantOrRuntimeScalar start = given ? lower_number(compiler, given) : known(builtin->start);
    return reduce(compiler, &(MonteCarloReduceLoweringState){.call = call, .builtin = builtin},
                  start, accumulate);
}

static ConstantOrRuntimeScalar lower_quantifier(FormulaCompiler *compiler, const AstNode *call,
                                                const BuiltinLoweringTableEntry *builtin) {
    expect_arguments(compiler, call, 1, 1);
    return reduce(compiler, &(MonteCarloReduceLoweringState){.call = call, .builtin = builtin},
                  known(builtin->start), test_item);
}

static ConstantOrRuntimeScalar lower_extreme(FormulaCompiler *compiler, const AstNode *call,
                                             const BuiltinLoweringTableEntry *builtin) {
    AstNode rest = *call;
    const AstNode *fallback = take_keyword(&rest, "default");
    expect_arguments(compiler, &rest, 1, fallback ? 1 : MAX_LIST_ITEMS);
    if (rest.count > 1)
        return lower_operands(compiler, call, builtin->function);
    MonteCarloReduceLoweringState reduction = {
        .call = call, .builtin = builtin, .has_items = new_local(compiler, 1)};
    put(compiler, reduction.has_items, known(0), known(0));
    ConstantOrRuntimeScalar result = reduce(
        compiler, &reduction, fallback ? lower_number(compiler, fallback) : known(0), accumulate);
    compiler->workspace->location = call->location;
    if (!fallback)
        check(compiler, get(compiler, reduction.has_items, known(0)), FAILED_EMPTY);
    return result;
}

static ConstantOrRuntimeScalar lower_len(FormulaCompiler *compiler, const AstNode *call,
                                         const BuiltinLoweringTableEntry *builtin) {
    (void)builtin;
    expect_arguments(compiler, call, 1, 1);
    return lower_sequence(compiler, call->children[0]).count;
}

// Applies a function to a call's arguments, item by item if any is a vector. hypot takes any number
// of arguments.
static LoweredValue lower_elementwise(FormulaCompiler *compiler, const AstNode *call,
                                      MathFunction function) {
    int arity = functions[function].arity;
    expect_arguments(compiler, call, arity, function == FN_HYPOT ? MAX_LIST_ITEMS : arity);
    LoweredValue operands[2] = {lower_operand(compiler, call->children[0])};
    if (arity == 1)
        return map_function(compiler, call, function, operands);
    for (int i = 1; i < call->count; i++) {
        operands[1] = lower_operand(compiler, call->children[i]);
        operands[0] = map_function(compiler, call, function, operands);
    }
    return operands[0];
}

static LoweredValue lower_log(FormulaCompiler *compiler, const AstNode *call) {
    expect_arguments(compiler, call, 1, 2);
    LoweredValue logs[2] = {0};
    for (int i = 0; i < call->count; i++) {
        LoweredValue operand = lower_operand(compiler, call->children[i]);
        logs[i] = map_function(compiler, call, FN_LOG, &operand);
    }
    return call->count == 1 ? logs[0] : map_function(compiler, call, FN_DIVIDE, logs);
}

static ConstantOrRuntimeScalar refuse_outside_loop(FormulaCompiler *compiler, const AstNode *call,
                                                   const BuiltinLoweringTableEntry *builtin) {
    refuse(compiler, call, "`%s` can only be looped over. For a list, write [x for x in %s(...)].",
           builtin->name, builtin->name);
}

static const BuiltinLoweringTableEntry builtins[] = {
    {"sum", lower_total, FN_ADD, 0},
    {"prod", lower_total, FN_MULTIPLY, 1},
    {"any", lower_quantifier, .start = 0},
    {"all", lower_quantifier, .start = 1},
    {"min", lower_extreme, FN_MINIMUM},
    {"max", lower_extreme, FN_MAXIMUM},
    {"len", lower_len},
    {"range", refuse_outside_loop},
    {"zip", refuse_outside_loop},
    {"enumerate", refuse_outside_loop},
};

MathFunction function_named(StringView name) {
    MathFunction function = 0;
    while (function < FN_COUNT &&
           !(functions[function].name && text_is(name, functions[function].name)))
        function++;
    return text_is(name, "pow") ? FN_POWER : function;
}

bool lower_builtin(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result) {
    for (const BuiltinLoweringTableEntry *builtin = builtins; builtin < builtins + LENGTH(builtins);
         builtin++) {
        if (text_is(call->name, builtin->name)) {
            *result = number_value(builtin->lower(compiler, call, builtin));
            return true;
        }
    }
    MathFunction function = function_named(call->name);
    if (function == FN_COUNT)
        return lower_vector_function(compiler, call, result);
    *result = function == FN_LOG ? lower_log(compiler, call)
                                 : lower_elementwise(compiler, call, function);
    return true;
}

void offer_builtins(DidYouMeanSearch *nearest) {
    offer_vector_functions(nearest);
    nearest_offer(nearest, text_of("pow"));
    for (size_t i = 0; i < LENGTH(builtins); i++)
        nearest_offer(nearest, text_of(builtins[i].name));
    for (MathFunction function = 0; function < FN_COUNT; function++)
        if (functions[function].name)
            nearest_offer(nearest, text_of(functions[function].name));
}
