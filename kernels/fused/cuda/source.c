#include "kernels/fused/cuda/source.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "kernels/compiler/nvrtc.h"
#include "kernels/fused/operations.h"

enum { MIN_OUTLINED_COST = 20, MAX_INLINED_PROGRAM_COST = 640 }; // in additions

// The state of generating one fused node's source.
typedef struct {
    FILE *out;
    const FusedPlanWithTensors *node;
    const FusedPlan *plan;
    const FusedInstruction *program;
    FusedKernelThreadLayout layout;
    int numbers; // the FUSED_NUMBER instructions written so far
} FusedCudaSourceWriter;

static const char *const stored_types[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "uint8_t",     [DTYPE_UINT8] = "uint8_t",     [DTYPE_INT8] = "int8_t",
    [DTYPE_UINT16] = "uint16_t",  [DTYPE_INT16] = "int16_t",     [DTYPE_UINT32] = "uint32_t",
    [DTYPE_INT32] = "int32_t",    [DTYPE_UINT64] = "uint64_t",   [DTYPE_INT64] = "int64_t",
    [DTYPE_FLOAT16] = "uint16_t", [DTYPE_BFLOAT16] = "uint16_t", [DTYPE_FLOAT32] = "float",
    [DTYPE_FLOAT64] = "double"};

static const char *working_type(Dtype dtype) {
    return stored_types[working_dtype(dtype)];
}

static const char *unsigned_type(Dtype dtype) {
    return dtype_size(dtype) == sizeof(uint64_t) ? "uint64_t" : "uint32_t";
}

static bool has_tensor(const FusedInstruction *instruction) {
    return instruction->opcode == FUSED_LOAD || instruction->opcode == FUSED_INDEX;
}

// Whether an instruction's field of Inputs holds values. Otherwise the field holds offsets.
static bool is_plain_load(const FusedInstruction *instruction) {
    return instruction->opcode == FUSED_LOAD && instruction->operands[0] == NO_OPERAND;
}

static void write_constants(const FusedCudaSourceWriter *writer) {
    const FusedPlan *plan = writer->plan;
    const FusedKernelThreadLayout *layout = &writer->layout;
    fprintf(writer->out, "typedef unsigned %1$s Index;\ntypedef %1$s Offset;\n",
            layout->has_64_bit_indices ? "long long" : "int");
    fprintf(writer->out, "constexpr int RANK = %d, KEPT_RANK = %d, TENSORS = %d, NUMBERS = %d;\n",
            plan->rank, plan->kept_rank, plan->input_count + 1, count_numbers(plan));
    fprintf(writer->out,
            "constexpr int WIDTH = %d, UNROLL = %d, PACK_AXIS = %d, PACKS_CROSS_ROWS = %d;\n",
            layout->width, layout->unroll, layout->pack_axis, layout->packs_cross_rows);
    fprintf(writer->out, "constexpr int BAND_ROWS = %d;\n", layout->band_rows);
    fputs("#include \"kernels/fused/cuda/packs.cuh\"\n", writer->out);
    fprintf(writer->out, "typedef %s Value;\ntypedef %s Stored;\n",
            working_type(fused_result_dtype(plan)), stored_types[writer->node->target->dtype]);
}

// Writes the offset of `position` in a tensor. Tensors with equal strides get the same text, so
// that the compiler computes their offset once.
static void write_offset(const FusedCudaSourceWriter *writer, int tensor) {
    const FusedStrides *strides = fused_strides(writer->plan);
    int first_alike = 0;
    while (memcmp(&strides[first_alike], &strides[tensor], sizeof *strides) != 0)
        first_alike++;
    fputs("(0", writer->out);
    for (int axis = 0; axis < writer->plan->rank; axis++) {
        ptrdiff_t stride = strides[tensor].along[axis];
        if (stride != 0)
            fprintf(writer->out, " + position.along[%d]", axis);
        if (stride != 0 && stride != 1)
            fprintf(writer->out, " * STRIDE(%d, %d)", first_alike, axis);
    }
    fputs(")", writer->out);
}

static void write_inputs_type(const FusedCudaSourceWriter *writer) {
    fputs("template <int N> struct Inputs {\n", writer->out);
    for (int i = 0; i < writer->plan->instruction_count; i++) {
        const FusedInstruction *instruction = &writer->program[i];
        if (has_tensor(instruction))
            fprintf(writer->out, "    %s v%d[N];\n",
                    is_plain_load(instruction) ? stored_types[instruction->dtype] : "Offset", i);
    }
    fputs("};\n", writer->out);
}

static void write_input_load(const FusedCudaSourceWriter *writer, int index) {
    const FusedInstruction *instruction = &writer->program[index];
    const char *type = stored_types[instruction->dtype];
    int tensor = instruction->tensor;
    bool is_vector =
        is_plain_load(instruction) && has_vector_packs(writer->node, &writer->layout, tensor);
    if (is_vector)
        fprintf(writer->out, "        if (item == 0) load_vector(ADDRESS(%s, %d) + ", type, tensor);
    else if (is_plain_load(instruction))
        fprintf(writer->out, "        inputs.v%d[item] = *(ADDRESS(%s, %d) + ", index, type,
                tensor);
    else
        fprintf(writer->out, "        inputs.v%d[item] = (", index);
    write_offset(writer, tensor);
    if (is_vector)
        fprintf(writer->out, ", inputs.v%d", index);
    fputs(");\n", writer->out);
}

static void write_load_inputs(const FusedCudaSourceWriter *writer) {
    fputs("template <int N> PORTABLE void load_inputs(const FusedKernelDeviceArguments &arguments, "
          "Index kept, "
          "Index reduced, Inputs<N> &inputs) {\n"
          "    UNROLLED for (int item = 0; item < N; item++) {\n"
          "        FusedElementCoordinates position = locate(arguments, kept, reduced, item);\n",
          writer->out);
    for (int i = 0; i < writer->plan->instruction_count; i++)
        if (has_tensor(&writer->program[i]))
            write_input_load(writer, i);
    fputs("    }\n}\n", writer->out);
}

static void write_load(const FusedCudaSourceWriter *writer, int index) {
    const FusedInstruction *instruction = &writer->program[index];
    fprintf(writer->out, "v%d = ", index);
    if (is_16_bit_float(instruction->dtype))
        fprintf(writer->out, "unpack_%s", dtype_names[instruction->dtype]);
    if (instruction->operands[0] == NO_OPERAND)
        fprintf(writer->out, "(inputs.v%d[item]);", index);
    else
        fprintf(writer->out, "(ADDRESS(%s, %d)[inputs.v%d[item] + v%d]);",
                stored_types[instruction->dtype], instruction->tensor, index,
                instruction->operands[0]);
}

static void write_cast(const FusedCudaSourceWriter *writer, int index) {
    int operand = writer->program[index].operands[0];
    Dtype from = writer->program[operand].dtype, to = writer->program[index].dtype;
    if (to == DTYPE_BOOL)
        fprintf(writer->out, "v%d = v%d != 0;", index, operand);
    else if (dtype_kind(from) == 'f' && dtype_kind(to) != 'f')
        fprintf(writer->out, "v%d = TRUNCATE(%s, v%d);", index, working_type(to), operand);
    else if (from == DTYPE_FLOAT64 && is_16_bit_float(to))
        fprintf(writer->out, "v%d = round_to_odd(v%d);", index, operand);
    else
        fprintf(writer->out, "v%d = (%s)v%d;", index, working_type(to), operand);
}

// Defines the device function that a FUSED_APPLY calls. Inlining all the costly functions of a long
// program would make compile time grow faster than the program.
static void write_function(const FusedCudaSourceWriter *writer,
                           const FusedInstruction *instruction) {
    Dtype dtype = operand_dtype(writer->program, instruction);
    ElementwiseOpSourceAndCost operation = fused_operation(instruction->function, dtype);
    bool is_outlined =
        operation.cost >= MIN_OUTLINED_COST && writer->plan->item_cost > MAX_INLINED_PROGRAM_COST;
    const char *result = working_type(instruction->dtype);
    fprintf(writer->out, "%s %s apply_%d_%s(", is_outlined ? "PORTABLE_OUTLINED" : "PORTABLE",
            result, instruction->function, dtype_names[dtype]);
    for (int k = 0; k < operation.arity; k++)
        fprintf(writer->out, "%s%s %c", k ? ", " : "",
                working_type(writer->program[instruction->operands[k]].dtype), 'a' + k);
    fprintf(writer->out, ") { typedef %s Unsigned; return (%s)(%s); }\n", unsigned_type(dtype),
            result, operation.expression);
}

static void write_functions(const FusedCudaSourceWriter *writer) {
    bool is_written[FN_MATMUL][DTYPE_COUNT] = {0};
    for (int i = 0; i < writer->plan->instruction_count; i++) {
        const FusedInstruction *instruction = &writer->program[i];
        if (instruction->opcode != FUSED_APPLY)
            continue;
        bool *has_function =
            &is_written[instruction->function][operand_dtype(writer->program, instruction)];
        if (!*has_function)
            write_function(writer, instruction);
        *has_function = true;
    }
}

static void write_apply(const FusedCudaSourceWriter *writer, int index) {
    const FusedInstruction *instruction = &writer->program[index];
    fprintf(writer->out, "v%d = apply_%d_%s(", index, instruction->function,
            dtype_names[operand_dtype(writer->program, instruction)]);
    for (int k = 0; k < 3 && instruction->operands[k] != NO_OPERAND; k++)
        fprintf(writer->out, "%sv%d", k ? ", " : "", instruction->operands[k]);
    fputs(");", writer->out);
}

static void write_instruction(FusedCudaSourceWriter *writer, int index) {
    const FusedInstruction *instruction = &writer->program[index];
    const char *type = working_type(instruction->dtype);
    fprintf(writer->out, "    %s v%d; ", type, index);
    switch (instruction->opcode) {
    case FUSED_LOAD: write_load(writer, index); break;
    case FUSED_INDEX: fprintf(writer->out, "v%1$d = inputs.v%1$d[item];", index); break;
    case FUSED_NUMBER:
        fprintf(writer->out, "v%d = from_bits<%s>(arguments.numbers[%d]);", index, type,
                writer->numbers++);
        break;
    case FUSED_CAST: write_cast(writer, index); break;
    case FUSED_APPLY: write_apply(writer, index); break;
    }
    if (is_16_bit_float(instruction->dtype) &&
        (instruction->opcode == FUSED_CAST || instruction->opcode == FUSED_APPLY))
        fprintf(writer->out, " v%1$d = unpack_%2$s(pack_%2$s(v%1$d));", index,
                dtype_names[instruction->dtype]);
    fputs("\n", writer->out);
}

static void write_evaluate(FusedCudaSourceWriter *writer) {
    fputs("template <int N> PORTABLE Value evaluate(const FusedKernelDeviceArguments &arguments, "
          "const Inputs<N> &inputs, int item, int64_t &shift) {\n",
          writer->out);
    for (int i = 0; i < writer->plan->instruction_count; i++)
        write_instruction(writer, i);
    if (writer->plan->target_offset != NO_OPERAND)
        fprintf(writer->out, "    shift = v%d;\n", writer->plan->target_offset);
    fprintf(writer->out, "    return v%d;\n}\n", writer->plan->instruction_count - 1);
}

static void write_target(const FusedCudaSourceWriter *writer) {
    Dtype dtype = writer->node->target->dtype;
    fputs("PORTABLE Stored to_stored(Value value) { return ", writer->out);
    if (is_16_bit_float(dtype))
        fprintf(writer->out, "pack_%s", dtype_names[dtype]);
    fputs("(value); }\nPORTABLE Offset target_offset(const FusedKernelDeviceArguments &arguments, "
          "FusedElementCoordinates "
          "position) { return ",
          writer->out);
    write_offset(writer, writer->plan->input_count);
    fputs("; }\n", writer->out);
}

static void write_map_kernel(const FusedCudaSourceWriter *writer) {
    fprintf(writer->out, "constexpr bool STORES_VECTORS = %d;\n",
            writer->plan->target_offset == NO_OPERAND &&
                has_vector_packs(writer->node, &writer->layout, writer->plan->input_count));
    fputs("#include \"kernels/fused/cuda/map.cuh\"\n", writer->out);
}

static void write_reduction_kernel(const FusedCudaSourceWriter *writer) {
    ReductionKind reduction = writer->plan->reduction;
    Dtype dtype = fused_result_dtype(writer->plan);
    fprintf(writer->out, "#define FINDS_POSITION %d\n#define SEEKS_MINIMUM %d\n",
            finds_position(reduction), reduction == REDUCE_ARGMIN);
    fprintf(writer->out, "#define SUMS_FLOATS %d\n#define PACKS_HAVE_A_REST %d\n",
            reduction == REDUCE_SUM && dtype_kind(dtype) == 'f',
            writer->layout.width > 1 && !writer->plan->is_columnwise);
    if (!finds_position(reduction))
        fprintf(writer->out,
                "PORTABLE Value combine_values(Value a, Value b) { typedef %s Unsigned; return "
                "(Value)(%s); }\n",
                unsigned_type(dtype),
                fused_operation(combining_function(reduction, dtype), dtype).expression);
    fputs("#include \"kernels/fused/cuda/reduce.cuh\"\n", writer->out);
}

char *fused_cuda_source(const FusedPlanWithTensors *node) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FusedCudaSourceWriter writer = {open_memstream(&text, &size), node, node->plan,
                                    fused_instructions(node->plan), cuda_layout(node)};
    if (!writer.out)
        return NULL;
    fputs(NO_CONTRACTION_LINE, writer.out);
    write_constants(&writer);
    write_inputs_type(&writer);
    write_load_inputs(&writer);
    write_functions(&writer);
    write_evaluate(&writer);
    write_target(&writer);
    if (node->plan->reduction == REDUCE_NONE)
        write_map_kernel(&writer);
    else
        write_reduction_kernel(&writer);
    return stream_finish(writer.out) ? take_pointer(&text) : NULL;
}
