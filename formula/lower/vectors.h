// Lowers vectors, which are NumPy's arrays of one axis, and matrices.
//
// A vector is stored as a list is, and its type says `is_vector`. An operation on vectors that are
// all known is computed at once, into a table of constants. Any other operation is unrolled if it
// is short, and otherwise becomes a loop that fills a local. fusion.c later joins those loops, so a
// chain of operations costs what one hand-written loop does.
#pragma once

#include "formula/lower/compiler.h"

// The `subject` of an OP_LOOP that for_items emitted.
enum { VECTOR_LOOP = 1 };

// The types, constants and items of vectors (vectors.c)

// Returns the type of an array of `length` items. `item` is NULL for a vector of numbers.
const FormulaListType *vector_type(FormulaCompiler *compiler, const AstNode *node,
                                   const FormulaListType *item, double length);

// Views a list, nested or not, as an array. A number stays as it is.
LoweredValue as_array(FormulaCompiler *compiler, const AstNode *node, LoweredValue value);
// Like as_array, but refuses anything that has not exactly one axis.
LoweredValue as_vector(FormulaCompiler *compiler, const AstNode *call, LoweredValue value);

// True if every number in the value is known. A list then becomes a view of a table of constants.
bool make_constant(FormulaCompiler *compiler, LoweredValue *value);
// Like make_constant, but refuses the formula if the value depends on draws.
void require_constant(FormulaCompiler *compiler, const AstNode *call, const char *parameter,
                      LoweredValue *value);

// The numbers of a list that make_constant accepted, and what they derive from.
static inline const double *constant_values(LoweredValue list) {
    return list.local->values + (size_t)list.number.value;
}

static inline Dependencies constant_dependencies(LoweredValue list) {
    return list.local->dependencies | list.number.dependencies;
}

// Whether a value that make_constant accepted may hold a statistic. Its numbers must then not be
// read directly, but only be passed to `apply`.
static inline bool holds_statistic(LoweredValue value) {
    return value.type ? constant_dependencies(value) & DEPENDS_ON_STATISTIC
                      : is_statistic(value.number);
}

// Reads a number of a list or an array, by its position in row-major order.
ConstantOrRuntimeScalar cell_of(FormulaCompiler *compiler, LoweredValue list,
                                ConstantOrRuntimeScalar position);

// Returns the local in which a loop of for_items over `count` items carries a number.
CompileTimeLocalArray *start_accumulator(FormulaCompiler *compiler, int count,
                                         ConstantOrRuntimeScalar start);

typedef ConstantOrRuntimeScalar CellFunction(FormulaCompiler *compiler,
                                             ConstantOrRuntimeScalar position, void *data);

// Makes an array from its numbers, in order. With `is_constant`, `cell` must give known numbers.
LoweredValue generate_array(FormulaCompiler *compiler, const FormulaListType *type,
                            bool is_constant, CellFunction *cell, void *data);

// Returns the array of `type` whose rows start at first, first + stride, ... in `array`.
LoweredValue strided_array(FormulaCompiler *compiler, LoweredValue array,
                           const FormulaListType *type, ConstantOrRuntimeScalar first,
                           ConstantOrRuntimeScalar stride);

// The memory of constant arrays (data.c)

// Charges work on constant vectors to the compilation. Longer inputs allow more of it.
void charge_items(FormulaCompiler *compiler, size_t items);

// Allocates the values of a constant array, uninitialized, and makes `array` a view of them.
double *new_constant_array(FormulaCompiler *compiler, const FormulaListType *type,
                           Dependencies dependencies, LoweredValue *array);

// Operations item by item (elementwise.c)

enum { MAX_ITEM_OPERANDS = 4 };

typedef struct ElementwiseOperation ElementwiseOperation;
struct ElementwiseOperation {
    // Lowers the operation for one item of each operand.
    ConstantOrRuntimeScalar (*lower)(FormulaCompiler *compiler,
                                     const ElementwiseOperation *operation,
                                     const ConstantOrRuntimeScalar *items);
    const AstNode *node;
    MathFunction function;
    const void *data;
    bool is_random;              // the result may depend on draws even if the operands are known
    const FormulaListType *type; // the result's type, if the operands do not decide it
};

// Applies an operation to numbers, or to each item of lists and arrays, broadcast as in NumPy.
LoweredValue map_items(FormulaCompiler *compiler, const ElementwiseOperation *operation,
                       const LoweredValue *operands, int count);

// Applies a row of formula/functions.h, item by item. A comparison is tracked as compare() does.
LoweredValue map_function(FormulaCompiler *compiler, const AstNode *node, MathFunction function,
                          const LoweredValue *operands);

// NumPy's minimum or maximum of two numbers, which unlike Python's is NaN if either is.
ConstantOrRuntimeScalar extreme_of(FormulaCompiler *compiler, const AstNode *node,
                                   MathFunction function, ConstantOrRuntimeScalar a,
                                   ConstantOrRuntimeScalar b);

// Sums, products and extremes (totals.c). `function` is FN_ADD, FN_MULTIPLY, FN_MINIMUM or
// FN_MAXIMUM.

ConstantOrRuntimeScalar total_of(FormulaCompiler *compiler, const AstNode *node,
                                 MathFunction function, LoweredValue array);
LoweredValue running_sums(FormulaCompiler *compiler, const AstNode *node, LoweredValue vector);

// Computes the total of a constant vector, or of a slice of one, while compiling. Returns false for
// any other sequence.
bool fold_sequence(FormulaCompiler *compiler, const LoweredIterable *sequence,
                   MathFunction function, ConstantOrRuntimeScalar *total);

// Sorting and searching (ordering.c)

LoweredValue sorted_vector(FormulaCompiler *compiler, const AstNode *node, LoweredValue vector);

// Returns a copy of a constant vector that starts with its least items and ends with its greatest,
// both in rising order. A short vector is sorted whole; of a long one, about a hundredth at each
// end.
LoweredValue with_sorted_ends(FormulaCompiler *compiler, LoweredValue vector);

// Returns the last of the first `count` positions whose item in a rising vector is at most `x`, or
// 0 if there is none.
ConstantOrRuntimeScalar search_sorted(FormulaCompiler *compiler, LoweredValue vector, int count,
                                      ConstantOrRuntimeScalar x);

// `arguments` are the x, xs and ys of NumPy's interp.
LoweredValue interpolate(FormulaCompiler *compiler, const AstNode *call,
                         const LoweredValue *arguments);

// Products (matrices.c)

LoweredValue matrix_product(FormulaCompiler *compiler, const AstNode *node, LoweredValue a,
                            LoweredValue b);
// Multiplies a vector by a square matrix that has only zeros above its diagonal.
LoweredValue triangular_product(FormulaCompiler *compiler, LoweredValue matrix,
                                LoweredValue vector);

// Draws of single numbers (draws.c)

ConstantOrRuntimeScalar draw_unit(FormulaCompiler *compiler);
ConstantOrRuntimeScalar draw_score(FormulaCompiler *compiler);
// Draws a whole number from 0 to count - 1.
ConstantOrRuntimeScalar draw_below(FormulaCompiler *compiler, ConstantOrRuntimeScalar count);
// Like draw_below, but takes a second draw if a known count is too large for one.
ConstantOrRuntimeScalar draw_integer(FormulaCompiler *compiler, ConstantOrRuntimeScalar count);

// extreme_rows.c. As draw_integer, for a number that may pick a row of the request's data.
ConstantOrRuntimeScalar draw_row(FormulaCompiler *compiler, ConstantOrRuntimeScalar count);
// Returns the type of the vector that a draw's `size` asks for, or NULL if `size` is not given.
const FormulaListType *type_of_size(FormulaCompiler *compiler, const AstNode *call,
                                    LoweredValue size);

// The draws that take or give whole vectors, each in a file of its name. `arguments` are in the
// order of NumPy's parameters.

LoweredValue lower_choice(FormulaCompiler *compiler, const AstNode *call);
LoweredValue lower_brownian(FormulaCompiler *compiler, const AstNode *call,
                            const LoweredValue *arguments);
LoweredValue lower_multivariate_normal(FormulaCompiler *compiler, const AstNode *call,
                                       const LoweredValue *arguments);

// The built-in functions of vectors (vector_functions.c), and the names that start with `np.`
// (numpy_names.c). Both functions return false for a name that they do not define.

bool lower_vector_function(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result);
bool lower_numpy_call(FormulaCompiler *compiler, const AstNode *call, LoweredValue *result);
void offer_vector_functions(DidYouMeanSearch *nearest);
