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
} CompilerScalar;

// A stretch of code that may be skipped or repeated at run time. What the compiler learns about a
// local inside the region is valid only inside it.
typedef struct ControlRegion ControlRegion;
struct ControlRegion {
    ControlRegion *parent;
    bool closed;
    // The ControlRegion is a block with no early exit so far, so what the compiler learns in it
    // stays valid in its parent.
    bool certain;
    Dependencies dependencies;
};

// The number that one cell of a local is known to hold, and where and when that became known.
typedef struct {
    CompilerScalar number;
    const ControlRegion *region;
    size_t time;
} KnownArrayElement;

// The compile-time record of a local: a fixed-length array of numbers that holds a variable or a
// temporary list. A constant list has the same record, with `values` set.
typedef struct {
    int index, size;
    bool wide;
    KnownArrayElement *cells; // what the compiler knows each cell of the local array to hold
    size_t
        forgotten_at; // a KnownArrayElement is stale unless its `time` is later than `forgotten_at`
    Dependencies dependencies; // the dependencies of every number written to this local array
    // The values of a constant list, which lives in the program's table; otherwise NULL.
    const double *values;
    // A constant list's offset in the table; -1 until the list is indexed at run time.
    int table_offset;
} FormulaLocalStorage;

// The type of a list. The type of a number is NULL. A nested list is stored flat, so `size` counts
// all of its numbers.
typedef struct ListType ListType;
struct ListType {
    int length, size, depth;
    const ListType *item;   // the type of every list item, if all items have the same type
    const ListType **items; // the type of each list item if the types differ; otherwise NULL
    int *offsets;           // the offset of each list item, if the items' types differ
};

typedef struct Variable Variable;
typedef struct FunctionDefinition FunctionDefinition;

// An immutable set of variables, or of pairs of variables, as a linked list. Sets share their
// tails.
typedef struct VariableSet VariableSet;
struct VariableSet {
    Variable *variable, *other;
    const VariableSet *next;
    int count;
};

typedef enum { VALUE_NOTHING, VALUE_NUMBER, VALUE_LIST, VALUE_FUNCTION } ValueKind;

// The result of lowering a formula's expression. A list is a view of a local array, and no
// instruction reads the array until an item is needed.
typedef struct {
    ValueKind kind;
    // The lowered value if it is a scalar, or a list's starting offset in `local`.
    CompilerScalar number;
    const ListType *type;
    FormulaLocalStorage *local;
    // The lowered list fills a local array that nothing else refers to, so it need not be copied.
    bool fresh;
    // The formula's variables through which this list, or a list inside it, can be reached.
    const VariableSet *origins;
    FunctionDefinition *definition;
} LoweredValue;

struct Variable {
    StringView name;
    int bindings; // the number of statements that assign to this name
    bool changes; // some statement assigns to an item of this variable
    // The formula's variable refers to `value` directly, and has no local array of its own.
    bool is_alias;
    // A view of the variable's local array; VALUE_NOTHING until the first assignment.
    LoweredValue value;
};

typedef struct Scope Scope;
struct Scope {
    Scope *parent;
    Variable **variables;
    int count;
    int list_items; // the total number of list items in this scope's variables
};

struct FunctionDefinition {
    const AstNode *node;
    Scope *scope;
    LoweredValue *defaults;
    bool running;
};

// The dataflow facts at one point of the formula. `assigned` holds the variables that have a value
// on every path to that point.
typedef struct {
    bool reachable;
    const VariableSet *assigned;
    // The pairs of a formula's variables that may refer to the same list on some control-flow path.
    const VariableSet *aliases;
} DataflowFacts;

// A block of code whose end is the target of a break, continue or return.
typedef struct {
    int instruction;
    ControlRegion *region;
    DataflowFacts flow; // the merged dataflow facts of all paths that jump to the block's end
} JumpTarget;

typedef struct {
    JumpTarget *end;
    LoweredValue result;
    int returns;
} InlinedCall;

typedef struct LoopCarriedLocal LoopCarriedLocal;
struct LoopCarriedLocal {
    FormulaLocalStorage *local;
    LoopCarriedLocal *next;
};

// The inputs of a compilation, and the choices that survive when lowering restarts.
typedef struct {
    CompilerMemory *workspace;
    json_t *constants;
    bool single;
    Dependencies specialized;
    bool must_restart;
} CompileSettings;

// The function and the loops that enclose the code being lowered. Lowering a call or a loop changes
// the context, and restores it afterwards.
typedef struct {
    Scope *scope;
    InlinedCall *call;
    JumpTarget *loop_end, *iteration_end;
    // `loops` counts the enclosing loops in the formula's current function; `runtime_loops` counts
    // all enclosing loops that were not unrolled.
    int loops, runtime_loops;
    double copies; // how many copies of the code being lowered result from loop unrolling
    double max_iterations, typical_iterations;
} LoweringContext;

typedef struct {
    CompileSettings *settings;
    CompilerMemory *workspace;
    const AstNode *formula;
    LoweringContext context;
    DataflowFacts flow;
    ControlRegion *region;
    size_t time;
    int depth, list_items;

    Scope constants; // the request's constants that the formula has used so far
    // Holds the Monte Carlo sample's weight, which each over() in the formula multiplies.
    FormulaLocalStorage *weight;
    // The unnamed local arrays, such as the accumulator of sum(), that a formula's loop may change.
    LoopCarriedLocal *carried;
    const VariableSet *changed_by_calls;
    // A marker in a list's `origins`: the list may contain the same inner list twice.
    Variable repeated_row;
    // A marker in a list's `origins`: the list was assigned to several targets, as in a = b = [0].
    Variable chained_targets;

    Instruction *instructions;
    FormulaLocalStorage **locals;
    double *table;
    int instruction_count, local_count, table_size;
    double steps, draws, cost, quantile_cost;
    bool has_unbounded_loop; // some loop's iteration count is not known at compile time
} Compiler;

#define refuse(compiler, node, ...) refuse_at((compiler)->workspace, (node)->location, __VA_ARGS__)

static inline CompilerScalar known(double value) {
    return (CompilerScalar){.known = true, .value = value};
}

static inline LoweredValue number_value(CompilerScalar number) {
    return (LoweredValue){.kind = VALUE_NUMBER, .number = number};
}

static inline int size_of(const ListType *type) {
    return type ? type->size : 1;
}

// numbers.c

int emit(Compiler *compiler, Opcode op, int subject, int count, const CompilerScalar *operands);
CompilerScalar temporary_of(Compiler *compiler, int instruction, bool wide,
                            Dependencies dependencies);
CompilerScalar apply(Compiler *compiler, MathFunction function, const CompilerScalar *operands);
CompilerScalar apply_wide(Compiler *compiler, MathFunction function,
                          const CompilerScalar *operands);
#define APPLY(compiler, function, ...) apply(compiler, function, (CompilerScalar[3]){__VA_ARGS__})
#define WIDE(compiler, function, ...)                                                              \
    apply_wide(compiler, function, (CompilerScalar[3]){__VA_ARGS__})
CompilerScalar raise_to(Compiler *compiler, CompilerScalar base, CompilerScalar exponent);
void check(Compiler *compiler, CompilerScalar condition, SampleFailureReason reason);
void count_step(Compiler *compiler);

// True if a number is known and stays the same for any values of the run-time arguments, so that
// the generated code may depend on it.
bool is_static(const Compiler *compiler, CompilerScalar number);

// Restarts lowering with these dependencies specialized (constants built in, loops unrolled), if
// that could make a number known at compile time. Otherwise returns.
void try_specializing(Compiler *compiler, Dependencies dependencies);

// Returns the compile-time value of a number, and specializes the number's dependencies. Fails with
// the message `message` if the number cannot be known.
double require_static(Compiler *compiler, CompilerScalar number, const AstNode *node,
                      const char *message);

// locals.c

FormulaLocalStorage *new_local(Compiler *compiler, int size);
FormulaLocalStorage *new_table(Compiler *compiler, const double *values, int size,
                               Dependencies dependencies);
CompilerScalar get(Compiler *compiler, FormulaLocalStorage *local, CompilerScalar at);
void put(Compiler *compiler, FormulaLocalStorage *local, CompilerScalar at, CompilerScalar number);
void forget(Compiler *compiler, FormulaLocalStorage *local, Dependencies dependencies);

// control.c

typedef struct {
    int instruction;
    // The dataflow facts of the branch (then or else) that is not being lowered.
    DataflowFacts other;
} IfState;

IfState begin_if(Compiler *compiler, CompilerScalar test);
void begin_else(Compiler *compiler, IfState *branch);
void end_if(Compiler *compiler, const IfState *branch);

JumpTarget begin_block(Compiler *compiler);
void leave_block(Compiler *compiler, JumpTarget *block);
void leave_block_if(Compiler *compiler, JumpTarget *block, CompilerScalar test);
bool is_sure_to_leave(const Compiler *compiler, const JumpTarget *block);
void end_block(Compiler *compiler, const JumpTarget *block);

typedef struct {
    CompilerScalar iteration;
    LoweringContext outside;
} LoopState;

LoopState begin_loop(Compiler *compiler, CompilerScalar count, Dependencies dependencies);
void end_loop(Compiler *compiler, const LoopState *loop);

// flow.c

const VariableSet *set_with(Compiler *compiler, const VariableSet *set, Variable *variable,
                            Variable *other);
const VariableSet *set_union(Compiler *compiler, const VariableSet *a, const VariableSet *b);
const VariableSet *without_variable(Compiler *compiler, const VariableSet *set,
                                    const Variable *variable);
bool set_contains(Compiler *compiler, const VariableSet *set, const Variable *variable,
                  const Variable *other);
DataflowFacts merge_flows(Compiler *compiler, DataflowFacts a, DataflowFacts b);
void note_sharing(Compiler *compiler, Variable *variable, const VariableSet *origins);
const VariableSet *sharers_of(Compiler *compiler, const Variable *variable);

// lists.c

#define RANDOM_LENGTH_MESSAGE                                                                      \
    "A list's length must follow from the text and the constants, and this one depends on a "      \
    "draw. "                                                                                       \
    "A generator's may: write sum(x for ...) without the square brackets."

const ListType *list_type(Compiler *compiler, const AstNode *node, const ListType *const *items,
                          int length);
void check_list_size(Compiler *compiler, const AstNode *node, double size);
bool same_type(Compiler *compiler, const ListType *a, const ListType *b);
// Allocates a local for a value of this type, and returns a view of the local even for a number.
LoweredValue new_value(Compiler *compiler, const ListType *type);
LoweredValue new_list(Compiler *compiler, const AstNode *node, const ListType *item, double length);
LoweredValue read_view(Compiler *compiler, LoweredValue view);
void write_view(Compiler *compiler, LoweredValue view, LoweredValue value);
LoweredValue item_view(Compiler *compiler, const AstNode *node, LoweredValue list,
                       CompilerScalar position);
CompilerScalar position_of(Compiler *compiler, LoweredValue list, CompilerScalar index);
LoweredValue list_of(Compiler *compiler, const AstNode *node, const LoweredValue *items,
                     int length);
// share_item and share_items return `origins` plus the variables that a new list shares inner lists
// with. share_item is for a list that becomes an item of the new list, and share_items for a list
// whose items are copied into the new list.
const VariableSet *share_item(Compiler *compiler, const VariableSet *origins, LoweredValue item);
const VariableSet *share_items(Compiler *compiler, const VariableSet *origins, LoweredValue list);
LoweredValue copy_of(Compiler *compiler, LoweredValue value);
LoweredValue concatenate(Compiler *compiler, const AstNode *node, LoweredValue a, LoweredValue b);
LoweredValue repeat(Compiler *compiler, const AstNode *node, LoweredValue list,
                    CompilerScalar times);

// for_count lowers `body` for the iterations 0 to count - 1, and unrolls a short loop. It is for
// loops that the compiler adds, which do not count toward MAX_STEPS.
typedef void LoopBodyCallback(Compiler *compiler, CompilerScalar iteration, void *data);
void for_count(Compiler *compiler, int count, LoopBodyCallback *body, void *data);

// names.c

void enter_scope(Compiler *compiler, Scope *parent);
void leave_scope(Compiler *compiler, const LoweringContext *outside, const VariableSet *assigned,
                 LoweredValue *result);
Variable *find_in_scope(Compiler *compiler, const Scope *scope, StringView name);
Variable *add_to_scope(Compiler *compiler, Scope *scope, StringView name);
Variable *declare(Compiler *compiler, StringView name);
Variable *find_variable(Compiler *compiler, StringView name);
LoweredValue read_variable(Compiler *compiler, const AstNode *node, Variable *variable);
LoweredValue read_name(Compiler *compiler, const AstNode *node);
noreturn void refuse_unknown(Compiler *compiler, const AstNode *node);

// Returns the variable that shadows any built-in of this name, or NULL. A variable that cannot have
// been assigned yet shadows nothing.
Variable *shadowing_variable(Compiler *compiler, StringView name);

// targets.c

void declare_target(Compiler *compiler, const AstNode *target);
void declare_assigned(Compiler *compiler, const AstNode *statement);
void note_changes_of(Compiler *compiler, const AstNode *definition);

typedef struct {
    // Whether a formula's statement assigns to a given variable, and whether to one of the
    // variable's items.
    bool rebinds, changes;
} VariableWriteEffects;

VariableWriteEffects effects_on(Compiler *compiler, const AstNode *statement,
                                const Variable *variable);

// Discards what the compiler knows about every local that a loop's body may change. Called before
// the body is lowered.
void forget_assigned(Compiler *compiler, const AstNode *statement, Dependencies dependencies);

// constants.c

void check_constants(CompileSettings *settings);
Variable *find_constant(Compiler *compiler, StringView name);
bool find_builtin_number(StringView name, double *value);
void offer_constants(const Compiler *compiler, NameSuggestion *nearest);

// assign.c

void bind_name(Compiler *compiler, const AstNode *node, Variable *variable, LoweredValue value);
void bind_parameter(Compiler *compiler, const AstNode *node, Variable *variable,
                    LoweredValue value);
void assign(Compiler *compiler, const AstNode *target, LoweredValue value);
void assign_parameters(Compiler *compiler, const AstNode *target, LoweredValue value);
void lower_assignment(Compiler *compiler, const AstNode *node);
void lower_update(Compiler *compiler, const AstNode *node);

// expressions.c

void descend_into(Compiler *compiler, const AstNode *node);
LoweredValue lower_anything(Compiler *compiler, const AstNode *node);
// Lowers an expression, and fails unless it is a number or a list.
LoweredValue lower_value(Compiler *compiler, const AstNode *node);
CompilerScalar lower_number(Compiler *compiler, const AstNode *node);
CompilerScalar as_number(Compiler *compiler, const AstNode *node, LoweredValue value);
LoweredValue lower_list(Compiler *compiler, const AstNode *node);
LoweredValue combine(Compiler *compiler, const AstNode *node, MathFunction function, LoweredValue a,
                     LoweredValue b);

// sequences.c

typedef struct LoweredIterable LoweredIterable;
struct LoweredIterable {
    const AstNode *node;
    // The length, start and step of a range of numbers, or of the positions to visit in `list`.
    CompilerScalar count, start, step;
    LoweredValue list;
    LoweredIterable *parts; // the sequences that a zip or an enumerate combines
    int part_count;
};

LoweredIterable lower_sequence(Compiler *compiler, const AstNode *node);
LoweredValue sequence_item(Compiler *compiler, const LoweredIterable *sequence,
                           CompilerScalar iteration);
LoweredValue lower_slice(Compiler *compiler, const AstNode *node);

// Copies any list in the sequence that the loop's body could overwrite while the loop runs. In
// Python a loop keeps the old list when the list's name is reassigned, and a slice is a copy.
void detach_sequence(Compiler *compiler, LoweredIterable *sequence, const AstNode *loop);

// loops.c

bool should_unroll(const Compiler *compiler, const AstNode *loop, CompilerScalar count,
                   double body_nodes);
void unroll(Compiler *compiler, double count, LoopBodyCallback *body, void *data);
void emit_runtime_loop(Compiler *compiler, const AstNode *node, CompilerScalar count,
                       LoopBodyCallback *body, void *data);
void lower_loop(Compiler *compiler, const AstNode *node, CompilerScalar count, double body_nodes,
                LoopBodyCallback *body, void *data);
void count_iteration(Compiler *compiler, const AstNode *loop);
void lower_for(Compiler *compiler, const AstNode *node);
void lower_while(Compiler *compiler, const AstNode *node);

// generators.c

typedef void ItemVisitor(Compiler *compiler, LoweredValue item, void *data);

LoweredValue lower_comprehension(Compiler *compiler, const AstNode *node);
void visit_items(Compiler *compiler, const AstNode *node, ItemVisitor *visit, void *data);

// statements.c

void lower_statement(Compiler *compiler, const AstNode *node);

// calls.c

void lower_definition(Compiler *compiler, const AstNode *node);
void lower_return(Compiler *compiler, const AstNode *node);
LoweredValue lower_call(Compiler *compiler, const AstNode *node);

// Lowers a call's arguments in the order written, and puts each in `values` at the index of its
// parameter in `names`. A parameter with no argument stays VALUE_NOTHING.
void lower_arguments(Compiler *compiler, const AstNode *call, const StringView *names, int count,
                     LoweredValue *values);

// builtins.c and draws.c. lower_builtin and lower_draw return false for a name that they do not
// define.

bool lower_builtin(Compiler *compiler, const AstNode *call, LoweredValue *result);
void offer_builtins(NameSuggestion *nearest);
void expect_arguments(Compiler *compiler, const AstNode *call, int min_count, int max_count);

// If a call's last argument is the keyword `name`, removes that argument from `call` (which must be
// a copy) and returns its value. Otherwise returns NULL.
const AstNode *take_keyword(AstNode *call, const char *name);

bool lower_draw(Compiler *compiler, const AstNode *call, LoweredValue *result);
void offer_draws(NameSuggestion *nearest);

// comparisons.c

// Lowers a comparison, min or max that the user wrote at `node`, and marks the instruction so that
// its margin is tracked.
CompilerScalar compare(Compiler *compiler, const AstNode *node, MathFunction function,
                       CompilerScalar a, CompilerScalar b);

// Returns a drawn count unchanged, and adds a tracked comparison of the count with 0. A count above
// 0 is often the rare event of interest, as in loss * binomial(1, 1e-6).
CompilerScalar track_count(Compiler *compiler, CompilerScalar count);

// Fills the program's table of comparisons from the marked instructions. Runs after dead code has
// been removed.
void number_comparisons(Compiler *compiler, FormulaProgram *program);

// finish.c

// Removes dead code, and packs the rest into a FormulaProgram that the caller frees.
FormulaProgram *finish_program(Compiler *compiler);
