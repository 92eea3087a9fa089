#include "kernels/fused/cpu/evaluator.h"

#include "kernels/fused/cpu/loops.h"
#include "kernels/fused/operations.h"
#include "kernels/fused/values.h"

// Counts the axes along which a whole block is longer than 1, and a tensor's values vary or not.
static int count_block_axes(const FusedEvaluator *evaluator, int tensor, bool varies) {
    int count = 0;
    for (int axis = 0; axis < evaluator->plan->rank; axis++)
        count += evaluator->tiling->extents[axis] > 1 &&
                 (fused_strides(evaluator->plan)[tensor].along[axis] != 0) == varies;
    return count;
}

// Finds which instructions are uniform or keep their slots, and the last reader of each value.
static void classify(FusedEvaluator *evaluator, int *last_uses) {
    const FusedPlan *plan = evaluator->plan;
    FusedCpuInstructionValues *states = evaluator->states;
    for (int i = 0; i < plan->instruction_count; i++) {
        const FusedInstruction *instruction = &fused_instructions(plan)[i];
        const int *operands = instruction->operands;
        bool has_tensor = instruction->opcode == FUSED_LOAD || instruction->opcode == FUSED_INDEX;
        bool is_uniform = !has_tensor || !count_block_axes(evaluator, instruction->tensor, true);
        for (int k = 0; k < 3 && operands[k] != NO_OPERAND; k++)
            is_uniform &= states[operands[k]].is_uniform;
        for (int k = 0; k < 3 && operands[k] != NO_OPERAND; k++) {
            states[operands[k]].needs_block |= !is_uniform && instruction->opcode != FUSED_LOAD;
            last_uses[operands[k]] = i;
        }
        bool is_gather = operands[0] != NO_OPERAND && !states[operands[0]].is_uniform;
        bool is_broadcast = instruction->opcode == FUSED_LOAD && !is_gather &&
                            count_block_axes(evaluator, instruction->tensor, false);
        states[i] = (FusedCpuInstructionValues){.is_uniform = is_uniform,
                                                .keeps_slot = is_uniform || is_broadcast ||
                                                              i == plan->target_offset};
        last_uses[i] = i;
    }
    states[plan->instruction_count - 1].needs_block = true;
}

void fused_evaluator_start(FusedEvaluator *evaluator, const GraphOpInvocation *call,
                           const CpuFusedTiling *tiling) {
    evaluator->call = call;
    evaluator->plan = node_attributes(call->node);
    evaluator->tiling = tiling;
    evaluator->block = (FusedCpuBlockBounds){0};
    int last_uses[MAX_FUSED_INSTRUCTIONS], free_count = 0;
    char *free_slots[MAX_FUSED_INSTRUCTIONS], *unused = evaluator->slots;
    classify(evaluator, last_uses);
    for (int i = 0; i < evaluator->plan->instruction_count; i++) {
        FusedCpuInstructionValues *state = &evaluator->states[i];
        bool reuses = free_count && !state->keeps_slot;
        state->slot = reuses ? free_slots[--free_count] : unused;
        unused += reuses ? 0 : round_up(tiling->block_items * tiling->item_bytes, 64);
        const int *operands = fused_instructions(evaluator->plan)[i].operands;
        for (int k = 0; k < 3 && operands[k] != NO_OPERAND; k++) {
            if (last_uses[operands[k]] == i && !evaluator->states[operands[k]].keeps_slot)
                free_slots[free_count++] = evaluator->states[operands[k]].slot;
            last_uses[operands[k]] = last_uses[operands[k]] == i ? -1 : last_uses[operands[k]];
        }
    }
}

// Runs a FUSED_LOAD, and returns where its values lie: in `out`, or in the input itself.
static const void *load(FusedEvaluator *evaluator, int index, const FusedCpuBlockBounds *block,
                        void *out) {
    const FusedInstruction *instruction = &fused_instructions(evaluator->plan)[index];
    const FusedStrides *strides = &fused_strides(evaluator->plan)[instruction->tensor];
    FusedCpuInstructionValues *state = &evaluator->states[index];
    const FusedCpuInstructionValues *shift = instruction->operands[0] == NO_OPERAND
                                                 ? NULL
                                                 : &evaluator->states[instruction->operands[0]];
    const char *first = call_input(evaluator->call, instruction->tensor);
    size_t size = dtype_size(instruction->dtype);
    bool is_packed = is_16_bit_float(instruction->dtype);
    void *copy = is_packed ? evaluator->packed : out;
    const void *stored = copy;
    first += block_offset(block, strides) * (ptrdiff_t)size;
    if (shift && !shift->is_uniform) {
        block_gather(block, strides, first, shift->values, size, copy);
    } else {
        first += shift ? *(const int64_t *)shift->values * (ptrdiff_t)size : 0;
        if (block_is_dense(block, strides)) {
            stored = first;
        } else if (out == state->slot && state->is_filled &&
                   state->filled_with == (uintptr_t)first) {
            return out;
        } else {
            block_read(block, strides, first, size, copy);
            state->is_filled = state->keeps_slot && out == state->slot;
            state->filled_with = (uintptr_t)first;
        }
    }
    if (is_packed)
        unpack_loop(instruction->dtype, stored, out, block->count);
    return is_packed ? out : stored;
}

static void cast(Dtype from, Dtype to, const void *values, void *out, size_t count) {
    if (from == DTYPE_FLOAT64 && is_16_bit_float(to))
        round_to_odd_loop(values, out, count);
    else
        cast_loop(working_dtype(from), working_dtype(to), values, out, count);
    if (is_16_bit_float(to))
        round_loop(to, out, out, count);
}

// Runs one instruction on a block, and returns where its values lie.
static const void *compute(FusedEvaluator *evaluator, int index, const FusedCpuBlockBounds *block,
                           void *out) {
    const FusedInstruction *program = fused_instructions(evaluator->plan);
    const FusedInstruction *instruction = &program[index];
    Dtype dtype = instruction->dtype;
    const void *operands[3] = {0};
    for (int k = 0; k < 3 && instruction->operands[0] != NO_OPERAND; k++)
        operands[k] =
            evaluator->states[instruction->operands[instruction->operands[k] == NO_OPERAND ? 0 : k]]
                .values;
    switch (instruction->opcode) {
    case FUSED_LOAD: return load(evaluator, index, block, out);
    case FUSED_INDEX:
        block_offsets(block, &fused_strides(evaluator->plan)[instruction->tensor], out);
        break;
    case FUSED_NUMBER:
        cast(dtype_kind(dtype) == 'f' ? DTYPE_FLOAT64 : DTYPE_INT64, dtype, &instruction->number,
             out, 1);
        break;
    case FUSED_CAST:
        cast(program[instruction->operands[0]].dtype, dtype, operands[0], out, block->count);
        break;
    case FUSED_APPLY:
        apply_loop(instruction->function, working_dtype(operand_dtype(program, instruction)),
                   operands, out, block->count);
        if (is_16_bit_float(dtype))
            round_loop(dtype, out, out, block->count);
        break;
    }
    return out;
}

// Runs an instruction that has one value all over the block, for the block's first position alone.
static void compute_uniform(FusedEvaluator *evaluator, int index) {
    const FusedInstruction *instruction = &fused_instructions(evaluator->plan)[index];
    FusedCpuInstructionValues *state = &evaluator->states[index];
    if (state->is_filled && instruction->opcode == FUSED_NUMBER)
        return;
    FusedCpuBlockBounds first = {.count = 1};
    memcpy(first.starts, evaluator->block.starts, sizeof first.starts);
    size_t size = dtype_size(working_dtype(instruction->dtype));
    uint64_t bits = 0;
    memcpy(&bits, compute(evaluator, index, &first, state->slot), size);
    size_t count = state->needs_block ? evaluator->tiling->block_items : 1;
    copy_line(state->slot, 1, &bits, 0, size,
              state->is_filled && bits == state->filled_with ? 1 : count);
    state->values = state->slot;
    state->is_filled = true;
    state->filled_with = bits;
}

// Runs the program's first `count` instructions on a block.
static void run_instructions(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block,
                             int count) {
    bool has_same_shape =
        !memcmp(block->extents, evaluator->block.extents, sizeof block->extents) &&
        !memcmp(block->axes, evaluator->block.axes, sizeof block->axes);
    evaluator->block = *block;
    for (int i = 0; i < count; i++) {
        FusedCpuInstructionValues *state = &evaluator->states[i];
        if (state->is_uniform) {
            compute_uniform(evaluator, i);
        } else {
            state->is_filled &= has_same_shape;
            state->values = compute(evaluator, i, block, state->slot);
        }
    }
}

const void *fused_evaluate(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block) {
    int count = evaluator->plan->instruction_count;
    run_instructions(evaluator, block, count);
    return evaluator->states[count - 1].values;
}

static void *target_address(const FusedEvaluator *evaluator, const FusedCpuBlockBounds *block) {
    const FusedPlan *plan = evaluator->plan;
    ptrdiff_t offset = block_offset(block, fused_target_strides(plan));
    if (plan->target_offset != NO_OPERAND)
        offset += *(const int64_t *)evaluator->states[plan->target_offset].values;
    size_t size = dtype_size(node_outputs(evaluator->call->node)[FUSED_TARGET].dtype);
    return (char *)call_output(evaluator->call, FUSED_TARGET) + offset * (ptrdiff_t)size;
}

void fused_store(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block, const void *values) {
    Dtype dtype = node_outputs(evaluator->call->node)[FUSED_TARGET].dtype;
    const FusedStrides *strides = fused_target_strides(evaluator->plan);
    if (is_16_bit_float(dtype)) {
        pack_loop(dtype, values, evaluator->packed, block->count);
        values = evaluator->packed;
    }
    if (block_is_dense(block, strides))
        memmove(target_address(evaluator, block), values, block->count * dtype_size(dtype));
    else
        block_write(block, strides, target_address(evaluator, block), dtype_size(dtype), values);
}

void fused_evaluate_scalar(const GraphOpInvocation *call) {
    static const FusedCpuBlockBounds block = {.count = 1, .kept_count = 1};
    FusedEvaluator evaluator;
    evaluator.call = call;
    evaluator.plan = node_attributes(call->node);
    const void *values = evaluator.slots;
    for (int i = 0; i < evaluator.plan->instruction_count; i++) {
        values = compute(&evaluator, i, &block, evaluator.slots + i * sizeof(uint64_t));
        evaluator.states[i] = (FusedCpuInstructionValues){values, .is_uniform = true};
    }
    fused_store(&evaluator, &block, values);
}

void fused_evaluate_to_target(FusedEvaluator *evaluator, const FusedCpuBlockBounds *block) {
    const FusedPlan *plan = evaluator->plan;
    int last = plan->instruction_count - 1;
    if (evaluator->states[last].keeps_slot || is_16_bit_float(fused_result_dtype(plan)) ||
        !block_is_dense(block, fused_target_strides(plan))) {
        fused_store(evaluator, block, fused_evaluate(evaluator, block));
        return;
    }
    run_instructions(evaluator, block, last);
    void *target = target_address(evaluator, block);
    const void *values = compute(evaluator, last, block, target);
    if (values != target)
        fused_store(evaluator, block, values);
}
