// Lowers sorting, binary search and interpolation. None of them branches, so all the samples of a
// warp or a batch do the same work.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "formula/lower/vectors.h"

// Up to this many items are sorted by min and max, which the search for rare events can follow.
enum { MAX_COMPARED_ITEMS = 3 };
enum { MAX_UNROLLED_PAIRS = 200, MAX_SORTED_ITEMS = 4 * MAX_LIST_ITEMS };
// Where a vector's ends begin is judged from this many of its items.
enum { PROBED_ITEMS = 4096, PROBES_IN_AN_END = 40 };

// Orders two numbers as NumPy's sort does, with NaN last.
static int compare_numbers(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

static LoweredValue sorted_constants(FormulaCompiler *compiler, LoweredValue vector) {
    LoweredValue sorted;
    size_t count = (size_t)vector.type->size;
    if (holds_statistic(vector))
        refuse_statistic_in_sample(compiler);
    charge_items(compiler, 4 * count);
    double *values =
        new_constant_array(compiler, vector.type, constant_dependencies(vector), &sorted);
    qsort(memcpy(values, constant_values(vector), count * sizeof(double)), count, sizeof(double),
          compare_numbers);
    return sorted;
}

LoweredValue with_sorted_ends(FormulaCompiler *compiler, LoweredValue vector) {
    size_t count = (size_t)vector.type->size;
    if (count <= PROBED_ITEMS)
        return sorted_constants(compiler, vector);
    const double *items = constant_values(vector);
    double *probes = NEW(compiler->workspace, double, PROBED_ITEMS);
    for (size_t i = 0; i < PROBED_ITEMS; i++)
        probes[i] = items[i * count / PROBED_ITEMS];
    qsort(probes, PROBED_ITEMS, sizeof *probes, compare_numbers);
    double low = probes[PROBES_IN_AN_END], high = probes[PROBED_ITEMS - 1 - PROBES_IN_AN_END];
    size_t lows = 0;
    for (size_t i = 0; i < count; i++)
        lows += items[i] < low;
    LoweredValue copy;
    double *start = new_constant_array(compiler, vector.type, constant_dependencies(vector), &copy);
    double *next_low = start, *next_middle = start + lows, *highs = start + count;
    for (size_t i = 0; i < count; i++)
        *(items[i] < low ? next_low++ : items[i] > high ? --highs : next_middle++) = items[i];
    qsort(start, lows, sizeof *start, compare_numbers);
    qsort(highs, (size_t)(start + count - highs), sizeof *start, compare_numbers);
    return copy;
}

// Lists the pairs of positions that Batcher's merge exchange puts in order (Knuth, The Art of
// Computer Programming, algorithm 5.2.2M), and returns their count. `pairs` may be NULL.
static int list_exchanges(int length, double *pairs) {
    int count = 0, top = length > 1 ? (int)floor_power_of_two((size_t)length - 1) : 0;
    for (int p = top; p > 0; p /= 2) {
        for (int q = top, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
            for (int i = 0; i + d < length; i++) {
                if ((i & p) == r && pairs) {
                    *pairs++ = i;
                    *pairs++ = i + d;
                }
                count += (i & p) == r;
            }
        }
    }
    return count;
}

typedef struct {
    LoweredValue pairs;
    CompileTimeLocalArray *items;
    const AstNode *call; // NULL unless the exchanges are tracked as comparisons
} SortingNetwork;

// Each of these puts two numbers in rising order, with NaN last.
static void order_by_extremes(FormulaCompiler *compiler, const AstNode *call,
                              ConstantOrRuntimeScalar pair[2]) {
    ConstantOrRuntimeScalar a = pair[0], b = pair[1];
    ConstantOrRuntimeScalar least = compare(compiler, call, FN_MINIMUM, a, b);
    pair[0] = APPLY(compiler, FN_SELECT, APPLY(compiler, FN_EQUAL, a, a), least, b);
    pair[1] = extreme_of(compiler, call, FN_MAXIMUM, a, b);
}

static void order_by_swapping(FormulaCompiler *compiler, ConstantOrRuntimeScalar pair[2]) {
    ConstantOrRuntimeScalar a = pair[0], b = pair[1];
    ConstantOrRuntimeScalar is_nan = APPLY(compiler, FN_UNEQUAL, a, a);
    ConstantOrRuntimeScalar swaps = APPLY(compiler, FN_ADD, is_nan, APPLY(compiler, FN_LESS, b, a));
    pair[0] = APPLY(compiler, FN_SELECT, swaps, b, a);
    pair[1] = APPLY(compiler, FN_SELECT, swaps, a, b);
}

static void exchange(FormulaCompiler *compiler, ConstantOrRuntimeScalar pair, void *data) {
    const SortingNetwork *network = data;
    ConstantOrRuntimeScalar at = WIDE(compiler, FN_MULTIPLY, pair, known(2));
    ConstantOrRuntimeScalar low = cell_of(compiler, network->pairs, at);
    ConstantOrRuntimeScalar high =
        cell_of(compiler, network->pairs, WIDE(compiler, FN_ADD, at, known(1)));
    ConstantOrRuntimeScalar numbers[2];
    numbers[0] = get(compiler, network->items, low);
    numbers[1] = get(compiler, network->items, high);
    if (network->call)
        order_by_extremes(compiler, network->call, numbers);
    else
        order_by_swapping(compiler, numbers);
    put(compiler, network->items, low, numbers[0]);
    put(compiler, network->items, high, numbers[1]);
}

LoweredValue sorted_vector(FormulaCompiler *compiler, const AstNode *node, LoweredValue vector) {
    if (make_constant(compiler, &vector))
        return sorted_constants(compiler, vector);
    int length = vector.type->length;
    if (length > MAX_SORTED_ITEMS)
        refuse(compiler, node, "A sample can sort %d items, and this vector has %d.",
               MAX_SORTED_ITEMS, length);
    LoweredValue sorted = new_value(compiler, vector.type);
    write_view(compiler, sorted, vector);
    bool is_tracked = length <= MAX_COMPARED_ITEMS &&
                      compiler->context.max_iterations * compiler->context.copies == 1;
    SortingNetwork network = {.items = sorted.local, .call = is_tracked ? node : NULL};
    int count = list_exchanges(length, NULL);
    list_exchanges(length,
                   new_constant_array(compiler, vector_type(compiler, node, NULL, 2 * count), 0,
                                      &network.pairs));
    if (count * compiler->context.copies <= MAX_UNROLLED_PAIRS) {
        unroll(compiler, count, exchange, &network);
    } else {
        forget(compiler, sorted.local, 0);
        for_items(compiler, count, exchange, &network);
    }
    return sorted;
}

ConstantOrRuntimeScalar search_sorted(FormulaCompiler *compiler, LoweredValue vector, int count,
                                      ConstantOrRuntimeScalar x) {
    ConstantOrRuntimeScalar position = known(0);
    for (; count > 1; count -= count / 2) {
        int half = count / 2;
        ConstantOrRuntimeScalar middle = WIDE(compiler, FN_ADD, position, known(half));
        ConstantOrRuntimeScalar is_past =
            WIDE(compiler, FN_AT_LEAST, x, cell_of(compiler, vector, middle));
        position = WIDE(compiler, FN_SELECT, is_past, middle, position);
    }
    return position;
}

enum { MAX_POINTS_SEARCHED = 4096 }; // for a curve's steepest piece

// The middle of the steepest piece of a curve whose points are constants.
static ConstantOrRuntimeScalar middle_of_steepest_piece(FormulaCompiler *compiler, LoweredValue xs,
                                                        LoweredValue ys) {
    const double *x = constant_values(xs), *y = constant_values(ys);
    int steepest = 0;
    charge_work(compiler->workspace, (size_t)xs.type->length / 16);
    for (int i = 1; i < xs.type->length - 1; i++)
        if (fabs(y[i + 1] - y[i]) * (x[steepest + 1] - x[steepest]) >
            fabs(y[steepest + 1] - y[steepest]) * (x[i + 1] - x[i]))
            steepest = i;
    ConstantOrRuntimeScalar middle = known((x[steepest] + x[steepest + 1]) / 2);
    middle.dependencies = constant_dependencies(xs) | constant_dependencies(ys);
    return middle;
}

static ConstantOrRuntimeScalar interpolate_item(FormulaCompiler *compiler,
                                                const ElementwiseOperation *operation,
                                                const ConstantOrRuntimeScalar *x) {
    const LoweredValue *xs = operation->data, *ys = xs + 1;
    int length = xs->type->length;
    ConstantOrRuntimeScalar left = search_sorted(compiler, *xs, length - 1, *x);
    ConstantOrRuntimeScalar right = WIDE(compiler, FN_ADD, left, known(length > 1));
    ConstantOrRuntimeScalar x0 = cell_of(compiler, *xs, left), x1 = cell_of(compiler, *xs, right);
    ConstantOrRuntimeScalar y0 = cell_of(compiler, *ys, left), y1 = cell_of(compiler, *ys, right);
    ConstantOrRuntimeScalar rise = APPLY(compiler, FN_SUBTRACT, y1, y0);
    ConstantOrRuntimeScalar slope =
        APPLY(compiler, FN_DIVIDE, rise, APPLY(compiler, FN_SUBTRACT, x1, x0));
    ConstantOrRuntimeScalar y =
        APPLY(compiler, FN_MULTIPLY, slope, APPLY(compiler, FN_SUBTRACT, *x, x0));
    y = APPLY(compiler, FN_ADD, y, y0);
    y = APPLY(compiler, FN_SELECT, APPLY(compiler, FN_AT_MOST, *x, x0), y0, y);
    y = APPLY(compiler, FN_SELECT, APPLY(compiler, FN_AT_LEAST, *x, x1), y1, y);
    // A far piece of the curve begins at the second point from either end.
    if (length > 1)
        y = track_bend(compiler, y, *x, cell_of(compiler, *xs, known(1)), 0);
    if (length > 1 && length != 3)
        y = track_bend(compiler, y, *x, cell_of(compiler, *xs, known(length - 2)), 1);
    bool is_constant =
        xs->local->values && xs->number.known && ys->local->values && ys->number.known;
    if (length > 3 && length <= MAX_POINTS_SEARCHED && is_constant && !x->known)
        y = track_bend(compiler, y, *x, middle_of_steepest_piece(compiler, *xs, *ys), 2);
    return y;
}

LoweredValue interpolate(FormulaCompiler *compiler, const AstNode *call,
                         const LoweredValue *arguments) {
    LoweredValue points[] = {as_vector(compiler, call, arguments[1]),
                             as_vector(compiler, call, arguments[2])};
    int length = points[0].type->length;
    if (!length || length != points[1].type->length)
        refuse(compiler, call,
               "`interp` needs as many ys as xs, and at least one. It has %d xs and %d ys.", length,
               points[1].type->length);
    bool has_known_xs = make_constant(compiler, &points[0]),
         has_known_ys = make_constant(compiler, &points[1]);
    charge_items(compiler,
                 (size_t)length + (size_t)size_of(arguments[0].type) * (size_t)log2(length));
    for (int i = 1; has_known_xs && i < length; i++)
        if (!(constant_values(points[0])[i] >= constant_values(points[0])[i - 1]))
            refuse(compiler, call, "The xs of `interp` must rise, and item %d does not.", i);
    ElementwiseOperation operation = {interpolate_item, call, .data = points,
                                      .is_random = !has_known_xs || !has_known_ys};
    return map_items(compiler, &operation, arguments, 1);
}
