// Turns an expression, with all the unstored expressions under it, into the program of one fused
// kernel. Views cost nothing there: each is folded into the strides of the tensors below it.
#include "jobs/compute/ir/schedule.h"

static int add_instruction(FusedKernelBuilder *kernel, FusedInstruction instruction) {
    int index = kernel->spec.instruction_count++;
    if (index == MAX_FUSED_INSTRUCTIONS)
        refuse_as_too_large(kernel->ir->workspace);
    kernel->instructions[index] = instruction;
    kernel->origins[index].array = NULL;
    return index;
}

static int add_number(FusedKernelBuilder *kernel, Dtype dtype, ElementValue number) {
    return add_instruction(kernel,
                           (FusedInstruction){FUSED_NUMBER, dtype, .number = number,
                                              .operands = {NO_OPERAND, NO_OPERAND, NO_OPERAND}});
}

static int add_arithmetic(FusedKernelBuilder *kernel, MathFunction function, int a, int b) {
    return add_instruction(
        kernel, (FusedInstruction){FUSED_APPLY, DTYPE_INT64, function, {a, b, NO_OPERAND}});
}

static int add_reading(FusedKernelBuilder *kernel, FusedOpcode opcode, Tensor tensor, int offset) {
    int index =
        add_instruction(kernel, (FusedInstruction){opcode, tensor.dtype,
                                                   .operands = {offset, NO_OPERAND, NO_OPERAND},
                                                   .tensor = kernel->spec.input_count});
    kernel->inputs[kernel->spec.input_count++] = tensor;
    return index;
}

static int fuse_value(FusedKernelBuilder *kernel, const ArrayExpr *array,
                      const SourceAxisMapping *map);

// The count of values that a selection's indexes add to an address in `tensor`, or NO_OPERAND.
static int fuse_offset(FusedKernelBuilder *kernel, const ArraySelection *selection,
                       const Tensor *tensor, const SourceAxisMapping *map) {
    int offset = NO_OPERAND;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (!selection->indexes[axis])
            continue;
        int term = fuse_value(kernel, selection->indexes[axis], map);
        ElementValue stride = {.whole = tensor->strides[axis]};
        if (stride.whole != 1)
            term =
                add_arithmetic(kernel, FN_MULTIPLY, term, add_number(kernel, DTYPE_INT64, stride));
        offset = offset == NO_OPERAND ? term : add_arithmetic(kernel, FN_ADD, offset, term);
    }
    return offset;
}

static int fuse_selection(FusedKernelBuilder *kernel, const ArrayExpr *array,
                          const SourceAxisMapping *map) {
    const ArrayExpr *source = array->operands[0];
    SourceAxisMapping composed[MAX_RANK];
    compose_mappings(array->selection->map, source->shape.rank, map, composed);
    if (array->kind == EXPR_VIEW)
        return fuse_value(kernel, source, composed);
    Tensor tensor = tensor_of(source);
    int offset = fuse_offset(kernel, array->selection, &tensor, map);
    return add_reading(kernel, FUSED_LOAD, tensor_select(tensor, composed, kernel->spec.shape),
                       offset);
}

static int fuse_arange(FusedKernelBuilder *kernel, SourceAxisMapping map) {
    Tensor steps = {NO_BUFFER, DTYPE_INT64, 0, kernel->spec.shape};
    if (map.axis != NO_AXIS)
        steps.strides[map.axis] = map.step;
    int index = add_reading(kernel, FUSED_INDEX, steps, NO_OPERAND);
    int start = add_number(kernel, DTYPE_INT64, (ElementValue){.whole = map.start});
    return add_arithmetic(kernel, FN_ADD, index, start);
}

static int fuse_computation(FusedKernelBuilder *kernel, const ArrayExpr *array,
                            const SourceAxisMapping *map) {
    switch (array->kind) {
    case EXPR_NUMBER:
    case EXPR_EMPTY: return add_number(kernel, array->dtype, array->number);
    case EXPR_ARANGE: return fuse_arange(kernel, map[0]);
    case EXPR_VIEW:
    case EXPR_GATHER: return fuse_selection(kernel, array, map);
    default: break;
    }
    FusedInstruction instruction = {array->kind == EXPR_CAST ? FUSED_CAST : FUSED_APPLY,
                                    array->dtype,
                                    array->function,
                                    {NO_OPERAND, NO_OPERAND, NO_OPERAND}};
    for (int i = 0; i < array->operand_count; i++)
        instruction.operands[i] = fuse_value(kernel, array->operands[i], map);
    return add_instruction(kernel, instruction);
}

static bool same_mappings(const SourceAxisMapping *a, const SourceAxisMapping *b, int rank) {
    for (int i = 0; i < rank; i++)
        if (a[i].axis != b[i].axis || a[i].start != b[i].start || a[i].step != b[i].step)
            return false;
    return true;
}

// Returns the instruction that gives the array's value, where `map` says how the array's axes
// follow the kernel's.
static int fuse_value(FusedKernelBuilder *kernel, const ArrayExpr *array,
                      const SourceAxisMapping *map) {
    for (int i = 0; i < kernel->spec.instruction_count; i++)
        if (kernel->origins[i].array == array &&
            same_mappings(kernel->origins[i].map, map, array->shape.rank))
            return i;
    int index =
        array->schedule->is_stored && array != kernel->root
            ? add_reading(kernel, FUSED_LOAD,
                          tensor_select(tensor_of(array), map, kernel->spec.shape), NO_OPERAND)
            : fuse_computation(kernel, array, map);
    if (!kernel->origins[index].array) {
        kernel->origins[index].array = array;
        memcpy(kernel->origins[index].map, map, (size_t)array->shape.rank * sizeof *map);
    }
    return index;
}

static void start(FusedKernelBuilder *kernel, Shape shape, const ArrayExpr *root) {
    kernel->root = root;
    kernel->spec = (FusedNodeSpec){kernel->instructions, .shape = shape, .inputs = kernel->inputs,
                                   .target_offset = NO_OPERAND};
}

void fuse_computing(FusedKernelBuilder *kernel, const ArrayExpr *array) {
    const ArrayExpr *values = array->kind == EXPR_REDUCE ? array->operands[0] : array;
    start(kernel, values->shape, array);
    fuse_value(kernel, values, select_all(values->shape).map);
    kernel->spec.reduction = array->kind == EXPR_REDUCE ? array->reduction : REDUCE_NONE;
    kernel->spec.reduced_rank = values->shape.rank - array->shape.rank;
}

void fuse_reading(FusedKernelBuilder *kernel, const ArrayExpr *array) {
    start(kernel, array->shape, NULL);
    fuse_value(kernel, array, select_all(array->shape).map);
}

Tensor fuse_update(FusedKernelBuilder *kernel, const ArrayExpr *update, Tensor target,
                   const Tensor *put_aside) {
    const ArraySelection *selection = update->selection;
    ArraySelection all = select_all(selection->shape);
    start(kernel, selection->shape, NULL);
    for (int i = FIRST_UPDATE_INDEX; i < update->operand_count; i++) {
        if (put_aside[i].buffer == NO_BUFFER)
            continue;
        Tensor index = tensor_select(put_aside[i], all.map, selection->shape);
        kernel->origins[add_reading(kernel, FUSED_LOAD, index, NO_OPERAND)].array =
            update->operands[i];
    }
    kernel->spec.target_offset = fuse_offset(kernel, selection, &target, all.map);
    int result = put_aside[UPDATE_VALUES].buffer == NO_BUFFER
                     ? fuse_value(kernel, update->operands[UPDATE_VALUES], all.map)
                     : add_reading(kernel, FUSED_LOAD, put_aside[UPDATE_VALUES], NO_OPERAND);
    if (result != kernel->spec.instruction_count - 1) // an index has computed the values already
        add_instruction(kernel, kernel->instructions[result]);
    return tensor_select(target, selection->map, selection->shape);
}

static bool same_view(const Tensor *a, const Tensor *b) {
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (a->shape.axes[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return a->buffer == b->buffer && a->offset == b->offset;
}

bool fuse_is_copy_of(const FusedKernelBuilder *kernel, const Tensor *tensor) {
    return kernel->spec.instruction_count == 1 && kernel->instructions[0].opcode == FUSED_LOAD &&
           same_view(&kernel->inputs[0], tensor);
}

bool fuse_reads_buffer(const FusedKernelBuilder *kernel, int buffer) {
    for (int i = 0; i < kernel->spec.input_count; i++)
        if (kernel->inputs[i].buffer == buffer)
            return true;
    return false;
}

bool fuse_would_overwrite_input(const FusedKernelBuilder *kernel, const Tensor *target) {
    bool is_item_by_item = !kernel->spec.reduction && kernel->spec.target_offset == NO_OPERAND;
    for (int i = 0; i < kernel->spec.instruction_count; i++) {
        const FusedInstruction *load = &kernel->instructions[i];
        const Tensor *input = &kernel->inputs[load->tensor];
        if (load->opcode == FUSED_LOAD && input->buffer == target->buffer &&
            !(is_item_by_item && load->operands[0] == NO_OPERAND && same_view(input, target)))
            return true;
    }
    return false;
}

void fuse_finish(FusedKernelBuilder *kernel, Tensor target) {
    kernel->spec.target = target;
    fused_add_node(kernel->ir->graph, &kernel->spec);
}

Tensor fuse_into_temporary(FusedKernelBuilder *kernel, const ArrayExpr *array) {
    Tensor temporary = builder_add_temporary(kernel->ir->graph, array->dtype, array->shape);
    fuse_reading(kernel, array);
    fuse_finish(kernel, temporary);
    return temporary;
}
