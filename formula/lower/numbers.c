// Emits instructions, and folds arithmetic whose operands are known. Folding uses float64 even in a
// float32 formula, so that an expression such as int(T / dt) gives the same count as in Python.
#include <math.h>

#include "formula/lower/emit.h"

enum { MAX_INSTRUCTIONS = 1 << 18, MAX_MULTIPLIED_POWER = 16 };

InstructionOperand operand_of(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number) {
    if (!number.known)
        return (InstructionOperand){.kind = OPERAND_TEMPORARY, .index = number.temporary};
    return (InstructionOperand){.kind = is_static(compiler, number) ? OPERAND_LITERAL
                                                                    : OPERAND_ARGUMENT,
                                .value = number.value};
}

int emit(FormulaCompiler *compiler, Opcode op, int subject, int count,
         const ConstantOrRuntimeScalar *operands) {
    if (compiler->instruction_count == MAX_INSTRUCTIONS)
        refuse_as_too_large(compiler->workspace);
    for (int i = 0; i < count; i++) {
        if (is_statistic(operands[i]) && op == OP_PUT && i == 1)
            require_every_sample(compiler);
        else if (is_statistic(operands[i]))
            refuse_statistic_in_sample(compiler);
    }
    FormulaInstruction *instruction =
        APPEND(compiler->workspace, compiler->instructions, compiler->instruction_count);
    *instruction = (FormulaInstruction){
        .op = op, .subject = subject, .line = compiler->workspace->location.line};
    for (int i = 0; i < count; i++)
        instruction->operands[i] = operand_of(compiler, operands[i]);
    return compiler->instruction_count - 1;
}

ConstantOrRuntimeScalar temporary_of(FormulaCompiler *compiler, int instruction, bool wide,
                                     Dependencies dependencies) {
    if (dependencies & DEPENDS_ON_STATISTIC) {
        try_specializing(compiler, dependencies & ~DEPENDS_ON_DRAW);
        refuse_statistic_in_sample(compiler);
    }
    compiler->instructions[instruction].wide = wide;
    return (ConstantOrRuntimeScalar){
        .temporary = instruction, .wide = wide, .dependencies = dependencies};
}

bool is_static(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number) {
    return number.known && !(number.dependencies & ~compiler->settings->specialized);
}

void try_specializing(FormulaCompiler *compiler, Dependencies dependencies) {
    FormulaCompileSettings *settings = compiler->settings;
    dependencies &= ~DEPENDS_ON_STATISTIC;
    if (dependencies & DEPENDS_ON_DRAW || !(dependencies & ~settings->specialized))
        return;
    settings->specialized |= dependencies;
    settings->must_restart = true;
    abort_compilation(compiler->workspace);
}

double require_static(FormulaCompiler *compiler, ConstantOrRuntimeScalar number,
                      const AstNode *node, const char *message) {
    if (is_statistic(number))
        refuse_statistic_in_sample(compiler);
    if (!number.known) {
        try_specializing(compiler, number.dependencies);
        refuse(compiler, node, "%s", message);
    }
    compiler->settings->specialized |= number.dependencies & ~DEPENDS_ON_STATISTIC;
    return number.value;
}

bool is_literally(const FormulaCompiler *compiler, ConstantOrRuntimeScalar number, double value) {
    return is_static(compiler, number) && number.value == value;
}

// Returns the index of the operand that an operation would return unchanged, such as x in 0 + x or
// 1 * x, or -1 if there is none.
static int shortcut(const FormulaCompiler *compiler, MathFunction function,
                    const ConstantOrRuntimeScalar *operands) {
    if (function == FN_FLOAT)
        return 0;
    if (function == FN_SELECT && is_static(compiler, operands[0]))
        return operands[0].value != 0 ? 1 : 2;
    for (int i = 0; i < 2 && (function == FN_ADD || function == FN_MULTIPLY); i++)
        if (is_literally(compiler, operands[i], function == FN_MULTIPLY))
            return 1 - i;
    return -1;
}

ConstantOrRuntimeScalar apply_untracked(FormulaCompiler *compiler, MathFunction function,
                                        const ConstantOrRuntimeScalar *operands, bool wide) {
    const MathFunctionInfo *row = &functions[function];
    int same = shortcut(compiler, function, operands);
    if (same >= 0)
        return operands[same];
    Dependencies dependencies = 0;
    double values[3] = {0};
    bool any_wide = false, any_narrow = false;
    for (int i = 0; i < row->arity; i++) {
        if (is_statistic(operands[i]))
            return apply_to_statistics(compiler, function, operands);
        dependencies |= operands[i].dependencies & ~DEPENDS_ON_STATISTIC;
        values[i] = operands[i].value;
        any_wide |= !operands[i].known && operands[i].wide;
        any_narrow |= !operands[i].known && !operands[i].wide;
    }
    if (!any_wide && !any_narrow) {
        double value = function_value(function, values[0], values[1], values[2]);
        return (ConstantOrRuntimeScalar){
            .known = true, .value = value, .dependencies = dependencies};
    }
    compiler->cost += row->cost * compiler->context.typical_iterations;
    int instruction = emit(compiler, OP_APPLY, (int)function, row->arity, operands);
    return temporary_of(compiler, instruction, wide || (row->exact && !any_narrow), dependencies);
}

ConstantOrRuntimeScalar apply(FormulaCompiler *compiler, MathFunction function,
                              const ConstantOrRuntimeScalar *operands) {
    int next = compiler->instruction_count;
    ConstantOrRuntimeScalar result = apply_untracked(compiler, function, operands, false);
    bool is_emitted = !result.known && !is_statistic(result) && result.temporary >= next;
    return is_emitted ? track_bend_of_function(compiler, function, operands, result) : result;
}

ConstantOrRuntimeScalar apply_wide(FormulaCompiler *compiler, MathFunction function,
                                   const ConstantOrRuntimeScalar *operands) {
    return apply_untracked(compiler, function, operands, true);
}

ConstantOrRuntimeScalar raise_to(FormulaCompiler *compiler, ConstantOrRuntimeScalar base,
                                 ConstantOrRuntimeScalar exponent) {
    double size = fabs(exponent.value);
    if (base.known || !is_static(compiler, exponent) || !(size <= MAX_MULTIPLIED_POWER) ||
        2 * size != floor(2 * size))
        return APPLY(compiler, FN_POWER, base, exponent);
    ConstantOrRuntimeScalar result =
        size == floor(size) ? known(1) : APPLY(compiler, FN_SQRT, base);
    for (int bits = (int)size; bits; bits >>= 1) {
        if (bits & 1)
            result = APPLY(compiler, FN_MULTIPLY, result, base);
        if (bits > 1)
            base = APPLY(compiler, FN_MULTIPLY, base, base);
    }
    return exponent.value < 0 ? APPLY(compiler, FN_DIVIDE, known(1), result) : result;
}

void check(FormulaCompiler *compiler, ConstantOrRuntimeScalar condition,
           SampleFailureReason reason) {
    if (!condition.known || condition.value == 0 || is_statistic(condition))
        emit(compiler, OP_CHECK, (int)reason, 1, &condition);
}

void count_step(FormulaCompiler *compiler) {
    compiler->steps += compiler->context.max_iterations;
    emit(compiler, OP_STEP, 1, 0, NULL);
}

ConstantOrRuntimeScalar apply_as_written(FormulaCompiler *compiler, MathFunction function,
                                         const ConstantOrRuntimeScalar *operands) {
    compiler->has_remainder |= function == FN_MODULO && operands[0].dependencies & DEPENDS_ON_DRAW;
    if (function == FN_POWER)
        return raise_to(compiler, operands[0], operands[1]);
    return track_steps(compiler, function, operands, apply(compiler, function, operands));
}
