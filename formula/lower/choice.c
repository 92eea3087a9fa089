// Lowers choice(items, size, p), which picks items with replacement.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formula/lower/vectors.h"

// Up to this many weights are searched one by one, with comparisons that the search for rare events
// can follow.
enum { MAX_COMPARED_WEIGHTS = 16 };
// Reordering more weights or items than these would take longer than most estimates.
enum { MAX_SORTED_WEIGHTS = 1 << 16, MAX_REORDERED_ITEMS = 1 << 20 };

#define SUM_TOLERANCE 1e-6
// An item less likely than this is placed near the uniform number 0, where steering reaches it. The
// rarest come first, or they would lie in narrow windows between the others.
#define RARE_WEIGHT 1e-3
// A rare item this many mean deviations from the mean is an outlier. The outliers are placed near
// the uniform number 1, the farthest last, where no rarer item can hide them.
#define OUTLYING_DEVIATIONS 30

typedef struct {
    const AstNode *call;
    LoweredIterable items;
    bool has_sorted_ends;
    // For constant weights, the items' positions in the order searched, and the sum of the weights
    // before each. Otherwise `order` is VALUE_NOTHING, and `bounds` has the running sums.
    LoweredValue order, bounds;
    ConstantOrRuntimeScalar point; // the uniform number that is being placed among `bounds`
    CompileTimeLocalArray *passed; // how many of the bounds so far it has passed
} ChoiceLoweringState;

// Compares two positions by their keys, which `context` points to.
static int by_rising_key(const void *left, const void *right, void *context) {
    const double *keys = context;
    size_t a = (size_t) * (const double *)left, b = (size_t) * (const double *)right;
    return keys[a] != keys[b] ? (keys[a] > keys[b] ? 1 : -1) : (a > b) - (a < b);
}

static void list_rare_first(const double *weights, int count, double *order) {
    size_t placed = 0;
    for (int i = 0; i < count; i++)
        if (weights[i] < RARE_WEIGHT)
            order[placed++] = i;
    if (placed <= MAX_SORTED_WEIGHTS)
        qsort_r(order, placed, sizeof *order, by_rising_key, (void *)weights);
    for (int i = 0; i < count; i++)
        if (!(weights[i] < RARE_WEIGHT))
            order[placed++] = i;
}

// Whether the items are all the numbers of a constant vector, and the method may steer towards
// them.
static bool may_reorder(const FormulaCompiler *compiler, const LoweredIterable *items) {
    const LoweredValue *list = &items->list;
    bool is_whole_table = list->type && !list->type->item && list->local->values &&
                          list->number.known && list->number.value == 0 &&
                          list->type->size == list->local->size && items->node->kind != AST_SLICE;
    return is_whole_table && !compiler->settings->is_plain && !holds_statistic(*list) &&
           list->type->size <= MAX_REORDERED_ITEMS;
}

// Each item's distance from the weighted mean, in mean deviations.
static double *deviations_of(FormulaCompiler *compiler, const double *items, const double *weights,
                             int count) {
    double *deviations = NEW(compiler->workspace, double, count), mean = 0, mean_deviation = 0;
    for (int i = 0; i < count; i++)
        mean += weights[i] * items[i];
    for (int i = 0; i < count; i++)
        mean_deviation += weights[i] * fabs(items[i] - mean);
    for (int i = 0; i < count; i++)
        deviations[i] = fabs(items[i] - mean) / mean_deviation;
    return deviations;
}

static void move_outliers_last(FormulaCompiler *compiler, const double *items,
                               const double *weights, int count, double *order) {
    double *deviations = deviations_of(compiler, items, weights, count);
    double *outliers = NEW(compiler->workspace, double, count);
    size_t kept = 0, moved = 0;
    for (int i = 0; i < count; i++) {
        size_t item = (size_t)order[i];
        if (weights[item] < RARE_WEIGHT && deviations[item] > OUTLYING_DEVIATIONS)
            outliers[moved++] = order[i];
        else
            order[kept++] = order[i];
    }
    if (moved <= MAX_SORTED_WEIGHTS)
        qsort_r(outliers, moved, sizeof *outliers, by_rising_key, deviations);
    memcpy(order + kept, outliers, moved * sizeof *order);
}

static void order_constant_weights(FormulaCompiler *compiler, ChoiceLoweringState *choice,
                                   LoweredValue p) {
    const double *weights = constant_values(p);
    LoweredValue items = choice->items.list;
    bool reads_items =
        p.type->length > MAX_COMPARED_WEIGHTS && may_reorder(compiler, &choice->items);
    Dependencies dependencies =
        constant_dependencies(p) | (reads_items ? constant_dependencies(items) : 0);
    double *order = new_constant_array(compiler, p.type, dependencies, &choice->order);
    double *bounds = new_constant_array(compiler, p.type, dependencies, &choice->bounds);
    choice->order.local->wide = choice->bounds.local->wide = true;
    list_rare_first(weights, p.type->length, order);
    if (reads_items)
        move_outliers_last(compiler, constant_values(items), weights, p.type->length, order);
    double sum = 0;
    for (int i = 0; i < p.type->length; i++) {
        double weight = weights[(size_t)order[i]];
        bounds[i] = sum;
        sum += weight < 0 ? NAN : weight;
    }
    if (!(fabs(sum - 1) <= SUM_TOLERANCE))
        refuse(compiler, choice->call,
               "The `p` of `choice` must sum to 1, with no item below 0. For a vector of weights "
               "w, write p=w / sum(w).");
    for (int i = 0; i < p.type->length; i++)
        bounds[i] /= sum;
}

static ConstantOrRuntimeScalar check_weight(FormulaCompiler *compiler,
                                            const ElementwiseOperation *operation,
                                            const ConstantOrRuntimeScalar *weight) {
    (void)operation;
    check(compiler, APPLY(compiler, FN_AT_LEAST, *weight, known(0)), FAILED_DRAW);
    return *weight;
}

static void sum_random_weights(FormulaCompiler *compiler, ChoiceLoweringState *choice,
                               LoweredValue p) {
    p = map_items(compiler, &(ElementwiseOperation){check_weight, choice->call}, &p, 1);
    choice->bounds = running_sums(compiler, choice->call, p);
    ConstantOrRuntimeScalar sum = cell_of(compiler, choice->bounds, known(p.type->length - 1));
    ConstantOrRuntimeScalar miss =
        APPLY(compiler, FN_ABS, APPLY(compiler, FN_SUBTRACT, sum, known(1)));
    double tolerance = compiler->settings->single ? 100 * SUM_TOLERANCE : SUM_TOLERANCE;
    check(compiler, APPLY(compiler, FN_AT_MOST, miss, known(tolerance)), FAILED_DRAW);
}

static void take_weights(FormulaCompiler *compiler, ChoiceLoweringState *choice, LoweredValue p) {
    p = as_vector(compiler, choice->call, p);
    double count =
        require_static(compiler, choice->items.count, choice->call, RANDOM_LENGTH_MESSAGE);
    if (count != p.type->length || count == 0)
        refuse(compiler, choice->call,
               "`choice` has %.0f items and %d weights in `p`. It needs one for each, and at least "
               "one.",
               count, p.type->length);
    (make_constant(compiler, &p) ? order_constant_weights : sum_random_weights)(compiler, choice,
                                                                                p);
}

static void pass_bound(FormulaCompiler *compiler, ConstantOrRuntimeScalar position, void *data) {
    const ChoiceLoweringState *choice = data;
    bool skips_zero = choice->order.kind != VALUE_NOTHING;
    ConstantOrRuntimeScalar bound =
        cell_of(compiler, choice->bounds, WIDE(compiler, FN_ADD, position, known(skips_zero)));
    ConstantOrRuntimeScalar is_past =
        compare(compiler, choice->call, FN_AT_LEAST, choice->point, bound);
    put(compiler, choice->passed, known(0),
        WIDE(compiler, FN_ADD, get(compiler, choice->passed, known(0)), is_past));
}

static ConstantOrRuntimeScalar draw_unweighted(FormulaCompiler *compiler,
                                               const ChoiceLoweringState *choice) {
    if (!choice->has_sorted_ends)
        return draw_row(compiler, choice->items.count);
    ConstantOrRuntimeScalar position = draw_integer(compiler, choice->items.count);
    if (!position.known)
        compiler->instructions[position.temporary].indexes_sorted = true;
    return position;
}

static ConstantOrRuntimeScalar draw_position(FormulaCompiler *compiler,
                                             ChoiceLoweringState *choice) {
    if (choice->bounds.kind == VALUE_NOTHING)
        return draw_unweighted(compiler, choice);
    int count = choice->bounds.type->length;
    bool is_constant = choice->order.kind != VALUE_NOTHING;
    if (is_constant && count > MAX_COMPARED_WEIGHTS) {
        // A float32 uniform number has too few bits to tell many weights apart.
        ConstantOrRuntimeScalar point =
            WIDE(compiler, FN_MULTIPLY, draw_below(compiler, known(0x1p52)), known(0x1p-52));
        return cell_of(compiler, choice->order,
                       search_sorted(compiler, choice->bounds, count, point));
    }
    choice->point = draw_unit(compiler);
    if (!is_constant)
        choice->point = APPLY(compiler, FN_MULTIPLY, choice->point,
                              cell_of(compiler, choice->bounds, known(count - 1)));
    choice->passed = start_accumulator(compiler, count - 1, known(0));
    for_items(compiler, count - 1, pass_bound, choice);
    ConstantOrRuntimeScalar passed = get(compiler, choice->passed, known(0));
    return is_constant ? cell_of(compiler, choice->order, passed) : passed;
}

static ConstantOrRuntimeScalar choose_number(FormulaCompiler *compiler,
                                             ConstantOrRuntimeScalar position, void *data) {
    (void)position;
    ChoiceLoweringState *choice = data;
    LoweredValue item = sequence_item(compiler, &choice->items, draw_position(compiler, choice));
    if (item.type)
        refuse(compiler, choice->call,
               "With `size`, the items of `choice` must be numbers. Choose each row in a loop.");
    return item.number;
}

// Puts the extremes of the user's data at the ends of the draw's range, where steering reaches
// them. Anywhere else, a single outlier would be a narrow window that nothing leads to. Returns
// false if the items stay as they are.
static bool move_extremes_to_ends(FormulaCompiler *compiler, LoweredIterable *items) {
    if (!may_reorder(compiler, items))
        return false;
    LoweredValue *list = &items->list;
    CompileTimeLocalArray *table = list->local;
    if (!table->with_sorted_ends)
        table->with_sorted_ends = with_sorted_ends(compiler, *list).local;
    list->local = table->with_sorted_ends;
    return true;
}

// The items are lowered apart from the other arguments, since they may be a range or a slice.
LoweredValue lower_choice(FormulaCompiler *compiler, const AstNode *call) {
    if (!call->count || call->children[0]->kind == AST_KEYED)
        refuse(compiler, call, "The first argument of `choice` is its items, with no name.");
    if (call->count > 2 && call->children[2]->kind != AST_KEYED)
        refuse(compiler, call, "Give the weights of `choice` by name: p=weights.");
    for (int i = 1; i < call->count; i++)
        if (call->children[i]->kind == AST_KEYED && text_is(call->children[i]->name, "replace"))
            refuse(compiler, call->children[i],
                   "`choice` always draws with replacement. To draw without, use a loop in which "
                   "each chance depends on what is left: `hits += uniform() < (good - hits) / "
                   "(total - i)`.");
    ChoiceLoweringState choice = {call, lower_sequence(compiler, call->children[0])};
    AstNode rest = *call;
    rest.children++;
    rest.count--;
    LoweredValue given[2] = {0};
    lower_arguments(compiler, &rest, (StringView[]){text_of("size"), text_of("p")}, 2, given);
    if (given[1].kind != VALUE_NOTHING)
        take_weights(compiler, &choice, given[1]);
    else
        choice.has_sorted_ends = move_extremes_to_ends(compiler, &choice.items);
    const FormulaListType *type = type_of_size(compiler, call, given[0]);
    return type ? generate_array(compiler, type, false, choose_number, &choice)
                : sequence_item(compiler, &choice.items, draw_position(compiler, &choice));
}
