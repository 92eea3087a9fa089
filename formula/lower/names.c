// Resolves names by Python's scoping rule: a name that a function assigns to anywhere is local to
// that function.
#include <string.h>

#include "base/size.h"
#include "formula/lower/vectors.h"

static const struct {
    const char *name, *advice;
} foreign_names[] = {
    {"random", "Write uniform()."},
    {"rand", "Write uniform()."},
    {"randn", "Write normal()."},
    {"gauss", "Write normal(loc, scale)."},
    {"standard_normal", "Write normal()."},
    {"randint", "Write integers(low, high), which leaves out high."},
    {"asinh", "Write log(x + hypot(x, 1))."},
    {"acosh", "Write log(x + sqrt(x * x - 1))."},
    {"atanh", "Write log((1 + x) / (1 - x)) / 2."},
    {"nan", "A sample that ends in NaN fails, so none is needed."},
    {"sorted", "Write sort(x), which gives a vector."},
    {"dict", "Write {\"name\": value}."},
    {"set", "To count distinct items, compare the neighbours in sort(x)."},
    {"zeros", "Write array([0] * n)."},
    {"ones", "Write array([1] * n)."},
    {"cumprod", "For positive items, write exp(cumsum(log(x)))."},
    {"diff", "Write x[1:] - x[:-1]."},
    {"dot", "Write a @ b."},
    {"var", "Of a vector, write mean((x - mean(x))**2). Over all samples, write Var(x)."},
    {"std", "Of a vector, write sqrt(mean((x - mean(x))**2)). Over all samples, write Std(x)."},
    {"median", "Of a vector, index sort(x). Over all samples, write Quantile(x, 0.5)."},
    {"erfcinv", "Write -ndtri(y / 2) / sqrt(2)."},
    {"ppf", "The normal one is ndtri(p)."},
    {"cdf", "The normal one is ndtr(x), and Student's is stdtr(df, t)."},
    {"ln", "Write log."},
    {"factorial", "Write exp(lgamma(n + 1))."},
    {"list", "Write [x for x in ...], or items[:] for a copy."},
    {"reversed", "Write items[::-1]."},
    {"print", "The last line is the result, so write the value alone."},
    {"true", "Write True."},
    {"false", "Write False."},
};

void enter_scope(FormulaCompiler *compiler, LexicalScope *parent) {
    compiler->context.scope = NEW(compiler->workspace, LexicalScope, 1);
    compiler->context.scope->parent = parent;
}

void leave_scope(FormulaCompiler *compiler, const EnclosingFunctionAndLoops *outside,
                 const FormulaVariableSet *assigned, LoweredValue *result) {
    const LexicalScope *scope = compiler->context.scope;
    for (int i = 0; i < scope->count; i++) {
        compiler->flow.aliases =
            without_variable(compiler, compiler->flow.aliases, scope->variables[i]);
        if (result)
            result->origins = without_variable(compiler, result->origins, scope->variables[i]);
    }
    compiler->flow.assigned = assigned;
    compiler->list_items -= scope->list_items;
    compiler->context = *outside;
}

MonteCarloSourceVariable *find_in_scope(FormulaCompiler *compiler, const LexicalScope *scope,
                                        StringView name) {
    charge_work(compiler->workspace, 1 + (size_t)scope->count / 4);
    for (int i = scope->count - 1; i >= 0; i--)
        if (same_name(scope->variables[i]->name, name))
            return scope->variables[i];
    return NULL;
}

MonteCarloSourceVariable *add_to_scope(FormulaCompiler *compiler, LexicalScope *scope,
                                       StringView name) {
    MonteCarloSourceVariable *variable = NEW(compiler->workspace, MonteCarloSourceVariable, 1);
    variable->name = name;
    *APPEND(compiler->workspace, scope->variables, scope->count) = variable;
    return variable;
}

MonteCarloSourceVariable *declare(FormulaCompiler *compiler, StringView name) {
    MonteCarloSourceVariable *variable = find_in_scope(compiler, compiler->context.scope, name);
    if (!variable)
        variable = add_to_scope(compiler, compiler->context.scope, name);
    variable->bindings++;
    return variable;
}

MonteCarloSourceVariable *find_variable(FormulaCompiler *compiler, StringView name) {
    for (const LexicalScope *scope = compiler->context.scope; scope; scope = scope->parent) {
        MonteCarloSourceVariable *variable = find_in_scope(compiler, scope, name);
        if (variable)
            return variable;
    }
    return NULL;
}

MonteCarloSourceVariable *shadowing_variable(FormulaCompiler *compiler, StringView name) {
    MonteCarloSourceVariable *variable = find_variable(compiler, name);
    bool is_unassigned =
        variable && variable->value.kind == VALUE_NOTHING && !compiler->context.runtime_loops;
    return is_unassigned ? NULL : variable;
}

// True if a name looks like a slip of the pen for the nearest one. A function that differs by more,
// as `cumprod` does from `prod`, computes something else.
static bool is_misspelt(const DidYouMeanSearch *nearest, bool is_call) {
    return nearest_is_close(nearest) && (!is_call || nearest->distance <= 2);
}

// Returns a name without `np.` or `np.random.`.
static StringView without_module(StringView name) {
    const char *dot = memrchr(name.data, '.', name.size);
    return dot ? text_after(name, (size_t)(dot + 1 - name.data)) : name;
}

void refuse_unknown(FormulaCompiler *compiler, const AstNode *node) {
    StringView name = node->name;
    if (find_variable(compiler, name))
        refuse(compiler, node, "`%.*s` is used before it has a value. Assign to it first.",
               SHOWN(name));
    for (size_t i = 0; i < LENGTH(foreign_names); i++)
        if (text_is(without_module(name), foreign_names[i].name))
            refuse(compiler, node, "There is no `%.*s`. %s", SHOWN(name), foreign_names[i].advice);
    if (text_starts_with(name, NUMPY_PREFIX) && node->kind != AST_CALL)
        refuse(compiler, node,
               "NumPy's numbers here are np.pi, np.e and np.inf. Call a function with ( ).");
    if (text_starts_with(name, NUMPY_PREFIX))
        refuse(compiler, node,
               "`%.*s` is not among the NumPy functions that a Monte Carlo formula can call.",
               SHOWN(name));
    DidYouMeanSearch nearest = {.word = name};
    for (const LexicalScope *scope = compiler->context.scope; scope; scope = scope->parent)
        for (int i = 0; i < scope->count; i++)
            nearest_offer(&nearest, scope->variables[i]->name);
    offer_constants(compiler, &nearest);
    bool is_call = node->kind == AST_CALL;
    DidYouMeanSearch function = {.word = name};
    offer_builtins(is_call ? &nearest : &function);
    offer_draws(is_call ? &nearest : &function);
    if (is_call)
        offer_statistics(&nearest);
    if (same_name(function.best, name))
        refuse(compiler, node,
               "`%.*s` is a built-in function. Call it with ( ); to pass it on, wrap it in a def.",
               SHOWN(name));
    if (same_name(nearest.best, name))
        refuse(compiler, node, "`%.*s` is not a function.", SHOWN(name));
    const char *advice =
        is_call ? "Define it with def." : "Assign to it, or send it as an input or in `constants`.";
    if (is_misspelt(&nearest, is_call))
        refuse(compiler, node, "`%.*s` is not defined. Did you mean `%.*s`?", SHOWN(name),
               SHOWN(nearest.best));
    refuse(compiler, node, "`%.*s` is not defined. %s", SHOWN(name), advice);
}

LoweredValue read_variable(FormulaCompiler *compiler, const AstNode *node,
                           MonteCarloSourceVariable *variable) {
    LoweredValue value = variable->value;
    if (!set_contains(compiler, compiler->flow.assigned, variable, NULL)) {
        if (value.local)
            try_specializing(compiler, value.local->dependencies & ~DEPENDS_ON_DRAW);
        refuse(compiler, node,
               "`%.*s` may have no value here. Give it one before the if or the loop that assigns "
               "to it.",
               SHOWN(variable->name));
    }
    if (value.kind != VALUE_LIST || !value.type)
        return value.kind == VALUE_LIST ? read_view(compiler, value) : value;
    value.fresh = false;
    value.origins = set_with(compiler, sharers_of(compiler, variable), variable, NULL);
    return value;
}

LoweredValue read_name(FormulaCompiler *compiler, const AstNode *node) {
    MonteCarloSourceVariable *variable = shadowing_variable(compiler, node->name);
    if (variable)
        return read_variable(compiler, node, variable);
    double number;
    if (!find_variable(compiler, node->name) && (variable = find_constant(compiler, node->name))) {
        LoweredValue value = variable->value;
        value.origins = value.type ? set_with(compiler, NULL, variable, NULL) : NULL;
        return value;
    }
    if (!find_builtin_number(node->name, &number))
        refuse_unknown(compiler, node);
    return number_value(known(number));
}
