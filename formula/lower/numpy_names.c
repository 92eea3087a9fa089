// Lowers the calls that are written with `np.`. They take lists as well as vectors, and none of the
// formula's own names hides them.
#include <string.h>

#include "base/size.h"
#include "formula/lower/vectors.h"

typedef struct {
    const char *name;
    MathFunction function;
} NumpyName;

// NumPy's other names for the rows of formula/functions.h.
static const NumpyName synonyms[] = {
    {"absolute", FN_ABS}, {"fabs", FN_ABS},      {"arcsin", FN_ASIN}, {"arccos", FN_ACOS},
    {"arctan", FN_ATAN},  {"arctan2", FN_ATAN2}, {"power", FN_POWER}, {"pow", FN_POWER},
    {"rint", FN_ROUND},   {"trunc", FN_INT},     {"dot", FN_MATMUL},  {"matmul", FN_MATMUL},
};

static const NumpyName totals[] = {
    {"sum", FN_ADD}, {"prod", FN_MULTIPLY}, {"min", FN_MINIMUM}, {"max", FN_MAXIMUM}};

static const NumpyName *find_name(const NumpyName *table, size_t count, StringView name) {
    for (size_t i = 0; i < count; i++)
        if (text_is(name, table[i].name))
            return &table[i];
    return NULL;
}

static LoweredValue lower_total(FormulaCompiler *compiler, const AstNode *call,
                                MathFunction function) {
    bool is_extreme = function == FN_MINIMUM || function == FN_MAXIMUM;
    if (is_extreme && call->count == 2 && last_child(call)->kind != AST_KEYED)
        refuse(compiler, call, "`%.*s` takes 1 argument. To compare two values, write `%.*simum`.",
               SHOWN(call->name), SHOWN(call->name));
    expect_arguments(compiler, call, 1, 1);
    LoweredValue array = as_array(compiler, call, lower_value(compiler, call->children[0]));
    if (!size_of(array.type) && is_extreme)
        refuse(compiler, call, "`%.*s` needs at least one item.", SHOWN(call->name));
    return number_value(total_of(compiler, call, function, array));
}

static LoweredValue lower_function(FormulaCompiler *compiler, const AstNode *call,
                                   MathFunction function) {
    int arity = function == FN_MATMUL ? 2 : functions[function].arity;
    expect_arguments(compiler, call, arity, arity);
    LoweredValue operands[MAX_ITEM_OPERANDS] = {0};
    for (int i = 0; i < arity; i++)
        operands[i] = lower_value(compiler, call->children[i]);
    return function == FN_MATMUL ? matrix_product(compiler, call, operands[0], operands[1])
                                 : map_function(compiler, call, function, operands);
}

// Returns the row of formula/functions.h that has a name, FN_MATMUL for a product, or FN_COUNT.
static MathFunction find_function(StringView name) {
    const NumpyName *synonym = find_name(synonyms, LENGTH(synonyms), name);
    return synonym ? synonym->function : function_named(name);
}

bool lower_numpy_call(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result) {
    if (!text_starts_with(call->name, NUMPY_PREFIX))
        return false;
    AstNode bare = *call;
    bare.name = text_after(call->name, strlen(NUMPY_PREFIX));
    if (text_starts_with(bare.name, "random.")) {
        bare.name = text_after(bare.name, strlen("random."));
        return lower_draw(compiler, &bare, result) ||
               lower_vector_function(compiler, &bare, result);
    }
    if (text_is(bare.name, "any") || text_is(bare.name, "all"))
        return lower_builtin(compiler, &bare, result);
    const NumpyName *total = find_name(totals, LENGTH(totals), bare.name);
    MathFunction function = find_function(bare.name);
    if (!total && function == FN_COUNT)
        return lower_vector_function(compiler, &bare, result);
    *result = total ? lower_total(compiler, call, total->function)
                    : lower_function(compiler, call, function);
    return true;
}
