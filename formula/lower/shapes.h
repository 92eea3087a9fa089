// Reads the shape of a result from the instructions emitted so far, so that bends.c can track where
// it turns. A function that finds no such shape returns a known 0.
#pragma once

#include "formula/lower/emit.h"

enum { MAX_SHAPE_DEPTH = 8 }; // the steps of arithmetic through which a shape is looked for

// Operands (shapes.c)

// The reverse of operand_of.
ConstantOrRuntimeScalar scalar_for(const FormulaCompiler *compiler, InstructionOperand operand);

// The instruction that computes an operand by a function, or NULL. Emitting more may move it.
const FormulaInstruction *source_of(const FormulaCompiler *compiler, InstructionOperand operand);

// An operand without its signs, divisors, constant factors and bends.
InstructionOperand without_scale(const FormulaCompiler *compiler, InstructionOperand operand);

// The x of a result that is exp(x) or constant**x.
ConstantOrRuntimeScalar exponent_of(const FormulaCompiler *compiler, ConstantOrRuntimeScalar power);

// Peaks (peak_shapes.c)

// The exponent of a bell curve that is a factor of `term`, less the exponent at its centre.
ConstantOrRuntimeScalar exponent_of_bell(FormulaCompiler *compiler, ConstantOrRuntimeScalar term);

// Whether a number is a multiple of a power of a `hypot`, or of a sum of squares or products.
bool is_power_of_a_radius(FormulaCompiler *compiler, ConstantOrRuntimeScalar number);

// A number that is above 0 within the peak that dividing by `divisor` makes.
ConstantOrRuntimeScalar nearness_to_resonance(FormulaCompiler *compiler,
                                              ConstantOrRuntimeScalar divisor);

// S-curves (s_curves.c)

// The logarithm of the size of an exponential or a power, or of a constant multiple of one.
ConstantOrRuntimeScalar log_of_power(FormulaCompiler *compiler, ConstantOrRuntimeScalar power);

// The logarithm of the ratio of a sum's two terms, if one is a power and the other a power or a
// constant. Dividing by such a sum makes an S-curve, whose middle lies where this is 0.
ConstantOrRuntimeScalar log_odds_of_sum(FormulaCompiler *compiler, ConstantOrRuntimeScalar sum);
