// Interprets a FormulaProgram on the CPU, for a batch of LANES samples at a time. Each instruction
// is one SIMD loop over the batch. As in a GPU's warp, a mask says which samples (lanes) are active
// in the current branch.
#pragma once

#include "base/error.h"
#include "formula/cpu/layout.h"
#include "formula/samplers.h"
#include "formula/sides.h"

// The provider of random numbers for a batch of samples in the CPU evaluator.
typedef struct CpuRandomDrawCallbacks CpuRandomDrawCallbacks;
struct CpuRandomDrawCallbacks {
    // Gives each active lane the uniform number for its draw number `draw[lane]`. `in_step` is true
    // if every lane has the same draw number as the first.
    void (*uniform)(CpuRandomDrawCallbacks *source, const uint32_t *draw, bool in_step,
                    LaneMask active, SimdBatchValues *out);
    // Set only for importance sampling, and then called instead of `uniform`. Gives each lane a
    // standard normal score, which can reach far into both tails, or with `as_uniform` the uniform
    // number that corresponds to the score.
    void (*steered)(CpuRandomDrawCallbacks *source, const uint32_t *draw, bool in_step,
                    LaneMask active, bool as_uniform, SimdBatchValues *out);
    uint64_t seed, first_sample, stride; // SIMD lane i computes sample first_sample + i * stride
};

typedef struct CpuFormulaEvaluator
    CpuFormulaEvaluator; // one thread's working memory for evaluating a formula

CpuFormulaEvaluator *evaluator_create(const MonteCarloCpuMemoryLayout *layout, double deadline);
void evaluator_destroy(CpuFormulaEvaluator *evaluator);

// Runs the program for the samples in `lanes`. Returns NO_FAILURE, or the FAILURE of the lowest
// lane that failed.
uint64_t evaluator_run(CpuFormulaEvaluator *evaluator, CpuRandomDrawCallbacks *source,
                       LaneMask lanes);

// After evaluator_run, evaluator_outputs gives the cells of OUTPUT_LOCAL, and evaluator_draws gives
// how many draws each lane made.
SimdBatchValues *evaluator_outputs(CpuFormulaEvaluator *evaluator);
const uint32_t *evaluator_draws(const CpuFormulaEvaluator *evaluator);

// The range of each comparison's margin (see RareEventComparison) in each lane, over all runs since
// evaluator_clear_margins.
typedef struct {
    // How many times each SIMD lane ran any comparison whose margin is tracked.
    uint32_t runs[LANES];
    struct {
        // Each comparison's least and greatest margin; infinity and -infinity if the comparison
        // never ran.
        SimdBatchValues least, greatest;
    } of[MAX_COMPARISONS];
} ComparisonMarginRanges;

const ComparisonMarginRanges *evaluator_margins(const CpuFormulaEvaluator *evaluator);
void evaluator_clear_margins(CpuFormulaEvaluator *evaluator);

// Makes later runs extend each lane's array of the program's `sides_count` extremes, which the
// caller has cleared. The first lane's array is `first`, and the lanes' arrays are `stride` bytes
// apart.
void evaluator_report_sides(CpuFormulaEvaluator *evaluator, ComparisonSideExtremes *first,
                            size_t stride);
