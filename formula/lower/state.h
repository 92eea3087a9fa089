// What the compiler of a Monte Carlo formula knows while it lowers the formula: its numbers, lists,
// variables and scopes. compiler.h explains the method.
#pragma once

#include <jansson.h>

#include "formula/failure.h"
#include "formula/inputs.h"
#include "formula/statistics.h"
#include "formula/syntax.h"

// A bit set of what a number in a formula derives from. The request's constants share the low 32
// bits, and the formula's loops share the next 29.
typedef uint64_t Dependencies;
// Marks a formula's number as random, so that no specialization can make it known at compile time.
#define DEPENDS_ON_DRAW ((Dependencies)1 << 63)
// Marks a formula's number as having passed through a run-time loop that copies a long list.
#define DEPENDS_ON_COPY ((Dependencies)1 << 62)
// Marks a statistic, or a list that may hold one (statistic_values.c). It is never specialized.
#define DEPENDS_ON_STATISTIC ((Dependencies)1 << 61)

// A scalar during lowering: either a `value` that is known at compile time, or the `temporary` that
// will hold it at run time.
typedef struct {
    bool known;
    // The scalar's run-time value stays float64 in a float32 program, as counters, indices and
    // weights do.
    bool wide;
    int temporary;
    double value;
    Dependencies dependencies;
} ConstantOrRuntimeScalar;

// A stretch of code that may be skipped or repeated at run time. What the compiler learns about a
// local inside the region is valid only inside it.
typedef struct KnownFactsValidityScope KnownFactsValidityScope;
struct KnownFactsValidityScope {
    KnownFactsValidityScope *parent;
    bool closed;
    // The KnownFactsValidityScope is a block with no early exit so far, so what the compiler learns
    // in it stays valid in its parent.
    bool certain;
    Dependencies dependencies;
};

// The number that one cell of a local is known to hold, and where and when that became known.
typedef struct {
    ConstantOrRuntimeScalar number;
    const KnownFactsValidityScope *region;
    size_t time;
} KnownLocalCellValue;

// The sizes of a constant list's largest items (table_stakes.c).
typedef struct {
    double outlier; // the size of an item that is far larger than most or far from them, or 0
    int columns;
    const double *largest; // of each column
} ConstantListSizes;

// The compile-time record of a local: a fixed-length array of numbers that holds a variable or a
// temporary list. A constant list has the same record, with `values` set.
typedef struct CompileTimeLocalArray {
    int index, size;
    bool wide;
    // What the compiler knows each cell of the local array to hold; NULL for a very long vector.
    KnownLocalCellValue *cells;
    // A KnownLocalCellValue is stale unless its `time` is later than `forgotten_at`.
    size_t forgotten_at;
    Dependencies dependencies; // the dependencies of every number written to this local array
    // The values of a constant list, which lives in the program's table; otherwise NULL.
    const double *values;
    // A constant list's offset in the table; -1 until the list is indexed at run time.
    int table_offset;
    FormulaTableKind table_kind;
    const ConstantListSizes *sizes; // NULL until a constant list is indexed at run time
    struct CompileTimeLocalArray *with_sorted_ends; // a constant list's copy for `choice`, or NULL
} CompileTimeLocalArray;

// The type of a list. The type of a number is NULL. A nested list is stored flat, so `size` counts
// all of its numbers.
typedef struct FormulaListType FormulaListType;
struct FormulaListType {
    int length, size, depth;
    const FormulaListType *item;   // the type of every list item, if all items have the same type
    const FormulaListType **items; // the type of each list item if the types differ; otherwise NULL
    int *offsets;                  // the offset of each list item, if the items' types differ
    bool is_vector; // the list is a NumPy array: a vector, or a matrix whose rows are vectors
};

typedef struct MonteCarloSourceVariable MonteCarloSourceVariable;
typedef struct FunctionDefinition FunctionDefinition;

// An immutable set of variables, or of pairs of variables, as a linked list. Sets share their
// tails.
typedef struct FormulaVariableSet FormulaVariableSet;
struct FormulaVariableSet {
    MonteCarloSourceVariable *variable, *other;
    const FormulaVariableSet *next;
    int count;
};

typedef enum { VALUE_NOTHING, VALUE_NUMBER, VALUE_LIST, VALUE_FUNCTION } FormulaValueKind;

// The result of lowering a formula's expression. A list is a view of a local array, and no
// instruction reads the array until an item is needed.
typedef struct {
    FormulaValueKind kind;
    // The lowered value if it is a scalar, or a list's starting offset in `local`.
    ConstantOrRuntimeScalar number;
    const FormulaListType *type;
    CompileTimeLocalArray *local;
    // The lowered list fills a local array that nothing else refers to, so it need not be copied.
    bool fresh;
    // The formula's variables through which this list, or a list inside it, can be reached.
    const FormulaVariableSet *origins;
    FunctionDefinition *definition;
} LoweredValue;

struct MonteCarloSourceVariable {
    StringView name;
    int bindings; // the number of statements that assign to this name
    bool changes; // some statement assigns to an item of this variable
    // The formula's variable refers to `value` directly, and has no local array of its own.
    bool is_alias;
    // Every assignment to the name is a statement of the formula itself, outside any block.
    bool is_set_at_top_level;
    bool is_input; // the name still refers to one of the request's inputs
    // A view of the variable's local array; VALUE_NOTHING until the first assignment.
    LoweredValue value;
};

typedef struct LexicalScope LexicalScope;
struct LexicalScope {
    LexicalScope *parent;
    MonteCarloSourceVariable **variables;
    int count;
    int list_items; // the total number of list items in this scope's variables
};

struct FunctionDefinition {
    const AstNode *node;
    LexicalScope *scope;
    LoweredValue *defaults;
    bool running;
};

// The dataflow facts at one point of the formula. `assigned` holds the variables that have a value
// on every path to that point.
typedef struct {
    bool reachable;
    const FormulaVariableSet *assigned;
    // The pairs of a formula's variables that may refer to the same list on some control-flow path.
    const FormulaVariableSet *aliases;
} AssignedAndAliasedVariables;

// A block of code whose end is the target of a break, continue or return.
typedef struct {
    int instruction;
    KnownFactsValidityScope *region;
    AssignedAndAliasedVariables
        flow; // the merged dataflow facts of all paths that jump to the block's end
} MonteCarloJumpTargetBlock;

typedef struct {
    MonteCarloJumpTargetBlock *end;
    LoweredValue result;
    int returns;
} InlinedCall;

// A loop, or a chain of `and` or `or`, that is being lowered and that a jump may end early.
typedef struct EarlyExitSeries EarlyExitSeries;
struct EarlyExitSeries {
    EarlyExitSeries *outer;
    SourceLocation location;
    int start; // the index of the series' first instruction
    // The index of the first instruction that reports the series' progress, or 0 if there is none.
    int first_report;
    bool has_inner_series; // some series within this series may end early
    // The iterations or operands in the series, and how many precede the code being lowered.
    ConstantOrRuntimeScalar steps, done;
};

// Until number_comparisons runs, an instruction's `comparison` member holds the comparison's column
// in the formula, or one of these marks if the compiler added the comparison. A report of a series'
// progress holds PROGRESS_MARK less the series' column, and its `offset` identifies the series.
enum { COUNT_MARK = -1, FAILED_TRIALS_MARK = -2, PROGRESS_MARK = -3 };
// min(a, b) is identified by the column of b. If b is itself min(items), the two would count as
// copies of one comparison, so this bit tells them apart.
enum { ARGUMENT_MARK = 1 << 30 };
// A bend (bends.c) holds BEND_MARK, plus a number that identifies it within its line. Both bends of
// a rounding add ROUNDING_MARK, and the one whose margin is the rounded number adds STEPS_MARK too.
enum { BEND_MARK = 1 << 29, ROUNDING_MARK = 1 << 28, STEPS_MARK = 1 << 27 };

typedef struct LoopCarriedLocal LoopCarriedLocal;
struct LoopCarriedLocal {
    CompileTimeLocalArray *local;
    LoopCarriedLocal *next;
};

// The inputs of a compilation, and the choices that survive when lowering restarts.
typedef struct {
    CompilerMemory *workspace;
    json_t *constants;
    FormulaInputs inputs;
    SharedMemoryLease scratch; // holds the long constant vectors of one attempt at compiling
    size_t folded_items;       // how many items of constant vectors the compiler has worked on
    bool single, is_plain;     // as in FormulaOptions
    Dependencies specialized;
    bool must_restart;
} FormulaCompileSettings;

// The function and the loops that enclose the code being lowered. Lowering a call or a loop changes
// the context, and restores it afterwards.
typedef struct {
    LexicalScope *scope;
    InlinedCall *call;
    MonteCarloJumpTargetBlock *loop_end, *iteration_end;
    // `loops` counts the enclosing loops in the formula's current function; `runtime_loops` counts
    // all enclosing loops that were not unrolled.
    int loops, runtime_loops;
    double copies; // how many copies of the code being lowered result from loop unrolling
    double max_iterations, typical_iterations;
} EnclosingFunctionAndLoops;

typedef struct StatisticsBuilder StatisticsBuilder;
typedef struct ExtremeRows ExtremeRows;

typedef struct {
    FormulaCompileSettings *settings;
    CompilerMemory *workspace;
    const AstNode *formula;
    EnclosingFunctionAndLoops context;
    AssignedAndAliasedVariables flow;
    KnownFactsValidityScope *region;
    EarlyExitSeries *series; // the innermost series around the code being lowered, or NULL
    size_t time;
    int depth, list_items;

    LexicalScope constants; // the request's constants that the formula has used so far
    // Holds the Monte Carlo sample's weight, which each over() in the formula multiplies.
    CompileTimeLocalArray *weight;
    bool has_over, has_remainder;
    // The unnamed local arrays, such as the accumulator of sum(), that a formula's loop may change.
    LoopCarriedLocal *carried;
    const FormulaVariableSet *changed_by_calls;
    // A marker in a list's `origins`: the list may contain the same inner list twice.
    MonteCarloSourceVariable repeated_row;
    // A marker in a list's `origins`: the list was assigned to several targets, as in a = b = [0].
    MonteCarloSourceVariable chained_targets;

    StatisticsBuilder *statistics; // NULL until the formula calls a statistic
    StatisticNode *statistic_nodes;
    int statistic_node_count, output_count;

    FormulaInstruction *instructions;
    CompileTimeLocalArray **locals;
    double *table;
    int instruction_count, local_count, table_size;
    CompileTimeLocalArray **data_tables; // the tables that make up TABLE_OF_DATA, in order
    int data_table_count, data_size;
    ExtremeRows *extreme_rows; // the orders in which rows have been drawn so far
    int items_around_outlier;  // of the longest list that has an outlier and a drawn index
    bool has_vector_loops;
    int held_items;           // as in FormulaProgram
    double samples_per_visit; // likewise
    double steps, draws, cost, quantile_cost;
    bool has_unbounded_loop; // some loop's iteration count is not known at compile time
} FormulaCompiler;

#define refuse(compiler, node, ...) refuse_at((compiler)->workspace, (node)->location, __VA_ARGS__)

static inline ConstantOrRuntimeScalar known(double value) {
    return (ConstantOrRuntimeScalar){.known = true, .value = value};
}

static inline LoweredValue number_value(ConstantOrRuntimeScalar number) {
    return (LoweredValue){.kind = VALUE_NUMBER, .number = number};
}

static inline bool is_vector(LoweredValue value) {
    return value.type && value.type->is_vector;
}

static inline int size_of(const FormulaListType *type) {
    return type ? type->size : 1;
}

static inline bool is_applied(const FormulaInstruction *instruction, MathFunction function) {
    return instruction->op == OP_APPLY && instruction->subject == (int)function;
}

static inline bool draws_a_count(int distribution) {
    return distribution == DRAW_POISSON || distribution == DRAW_BINOMIAL ||
           distribution == DRAW_BELOW;
}
