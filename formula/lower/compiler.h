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

#include "formula/lower/emit.h"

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
// Sets `is_set_at_top_level` for the global variables. Runs after declare_assigned.
void find_top_level_names(FormulaCompiler *compiler);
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

// The request's inputs (inputs.c)

void check_inputs(FormulaCompiler *compiler);
const FormulaInput *find_input(const FormulaCompiler *compiler, StringView name);
LoweredValue input_value(FormulaCompiler *compiler, const FormulaInput *input,
                         Dependencies dependencies);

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
// Lowers an operand of arithmetic, and fails unless it is a number or a vector.
LoweredValue lower_operand(FormulaCompiler *compiler, const AstNode *node);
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
// Unless `fold` is FN_COUNT, the items of a constant vector are first combined with that function,
// and only the result is visited.
void visit_items(FormulaCompiler *compiler, const AstNode *node, MathFunction fold,
                 ItemVisitor *visit, void *data);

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
// Returns the row of formula/functions.h that has this name, or FN_COUNT.
MathFunction function_named(StringView name);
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

// Whether an instruction reports a series' progress. Valid until number_comparisons runs.
static inline bool is_progress_report(const FormulaInstruction *instruction) {
    return instruction->comparison <= PROGRESS_MARK;
}

// Fills the program's table of comparisons from the marked instructions. Runs after dead code has
// been removed.
void number_comparisons(FormulaCompiler *compiler, FormulaProgram *program);

// Adds the case splits to the program's table of comparisons (case_splits.c). Runs last, so that no
// other pass takes a case split for a comparison.
void find_case_splits(FormulaCompiler *compiler, FormulaProgram *program);

// Sets the program's `is_periodic` and `choice_count`, once the case splits are numbered. This and
// the next are in periods.c.
void describe_choices(const FormulaCompiler *compiler, FormulaProgram *program,
                      const bool *is_random);

// How many classes an instruction picks from if it is the rounding of draw_below, with a literal
// count; otherwise 0.
double count_of_classes(const FormulaInstruction *code, int index);

static inline bool rounds(int function) {
    return function == FN_FLOOR || function == FN_CEIL || function == FN_ROUND ||
           function == FN_INT || function == FN_FLOOR_DIVIDE || function == FN_MODULO;
}

// For a pass from the last instruction to the first: 1 at a loop's end, -1 at its start, or else 0.
static inline int loops_entered_backwards(const FormulaInstruction *code, int index) {
    return (code[index].op == OP_END && code[code[index].subject].op == OP_LOOP) -
           (code[index].op == OP_LOOP);
}

// Flags the temporaries and locals whose values may differ from one sample to the next.
typedef struct {
    bool *temporaries, *locals;
    bool control; // some branch or loop depends on draws
} RandomnessDependenceFlags;

// randomness.c. An OP_IF's own flag among the temporaries says whether its test depends on draws.
RandomnessDependenceFlags find_randomness(FormulaCompiler *compiler);

// sides.c. Fills the program's table of comparisons' sides. Runs after number_comparisons.
void find_comparison_sides(FormulaCompiler *compiler, FormulaProgram *program);

// flags.c. Whether every cell of OUTPUT_LOCAL can only be 0 or 1, whatever the constants are.
bool outputs_are_flags(FormulaCompiler *compiler);

// stakes.c. By how much the formula's constants magnify each instruction's result on its way to an
// output.
const double *gains_of_instructions(FormulaCompiler *compiler, int outputs);

// stakes.c. Fills in the program's `largest_jump`, and each comparison's `gain` and `output`. Runs
// after number_comparisons.
void find_stakes(FormulaCompiler *compiler, FormulaProgram *program);

// fusion.c. Joins the loops over vectors, and drops the instructions that are not live.
void fuse_vector_loops(FormulaCompiler *compiler, const bool *is_live);

// The formula's results and the program's outputs (results.c)

void lower_results(FormulaCompiler *compiler, const AstNode *last, FormulaResultShape *shape);
// These two add outputs to the program, and return the index of the first.
int reserve_outputs(FormulaCompiler *compiler, int count);
int add_output(FormulaCompiler *compiler, ConstantOrRuntimeScalar value);

// E, Var, Quantile and the other statistics (statistics.c)

// Returns false for a call of anything else.
bool lower_statistic(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result);
void offer_statistics(DidYouMeanSearch *nearest);

// The rest are only for a formula that has called a statistic. A result that is a sample's value
// stands for its mean.
void set_statistic_result(FormulaCompiler *compiler, int result, ConstantOrRuntimeScalar number);
// Adds the last outputs, which are the bins of the formula's histograms.
void reserve_histogram_bins(FormulaCompiler *compiler);
// Appends the values of the formula's quantiles, and each histogram's bin, to OUTPUT_LOCAL.
void write_binned_values(FormulaCompiler *compiler);
// Completes the program's header, and returns statistics that the caller frees.
FormulaStatistics *finish_statistics(FormulaCompiler *compiler, FormulaProgram *program,
                                     int result_count);

// Making the finished FormulaProgram (finish.c)

// Removes dead code, and packs the rest into a FormulaProgram that the caller frees.
FormulaProgram *finish_program(FormulaCompiler *compiler);
