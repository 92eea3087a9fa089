// Emits instructions, and folds arithmetic whose operands are known. Folding uses float64 even in a
// float32 formula, so that an expression such as int(T / dt) gives the same count as in Python.
#include <math.h>

#include "formula/lower/compiler.h"

enum { MAX_INSTRUCTIONS = 1 << 18, MAX_MULTIPLIED_POWER = 16 };

static Operand operand_of(Compiler *compiler, CompilerScalar number) {
    if (!number.known)
        return (Operand){.kind = OPERAND_TEMPORARY, .index = number.temporary};
    return (Operand){.kind = is_static(compiler, number) ? OPERAND_LITERAL : OPERAND_ARGUMENT,
                     .value = number.value};
}

int emit(Compiler *compiler, Opcode op, int subject, int count, const CompilerScalar *operands) {
    if (compiler->instruction_count == MAX_INSTRUCTIONS)
        refuse_as_too_large(compiler->workspace);
    Instruction *instruction =
        APPEND(compiler->workspace, compiler->instructions, compiler->instruction_count);
    *instruction =
        (Instruction){.op = op, .subject = subject, .line = compiler->workspace->location.line};
    for (int i = 0; i < count; i++)
        instruction->operands[i] = operand_of(compiler, operands[i]);
    return compiler->instruction_count - 1;
}

CompilerScalar temporary_of(Compiler *compiler, int instruction, bool wide,
                            Dependencies dependencies) {
    compiler->instructions[instruction].wide = wide;
    return (CompilerScalar){.temporary = instruction, .wide = wide, .dependencies = dependencies};
}

bool is_static(const Compiler *compiler, CompilerScalar number) {
    return number.known && !(number.dependencies & ~compiler->settings->specialized);
}

void try_specializing(Compiler *compiler, Dependencies dependencies) {
    CompileSettings *settings = compiler->settings;
    if (dependencies & DEPENDS_ON_DRAW || !(dependencies & ~settings->specialized))
        return;
    settings->specialized |= dependencies;
    settings->must_restart = true;
    abort_compilation(compiler->workspace);
}

double require_static(Compiler *compiler, CompilerScalar number, const AstNode *node,
                      const char *message) {
    if (!number.known) {
        try_specializing(compiler, number.dependencies);
        refuse(compiler, node, "%s", message);
    }
    compiler->settings->specialized |= number.dependencies;
    return number.value;
}

static bool is_literally(const Compiler *compiler, CompilerScalar number, double value) {
    return is_static(compiler, number) && number.value == value;
}

// Returns the operand that an operation would return unchanged, such as x in 0 + x or 1 * x, or
// NULL if there is none.
static const CompilerScalar *shortcut(const Compiler *compiler, MathFunction function,
                                      const CompilerScalar *operands) {
    if (function == FN_FLOAT)
        return operands;
    if (function == FN_SELECT && is_static(compiler, operands[0]))
        return &operands[operands[0].value != 0 ? 1 : 2];
    for (int i = 0; i < 2 && (function == FN_ADD || function == FN_MULTIPLY); i++)
        if (is_literally(compiler, operands[i], function == FN_MULTIPLY))
            return &operands[1 - i];
    return NULL;
}

static CompilerScalar apply_as(Compiler *compiler, MathFunction function,
                               const CompilerScalar *operands, bool wide) {
    const MathFunctionInfo *row = &functions[function];
    const CompilerScalar *same = shortcut(compiler, function, operands);
    if (same)
        return *same;
    Dependencies dependencies = 0;
    double values[3] = {0};
    bool any_wide = false, any_narrow = false;
    for (int i = 0; i < row->arity; i++) {
        dependencies |= operands[i].dependencies;
        values[i] = operands[i].value;
        any_wide |= !operands[i].known && operands[i].wide;
        any_narrow |= !operands[i].known && !operands[i].wide;
    }
    if (!any_wide && !any_narrow) {
        double value = function_value(function, values[0], values[1], values[2]);
        return (CompilerScalar){.known = true, .value = value, .dependencies = dependencies};
    }
    compiler->cost += row->cost * compiler->context.typical_iterations;
    int instruction = emit(compiler, OP_APPLY, (int)function, row->arity, operands);
    return temporary_of(compiler, instruction, wide || (row->exact && !any_narrow), dependencies);
}

CompilerScalar apply(Compiler *compiler, MathFunction function, const CompilerScalar *operands) {
    return apply_as(compiler, function, operands, false);
}

CompilerScalar apply_wide(Compiler *compiler, MathFunction function,
                          const CompilerScalar *operands) {
    return apply_as(compiler, function, operands, true);
}

CompilerScalar raise_to(Compiler *compiler, CompilerScalar base, CompilerScalar exponent) {
    double size = fabs(exponent.value);
    if (base.known || !is_static(compiler, exponent) || !(size <= MAX_MULTIPLIED_POWER) ||
        2 * size != floor(2 * size))
        return APPLY(compiler, FN_POWER, base, exponent);
    CompilerScalar result = size == floor(size) ? known(1) : APPLY(compiler, FN_SQRT, base);
    for (int bits = (int)size; bits; bits >>= 1) {
        if (bits & 1)
            result = APPLY(compiler, FN_MULTIPLY, result, base);
        if (bits > 1)
            base = APPLY(compiler, FN_MULTIPLY, base, base);
    }
    return exponent.value < 0 ? APPLY(compiler, FN_DIVIDE, known(1), result) : result;
}

void check(Compiler *compiler, CompilerScalar condition, SampleFailureReason reason) {
    if (!condition.known || condition.value == 0)
        emit(compiler, OP_CHECK, (int)reason, 1, &condition);
}

void count_step(Compiler *compiler) {
    compiler->steps += compiler->context.max_iterations;
    emit(compiler, OP_STEP, 1, 0, NULL);
}
