#include "formula/cuda_source.h"

#include <math.h>

#include "formula/failure.h"

#define SAMPLER_CASE(id, name)                                                                     \
    case DRAW_##id: return "sample_" #name ", quantile_" #name;

enum { MAX_UNROLLED_BODY = 64, COST_OF_A_CALL = 10, MAX_INLINED_COST = 600 };

typedef struct {
    FILE *out;
    const FormulaProgram *program;
    const FormulaInstruction *code;
} MonteCarloCudaSourceWriter;

static const char *type_name(bool wide) {
    return wide ? "double" : "real";
}

static void write_operand(const MonteCarloCudaSourceWriter *writer, InstructionOperand operand,
                          bool wide) {
    const FormulaProgram *program = writer->program;
    FILE *out = writer->out;
    fprintf(out, "(%s)", type_name(wide));
    if (operand.kind == OPERAND_TEMPORARY)
        fprintf(out, "t%d", operand.index);
    else if (operand.kind == OPERAND_ARGUMENT && operand.index < MAX_LAUNCH_ARGUMENTS)
        fprintf(out, "arguments.%s[%d]", program->single && !wide ? "narrow" : "wide",
                operand.index);
    else if (operand.kind == OPERAND_ARGUMENT)
        fprintf(out, "arguments.table[%d]",
                program->table_size - program->argument_count + operand.index);
    else if (isfinite(operand.value))
        fprintf(out, "%a", operand.value);
    else
        fputs(isnan(operand.value) ? "NAN" : operand.value > 0 ? "INFINITY" : "-INFINITY", out);
}

static bool is_wide(const MonteCarloCudaSourceWriter *writer, InstructionOperand operand) {
    return operand.kind != OPERAND_TEMPORARY || writer->code[operand.index].wide;
}

// Writes an operand's CUDA source in its own precision, as a test or an index needs, without
// rounding it to float32.
static void write_in_own_type(const MonteCarloCudaSourceWriter *writer,
                              InstructionOperand operand) {
    write_operand(writer, operand, is_wide(writer, operand));
}

static bool is_loop_index(const MonteCarloCudaSourceWriter *writer, InstructionOperand operand) {
    return operand.kind == OPERAND_TEMPORARY && writer->code[operand.index].op == OP_LOOP;
}

// Whether a position is a loop's index times a whole literal, as the start of a matrix's row is.
// Written in integers, that lets NVRTC load two neighbouring items at once.
static bool is_row_start(const MonteCarloCudaSourceWriter *writer, InstructionOperand position) {
    if (position.kind != OPERAND_TEMPORARY)
        return false;
    const FormulaInstruction *product = &writer->code[position.index];
    InstructionOperand stride = product->operands[1];
    return product->op == OP_APPLY && product->subject == FN_MULTIPLY && product->wide &&
           is_loop_index(writer, product->operands[0]) && stride.kind == OPERAND_LITERAL &&
           fabs(stride.value) <= MAX_LIST_ITEMS && stride.value == floor(stride.value);
}

static void write_cell(const MonteCarloCudaSourceWriter *writer,
                       const FormulaInstruction *instruction) {
    InstructionOperand position = instruction->operands[0];
    if (instruction->op == OP_LOOKUP)
        fputs(instruction->subject == TABLE_OF_DATA ? "arguments.data" : "table", writer->out);
    else
        fprintf(writer->out, "s%d", instruction->subject);
    fprintf(writer->out, "[%d", instruction->offset);
    if (is_loop_index(writer, position)) {
        fprintf(writer->out, " + i%d", position.index);
    } else if (is_row_start(writer, position)) {
        const InstructionOperand *factors = writer->code[position.index].operands;
        fprintf(writer->out, " + i%d * %d", factors[0].index, (int)factors[1].value);
    } else if (position.kind != OPERAND_NONE) {
        fputs(" + (int)", writer->out);
        write_in_own_type(writer, position);
    }
    fputs("]", writer->out);
}

static void write_apply(const MonteCarloCudaSourceWriter *writer,
                        const FormulaInstruction *instruction) {
    const MathFunctionInfo *row = &functions[instruction->subject];
    fprintf(writer->out, "fn_%s(", row->id);
    for (int i = 0; i < row->arity; i++) {
        fputs(i ? ", " : "", writer->out);
        write_operand(writer, instruction->operands[i], instruction->wide);
    }
    fputs(")", writer->out);
}

// Returns the names of a distribution's sampler and quantile function, or NULL for the uniform and
// normal distributions, which have neither.
static const char *sampler_names(RandomDistributionKind distribution) {
    switch (distribution) {
        SAMPLERS(SAMPLER_CASE)
    default: return NULL;
    }
}

static void write_draw(const MonteCarloCudaSourceWriter *writer,
                       const FormulaInstruction *instruction) {
    const char *names = sampler_names((RandomDistributionKind)instruction->subject);
    if (!names) {
        fputs(instruction->subject == DRAW_NORMAL ? "draws.normal()" : "draws.uniform()",
              writer->out);
        return;
    }
    fprintf(writer->out, "draws.sample<%s>(", names);
    write_operand(writer, instruction->operands[0], true);
    fputs(", ", writer->out);
    write_operand(writer, instruction->operands[1], true);
    fputs(")", writer->out);
}

static bool is_short_loop_of_draws(const MonteCarloCudaSourceWriter *writer, int loop) {
    bool draws = false;
    for (int i = loop + 1; i < loop + MAX_UNROLLED_BODY; i++) {
        const FormulaInstruction *instruction = &writer->code[i];
        if (instruction->op == OP_END && instruction->subject == loop)
            return draws;
        if (instruction->op == OP_LOOP || instruction->op == OP_STEP || instruction->op == OP_EXIT)
            return false;
        draws |= instruction->op == OP_DRAW;
    }
    return false;
}

static void write_loop(const MonteCarloCudaSourceWriter *writer, int index) {
    FILE *out = writer->out;
    fprintf(out, "#pragma unroll %s\n",
            is_short_loop_of_draws(writer, index) ? "DRAW_UNROLLING" : "1");
    fprintf(out, "for (int i%d = 0, trips = (int)fmin(", index);
    write_operand(writer, writer->code[index].operands[0], true);
    fprintf(out, ", 1e9); i%d < trips; i%d++) {\nt%d = i%d", index, index, index, index);
}

static void write_margin(const MonteCarloCudaSourceWriter *writer,
                         const FormulaInstruction *instruction) {
    int index = instruction->comparison - 1, minuend = margin_minuend(instruction);
    bool is_equality = writer->program->comparisons[index].kind == COMPARISON_EQUALITY;
    fprintf(writer->out, "margins.add(%d, %s(", index, is_equality ? "fabs" : "");
    write_operand(writer, instruction->operands[minuend], instruction->wide);
    fputs(" - ", writer->out);
    write_operand(writer, instruction->operands[!minuend], instruction->wide);
    fputs("));\n", writer->out);
}

static void write_sides(const MonteCarloCudaSourceWriter *writer,
                        const FormulaInstruction *instruction) {
    const InstructionOperand *operands = instruction->operands;
    bool has_product = has_product_side(instruction);
    int first = margin_minuend(instruction);
    fprintf(writer->out, "margins.add_sides(%d, ", instruction->sides - 1);
    write_operand(writer, operands[first], instruction->wide);
    if (has_product) {
        fputs(" * (double)", writer->out);
        write_operand(writer, operands[1], instruction->wide);
    }
    fputs(has_product || instruction->subject == FN_ADD ? ", -" : ", ", writer->out);
    write_operand(writer, operands[has_product ? 2 : !first], instruction->wide);
    fputs(");\n", writer->out);
}

static void write_value(const MonteCarloCudaSourceWriter *writer, int index) {
    const FormulaInstruction *instruction = &writer->code[index];
    if (instruction->comparison)
        write_margin(writer, instruction);
    if (instruction->sides)
        write_sides(writer, instruction);
    fprintf(writer->out, "t%d = ", index);
    if (instruction->op == OP_APPLY)
        write_apply(writer, instruction);
    else if (instruction->op == OP_DRAW)
        write_draw(writer, instruction);
    else
        write_cell(writer, instruction);
}

static void write_instruction(const MonteCarloCudaSourceWriter *writer, int index) {
    const FormulaInstruction *instruction = &writer->code[index];
    FILE *out = writer->out;
    switch (instruction->op) {
    case OP_PUT:
        write_cell(writer, instruction);
        fputs(" = ", out);
        write_operand(writer, instruction->operands[1],
                      program_locals(writer->program)[instruction->subject].wide);
        break;
    case OP_CHECK:
    case OP_IF:
        fputs("if (", out);
        write_in_own_type(writer, instruction->operands[0]);
        if (instruction->op == OP_IF)
            fputs(" != 0) {", out);
        else
            fprintf(out, " == 0) return %u",
                    FAILURE_CAUSE(instruction->line, (unsigned)instruction->subject));
        break;
    case OP_STEP:
        fprintf(out, "if ((steps += %d) > %d) return %u;\n", instruction->subject, MAX_STEPS,
                FAILURE_CAUSE(instruction->line, FAILED_STEPS));
        fprintf(out, "if (++ticks %% %d == 0 && draws.is_late()) return %u", STEPS_BETWEEN_CLOCKS,
                FAILURE_CAUSE(instruction->line, FAILED_TOO_SLOW));
        break;
    case OP_ELSE: fputs("} else {", out); break;
    case OP_LOOP: write_loop(writer, index); break;
    case OP_BLOCK: break;
    case OP_EXIT: fprintf(out, "goto end%d", instruction->subject); break;
    case OP_END:
        fprintf(out, writer->code[instruction->subject].op == OP_BLOCK ? "end%d:" : "} // %d",
                instruction->subject);
        break;
    default: write_value(writer, index);
    }
    fputs(";\n", out);
}

// Defines each mathematical function that the program uses. A costly function with many uses is not
// inlined, because the copies would cost NVRTC more time than the calls cost the GPU.
static void write_functions(const MonteCarloCudaSourceWriter *writer) {
    static const char *const parameters[] = {"", "T a", "T a, T b", "T a, T b, T c"};
    int uses[FN_COUNT] = {0};
    for (int i = 0; i < writer->program->instruction_count; i++)
        if (writer->code[i].op == OP_APPLY)
            uses[writer->code[i].subject]++;
    for (MathFunction function = 0; function < FN_COUNT; function++) {
        const MathFunctionInfo *row = &functions[function];
        bool is_outlined =
            row->cost >= COST_OF_A_CALL && uses[function] * row->cost > MAX_INLINED_COST;
        if (uses[function])
            fprintf(writer->out, "template <typename T> %s T fn_%s(%s) { return %s; }\n",
                    is_outlined ? "PORTABLE_OUTLINED" : "PORTABLE", row->id, parameters[row->arity],
                    row->expression);
    }
}

// Declares all variables at the top of the generated function, because C++ forbids a goto past a
// declaration. The table is a buffer of its own, and so is aligned.
static void write_declarations(const MonteCarloCudaSourceWriter *writer) {
    const LocalArrayLengthAndPrecision *locals = program_locals(writer->program);
    fputs("uint32_t steps = 0, ticks = 0;\n"
          "auto table = (const double *)__builtin_assume_aligned(arguments.table, 16);\n",
          writer->out);
    for (int i = OUTPUT_LOCAL + 1; i < writer->program->local_count; i++)
        if (locals[i].size)
            fprintf(writer->out, "%s s%d[%d];\n", type_name(locals[i].wide), i, locals[i].size);
    for (int i = 0; i < writer->program->instruction_count; i++)
        if (gives_temporary(writer->code[i].op))
            fprintf(writer->out, "%s t%d;\n", type_name(writer->code[i].wide), i);
}

void write_cuda_source(FILE *out, const FormulaProgram *program) {
    MonteCarloCudaSourceWriter writer = {out, program, program_instructions(program)};
    write_functions(&writer);
    fprintf(out,
            "typedef %s OutputCell;\nPORTABLE uint32_t evaluate(const MonteCarloKernelArguments "
            "&arguments, "
            "GpuRandomSource &draws, ComparisonMarginRanges &margins, OutputCell *s%d) {\n",
            program->has_many_flags ? "unsigned char" : "double", OUTPUT_LOCAL);
    write_declarations(&writer);
    for (int i = 0; i < program->instruction_count; i++)
        write_instruction(&writer, i);
    fputs("return 0;\n}\n", out);
}
