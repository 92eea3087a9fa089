// A FormulaProgram is a compiled formula, as the front sends it to workers: one block of memory
// with no pointers.
//
// The form is close to SSA. An instruction that computes a value defines a temporary, which is
// named by the instruction's index and never reassigned. Mutable state lives in locals, which are
// fixed-length arrays of numbers. Control flow is structured, as in WebAssembly. All calls are
// inlined, and only line numbers remain of the user's text.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "formula/functions.h"

enum {
    MAX_STEPS = 1000000,
    MAX_FORMULA_OUTPUTS = 1024,
    MAX_LIST_ITEMS = 4096,
    MAX_QUANTILES = 128,
    MAX_HISTOGRAMS = 128,
    // Past this many outputs, they no longer fit in a GPU thread's registers or its share of the
    // cache.
    MAX_NARROW_OUTPUTS = 64,
    COST_OF_AN_OUTPUT = 10, // in additions
    MAX_COMPARISONS = 32,
    MAX_COMPARISONS_WITH_SIDES = 8,
    MANY_CHOICES = 5,
    MAX_CLASSES = 6 // the most values of a rounding that the rare-event search follows separately
};

// When a program ends, this local holds the sample's outputs, not yet weighted, followed by the
// weight that calls of `over` gave the sample, then the binned values, and then each histogram's
// bin.
enum { OUTPUT_LOCAL = 0 };

// In the comments on opcodes, a, b and c are the instruction's operands.
typedef enum {
    OP_APPLY,  // applies the MathFunction `subject` to the operands a, b and c
    OP_DRAW,   // makes the next random draw, from distribution `subject` with parameters a and b
    OP_LOOKUP, // reads item offset + a of the FormulaTableKind `subject`
    OP_GET,    // reads cell offset + a of the local `subject`
    OP_PUT,    // writes b to cell offset + a of the local `subject`
    OP_CHECK,  // fails the sample with the SampleFailureReason `subject` if operand a is 0
    OP_STEP,   // counts `subject` steps toward MAX_STEPS, and periodically checks the deadline
    OP_IF,     // opens a scope that runs if operand a is not 0
    OP_ELSE,
    // Opens a loop whose iteration count is operand a. The instruction's temporary is the
    // iteration's index.
    OP_LOOP,
    OP_BLOCK, // opens a scope that OP_EXIT can leave
    OP_EXIT,  // jumps to the end of the enclosing block opened by instruction `subject`
    OP_END,   // closes the if, loop or block opened by instruction `subject`
} Opcode;

// Constants lie in the program's own table. Long inputs, and the long constant vectors that are
// computed from them, lie in a separate block of data, which a GPU keeps between tasks.
typedef enum { TABLE_OF_PROGRAM, TABLE_OF_DATA } FormulaTableKind;

// The distributions that have their own sampling functions, as X(id, name). sample_NAME is in
// formula/samplers.h, and quantile_NAME is in formula/quantiles.h.
#define SAMPLERS(X)                                                                                \
    X(GAMMA, gamma)                                                                                \
    X(BETA, beta)                                                                                  \
    X(STUDENT, student)                                                                            \
    X(POISSON, poisson)                                                                            \
    X(BINOMIAL, binomial)                                                                          \
    X(BELOW, below)

#define SAMPLER_ID(id, name) DRAW_##id,
typedef enum { DRAW_UNIFORM, DRAW_NORMAL, SAMPLERS(SAMPLER_ID) DRAW_COUNT } RandomDistributionKind;

typedef enum {
    OPERAND_NONE,
    OPERAND_TEMPORARY,
    OPERAND_LITERAL,
    OPERAND_ARGUMENT
} InstructionOperandKind;

typedef struct {
    InstructionOperandKind kind;
    int index;    // which temporary or argument this operand is
    double value; // the value of a literal or an argument
} InstructionOperand;

typedef struct {
    Opcode op;
    bool wide;            // the instruction computes in float64 even in a float32 program
    bool indexes_sorted;  // it rounds a draw to a position in a table whose ends are sorted
    bool has_drawn_index; // it is an OP_LOOKUP whose index depends on draws
    bool measures_bend;   // the compiler added it to track a bend, and it changes no output
    int subject, offset, line;
    // For an OP_APPLY, 1 + the instruction's index in the program's `comparisons`; 0 if it is not a
    // comparison that the rare-event search tracks.
    int comparison;
    // For an OP_APPLY whose operands are a comparison's two sides, 1 + their index in the program's
    // `sides`; otherwise 0.
    int sides;
    // For an OP_LOOKUP, the size of the largest item that it may read, if that is known. If the
    // index is drawn, that counts only if it is far larger than most items. Otherwise 0.
    float stake;
    InstructionOperand operands[3];
} FormulaInstruction;

typedef struct {
    int size; // the local array's length; 0 if the program never reads the array
    bool wide;
} LocalArrayLengthAndPrecision;

typedef enum {
    COMPARISON_ORDER,    // an ordering comparison: <, <=, > or >=
    COMPARISON_EQUALITY, // an equality comparison: == or !=
    COMPARISON_MIN_MAX,  // min() or max(), which has no jump where the other operand wins
    // A comparison that the compiler adds, of whether a Poisson or binomial draw is above 0, or a
    // binomial draw below its number of trials.
    COMPARISON_COUNT,
    // A comparison that the compiler adds, of whether a sample passed every test of a series that
    // may end early (lower/progress.c). Its margin is a half, less the steps that were left.
    COMPARISON_PROGRESS,
    // A comparison that the compiler adds where a function such as ndtr or interp turns from one
    // level to another (lower/bends.c).
    COMPARISON_BEND,
    COMPARISON_SIGN,     // a case split whose margin is the operand of abs
    COMPARISON_ROUNDING, // a case split whose margin is the number that it rounds
} RareEventComparisonKind;

enum { ANY_OUTPUT = -1 }; // stands for an output whose index is known only at run time

// A comparison in the formula whose outcome depends on draws. The search for rare events tracks
// such comparisons. Each run of a comparison has a margin: the difference of its operands, signed
// so that one outcome is `margin > 0` and the other is `margin <= 0`. An evaluator reports the
// least and the greatest margin.
typedef struct {
    RareEventComparisonKind kind;
    int line;
    bool repeats; // the comparison may run more than once in a sample
    int position; // the index of its last instruction
    // The most by which constant factors and divisors magnify the comparison's result on its way to
    // an output, as the 1 / h of a bumped difference does; and that output's index, or ANY_OUTPUT.
    double gain;
    int output;
    // It is a bend whose margin is a rounded number, and that turns at each whole number. The
    // comparison before it measures that number's nearness to any step.
    bool has_steps;
} RareEventComparison;

// A tracked comparison whose margin is the difference of two sides that both vary, plus a constant.
// In a pilot run an evaluator also reports each side's extremes (formula/sides.h), since the margin
// hides what one side alone can do. The first and second side are the minuend and subtrahend of a
// comparison or of a - b, the a and -b of a + b, the a * b and -c of a * b + c, or the a and b of a
// / b. The sides describe the margin only up to a positive factor.
typedef struct {
    int comparison;   // the comparison's index in the program's `comparisons`
    bool is_reversed; // the margin is the second side less the first, not the first less the second
    double offset;    // the constant that is added to the sides' difference to give the margin
    double second_factor; // multiplies the reported second side: c for a / b > c, and otherwise 1
    // If the sides' difference is only one term of the margin, as load + noise is in
    // load + noise > strength, the size of that term's coefficient; otherwise 0.
    double term_gain;
    // The reported sides are the factors of a * b > `product_limit`. Either factor may be the
    // positive scale of a class, which leaves the other with the limit `product_limit` / scale.
    bool is_product;
    double product_limit;
} ComparisonMarginDefinition;

// The largest amount that reaches an output in some samples and not in others, as in
// `1e8 if failed else 0`, `1e8 * failed`, `cost += 1e8` under an `if`, or `costs[state]`.
typedef struct {
    double size;           // in the output's units; 0 if the formula has no such amount
    int output, line;      // the output may be ANY_OUTPUT
    bool has_fixed_switch; // it lies under a condition that no draw affects
    // It may never reach the output: it has a fixed switch, must win a min or a max, or lies in a
    // table.
    bool may_never_apply;
    int items; // of the long table in which it lies, or 0
} FormulaLargestJump;

// The header of a compiled formula, followed in memory by its table of constants, its instructions
// and the shapes of its locals. A value from the request's `constants` goes into the table unless
// it decides a list's length. The generated code does not contain the table's values, so a sweep
// over constants compiles only once.
typedef struct {
    bool single; // the program computes in float32
    int instruction_count, local_count, table_size, argument_count;
    int outputs;
    // How many values are binned for a quantile, and where their ValueBinning array (binning.h)
    // lies in the table.
    int binned_values, binnings;
    // The last `histogram_bins` outputs are the bins of all histograms, and the program does not
    // write them. For each histogram it writes the index among those of the bin that is 1, or else
    // -1.
    int histograms, histogram_bins;
    bool has_over; // samples have weights of the formula's own
    // There are over MAX_NARROW_OUTPUTS outputs, and OUTPUT_LOCAL only ever holds 0 or 1. A GPU
    // then keeps it in bytes, since its time would go on moving doubles through memory.
    bool has_many_flags;
    // Some result is more than one output's mean, so under every method the final run is divided
    // into replicas, whose scatter gives that result's error.
    bool is_replicated;
    double draws; // an upper bound on the draws in one sample; may be infinite
    // A given row of the user's data is drawn once in this many samples. It is 0 if that is few, or
    // if no row is drawn (lower/extreme_rows.c).
    double samples_per_visit;
    // The cost of a typical sample, in additions, without its histograms' bins; only a guess if
    // loop counts depend on draws.
    double cost;
    // The extra cost of a sample whose draws use the slower functions in quantiles.h.
    double quantile_cost;
    bool cost_is_bounded;
    int held_items; // the length of the longest vector that a matrix product keeps in registers
    bool has_jumps; // the outputs may be discontinuous functions of the draws
    // Whether a random value in the formula goes through sin, %, floor or the like, which may make
    // an event recur along a draw's range.
    bool is_periodic;
    bool has_remainder; // some random value goes through %
    // How many random values are rounded, as by `integers` or `choice`; one in a loop counts as
    // MANY_CHOICES. An event may need them all to go one way, with no comparison to show it.
    int choice_count;
    // The comparisons are followed by the case splits (lower/case_splits.c), which report a margin
    // too. It only tells which case a sample is in, and has no outcome to search for.
    int comparison_count, split_count;
    RareEventComparison comparisons[MAX_COMPARISONS];
    FormulaLargestJump largest_jump;
    int sides_count;
    ComparisonMarginDefinition sides[MAX_COMPARISONS_WITH_SIDES];
} FormulaProgram;

// Returns a program's table of constants, which holds the constant lists and then the scalar
// arguments.
static inline const double *program_table(const FormulaProgram *program) {
    return (const double *)(program + 1);
}

static inline const FormulaInstruction *program_instructions(const FormulaProgram *program) {
    return (const FormulaInstruction *)(program_table(program) + program->table_size);
}

static inline const LocalArrayLengthAndPrecision *program_locals(const FormulaProgram *program) {
    return (const LocalArrayLengthAndPrecision *)(program_instructions(program) +
                                                  program->instruction_count);
}

// Whether a comparison is one that the formula itself writes with <, == or the like.
static inline bool is_relation(RareEventComparisonKind kind) {
    return kind == COMPARISON_ORDER || kind == COMPARISON_EQUALITY;
}

// Whether a formula's value may jump where a margin of this kind passes from one case to another.
static inline bool may_jump(RareEventComparisonKind kind) {
    return kind != COMPARISON_MIN_MAX && kind != COMPARISON_BEND && kind != COMPARISON_SIGN;
}

// How many margins an evaluator reports.
static inline int margin_count(const FormulaProgram *program) {
    return program->comparison_count + program->split_count;
}

static inline bool has_count_in_a_loop(const FormulaProgram *program) {
    for (int i = 0; i < program->comparison_count; i++)
        if (program->comparisons[i].kind == COMPARISON_COUNT && program->comparisons[i].repeats)
            return true;
    return false;
}

static inline size_t program_bytes(const FormulaProgram *program) {
    return sizeof *program + (size_t)program->table_size * sizeof(double) +
           (size_t)program->instruction_count * sizeof(FormulaInstruction) +
           (size_t)program->local_count * sizeof(LocalArrayLengthAndPrecision);
}

// Returns the index of the operand from which the other is subtracted to give a comparison's
// margin. The choice makes equal operands give the outcome of `margin <= 0`, and gives max(x, 0) a
// positive margin exactly where x is positive. The margin of == or != is the absolute difference,
// and that of a case split with one operand is the operand.
static inline int margin_minuend(const FormulaInstruction *comparison) {
    bool second_is_constant = comparison->operands[1].kind != OPERAND_TEMPORARY;
    switch (comparison->subject) {
    case FN_LESS:
    case FN_AT_LEAST: return 1;
    case FN_MAXIMUM: return !second_is_constant;
    case FN_MINIMUM: return second_is_constant;
    default: return 0;
    }
}

// Whether an instruction is a min or a max whose operands both vary.
static inline bool picks_between_two(const FormulaInstruction *instruction) {
    return instruction->op == OP_APPLY &&
           (instruction->subject == FN_MINIMUM || instruction->subject == FN_MAXIMUM) &&
           instruction->operands[0].kind == OPERAND_TEMPORARY &&
           instruction->operands[1].kind == OPERAND_TEMPORARY;
}

// Whether an instruction that holds a comparison's sides is a * b + c with the sides a * b and -c.
// If only c is constant, the sides are the factors a and b instead.
static inline bool has_product_side(const FormulaInstruction *instruction) {
    const InstructionOperand *operands = instruction->operands;
    return instruction->subject == FN_MULTIPLY_ADD &&
           (operands[0].kind != OPERAND_TEMPORARY || operands[1].kind != OPERAND_TEMPORARY ||
            operands[2].kind == OPERAND_TEMPORARY);
}

static inline bool gives_temporary(Opcode op) {
    return op == OP_APPLY || op == OP_DRAW || op == OP_LOOKUP || op == OP_GET || op == OP_LOOP;
}

// True for the opcodes whose `subject` is the index of the instruction that opened a scope.
static inline bool refers_to_scope(Opcode op) {
    return op == OP_ELSE || op == OP_EXIT || op == OP_END;
}

static inline bool opens_scope(Opcode op) {
    return op == OP_IF || op == OP_LOOP || op == OP_BLOCK;
}
