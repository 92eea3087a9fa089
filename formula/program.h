// A checked formula, as the front hands it to workers: one block of memory without pointers.
//
// Each instruction that computes gives a temporary, named by the instruction's own index and never
// changed. Whatever changes lives in stores, which are fixed rows of numbers. Control flow nests,
// as in WebAssembly. Functions are inlined, and nothing of the user's text is left but line
// numbers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "formula/functions.h"

enum { MAX_STEPS = 1000000, MAX_FORMULA_OUTPUTS = 1024, MAX_COMPARISONS = 32 };

// When the program ends, this store holds the outputs, not yet weighted, and after them the weight
// that `over` gave the sample.
enum { OUTPUT_STORE = 0 };

typedef enum {
    OP_APPLY,  // function `subject` of a, b and c
    OP_DRAW,   // the next draw, from distribution `subject` with arguments a and b
    OP_LOOKUP, // table[offset + a]
    OP_GET,    // store `subject`[offset + a]
    OP_PUT,    // store `subject`[offset + a] = b
    OP_CHECK,  // the sample fails for reason `subject` if a is 0
    OP_STEP,   // counts `subject` steps toward MAX_STEPS, and now and then looks at the clock
    OP_IF,     // a
    OP_ELSE,
    OP_LOOP,  // turns a times, and gives the number of turns before this one
    OP_BLOCK, // opens a scope that OP_EXIT can leave
    OP_EXIT,  // goes to the end of the enclosing block whose index is `subject`
    OP_END,   // of the if, loop or block whose index is `subject`
} Opcode;

// X(id, name): sample_NAME is in formula/samplers.h, and quantile_NAME in formula/quantiles.h.
#define SAMPLERS(X)                                                                                \
    X(GAMMA, gamma)                                                                                \
    X(BETA, beta)                                                                                  \
    X(STUDENT, student)                                                                            \
    X(POISSON, poisson)                                                                            \
    X(BINOMIAL, binomial)                                                                          \
    X(BELOW, below)

#define SAMPLER_ID(id, name) DRAW_##id,
typedef enum { DRAW_UNIFORM, DRAW_NORMAL, SAMPLERS(SAMPLER_ID) DRAW_COUNT } Distribution;

typedef enum { OPERAND_NONE, OPERAND_TEMPORARY, OPERAND_LITERAL, OPERAND_ARGUMENT } OperandKind;

typedef struct {
    OperandKind kind;
    int index;    // of the temporary or the argument
    double value; // of the literal or the argument
} Operand;

typedef struct {
    Opcode op;
    bool wide; // float64 even in a float32 program
    int subject, offset, line;
    int comparison; // 1 + the index of the Comparison that this OP_APPLY reports to, or 0
    Operand operands[3];
} Instruction;

typedef struct {
    int size; // 0 if nothing reads it
    bool wide;
} StoreShape;

typedef enum {
    COMPARISON_ORDER,    // <, <=, > or >=
    COMPARISON_EQUALITY, // == or !=
    COMPARISON_MIN_MAX,  // min or max, whose value has no jump where the outcome changes
    COMPARISON_COUNT,    // whether a Poisson or binomial draw is above 0, which no user wrote
} ComparisonKind;

// A comparison in the user's text whose outcome depends on draws. Each time it runs it has a
// margin: the difference of its operands, signed so that one outcome is `margin > 0` and the other
// is `margin <= 0`. An evaluator reports the least and the greatest margin.
typedef struct {
    ComparisonKind kind;
    int line;
    bool repeats; // it may run more than once in a sample
} Comparison;

// Arguments and the table hold all that comes from `constants` and sets no length. Their values
// stay out of the generated code, so that a sweep over them compiles once.
typedef struct {
    bool single; // float32
    int instruction_count, store_count, table_size, argument_count;
    int outputs;
    double draws;         // the most that a sample makes; may be infinite
    double cost;          // of a typical sample, in additions: a guess where loops depend on draws
    double quantile_cost; // what a steered sample costs more, for draws from quantiles.h
    bool cost_is_bounded;
    bool has_jumps; // its values may jump as a draw changes smoothly
    int comparison_count;
    Comparison comparisons[MAX_COMPARISONS];
} Program;

// The table holds the lists first, and then the arguments.
static inline const double *program_table(const Program *program) {
    return (const double *)(program + 1);
}

static inline const Instruction *program_instructions(const Program *program) {
    return (const Instruction *)(program_table(program) + program->table_size);
}

static inline const StoreShape *program_stores(const Program *program) {
    return (const StoreShape *)(program_instructions(program) + program->instruction_count);
}

static inline size_t program_bytes(const Program *program) {
    return sizeof *program + (size_t)program->table_size * sizeof(double) +
           (size_t)program->instruction_count * sizeof(Instruction) +
           (size_t)program->store_count * sizeof(StoreShape);
}

// Which operand of a comparison the other is subtracted from to give the margin. Equal operands
// must give the outcome that `margin <= 0` stands for, and max(x, 0) has a positive margin just
// where x is positive. The margin of an equality is the absolute difference.
static inline int margin_minuend(const Instruction *comparison) {
    bool second_is_constant = comparison->operands[1].kind != OPERAND_TEMPORARY;
    switch (comparison->subject) {
    case FN_LESS:
    case FN_AT_LEAST: return 1;
    case FN_MAXIMUM: return !second_is_constant;
    case FN_MINIMUM: return second_is_constant;
    default: return 0;
    }
}

static inline bool gives_temporary(Opcode op) {
    return op == OP_APPLY || op == OP_DRAW || op == OP_LOOKUP || op == OP_GET || op == OP_LOOP;
}

// Its `subject` is the instruction that opened the scope.
static inline bool refers_to_scope(Opcode op) {
    return op == OP_ELSE || op == OP_EXIT || op == OP_END;
}

static inline bool opens_scope(Opcode op) {
    return op == OP_IF || op == OP_LOOP || op == OP_BLOCK;
}
