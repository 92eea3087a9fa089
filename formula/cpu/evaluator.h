// Interprets a Program on the CPU, for a batch of LANES samples at a time. Each instruction is one
// SIMD loop over the batch. As in a GPU's warp, a mask says which samples (lanes) are active in the
// current branch.
#pragma once

#include "base/error.h"
#include "formula/program.h"
#include "formula/samplers.h"

enum { LANES = 128 };

__extension__ typedef unsigned __int128 Mask;
#define ALL_LANES (~(Mask)0)

typedef struct {
    _Alignas(64) double lane[LANES];
} Batch;

// The provider of a batch's random numbers.
typedef struct Source Source;
struct Source {
    // Gives each active lane the uniform number for its draw number `draw[lane]`. `in_step` is true
    // if every lane has the same draw number as the first.
    void (*uniform)(Source *source, const uint32_t *draw, bool in_step, Mask active, Batch *out);
    // Set only for importance sampling, and then called instead of `uniform`. Gives each lane a
    // standard normal score, which can reach far into both tails, or with `as_uniform` the uniform
    // number that corresponds to the score.
    void (*steered)(Source *source, const uint32_t *draw, bool in_step, Mask active,
                    bool as_uniform, Batch *out);
    uint64_t seed, first_sample, stride; // lane i computes sample first_sample + i * stride
};

typedef struct Layout Layout;       // where one program's values are kept; shared by all threads
typedef struct Evaluator Evaluator; // one thread's working memory

Layout *layout_create(const Program *program);
void layout_destroy(Layout *layout);
Evaluator *evaluator_create(const Layout *layout, double deadline);
void evaluator_destroy(Evaluator *evaluator);

// Runs the program for the samples in `lanes`. Returns NO_FAILURE, or the FAILURE of the lowest
// lane that failed.
uint64_t evaluator_run(Evaluator *evaluator, Source *source, Mask lanes);

// After evaluator_run, evaluator_outputs gives the cells of OUTPUT_LOCAL, and evaluator_draws gives
// how many draws each lane made.
Batch *evaluator_outputs(Evaluator *evaluator);
const uint32_t *evaluator_draws(const Evaluator *evaluator);

// The range of each comparison's margin (see Comparison) in each lane, over all runs since
// evaluator_clear_margins.
typedef struct {
    uint32_t runs[LANES]; // how many times each lane ran any tracked comparison
    struct {
        Batch least, greatest; // infinity and -infinity if the comparison never ran
    } of[MAX_COMPARISONS];
} Margins;

const Margins *evaluator_margins(const Evaluator *evaluator);
void evaluator_clear_margins(Evaluator *evaluator);

// Returns the lowest lane of a mask, which must not be empty.
static inline int first_lane(Mask mask) {
    return (uint64_t)mask ? __builtin_ctzll((uint64_t)mask)
                          : 64 + __builtin_ctzll((uint64_t)(mask >> 64));
}
