#include "kernels/fused/cuda/arguments.h"

#include <stdlib.h>

#include "kernels/fused/values.h"

// The bits of a number in the working_dtype of `dtype`.
static uint64_t working_bits(Dtype dtype, ElementValue number) {
    switch (dtype) {
    case DTYPE_BOOL: return number.whole != 0;
    case DTYPE_FLOAT16: return float_bits(unpack_float16(pack_float16(round_to_odd(number.real))));
    case DTYPE_BFLOAT16:
        return float_bits(unpack_bfloat16(pack_bfloat16(round_to_odd(number.real))));
    case DTYPE_FLOAT32: return float_bits((float)number.real);
    case DTYPE_FLOAT64: return double_bits(number.real);
    default: return (uint64_t)number.whole;
    }
}

static uint64_t identity_bits(ReductionKind reduction, Dtype dtype) {
    bool is_float = dtype_kind(dtype) == 'f', is_product = reduction == REDUCE_PRODUCT;
    bool is_highest = reduction == REDUCE_MIN || reduction == REDUCE_ARGMIN;
    if (reduction == REDUCE_SUM || is_product)
        return is_float ? working_bits(dtype, (ElementValue){.real = is_product}) : is_product;
    if (is_float)
        return working_bits(dtype, (ElementValue){.real = is_highest ? INFINITY : -INFINITY});
    uint64_t lowest = dtype_kind(dtype) == 'i' ? (uint64_t)1 << (8 * dtype_size(dtype) - 1) : 0;
    return working_bits(dtype, (ElementValue){.whole = (int64_t)(is_highest ? ~lowest : lowest)});
}

static AxisDivisor make_divisor(uint64_t length, int index_bits) {
    __extension__ typedef unsigned __int128 Wide;
    int shift = length > 1 ? 64 - __builtin_clzll(length - 1) : 0;
    Wide excess = ((Wide)1 << shift) - length;
    return (AxisDivisor){length, (uint64_t)((excess << index_bits) / length) + 1, (uint64_t)shift};
}

FusedKernelArguments *fused_arguments(const FusedPlan *plan,
                                      const FusedKernelThreadLayout *layout) {
    size_t tensors = (size_t)plan->input_count + 1, rank = (size_t)plan->rank;
    size_t words = tensors + 1 + tensors * rank + (size_t)count_numbers(plan) + 1;
    FusedKernelArguments *arguments =
        calloc(1, sizeof *arguments + words * sizeof(uint64_t) + rank * sizeof(AxisDivisor));
    if (!arguments)
        return NULL;
    arguments->grid = (FusedKernelWorkPartition){
        plan->kept_count, plan->reduced_count, .parts = layout->parts,
        .reduced_bits = (uint64_t)layout->reduced_bits,
        .identity = identity_bits(plan->reduction, fused_result_dtype(plan))};
    uint64_t *word = arguments->words + tensors + 1;
    for (size_t tensor = 0; tensor < tensors; tensor++)
        word = mempcpy(word, fused_strides(plan)[tensor].along, rank * sizeof *word);
    for (size_t axis = 0; axis < rank; axis++) {
        AxisDivisor divisor =
            make_divisor(plan->lengths[axis], layout->has_64_bit_indices ? 64 : 32);
        word = mempcpy(word, &divisor, sizeof divisor);
    }
    for (int i = 0; i < plan->instruction_count; i++) {
        const FusedInstruction *instruction = &fused_instructions(plan)[i];
        if (instruction->opcode == FUSED_NUMBER)
            *word++ = working_bits(instruction->dtype, instruction->number);
    }
    return arguments;
}

FusedLaunchSize fused_bind_slice(const GraphOpInvocation *call,
                                 const FusedKernelThreadLayout *layout,
                                 FusedKernelArguments *arguments) {
    int inputs = call->node->input_count;
    for (int i = 0; i < inputs; i++)
        arguments->words[i] = (uintptr_t)call_input(call, i);
    arguments->words[inputs] = (uintptr_t)call_output(call, FUSED_TARGET);
    arguments->words[inputs + 1] = (uintptr_t)call_output(call, FUSED_PARTIALS);
    bool has_parts = layout->parts > 1;
    size_t count = has_parts ? layout->parts : layout->tiles;
    size_t first = start_of_part(count, call->slices, call->slice);
    unsigned length = (unsigned)(start_of_part(count, call->slices, call->slice + 1) - first);
    *(has_parts ? &arguments->grid.first_part : &arguments->grid.first_tile) = first;
    arguments->grid.merges_parts = call->slice + 1 == call->slices;
    return has_parts ? (FusedLaunchSize){(unsigned)layout->tiles, length}
                     : (FusedLaunchSize){length, 1};
}
