// Instructions, and arithmetic that folds where its operands are known. Folding is in float64 even
// for a float32 formula, so that int(T / dt) counts the steps that Python would.
#include <math.h>

#include "formula/lower/compiler.h"

enum { MAX_INSTRUCTIONS = 1 << 18, LARGEST_MULTIPLIED_POWER = 16 };

static Operand operand_of(Compiler *compiler, Number number) {
    if (!number.known)
        return (Operand){.kind = OPERAND_TEMPORARY, .index = number.temporary};
    return (Operand){.kind = is_decided(compiler, number) ? OPERAND_LITERAL : OPERAND_ARGUMENT,
                     .value = number.value};
}

int emit(Compiler *compiler, Opcode op, int subject, int count, const Number *operands) {
    if (compiler->instruction_count == MAX_INSTRUCTIONS)
        refuse_as_too_large(compiler->workspace);
    Instruction *instruction =
        APPEND(compiler->workspace, compiler->instructions, compiler->instruction_count);
    *instruction =
        (Instruction){.op = op, .subject = subject, .line = compiler->workspace->place.line};
    for (int i = 0; i < count; i++)
        instruction->operands[i] = operand_of(compiler, operands[i]);
    return compiler->instruction_count - 1;
}

Number temporary_of(Compiler *compiler, int instruction, bool wide, Sources sources) {
    compiler->instructions[instruction].wide = wide;
    return (Number){.temporary = instruction, .wide = wide, .sources = sources};
}

bool is_decided(const Compiler *compiler, Number number) {
    return number.known && !(number.sources & ~compiler->setting->pinned);
}

void try_pinning(Compiler *compiler, Sources sources) {
    Setting *setting = compiler->setting;
    if (sources & FROM_DRAW || !(sources & ~setting->pinned))
        return;
    setting->pinned |= sources;
    setting->start_again = true;
    escape(compiler->workspace);
}

double decide(Compiler *compiler, Number number, const Node *node, const char *complaint) {
    if (!number.known) {
        try_pinning(compiler, number.sources);
        refuse(compiler, node, "%s", complaint);
    }
    compiler->setting->pinned |= number.sources;
    return number.value;
}

static bool is_literally(const Compiler *compiler, Number number, double value) {
    return is_decided(compiler, number) && number.value == value;
}

// The operand that is the result, as in 0 + x and 1 * x; or NULL.
static const Number *shortcut(const Compiler *compiler, Function function, const Number *operands) {
    if (function == FN_FLOAT)
        return operands;
    if (function == FN_SELECT && is_decided(compiler, operands[0]))
        return &operands[operands[0].value != 0 ? 1 : 2];
    for (int i = 0; i < 2 && (function == FN_ADD || function == FN_MULTIPLY); i++)
        if (is_literally(compiler, operands[i], function == FN_MULTIPLY))
            return &operands[1 - i];
    return NULL;
}

static Number apply_as(Compiler *compiler, Function function, const Number *operands, bool wide) {
    const FunctionRow *row = &functions[function];
    const Number *same = shortcut(compiler, function, operands);
    if (same)
        return *same;
    Sources sources = 0;
    double values[3] = {0};
    bool any_wide = false, any_narrow = false;
    for (int i = 0; i < row->arity; i++) {
        sources |= operands[i].sources;
        values[i] = operands[i].value;
        any_wide |= !operands[i].known && operands[i].wide;
        any_narrow |= !operands[i].known && !operands[i].wide;
    }
    if (!any_wide && !any_narrow) {
        double value = function_value(function, values[0], values[1], values[2]);
        return (Number){.known = true, .value = value, .sources = sources};
    }
    compiler->cost += row->cost * compiler->context.typical_turns;
    int instruction = emit(compiler, OP_APPLY, (int)function, row->arity, operands);
    return temporary_of(compiler, instruction, wide || (row->exact && !any_narrow), sources);
}

Number apply(Compiler *compiler, Function function, const Number *operands) {
    return apply_as(compiler, function, operands, false);
}

Number apply_wide(Compiler *compiler, Function function, const Number *operands) {
    return apply_as(compiler, function, operands, true);
}

Number raise_to(Compiler *compiler, Number base, Number exponent) {
    double size = fabs(exponent.value);
    if (base.known || !is_decided(compiler, exponent) || !(size <= LARGEST_MULTIPLIED_POWER) ||
        2 * size != floor(2 * size))
        return APPLY(compiler, FN_POWER, base, exponent);
    Number result = size == floor(size) ? known(1) : APPLY(compiler, FN_SQRT, base);
    for (int bits = (int)size; bits; bits >>= 1) {
        if (bits & 1)
            result = APPLY(compiler, FN_MULTIPLY, result, base);
        if (bits > 1)
            base = APPLY(compiler, FN_MULTIPLY, base, base);
    }
    return exponent.value < 0 ? APPLY(compiler, FN_DIVIDE, known(1), result) : result;
}

void check(Compiler *compiler, Number condition, Reason reason) {
    if (!condition.known || condition.value == 0)
        emit(compiler, OP_CHECK, (int)reason, 1, &condition);
}

void count_step(Compiler *compiler) {
    compiler->steps += compiler->context.most_turns;
    emit(compiler, OP_STEP, 1, 0, NULL);
}
