// Runs a slice of a fused node on the CPU's cores. A slice is a range of the parts of all tiles.
#include "kernels/cpu_ops.h"
#include "kernels/fused/cpu/evaluator.h"
#include "kernels/fused/cpu/reducer.h"

// In additions: the least work that is worth waking other threads for, and that a thread takes at
// once.
enum { MIN_PARALLEL_WORK = 1 << 20, CHUNK_WORK = 1 << 18 };

// All that one thread needs for a fused node. It takes about 1 MiB of the thread's stack, of which
// a small node touches little.
typedef struct {
    FusedEvaluator evaluator;
    CpuTileReductionState reducer;
} CpuFusedThreadState;

static uint64_t *partial_of(const FusedEvaluator *evaluator, size_t tile, size_t part) {
    const CpuFusedTiling *tiling = evaluator->tiling;
    return (uint64_t *)call_output(evaluator->call, FUSED_PARTIALS) +
           (tile * tiling->parts + part) * tiling->tile_items * 2;
}

static void run_part(CpuFusedThreadState *thread, size_t tile, size_t part) {
    FusedEvaluator *evaluator = &thread->evaluator;
    const FusedPlan *plan = evaluator->plan;
    const CpuFusedTiling *tiling = evaluator->tiling;
    FusedCpuBlockBounds kept = block_at(plan, tiling, tile, NO_STEP);
    if (plan->reduction == REDUCE_NONE) {
        fused_evaluate_to_target(evaluator, &kept);
        return;
    }
    reducer_start(&thread->reducer, plan, tiling, kept.count);
    size_t end = start_of_part(tiling->steps, tiling->parts, part + 1);
    for (size_t step = start_of_part(tiling->steps, tiling->parts, part); step < end; step++) {
        FusedCpuBlockBounds block = block_at(plan, tiling, tile, step);
        reducer_add_block(&thread->reducer, &block, fused_evaluate(evaluator, &block));
    }
    if (tiling->parts == 1)
        fused_store(evaluator, &kept, reducer_finish(&thread->reducer));
    else
        reducer_save_partial(&thread->reducer, partial_of(evaluator, tile, part));
}

static void merge_parts(CpuFusedThreadState *thread, size_t tile) {
    FusedEvaluator *evaluator = &thread->evaluator;
    FusedCpuBlockBounds kept = block_at(evaluator->plan, evaluator->tiling, tile, NO_STEP);
    reducer_start(&thread->reducer, evaluator->plan, evaluator->tiling, kept.count);
    for (size_t part = 0; part < evaluator->tiling->parts; part++)
        reducer_add_partial(&thread->reducer, partial_of(evaluator, tile, part));
    fused_store(evaluator, &kept, reducer_finish(&thread->reducer));
}

static double work_of_a_part(const FusedPlan *plan, const CpuFusedTiling *tiling) {
    return plan->item_cost * (double)tiling->block_items * (double)tiling->steps /
           (double)tiling->parts;
}

// Does one thread's share of a slice, or the whole slice outside a parallel region.
static void run_share(const GraphOpInvocation *call, const CpuFusedTiling *tiling, size_t first,
                      size_t end) {
    CpuFusedThreadState thread;
    fused_evaluator_start(&thread.evaluator, call, tiling);
    size_t chunk = (size_t)ceil(CHUNK_WORK / work_of_a_part(thread.evaluator.plan, tiling));
#pragma omp for schedule(dynamic, chunk)
    for (size_t i = first; i < end; i++)
        run_part(&thread, i / tiling->parts, i % tiling->parts);
    if (tiling->parts == 1)
        return;
#pragma omp for
    for (size_t tile = first / tiling->parts; tile < end / tiling->parts; tile++)
        merge_parts(&thread, tile);
}

bool fused_on_cpu(const GraphOpInvocation *call, Error *error) {
    (void)error;
    const FusedPlan *plan = node_attributes(call->node);
    if (plan->kept_count == 0)
        return true;
    if (plan->kept_count == 1 && plan->reduction == REDUCE_NONE) {
        fused_evaluate_scalar(call);
        return true;
    }
    CpuFusedTiling tiling = cpu_tiling(plan);
    size_t parts = size_multiply(tiling.tiles, tiling.parts);
    size_t first = start_of_part(parts, call->slices, call->slice);
    size_t end = start_of_part(parts, call->slices, call->slice + 1);
    if (work_of_a_part(plan, &tiling) * (double)(end - first) < MIN_PARALLEL_WORK) {
        run_share(call, &tiling, first, end);
        return true;
    }
#pragma omp parallel
    run_share(call, &tiling, first, end);
    return true;
}
