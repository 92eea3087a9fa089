// Reads from a formula's constants how much may be at stake where no sample has been: by how much
// constants magnify each tracked comparison's result (see RareEventComparison in
// formula/program.h), and the largest amount that an output may jump by (jumps.c).
//
// A factor that varies counts as 1, and so does a function's slope. The results are therefore only
// guides, which decide whether a warning is worth giving and which comparisons are worth tracking.
#include "formula/lower/stakes.h"

#include <math.h>

static void raise_gain(GainTowardsOutput *kept, GainTowardsOutput path) {
    bool is_compared = kept->is_compared || path.is_compared;
    bool competes = kept->competes || path.competes;
    if (path.gain > kept->gain || (path.gain == kept->gain && !path.is_nonlinear))
        *kept = path;
    kept->is_compared = is_compared;
    kept->competes = competes;
}

static double constant_size(InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY ? 1 : fabs(operand.value);
}

GainTowardsOutput gain_of_operand(const FormulaInstruction *instruction, int operand,
                                  GainTowardsOutput path) {
    if (picks_between_two(instruction)) {
        path.competes = true;
        return path;
    }
    path.is_compared = instruction->comparison != 0;
    if (instruction->op != OP_APPLY) {
        path.is_nonlinear |= instruction->op != OP_PUT || operand == 0;
        return path;
    }
    switch (instruction->subject) {
    case FN_MULTIPLY:
    case FN_MULTIPLY_ADD:
        path.gain *= operand < 2 ? constant_size(instruction->operands[!operand]) : 1;
        break;
    case FN_DIVIDE:
        path.gain /= operand == 0 ? constant_size(instruction->operands[1]) : 1;
        path.is_nonlinear |= operand == 1;
        break;
    case FN_SELECT: path.is_nonlinear |= operand == 0; break;
    case FN_ADD:
    case FN_SUBTRACT:
    case FN_NEGATE: break;
    default: path.is_nonlinear = true;
    }
    return path;
}

// The gain of a value that is written to an output, or to the sample's weight after the outputs.
static GainTowardsOutput gain_of_output(const FormulaInstruction *write, int outputs) {
    if (write->operands[0].kind == OPERAND_TEMPORARY)
        return (GainTowardsOutput){1, ANY_OUTPUT};
    bool is_weight = write->offset >= outputs;
    return (GainTowardsOutput){1, is_weight ? 0 : write->offset, is_weight};
}

typedef enum { ALL_PATHS, LINEAR_PATHS } PathsFollowed;

// Returns the gain of each instruction's result, or of the value that the instruction writes. One
// backward pass is made, so a value that a loop carries is followed through one iteration. A
// branch's test has the greatest gain of any write between the branch and the end of the scope
// around it, since a jump in the branch may skip those writes.
static GainTowardsOutput *find_gains(FormulaCompiler *compiler, int outputs,
                                     PathsFollowed followed) {
    int count = compiler->instruction_count, depth = 0;
    GainTowardsOutput *gains = NEW(compiler->workspace, GainTowardsOutput, count);
    GainTowardsOutput *locals = NEW(compiler->workspace, GainTowardsOutput, compiler->local_count);
    GainTowardsOutput *scopes = NEW(compiler->workspace, GainTowardsOutput, count);
    for (int i = count - 1; i >= 0; i--) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        if (instruction->op == OP_END) {
            scopes[++depth] = (GainTowardsOutput){0};
        } else if (opens_scope(instruction->op)) {
            depth--;
            raise_gain(&scopes[depth], scopes[depth + 1]);
            gains[i] = scopes[depth ? depth : 1];
        } else if (instruction->op == OP_GET) {
            raise_gain(&locals[instruction->subject], gains[i]);
        } else if (instruction->op == OP_PUT) {
            gains[i] = instruction->subject == OUTPUT_LOCAL ? gain_of_output(instruction, outputs)
                                                            : locals[instruction->subject];
            raise_gain(&scopes[depth], gains[i]);
        }
        for (int j = 0; j < 3; j++) {
            GainTowardsOutput path = gain_of_operand(instruction, j, gains[i]);
            path.gain = followed == LINEAR_PATHS && path.is_nonlinear ? 0 : path.gain;
            if (instruction->operands[j].kind == OPERAND_TEMPORARY)
                raise_gain(&gains[instruction->operands[j].index], path);
        }
    }
    return gains;
}

const double *gains_of_instructions(FormulaCompiler *compiler, int outputs) {
    const GainTowardsOutput *paths = find_gains(compiler, outputs, ALL_PATHS);
    double *gains = NEW(compiler->workspace, double, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        gains[i] = paths[i].gain;
    return gains;
}

void find_stakes(FormulaCompiler *compiler, FormulaProgram *program) {
    if (!program->comparison_count && !compiler->items_around_outlier)
        return;
    const GainTowardsOutput *gains = find_gains(compiler, program->outputs, ALL_PATHS);
    for (int i = 0; i < compiler->instruction_count; i++) {
        int entry = compiler->instructions[i].comparison - 1;
        if (entry >= 0 && gains[i].gain > program->comparisons[entry].gain) {
            program->comparisons[entry].gain = gains[i].gain;
            program->comparisons[entry].output = gains[i].output;
        }
    }
    program->largest_jump =
        find_largest_jump(compiler, find_gains(compiler, program->outputs, LINEAR_PATHS));
}
