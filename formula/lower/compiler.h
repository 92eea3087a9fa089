// Lowers a syntax tree to a FormulaProgram by partial evaluation: the compiler runs the formula
// with everything that is known before the first draw, and emits instructions for the rest.
//
// Known numbers are folded, lists become locals, calls are inlined and short loops are unrolled.
// Two defaults keep the generated code small and reusable: a constant from the request stays a
// run-time argument, and a long loop stays a loop. Every number records, in its `dependencies`, the
// constants and loops that it derives from. When a list's length needs such a number at compile
// time, those dependencies are specialized: the constant is built into the code, or the loop is
// unrolled. If code has already been emitted without that specialization, lowering restarts.
#pragma once

#include "formula/failure.h"
#include <jansson.h>

#include "formula/program.h"
#include "formula/syntax.h"

// A bit set of what a number in a formula derives from. The request's constants share the low 32
// bits, and the formula's loops share the next 30.
typedef uint64_t Dependencies;
// Marks a formula's number as random, so that no specialization can make it known at compile time.
#define DEPENDS_ON_DRAW ((Dependencies)1 << 63)
// Marks a formula's number as having passed through a run-time loop that copies a long list.
#define DEPENDS_ON_COPY ((Dependencies)1 << 62)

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

// The compile-time record of a local: a fixed-length array of numbers that holds a variable or a
// temporary list. A constant list has the same record, with `values` set.
typedef struct {
    int index, size;
    bool wide;
    KnownLocalCellValue *cells; // what the compiler knows each cell of the local array to hold
    // A KnownLocalCellValue is stale unless its `time` is later than `forgotten_at`.
    size_t forgotten_at;
    Dependencies dependencies; // the dependencies of every number written to this local array
    // The values of a constant list, which lives in the program's table; otherwise NULL.
    const double *values;
    // A constant list's offset in the table; -1 until the list is indexed at run time.
    int table_offset;
} CompileTimeLocalArray;

// The type of a list. The type of a number is NULL. A nested list is stored flat, so `size` counts
// all of its numbers.
typedef struct FormulaListType FormulaListType;
struct FormulaListType {
    int length, size, depth;
    const FormulaListType *item;   // the type of every list item, if all items have the same type
    const FormulaListType **items; // the type of each list item if the types differ; otherwise NULL
    int *offsets;                  // the offset of each list item, if the items' types differ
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

typedef struct LoopCarriedLocal LoopCarriedLocal;
struct LoopCarriedLocal {
    CompileTimeLocalArray *local;
    LoopCarriedLocal *next;
};

// The inputs of a compilation, and the choices that survive when lowering restarts.
typedef struct {
    CompilerMemory *workspace;
    json_t *constants;
    bool single;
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

typedef struct {
    FormulaCompileSettings *settings;
    CompilerMemory *workspace;
    const AstNode *formula;
    EnclosingFunctionAndLoops context;
    AssignedAndAliasedVariables flow;
    KnownFactsValidityScope *region;
    size_t time;
    int depth, list_items;

    LexicalScope constants; // the request's constants that the formula has used so far
    // Holds the Monte Carlo sample's weight, which each over() in the formula multiplies.
    CompileTimeLocalArray *weight;
    // The unnamed local arrays, such as the accumulator of sum(), that a formula's loop may change.
    LoopCarriedLocal *carried;
    const FormulaVariableSet *changed_by_calls;
    // A marker in a list's `origins`: the list may contain the same inner list twice.
    MonteCarloSourceVariable repeated_row;
    // A marker in a list's `origins`: the list was assigned to several targets, as in a = b = [0].
    MonteCarloSourceVariable chained_targets;

    FormulaInstruction *instructions;
    CompileTimeLocalArray **locals;
    double *table;
    int instruction_count, local_count, table_size;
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

static inline int size_of(const FormulaListType *type) {
    return type ? type->size : 1;
}

// Arithmetic on a sample's numbers (numbers.c)

int emit(FormulaCompiler *compiler, Opcode op, int subject, int count,
         const ConstantOrRuntimeScalar *operands);
ConstantOrRuntimeScalar temporary_of(FormulaCompiler *compiler, int instruction, bool wide,
                                     Dependencies dependencies);
ConstantOrRuntimeScalar apply(FormulaCompiler *compiler, MathFunction function,
                              const ConstantOrRuntimeScalar *operands);
ConstantOrRuntimeScalar apply_wide(FormulaCompiler *compiler, MathFunction function,
                                   const ConstantOrRuntimeScalar *operands);
#define APPLY(compiler, function, ...)                                                             \
    apply(compiler, function, (ConstantOrRuntimeScalar[3]){__VA_ARGS__})
#define WIDE(compiler, function, ...)                                                              \
    apply_wide(compiler, function, (ConstantOrRuntimeScalar[3]){__VA_ARGS__})
ConstantOrRuntimeScalar raise_to(FormulaCompiler *compiler, ConstantOrRuntimeScalar base,
                                 ConstantOrRuntimeScalar exponent);
void check(FormulaCompiler *compiler, ConstantOrRuntimeScalar condition,
           SampleFailureReason reason);
void count_step(FormulaCompiler *compiler);

// True if a number is known and stays the same for any values of the run-time arguments, so that
// the generated code may depend on it.
bool is_static(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number);

// Restarts lowering with these dependencies specialized (constants built in, loops unrolled), if
// that could make a number known at compile time. Otherwise returns.
void try_specializing(FormulaCompiler *compiler, Dependencies dependencies);

// Returns the compile-time value of a number, and specializes the number's dependencies. Fails with
// the message `message` if the number cannot be known.
double require_static(FormulaCompiler *compiler, ConstantOrRuntimeScalar number,
                      const AstNode *node, const char *message);

// The local arrays that hold a sample's mutable state (locals.c)

CompileTimeLocalArray *new_local(FormulaCompiler *compiler, int size);
CompileTimeLocalArray *new_table(FormulaCompiler *compiler, const double *values, int size,
                                 Dependencies dependencies);
ConstantOrRuntimeScalar get(FormulaCompiler *compiler, CompileTimeLocalArray *local,
                            ConstantOrRuntimeScalar at);
void put(FormulaCompiler *compiler, CompileTimeLocalArray *local, ConstantOrRuntimeScalar at,
         ConstantOrRuntimeScalar number);
void forget(FormulaCompiler *compiler, CompileTimeLocalArray *local, Dependencies dependencies);

// Emitting branches, loops and blocks (control.c)

typedef struct {
    int instruction;
    // The dataflow facts of the branch (then or else) that is not being lowered.
    AssignedAndAliasedVariables other;
} MonteCarloIfLoweringState;

MonteCarloIfLoweringState begin_if(FormulaCompiler *compiler, ConstantOrRuntimeScalar test);
void begin_else(FormulaCompiler *compiler, MonteCarloIfLoweringState *branch);
void end_if(FormulaCompiler *compiler, const MonteCarloIfLoweringState *branch);

MonteCarloJumpTargetBlock begin_block(FormulaCompiler *compiler);
void leave_block(FormulaCompiler *compiler, MonteCarloJumpTargetBlock *block);
void leave_block_if(FormulaCompiler *compiler, MonteCarloJumpTargetBlock *block,
                    ConstantOrRuntimeScalar test);
bool is_sure_to_leave(const FormulaCompiler *compiler, const MonteCarloJumpTargetBlock *block);
void end_block(FormulaCompiler *compiler, const MonteCarloJumpTargetBlock *block);

typedef struct {
    ConstantOrRuntimeScalar iteration;
    EnclosingFunctionAndLoops outside;
} MonteCarloLoopLoweringState;

MonteCarloLoopLoweringState begin_loop(FormulaCompiler *compiler, ConstantOrRuntimeScalar count,
                                       Dependencies dependencies);
void end_loop(FormulaCompiler *compiler, const MonteCarloLoopLoweringState *loop);

// Tracking which names have values on each path (flow.c)

const FormulaVariableSet *set_with(FormulaCompiler *compiler, const FormulaVariableSet *set,
                                   MonteCarloSourceVariable *variable,
                                   MonteCarloSourceVariable *other);
const FormulaVariableSet *set_union(FormulaCompiler *compiler, const FormulaVariableSet *a,
                                    const FormulaVariableSet *b);
const FormulaVariableSet *without_variable(FormulaCompiler *compiler, const FormulaVariableSet *set,
                                           const MonteCarloSourceVariable *variable);
bool set_contains(FormulaCompiler *compiler, const FormulaVariableSet *set,
                  const MonteCarloSourceVariable *variable, const MonteCarloSourceVariable *other);
AssignedAndAliasedVariables merge_flows(FormulaCompiler *compiler, AssignedAndAliasedVariables a,
                                        AssignedAndAliasedVariables b);
void note_sharing(FormulaCompiler *compiler, MonteCarloSourceVariable *variable,
                  const FormulaVariableSet *origins);
const FormulaVariableSet *sharers_of(FormulaCompiler *compiler,
                                     const MonteCarloSourceVariable *variable);

// Lists and their items (lists.c)

#define RANDOM_LENGTH_MESSAGE                                                                      \
    "A list's length must follow from the text and the constants, and this one depends on a "      \
    "draw. "                                                                                       \
    "A generator's may: write sum(x for ...) without the square brackets."

const FormulaListType *list_type(FormulaCompiler *compiler, const AstNode *node,
                                 const FormulaListType *const *items, int length);
void check_list_size(FormulaCompiler *compiler, const AstNode *node, double size);
bool same_type(FormulaCompiler *compiler, const FormulaListType *a, const FormulaListType *b);
// Allocates a local for a value of this type, and returns a view of the local even for a number.
LoweredValue new_value(FormulaCompiler *compiler, const FormulaListType *type);
LoweredValue new_list(FormulaCompiler *compiler, const AstNode *node, const FormulaListType *item,
                      double length);
LoweredValue read_view(FormulaCompiler *compiler, LoweredValue view);
void write_view(FormulaCompiler *compiler, LoweredValue view, LoweredValue value);
LoweredValue item_view(FormulaCompiler *compiler, const AstNode *node, LoweredValue list,
                       ConstantOrRuntimeScalar position);
ConstantOrRuntimeScalar position_of(FormulaCompiler *compiler, LoweredValue list,
                                    ConstantOrRuntimeScalar index);
LoweredValue list_of(FormulaCompiler *compiler, const AstNode *node, const LoweredValue *items,
                     int length);
// share_item and share_items return `origins` plus the variables that a new list shares inner lists
// with. share_item is for a list that becomes an item of the new list, and share_items for a list
// whose items are copied into the new list.
const FormulaVariableSet *share_item(FormulaCompiler *compiler, const FormulaVariableSet *origins,
                                     LoweredValue item);
const FormulaVariableSet *share_items(FormulaCompiler *compiler, const FormulaVariableSet *origins,
                                      LoweredValue list);
LoweredValue copy_of(FormulaCompiler *compiler, LoweredValue value);
LoweredValue concatenate(FormulaCompiler *compiler, const AstNode *node, LoweredValue a,
                         LoweredValue b);
LoweredValue repeat(FormulaCompiler *compiler, const AstNode *node, LoweredValue list,
                    ConstantOrRuntimeScalar times);

// for_count lowers `body` for the iterations 0 to count - 1, and unrolls a short loop. It is for
// loops that the compiler adds, which do not count toward MAX_STEPS.
typedef void LoopBodyCallback(FormulaCompiler *compiler, ConstantOrRuntimeScalar iteration,
                              void *data);
void for_count(FormulaCompiler *compiler, int count, LoopBodyCallback *body, void *data);

// Scopes and variables (names.c)

void enter_scope(FormulaCompiler *compiler, LexicalScope *parent);
void leave_scope(FormulaCompiler *compiler, const EnclosingFunctionAndLoops *outside,
                 const FormulaVariableSet *assigned, LoweredValue *result);
MonteCarloSourceVariable *find_in_scope(FormulaCompiler *compiler, const LexicalScope *scope,
                                        StringView name);
MonteCarloSourceVariable *add_to_scope(FormulaCompiler *compiler, LexicalScope *scope,
                                       StringView name);
MonteCarloSourceVariable *declare(FormulaCompiler *compiler, StringView name);
MonteCarloSourceVariable *find_variable(FormulaCompiler *compiler, StringView name);
LoweredValue read_variable(FormulaCompiler *compiler, const AstNode *node,
                           MonteCarloSourceVariable *variable);
LoweredValue read_name(FormulaCompiler *compiler, const AstNode *node);
noreturn void refuse_unknown(FormulaCompiler *compiler, const AstNode *node);

// Returns the variable that shadows any built-in of this name, or NULL. A variable that cannot have
// been assigned yet shadows nothing.
MonteCarloSourceVariable *shadowing_variable(FormulaCompiler *compiler, StringView name);

// Finding the names that statements assign to (targets.c)

void declare_target(FormulaCompiler *compiler, const AstNode *target);
void declare_assigned(FormulaCompiler *compiler, const AstNode *statement);
void note_changes_of(FormulaCompiler *compiler, const AstNode *definition);

typedef struct {
    // Whether a formula's statement assigns to a given variable, and whether to one of the
    // variable's items.
    bool rebinds, changes;
} VariableRebindOrMutateFlags;

VariableRebindOrMutateFlags effects_on(FormulaCompiler *compiler, const AstNode *statement,
                                       const MonteCarloSourceVariable *variable);

// Discards what the compiler knows about every local that a loop's body may change. Called before
// the body is lowered.
void forget_assigned(FormulaCompiler *compiler, const AstNode *statement,
                     Dependencies dependencies);

// The request's `constants` (constants.c)

void check_constants(FormulaCompileSettings *settings);
MonteCarloSourceVariable *find_constant(FormulaCompiler *compiler, StringView name);
bool find_builtin_number(StringView name, double *value);
void offer_constants(const FormulaCompiler *compiler, DidYouMeanSearch *nearest);

// Assignments (assign.c)

void bind_name(FormulaCompiler *compiler, const AstNode *node, MonteCarloSourceVariable *variable,
               LoweredValue value);
void bind_parameter(FormulaCompiler *compiler, const AstNode *node,
                    MonteCarloSourceVariable *variable, LoweredValue value);
void assign(FormulaCompiler *compiler, const AstNode *target, LoweredValue value);
void assign_parameters(FormulaCompiler *compiler, const AstNode *target, LoweredValue value);
void lower_assignment(FormulaCompiler *compiler, const AstNode *node);
void lower_update(FormulaCompiler *compiler, const AstNode *node);

// Expressions (expressions.c)

void descend_into(FormulaCompiler *compiler, const AstNode *node);
LoweredValue lower_anything(FormulaCompiler *compiler, const AstNode *node);
// Lowers an expression, and fails unless it is a number or a list.
LoweredValue lower_value(FormulaCompiler *compiler, const AstNode *node);
ConstantOrRuntimeScalar lower_number(FormulaCompiler *compiler, const AstNode *node);
ConstantOrRuntimeScalar as_number(FormulaCompiler *compiler, const AstNode *node,
                                  LoweredValue value);
LoweredValue lower_list(FormulaCompiler *compiler, const AstNode *node);
LoweredValue combine(FormulaCompiler *compiler, const AstNode *node, MathFunction function,
                     LoweredValue a, LoweredValue b);

// What a formula can loop over (sequences.c)

typedef struct LoweredIterable LoweredIterable;
struct LoweredIterable {
    const AstNode *node;
    // The length, start and step of a range of numbers, or of the positions to visit in `list`.
    ConstantOrRuntimeScalar count, start, step;
    LoweredValue list;
    LoweredIterable *parts; // the sequences that a zip or an enumerate combines
    int part_count;
};

LoweredIterable lower_sequence(FormulaCompiler *compiler, const AstNode *node);
LoweredValue sequence_item(FormulaCompiler *compiler, const LoweredIterable *sequence,
                           ConstantOrRuntimeScalar iteration);
LoweredValue lower_slice(FormulaCompiler *compiler, const AstNode *node);

// Copies any list in the sequence that the loop's body could overwrite while the loop runs. In
// Python a loop keeps the old list when the list's name is reassigned, and a slice is a copy.
void detach_sequence(FormulaCompiler *compiler, LoweredIterable *sequence, const AstNode *loop);

// `for` and `while` statements (loops.c)

bool should_unroll(const FormulaCompiler *compiler, const AstNode *loop,
                   ConstantOrRuntimeScalar count, double body_nodes);
void unroll(FormulaCompiler *compiler, double count, LoopBodyCallback *body, void *data);
void emit_runtime_loop(FormulaCompiler *compiler, const AstNode *node,
                       ConstantOrRuntimeScalar count, LoopBodyCallback *body, void *data);
void lower_loop(FormulaCompiler *compiler, const AstNode *node, ConstantOrRuntimeScalar count,
                double body_nodes, LoopBodyCallback *body, void *data);
void count_iteration(FormulaCompiler *compiler, const AstNode *loop);
void lower_for(FormulaCompiler *compiler, const AstNode *node);
void lower_while(FormulaCompiler *compiler, const AstNode *node);

// Comprehensions and generator expressions (generators.c)

typedef void ItemVisitor(FormulaCompiler *compiler, LoweredValue item, void *data);

LoweredValue lower_comprehension(FormulaCompiler *compiler, const AstNode *node);
void visit_items(FormulaCompiler *compiler, const AstNode *node, ItemVisitor *visit, void *data);

// Statements (statements.c)

void lower_statement(FormulaCompiler *compiler, const AstNode *node);

// Calls of functions (calls.c)

void lower_definition(FormulaCompiler *compiler, const AstNode *node);
void lower_return(FormulaCompiler *compiler, const AstNode *node);
LoweredValue lower_call(FormulaCompiler *compiler, const AstNode *node);

// Lowers a call's arguments in the order written, and puts each in `values` at the index of its
// parameter in `names`. A parameter with no argument stays VALUE_NOTHING.
void lower_arguments(FormulaCompiler *compiler, const AstNode *call, const StringView *names,
                     int count, LoweredValue *values);

// builtins.c and draws.c. lower_builtin and lower_draw return false for a name that they do not
// define.

bool lower_builtin(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result);
void offer_builtins(DidYouMeanSearch *nearest);
void expect_arguments(FormulaCompiler *compiler, const AstNode *call, int min_count, int max_count);

// If a call's last argument is the keyword `name`, removes that argument from `call` (which must be
// a copy) and returns its value. Otherwise returns NULL.
const AstNode *take_keyword(AstNode *call, const char *name);

bool lower_draw(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result);
void offer_draws(DidYouMeanSearch *nearest);

// The comparisons that the rare-event search tracks (comparisons.c)

// Lowers a comparison, min or max that the user wrote at `node`, and marks the instruction so that
// its margin is tracked.
ConstantOrRuntimeScalar compare(FormulaCompiler *compiler, const AstNode *node,
                                MathFunction function, ConstantOrRuntimeScalar a,
                                ConstantOrRuntimeScalar b);

// Returns a drawn count unchanged, and adds a tracked comparison of the count with 0. A count above
// 0 is often the rare event of interest, as in loss * binomial(1, 1e-6).
ConstantOrRuntimeScalar track_count(FormulaCompiler *compiler, ConstantOrRuntimeScalar count);

// Returns a binomial count unchanged, and adds a tracked comparison of the count with its number of
// trials. A failed trial is the rare event of interest in loss * (4 - binomial(4, 0.99999)).
ConstantOrRuntimeScalar track_failed_trials(FormulaCompiler *compiler,
                                            ConstantOrRuntimeScalar count,
                                            ConstantOrRuntimeScalar trials);

// Fills the program's table of comparisons from the marked instructions. Runs after dead code has
// been removed.
void number_comparisons(FormulaCompiler *compiler, FormulaProgram *program);

// sides.c. Fills the program's table of comparisons' sides. Runs after number_comparisons.
void find_comparison_sides(FormulaCompiler *compiler, FormulaProgram *program);

// Making the finished FormulaProgram (finish.c)

// Removes dead code, and packs the rest into a FormulaProgram that the caller frees.
FormulaProgram *finish_program(FormulaCompiler *compiler);
