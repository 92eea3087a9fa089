// Reorders a draw among the rows of the request's data, so that the rows with outliers come
// last, where steering reaches them. Anywhere else, such a row would be a narrow window that
// nothing leads to. Every order gives the same distribution, so it is enough that some data has as
// many rows as the draw has values.
#include <math.h>
#include <stdlib.h>

#include "formula/lower/vectors.h"

enum {
    MOVED_ROWS = 1023,
    MIN_SAMPLES_PER_VISIT = 8192, // any run meets a row that is drawn more often
    MAX_ITEMS = 1 << 23,          // reading more would take longer than most estimates
};

#define MIN_SCORE 100 // a row that is both lower and rare enough to be missed hardly moves a mean

// An input or a constant, and each column's mean and mean distance from that.
typedef struct {
    const double *items;
    int columns;
    double *means, *deviations;
} Table;

// The data that has exactly `rows` rows.
typedef struct {
    Table *items;
    int count, rows;
    Dependencies dependencies;
    bool has_enough_rows; // some data has `rows` rows or more
} Tables;

// A score is the most deviations by which one of the row's numbers lies from its column's mean, or
// 0 if that is below MIN_SCORE.
typedef struct {
    int row;
    double score;
} ScoredRow;

struct ExtremeRows {
    int rows;
    bool may_index_data;
    // The moved rows by rising score; and 0, then how many unmoved rows precede each moved one.
    // Neither has a type if there is no outlier.
    LoweredValue moved, unmoved_before;
    ExtremeRows *next;
};

static Table measure_columns(FormulaCompiler *compiler, LoweredValue data) {
    int rows = data.type->length, columns = data.type->size / rows;
    Table table = {constant_values(data), columns, NEW(compiler->workspace, double, columns),
                   NEW(compiler->workspace, double, columns)};
    const double *end = table.items + (size_t)rows * (size_t)columns;
    double share = 1.0 / rows;
    for (const double *row = table.items; row < end; row += columns)
        for (int i = 0; i < columns; i++)
            table.means[i] += isfinite(row[i]) ? share * row[i] : 0;
    for (const double *row = table.items; row < end; row += columns)
        for (int i = 0; i < columns; i++)
            table.deviations[i] += isfinite(row[i]) ? share * fabs(row[i] - table.means[i]) : 0;
    return table;
}

static void add_if_rows_match(FormulaCompiler *compiler, Tables *tables, const char *name) {
    LoweredValue data = find_constant(compiler, text_of(name))->value;
    tables->has_enough_rows |= data.type && data.type->length >= tables->rows;
    if (!data.type || data.type->length != tables->rows || data.type->size < tables->rows ||
        data.type->size > MAX_ITEMS)
        return;
    tables->dependencies |= constant_dependencies(data);
    *APPEND(compiler->workspace, tables->items, tables->count) = measure_columns(compiler, data);
}

static Tables find_tables(FormulaCompiler *compiler, int rows) {
    Tables tables = {.rows = rows};
    for (size_t i = 0; i < compiler->settings->inputs.count; i++)
        add_if_rows_match(compiler, &tables, compiler->settings->inputs.items[i].name);
    const char *name;
    json_t *value;
    json_object_foreach (compiler->settings->constants, name, value)
        if (json_array_size(value) >= (size_t)rows)
            add_if_rows_match(compiler, &tables, name);
    return tables;
}

static ScoredRow score_row(const Tables *tables, int row) {
    double score = 0;
    for (const Table *table = tables->items; table < tables->items + tables->count; table++) {
        const double *items = table->items + (size_t)row * (size_t)table->columns;
        for (int i = 0; i < table->columns; i++) {
            double own = fabs(items[i] - table->means[i]) / table->deviations[i];
            score = own > score && isfinite(own) ? own : score;
        }
    }
    return (ScoredRow){row, score < MIN_SCORE ? 0 : score};
}

static int by_row(const void *left, const void *right) {
    return ((const ScoredRow *)left)->row - ((const ScoredRow *)right)->row;
}

static int by_falling_score(const void *left, const void *right) {
    const ScoredRow *a = left, *b = right;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : by_row(right, left);
}

// Returns MOVED_ROWS rows by falling score. If the outliers are fewer, the last rows fill the list.
static ScoredRow *highest_rows(FormulaCompiler *compiler, const Tables *tables) {
    ScoredRow *best = NEW(compiler->workspace, ScoredRow, 2 * MOVED_ROWS);
    size_t count = 0;
    double bar = 0;
    for (int row = tables->rows - 1; row >= 0; row--) {
        best[count] = score_row(tables, row);
        count += count < MOVED_ROWS || best[count].score > bar;
        if (count == 2 * (size_t)MOVED_ROWS || row == 0) {
            qsort(best, count, sizeof *best, by_falling_score);
            count = MOVED_ROWS;
            bar = best[count - 1].score;
        }
    }
    return best;
}

static double *new_wide_vector(FormulaCompiler *compiler, const Tables *tables, int length,
                               LoweredValue *vector) {
    const FormulaListType *type = vector_type(compiler, compiler->formula, NULL, length);
    double *values = new_constant_array(compiler, type, tables->dependencies, vector);
    vector->local->wide = true;
    return values;
}

static void list_moved_rows(FormulaCompiler *compiler, const Tables *tables, ExtremeRows *order) {
    ScoredRow *best = highest_rows(compiler, tables);
    if (best[0].score == 0)
        return;
    double *moved = new_wide_vector(compiler, tables, MOVED_ROWS, &order->moved);
    for (int i = 0; i < MOVED_ROWS; i++)
        moved[MOVED_ROWS - 1 - i] = best[i].row;
    qsort(best, MOVED_ROWS, sizeof *best, by_row);
    double *unmoved_before =
        new_wide_vector(compiler, tables, MOVED_ROWS + 1, &order->unmoved_before);
    for (int i = 0; i < MOVED_ROWS; i++)
        unmoved_before[i + 1] = best[i].row - i;
}

// The order for this many rows, which is worked out once.
static const ExtremeRows *order_for(FormulaCompiler *compiler, int rows) {
    ExtremeRows *order = compiler->extreme_rows;
    while (order && order->rows != rows)
        order = order->next;
    if (order)
        return order;
    Tables tables = find_tables(compiler, rows);
    order = NEW(compiler->workspace, ExtremeRows, 1);
    *order = (ExtremeRows){rows, tables.has_enough_rows, .next = compiler->extreme_rows};
    if (tables.count)
        list_moved_rows(compiler, &tables, order);
    return compiler->extreme_rows = order;
}

// How often a sample runs the code being lowered. A loop of unknown length may run only once.
static double runs_per_sample(const FormulaCompiler *compiler) {
    const EnclosingFunctionAndLoops *context = &compiler->context;
    return fmax(
        context->copies * (isfinite(context->max_iterations) ? context->typical_iterations : 1), 1);
}

ConstantOrRuntimeScalar draw_row(FormulaCompiler *compiler, ConstantOrRuntimeScalar count) {
    ConstantOrRuntimeScalar position = draw_integer(compiler, count);
    double samples = count.known ? count.value / runs_per_sample(compiler) : 0;
    if (compiler->settings->is_plain || !(samples >= MIN_SAMPLES_PER_VISIT) ||
        count.value > MAX_VECTOR_ITEMS)
        return position;
    const ExtremeRows *order = order_for(compiler, (int)count.value);
    if (order->may_index_data)
        compiler->samples_per_visit = fmax(compiler->samples_per_visit, samples);
    if (!order->moved.type)
        return position;
    ConstantOrRuntimeScalar skipped =
        search_sorted(compiler, order->unmoved_before, MOVED_ROWS + 1, position);
    ConstantOrRuntimeScalar rank =
        WIDE(compiler, FN_SUBTRACT, position, known(order->rows - MOVED_ROWS));
    return WIDE(compiler, FN_SELECT, WIDE(compiler, FN_LESS, rank, known(0)),
                WIDE(compiler, FN_ADD, position, skipped),
                cell_of(compiler, order->moved, WIDE(compiler, FN_MAXIMUM, rank, known(0))));
}
