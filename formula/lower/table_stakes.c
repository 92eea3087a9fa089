// Finds the large item that a lookup in a constant list may read, for jumps.c.
#include <float.h>
#include <math.h>

#include "formula/lower/emit.h"

// A longer list is not examined. The higher limit is for an index that a draw may put anywhere.
enum { MAX_ITEMS = 1 << 17, MAX_DRAWN_ITEMS = 1 << 23 };
enum { OUTLIER_FACTOR = 100 };

static double finite_size(double item) {
    return isfinite(item) ? fmin(fabs(item), FLT_MAX) : 0;
}

// The size of a list's largest item if that is OUTLIER_FACTOR times as large as half of the items,
// and otherwise 0.
static double size_of_outlier(const CompileTimeLocalArray *list) {
    double largest = 0;
    int small = 0;
    for (int i = 0; i < list->size; i++)
        largest = fmax(largest, finite_size(list->values[i]));
    for (int i = 0; i < list->size; i++)
        small += OUTLIER_FACTOR * fabs(list->values[i]) < largest;
    return 2 * small >= list->size ? largest : 0;
}

// How far a list's farthest item lies from the mean if that is OUTLIER_FACTOR mean deviations, and
// otherwise 0. That finds a spike on a high level, which only a long list can have.
static double size_of_spike(const CompileTimeLocalArray *list) {
    double mean = 0, deviation = 0, farthest = 0, share = 1.0 / list->size;
    for (int i = 0; i < list->size; i++)
        mean += isfinite(list->values[i]) ? share * list->values[i] : 0;
    for (int i = 0; i < list->size; i++) {
        double offset = finite_size(list->values[i] - mean);
        deviation += share * offset;
        farthest = fmax(farthest, offset);
    }
    return farthest > OUTLIER_FACTOR * deviation ? farthest : 0;
}

// If `*index` is the result of `function` on a temporary and a number that is known at compile
// time, steps back to that temporary and returns the number. Otherwise returns `neutral`.
static double peel(const FormulaInstruction **index, const FormulaInstruction *code,
                   MathFunction function, double neutral) {
    const InstructionOperand *operands = (*index)->operands;
    if (!is_applied(*index, function))
        return neutral;
    int varying = operands[1].kind == OPERAND_TEMPORARY;
    if (operands[varying].kind != OPERAND_TEMPORARY || operands[!varying].kind != OPERAND_LITERAL)
        return neutral;
    *index = &code[operands[varying].index];
    return operands[!varying].value;
}

typedef struct {
    int index, count;
} Column;

// A nested list is stored row after row, so an index of the form `row * count + index` stays in
// one column. Under any other index the whole list is one column.
static Column column_of(const FormulaCompiler *compiler, const CompileTimeLocalArray *list,
                        ConstantOrRuntimeScalar at) {
    const FormulaInstruction *index = &compiler->instructions[at.temporary];
    double offset = peel(&index, compiler->instructions, FN_ADD, 0);
    double count = peel(&index, compiler->instructions, FN_MULTIPLY, 1);
    if (!(count >= 1 && count <= list->size && offset >= 0 && offset < list->size))
        return (Column){0, 1};
    return (Column){(int)offset % (int)count, (int)count};
}

static const ConstantListSizes *measure(FormulaCompiler *compiler,
                                        const CompileTimeLocalArray *list, int columns) {
    charge_work(compiler->workspace, (size_t)list->size / 16);
    ConstantListSizes *sizes = NEW(compiler->workspace, ConstantListSizes, 1);
    double *largest = NEW(compiler->workspace, double, columns);
    for (int i = 0; i < list->size; i++)
        largest[i % columns] = fmax(largest[i % columns], finite_size(list->values[i]));
    *sizes =
        (ConstantListSizes){fmax(size_of_outlier(list), size_of_spike(list)), columns, largest};
    return sizes;
}

// A list is measured once, by the columns that its first lookup shows.
float stake_of_lookup(FormulaCompiler *compiler, CompileTimeLocalArray *list,
                      ConstantOrRuntimeScalar at) {
    bool is_drawn = at.dependencies & DEPENDS_ON_DRAW;
    bool may_hide = is_drawn && !compiler->instructions[at.temporary].indexes_sorted;
    if (compiler->settings->is_plain || list->size > (may_hide ? MAX_DRAWN_ITEMS : MAX_ITEMS))
        return 0;
    Column column = column_of(compiler, list, at);
    if (!list->sizes)
        list->sizes = measure(compiler, list, column.count);
    if (may_hide && list->sizes->outlier > 0 && list->size > compiler->items_around_outlier)
        compiler->items_around_outlier = list->size;
    if (is_drawn)
        return (float)list->sizes->outlier;
    return column.count == list->sizes->columns ? (float)list->sizes->largest[column.index] : 0;
}
