// Finds out whether a program's outputs are all flags: numbers that can only be 0 or 1.
#include "formula/lower/compiler.h"

// What is known so far to take other values than 0 and 1.
typedef struct {
    bool *temporaries, *locals;
} NonFlags;

static bool is_flag(const NonFlags *found, InstructionOperand operand) {
    if (operand.kind == OPERAND_TEMPORARY)
        return !found->temporaries[operand.index];
    return operand.kind == OPERAND_LITERAL && (operand.value == 0 || operand.value == 1);
}

static bool gives_flag(const NonFlags *found, const FormulaInstruction *instruction) {
    const InstructionOperand *operands = instruction->operands;
    if (instruction->op != OP_APPLY)
        return instruction->op == OP_GET && !found->locals[instruction->subject];
    switch (instruction->subject) {
    case FN_LESS:
    case FN_AT_MOST:
    case FN_GREATER:
    case FN_AT_LEAST:
    case FN_EQUAL:
    case FN_UNEQUAL:
    case FN_NOT: return true;
    case FN_INT:
    case FN_FLOAT: return is_flag(found, operands[0]);
    case FN_MULTIPLY:
    case FN_MINIMUM:
    case FN_MAXIMUM: return is_flag(found, operands[0]) && is_flag(found, operands[1]);
    case FN_SELECT: return is_flag(found, operands[1]) && is_flag(found, operands[2]);
    default: return false;
    }
}

// Makes one forward pass. Returns true if it has ruled out a local, which needs another pass
// because in a loop the local's reads may come before its writes.
static bool rule_out_forwards(const FormulaCompiler *compiler, const NonFlags *found) {
    bool has_changed = false;
    for (int i = 0; i < compiler->instruction_count; i++) {
        const FormulaInstruction *instruction = &compiler->instructions[i];
        found->temporaries[i] = !gives_flag(found, instruction);
        if (instruction->op == OP_PUT && !found->locals[instruction->subject] &&
            !is_flag(found, instruction->operands[1]))
            has_changed = found->locals[instruction->subject] = true;
    }
    return has_changed;
}

bool outputs_are_flags(FormulaCompiler *compiler) {
    NonFlags found = {NEW(compiler->workspace, bool, compiler->instruction_count),
                      NEW(compiler->workspace, bool, compiler->local_count)};
    while (rule_out_forwards(compiler, &found) && !found.locals[OUTPUT_LOCAL])
        charge_work(compiler->workspace, (size_t)compiler->instruction_count);
    return !found.locals[OUTPUT_LOCAL];
}
