// Emits the instructions of a Monte Carlo formula, for numbers, locals, control flow and lists.
// Whatever is known at compile time is folded instead.
#pragma once

#include "formula/lower/state.h"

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
// As `apply`, but it adds no bend (bends.c).
ConstantOrRuntimeScalar apply_untracked(FormulaCompiler *compiler, MathFunction function,
                                        const ConstantOrRuntimeScalar *operands, bool wide);
ConstantOrRuntimeScalar raise_to(FormulaCompiler *compiler, ConstantOrRuntimeScalar base,
                                 ConstantOrRuntimeScalar exponent);

// Applies an operator or function that the formula itself names, and not one that lowering adds.
ConstantOrRuntimeScalar apply_as_written(FormulaCompiler *compiler, MathFunction function,
                                         const ConstantOrRuntimeScalar *operands);
void check(FormulaCompiler *compiler, ConstantOrRuntimeScalar condition,
           SampleFailureReason reason);
void count_step(FormulaCompiler *compiler);

InstructionOperand operand_of(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number);

// True if a number is known and stays the same for any values of the run-time arguments, so that
// the generated code may depend on it.
bool is_static(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number);
bool is_literally(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number, double value);

// Restarts lowering with these dependencies specialized (constants built in, loops unrolled), if
// that could make a number known at compile time. Otherwise returns.
void try_specializing(FormulaCompiler *compiler, Dependencies dependencies);

// Returns the compile-time value of a number, and specializes the number's dependencies. Fails with
// the message `message` if the number cannot be known.
double require_static(FormulaCompiler *compiler, ConstantOrRuntimeScalar number,
                      const AstNode *node, const char *message);

// Bends, which the rare-event search tracks (bends.c)

// As `apply`, for the arithmetic that measures a bend. That has no bends or case splits of its own.
ConstantOrRuntimeScalar apply_to_measure(FormulaCompiler *compiler, MathFunction function,
                                         const ConstantOrRuntimeScalar *operands);
#define MEASURE(compiler, function, ...)                                                           \
    apply_to_measure(compiler, function, (ConstantOrRuntimeScalar[3]){__VA_ARGS__})

// Returns `result` unchanged, and adds a tracked comparison of `x` with `place`. `number` tells
// apart the bends of one call: it is 0, 1 or 2, plus any marks of a rounding (state.h).
ConstantOrRuntimeScalar track_bend(FormulaCompiler *compiler, ConstantOrRuntimeScalar result,
                                   ConstantOrRuntimeScalar x, ConstantOrRuntimeScalar place,
                                   int number);

// Returns a function's `result` unchanged, and tracks the function's bend if it has one.
ConstantOrRuntimeScalar track_bend_of_function(FormulaCompiler *compiler, MathFunction function,
                                               const ConstantOrRuntimeScalar *operands,
                                               ConstantOrRuntimeScalar result);

// Returns a function's `result` unchanged, and tracks its steps if it rounds.
ConstantOrRuntimeScalar track_steps(FormulaCompiler *compiler, MathFunction function,
                                    const ConstantOrRuntimeScalar *operands,
                                    ConstantOrRuntimeScalar result);

// Statistics, which pass for known numbers (statistic_values.c)

bool is_statistic(ConstantOrRuntimeScalar number);
int add_statistic_node(FormulaCompiler *compiler, StatisticNode node);
ConstantOrRuntimeScalar new_statistic(FormulaCompiler *compiler, StatisticNode node);
int node_of_statistic(FormulaCompiler *compiler, ConstantOrRuntimeScalar number);
ConstantOrRuntimeScalar apply_to_statistics(FormulaCompiler *compiler, MathFunction function,
                                            const ConstantOrRuntimeScalar *operands);

// Fails unless the code being lowered runs exactly once in every sample. It first specializes the
// loops and conditions around that code.
void require_every_sample(FormulaCompiler *compiler);
noreturn void refuse_statistic_in_sample(FormulaCompiler *compiler);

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

// Tracking how far a sample gets through a loop or a chain that may end early (progress.c)

void begin_series(FormulaCompiler *compiler, EarlyExitSeries *series, const AstNode *node,
                  ConstantOrRuntimeScalar steps);
// Reports the progress of each series that a jump to the end of `block` leaves.
void report_early_exit(FormulaCompiler *compiler, const MonteCarloJumpTargetBlock *block);
// `done` is the number of steps that a sample has passed if no jump took it out of the series.
void end_series(FormulaCompiler *compiler, EarlyExitSeries *series, ConstantOrRuntimeScalar done);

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

// vectors.c. Like for_count, for the items of a vector. Its loops may be joined (fusion.c).
void for_items(FormulaCompiler *compiler, int count, LoopBodyCallback *body, void *data);

// The tables of constant arrays (data.c)

// Returns a view of `values`, which must last as long as the compilation.
LoweredValue constant_array(FormulaCompiler *compiler, const FormulaListType *type,
                            const double *values, Dependencies dependencies);
// Appends a table to TABLE_OF_DATA, and returns its offset there.
int place_in_data(FormulaCompiler *compiler, CompileTimeLocalArray *table);
// Returns TABLE_OF_DATA as one block in the job's shared memory, or NULL if it is empty.
const double *gather_data(FormulaCompiler *compiler);

// table_stakes.c. The `stake` of an OP_LOOKUP in a constant list, at an index that is not known.
float stake_of_lookup(FormulaCompiler *compiler, CompileTimeLocalArray *list,
                      ConstantOrRuntimeScalar at);
