// Reads from a formula's constants how much may be at stake where no sample has been: by how much
// constants magnify each tracked comparison's result (see RareEventComparison in
// formula/program.h), and the largest constant that an output may jump by (FormulaLargestJump).
//
// A factor that varies counts as 1, and so does a function's slope. The results are therefore only
// guides, which decide whether a warning is worth giving and which comparisons are worth tracking.
#include "formula/lower/stakes.h"

#include <math.h>

static void raise_gain(GainTowardsOutput *kept, GainTowardsOutput path) {
    bool is_compared = kept->is_compared || path.is_compared;
    bool competes = kept->competes || path.competes;
    if (path.gain > kept->gain || (path.gain == kept->gain && !path.is_bent))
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
        path.is_bent |= instruction->op != OP_PUT || operand == 0;
        return path;
    }
    switch (instruction->subject) {
    case FN_MULTIPLY:
    case FN_MULTIPLY_ADD:
        path.gain *= operand < 2 ? constant_size(instruction->operands[!operand]) : 1;
        break;
    case FN_DIVIDE:
        path.gain /= operand == 0 ? constant_size(instruction->operands[1]) : 1;
        path.is_bent |= operand == 1;
        break;
    case FN_SELECT: path.is_bent |= operand == 0; break;
    case FN_ADD:
    case FN_SUBTRACT:
    case FN_NEGATE: break;
    default: path.is_bent = true;
    }
    return path;
}

// Returns the gain of each instruction's result, or of the value that the instruction writes. One
// backward pass is made, so a value that a loop carries is followed through one iteration. A
// branch's test has the greatest gain of any write between the branch and the end of the scope
// around it, since a jump in the branch may skip those writes.
static GainTowardsOutput *find_gains(FormulaCompiler *compiler, int outputs) {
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
            bool is_weight = instruction->offset >= outputs;
            gains[i] = instruction->subject == OUTPUT_LOCAL
                           ? (GainTowardsOutput){1, is_weight ? 0 : instruction->offset, is_weight}
                           : locals[instruction->subject];
            raise_gain(&scopes[depth], gains[i]);
        }
        for (int j = 0; j < 3; j++)
            if (instruction->operands[j].kind == OPERAND_TEMPORARY)
                raise_gain(&gains[instruction->operands[j].index],
                           gain_of_operand(instruction, j, gains[i]));
    }
    return gains;
}

const double *gains_of_instructions(FormulaCompiler *compiler, int outputs) {
    const GainTowardsOutput *paths = find_gains(compiler, outputs);
    double *gains = NEW(compiler->workspace, double, compiler->instruction_count);
    for (int i = 0; i < compiler->instruction_count; i++)
        gains[i] = paths[i].gain;
    return gains;
}

void find_stakes(FormulaCompiler *compiler, FormulaProgram *program) {
    if (!program->comparison_count)
        return;
    const GainTowardsOutput *gains = find_gains(compiler, program->outputs);
    for (int i = 0; i < compiler->instruction_count; i++) {
        int entry = compiler->instructions[i].comparison - 1;
        if (entry >= 0 && gains[i].gain > program->comparisons[entry].gain) {
            program->comparisons[entry].gain = gains[i].gain;
            program->comparisons[entry].output = gains[i].output;
        }
    }
    program->largest_jump = find_largest_jump(compiler, gains);
}
