#include "formula/cpu/evaluator.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"
#include "formula/cpu/batch.h"
#include "formula/failure.h"
#include "formula/quantiles.h"

#define SAMPLER_ADDRESS(id, name) [DRAW_##id] = sample_##name,
#define QUANTILE_ADDRESS(id, name) [DRAW_##id] = quantile_##name,

typedef double DistributionSampler(RejectionSamplingStream *attempts, double first, double a,
                                   double b);

typedef struct {
    // The inactive SIMD lanes that resume at the else or end of this branch, block or loop.
    LaneMask waiting;
    double iteration;
} SimdBranchMaskFrame;

// An instruction whose operands and result are resolved to addresses in one thread's evaluator.
typedef struct {
    // Set if the CPU evaluator can run the instruction just by calling this SIMD loop.
    BatchFunction *function;
    SimdLoopOperand inputs[3];
    SimdBatchValues *out;
} CpuEvaluatorInstruction;

struct CpuFormulaEvaluator {
    SimdBatchValues narrowed[3];
    ComparisonMarginRanges margins;
    // Where the first lane's comparison sides are reported, or NULL; and the bytes between lanes.
    char *sides;
    size_t sides_stride;
    uint32_t draws[LANES], steps[LANES];
    const MonteCarloCpuMemoryLayout *layout;
    SimdBatchValues *batches;
    CpuEvaluatorInstruction *bound;
    SimdBranchMaskFrame *scopes;
    double deadline;
    uint64_t steps_taken; // how many OP_STEP instructions the current batch of samples has run

    CpuRandomDrawCallbacks *source;
    // The `active` lanes are in the current branch, and the `alive` lanes have not failed.
    LaneMask active, alive;
    // Every SIMD lane that has not failed has made as many random draws as the first lane.
    bool in_step;
    uint64_t failure;
};

static SimdLoopOperand input_at(const CpuFormulaEvaluator *evaluator, int slot) {
    return slot < 0 ? (SimdLoopOperand){evaluator->layout->constants[~slot].lane, 0}
                    : (SimdLoopOperand){evaluator->batches[slot].lane, CHUNK};
}

static void bind_instructions(CpuFormulaEvaluator *evaluator) {
    const FormulaProgram *program = evaluator->layout->program;
    for (int at = 0; at < program->instruction_count; at++) {
        const FormulaInstruction *instruction = &program_instructions(program)[at];
        const FormulaCpuOperandSlots *placement = &evaluator->layout->placements[at];
        CpuEvaluatorInstruction *bound = &evaluator->bound[at];
        if (instruction->op == OP_APPLY && !instruction->comparison && !instruction->sides &&
            (!program->single || instruction->wide))
            bound->function = batch_functions[instruction->subject];
        for (int i = 0; i < 3; i++)
            bound->inputs[i] = input_at(evaluator, placement->slots[i]);
        bound->out = &evaluator->batches[placement->result];
    }
}

CpuFormulaEvaluator *evaluator_create(const MonteCarloCpuMemoryLayout *layout, double deadline) {
    CpuFormulaEvaluator *evaluator =
        aligned_alloc(_Alignof(CpuFormulaEvaluator), sizeof *evaluator);
    if (!evaluator)
        return NULL;
    size_t bytes = (size_t)layout->batches * sizeof(SimdBatchValues);
    *evaluator = (CpuFormulaEvaluator){
        .layout = layout,
        .deadline = deadline,
        .batches = aligned_alloc(_Alignof(SimdBatchValues), bytes),
        .bound =
            calloc((size_t)layout->program->instruction_count, sizeof(CpuEvaluatorInstruction)),
        .scopes = calloc((size_t)layout->depth + 1, sizeof(SimdBranchMaskFrame))};
    if (!evaluator->batches || !evaluator->bound || !evaluator->scopes) {
        evaluator_destroy(evaluator);
        return NULL;
    }
    // Inactive SIMD lanes compute too, and uninitialized memory could hold subnormals, which are
    // slow.
    memset(evaluator->batches, 0, bytes);
    bind_instructions(evaluator);
    evaluator_clear_margins(evaluator);
    return evaluator;
}

void evaluator_destroy(CpuFormulaEvaluator *evaluator) {
    if (!evaluator)
        return;
    free(evaluator->batches);
    free(evaluator->bound);
    free(evaluator->scopes);
    free(evaluator);
}

SimdBatchValues *evaluator_outputs(CpuFormulaEvaluator *evaluator) {
    return &evaluator->batches[evaluator->layout->local_slots[OUTPUT_LOCAL]];
}

const uint32_t *evaluator_draws(const CpuFormulaEvaluator *evaluator) {
    return evaluator->draws;
}

const ComparisonMarginRanges *evaluator_margins(const CpuFormulaEvaluator *evaluator) {
    return &evaluator->margins;
}

void evaluator_clear_margins(CpuFormulaEvaluator *evaluator) {
    ComparisonMarginRanges *margins = &evaluator->margins;
    memset(margins->runs, 0, sizeof margins->runs);
    for (int i = 0; i < margin_count(evaluator->layout->program); i++) {
        batch_fill(INFINITY, &margins->of[i].least);
        batch_fill(-INFINITY, &margins->of[i].greatest);
    }
}

void evaluator_report_sides(CpuFormulaEvaluator *evaluator, ComparisonSideExtremes *first,
                            size_t stride) {
    evaluator->sides = (char *)first;
    evaluator->sides_stride = stride;
}

static void fail_lanes(CpuFormulaEvaluator *evaluator, LaneMask lanes,
                       const FormulaInstruction *instruction, SampleFailureReason reason) {
    lanes &= evaluator->active;
    if (!lanes)
        return;
    evaluator->failure = MIN(evaluator->failure,
                             FAILURE(first_lane(lanes), FAILURE_CAUSE(instruction->line, reason)));
    evaluator->active &= ~lanes;
    evaluator->alive &= ~lanes;
}

// Rounds a float64 operand to float32. The evaluator stores a float32 program's numbers as doubles,
// and rounds each operand and result. For +, -, *, / and the square root, this gives exactly the
// result of float32 arithmetic.
static SimdLoopOperand narrow_input(CpuFormulaEvaluator *evaluator,
                                    const FormulaInstruction *instruction, SimdLoopOperand input,
                                    int which) {
    InstructionOperand operand = instruction->operands[which];
    if (operand.kind != OPERAND_TEMPORARY ||
        !program_instructions(evaluator->layout->program)[operand.index].wide)
        return input;
    batch_copy(input, ALL_LANES, &evaluator->narrowed[which]);
    batch_narrow(&evaluator->narrowed[which]);
    return (SimdLoopOperand){evaluator->narrowed[which].lane, CHUNK};
}

static void note_margins(CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                         const SimdLoopOperand *inputs) {
    int index = instruction->comparison - 1, minuend = margin_minuend(instruction);
    bool is_equality = evaluator->layout->program->comparisons[index].kind == COMPARISON_EQUALITY;
    ComparisonMarginRanges *margins = &evaluator->margins;
    batch_extend_range(inputs[minuend], inputs[!minuend], is_equality, evaluator->active,
                       &margins->of[index].least, &margins->of[index].greatest);
    if (evaluator->source->steered)
        batch_count(margins->runs, evaluator->active);
}

static void note_sides(const CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                       const SimdLoopOperand *inputs) {
    bool has_product = has_product_side(instruction);
    double sign = has_product || instruction->subject == FN_ADD ? -1 : 1;
    int first = margin_minuend(instruction), second = has_product ? 2 : !first;
    for (LaneMask rest = evaluator->active; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        ComparisonSideExtremes *extremes =
            (ComparisonSideExtremes *)(evaluator->sides + (size_t)lane * evaluator->sides_stride);
        double factor = has_product ? input_lane(inputs[1], lane) : 1;
        extend_side_extremes(&extremes[instruction->sides - 1],
                             input_lane(inputs[first], lane) * factor,
                             sign * input_lane(inputs[second], lane));
    }
}

static void run_apply(CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                      const SimdLoopOperand *inputs, SimdBatchValues *out) {
    bool is_narrow = evaluator->layout->program->single && !instruction->wide;
    SimdLoopOperand operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = is_narrow ? narrow_input(evaluator, instruction, inputs[i], i) : inputs[i];
    if (instruction->comparison)
        note_margins(evaluator, instruction, operands);
    if (instruction->sides && evaluator->sides)
        note_sides(evaluator, instruction, operands);
    batch_functions[instruction->subject](operands, out->lane);
}

static void run_draw(CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                     const SimdLoopOperand *inputs, SimdBatchValues *out) {
    static DistributionSampler *const from_uniform[DRAW_COUNT] = {SAMPLERS(SAMPLER_ADDRESS)};
    static DistributionSampler *const from_score[DRAW_COUNT] = {SAMPLERS(QUANTILE_ADDRESS)};
    CpuRandomDrawCallbacks *source = evaluator->source;
    DistributionSampler *const *samplers = source->steered ? from_score : from_uniform;
    if (source->steered)
        source->steered(source, evaluator->draws, evaluator->in_step, evaluator->active,
                        instruction->subject == DRAW_UNIFORM, out);
    else
        source->uniform(source, evaluator->draws, evaluator->in_step, evaluator->active, out);
    if (instruction->subject == DRAW_NORMAL && !source->steered)
        batch_normal_quantile(out);
    for (LaneMask rest = samplers[instruction->subject] ? evaluator->active : 0; rest;
         rest &= rest - 1) {
        int lane = first_lane(rest);
        RejectionSamplingStream attempts = {source->seed,
                                            source->first_sample + (uint64_t)lane * source->stride,
                                            evaluator->draws[lane], 0};
        out->lane[lane] = samplers[instruction->subject](
            &attempts, out->lane[lane], input_lane(inputs[0], lane), input_lane(inputs[1], lane));
    }
    evaluator->in_step &= evaluator->active == evaluator->alive;
    batch_count(evaluator->draws, evaluator->in_step ? ALL_LANES : evaluator->active);
}

// Returns the index of the array cell that all active SIMD lanes access, or -1 if the lanes access
// different cells.
static int common_cell(const CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                       SimdLoopOperand position) {
    if (!position.step)
        return instruction->offset + (int)*position.values;
    double first = input_lane(position, first_lane(evaluator->active));
    return batch_unequal(position, first) & evaluator->active ? -1
                                                              : instruction->offset + (int)first;
}

static SimdBatchValues *local_of(const CpuFormulaEvaluator *evaluator,
                                 const FormulaInstruction *instruction) {
    return &evaluator->batches[evaluator->layout->local_slots[instruction->subject]];
}

// Runs a read from a local or from the table. Only the active lanes' indices have been
// bounds-checked, so no other lane's index is used.
static void run_get(const CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                    SimdLoopOperand position, SimdBatchValues *out) {
    const double *table = instruction->subject == TABLE_OF_DATA
                              ? evaluator->layout->data
                              : program_table(evaluator->layout->program);
    bool from_table = instruction->op == OP_LOOKUP;
    int cell = common_cell(evaluator, instruction, position);
    if (cell >= 0 && from_table)
        batch_fill(table[cell], out);
    else if (cell >= 0)
        batch_copy((SimdLoopOperand){local_of(evaluator, instruction)[cell].lane, CHUNK}, ALL_LANES,
                   out);
    for (LaneMask rest = cell < 0 ? evaluator->active : 0; rest; rest &= rest - 1) {
        int lane = first_lane(rest), at = instruction->offset + (int)input_lane(position, lane);
        out->lane[lane] = from_table ? table[at] : local_of(evaluator, instruction)[at].lane[lane];
    }
}

static void run_put(CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction,
                    const SimdLoopOperand *inputs) {
    const FormulaProgram *program = evaluator->layout->program;
    SimdBatchValues *local = local_of(evaluator, instruction);
    SimdLoopOperand value = inputs[1];
    if (program->single && !program_locals(program)[instruction->subject].wide)
        value = narrow_input(evaluator, instruction, value, 1);
    int cell = common_cell(evaluator, instruction, inputs[0]);
    if (cell >= 0)
        batch_copy(value, evaluator->active, &local[cell]);
    for (LaneMask rest = cell < 0 ? evaluator->active : 0; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        local[instruction->offset + (int)input_lane(inputs[0], lane)].lane[lane] =
            input_lane(value, lane);
    }
}

static void run_step(CpuFormulaEvaluator *evaluator, const FormulaInstruction *instruction) {
    if (instruction->subject)
        batch_count(evaluator->steps, evaluator->active);
    // No lane has taken more steps than the batch as a whole, so lanes are checked only once the
    // batch reaches MAX_STEPS.
    for (int lane = 0; instruction->subject && evaluator->steps_taken >= MAX_STEPS && lane < LANES;
         lane++)
        if (evaluator->steps[lane] > MAX_STEPS)
            fail_lanes(evaluator, (LaneMask)1 << lane, instruction, FAILED_STEPS);
    if (++evaluator->steps_taken % STEPS_BETWEEN_CLOCKS == 0 &&
        clock_seconds() > evaluator->deadline)
        fail_lanes(evaluator, ALL_LANES, instruction, FAILED_TOO_SLOW);
}

static void keep_active(CpuFormulaEvaluator *evaluator, SimdBranchMaskFrame *scope,
                        LaneMask lanes) {
    scope->waiting |= evaluator->active & ~lanes;
    evaluator->active &= lanes;
}

static void start_iteration(CpuFormulaEvaluator *evaluator, int loop) {
    SimdBranchMaskFrame *scope = &evaluator->scopes[evaluator->layout->placements[loop].depth];
    keep_active(evaluator, scope, batch_above(evaluator->bound[loop].inputs[0], scope->iteration));
    batch_fill(scope->iteration++, evaluator->bound[loop].out);
}

// Runs a formula's control-flow instruction on the CPU. Execution continues after the instruction
// whose index is returned.
static int run_control(CpuFormulaEvaluator *evaluator, const FormulaInstruction *code, int at,
                       SimdLoopOperand test) {
    SimdBranchMaskFrame *scope = &evaluator->scopes[evaluator->layout->placements[at].depth];
    if (opens_scope(code[at].op))
        *scope = (SimdBranchMaskFrame){0};
    LaneMask waiting = scope->waiting;
    switch (code[at].op) {
    case OP_IF: keep_active(evaluator, scope, batch_unequal(test, 0)); break;
    case OP_LOOP: start_iteration(evaluator, at); break;
    case OP_EXIT: keep_active(evaluator, scope, 0); break;
    case OP_ELSE:
        scope->waiting = evaluator->active;
        evaluator->active = waiting;
        break;
    case OP_END:
        if (code[code[at].subject].op == OP_LOOP && evaluator->active) {
            start_iteration(evaluator, code[at].subject);
            return code[at].subject;
        }
        evaluator->active |= waiting;
        break;
    default: break;
    }
    return at;
}

static int run_instruction(CpuFormulaEvaluator *evaluator, const FormulaInstruction *code, int at) {
    const FormulaInstruction *instruction = &code[at];
    const SimdLoopOperand *inputs = evaluator->bound[at].inputs;
    SimdBatchValues *out = evaluator->bound[at].out;
    switch (instruction->op) {
    case OP_APPLY: run_apply(evaluator, instruction, inputs, out); break;
    case OP_DRAW: run_draw(evaluator, instruction, inputs, out); break;
    case OP_LOOKUP:
    case OP_GET: run_get(evaluator, instruction, inputs[0], out); break;
    case OP_PUT: run_put(evaluator, instruction, inputs); return at;
    case OP_STEP: run_step(evaluator, instruction); return at;
    case OP_CHECK:
        fail_lanes(evaluator, ~batch_unequal(inputs[0], 0), instruction,
                   (SampleFailureReason)instruction->subject);
        return at;
    default: return run_control(evaluator, code, at, inputs[0]);
    }
    if (evaluator->layout->program->single && !instruction->wide)
        batch_narrow(out);
    return at;
}

uint64_t evaluator_run(CpuFormulaEvaluator *evaluator, CpuRandomDrawCallbacks *source,
                       LaneMask lanes) {
    const MonteCarloCpuMemoryLayout *layout = evaluator->layout;
    const FormulaInstruction *code = program_instructions(layout->program);
    evaluator->source = source;
    evaluator->active = evaluator->alive = lanes;
    evaluator->in_step = true;
    evaluator->steps_taken = 0;
    evaluator->failure = NO_FAILURE;
    memset(evaluator->draws, 0, sizeof evaluator->draws);
    memset(evaluator->steps, 0, sizeof evaluator->steps);
    for (int at = 0; at < layout->program->instruction_count;) {
        // The loop over SIMD instructions cannot run past the program's end, because a program ends
        // with an OP_PUT, which has no `function`.
        for (const CpuEvaluatorInstruction *bound = &evaluator->bound[at]; bound->function;
             bound++, at++)
            bound->function(bound->inputs, bound->out->lane);
        at = run_instruction(evaluator, code, at);
        at = evaluator->active ? at + 1 : layout->placements[at].closer;
    }
    return evaluator->failure;
}
