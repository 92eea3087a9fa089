// Runs a Program on the CPU, for a batch of samples at a time. Each instruction is one vector loop
// over the batch, and a mask tells which samples have come this way, as in a GPU's warp.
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

// Where a batch's random numbers come from.
typedef struct Source Source;
struct Source {
    // Gives each active lane the uniform number for its draw `draw[lane]`. `in_step` says that all
    // lanes' counts equal the first's.
    void (*uniform)(Source *source, const uint32_t *draw, bool in_step, Mask active, Batch *out);
    // A source that steers has this too. It gives each lane a standard normal score instead, which
    // reaches far into both tails, or with `as_uniform` the uniform number of that score.
    void (*steered)(Source *source, const uint32_t *draw, bool in_step, Mask active,
                    bool as_uniform, Batch *out);
    uint64_t seed, first_sample, stride; // lane i has sample first_sample + i * stride
};

typedef struct Layout Layout;       // of one program; shared by threads
typedef struct Evaluator Evaluator; // one thread's memory

Layout *layout_create(const Program *program);
void layout_destroy(Layout *layout);
Evaluator *evaluator_create(const Layout *layout, double deadline);
void evaluator_destroy(Evaluator *evaluator);

// Returns NO_FAILURE, or the FAILURE of the lowest lane that failed.
uint64_t evaluator_run(Evaluator *evaluator, Source *source, Mask lanes);

// After a run: the cells of OUTPUT_STORE, and how many draws each lane made.
Batch *evaluator_outputs(Evaluator *evaluator);
const uint32_t *evaluator_draws(const Evaluator *evaluator);

// What each lane's comparisons did in all runs since the margins were last cleared.
typedef struct {
    uint32_t runs[LANES]; // of all comparisons together
    struct {
        Batch least, greatest; // infinity and -infinity if the comparison never ran
    } of[MAX_COMPARISONS];
} Margins;

const Margins *evaluator_margins(const Evaluator *evaluator);
void evaluator_clear_margins(Evaluator *evaluator);

// Of a mask that is not empty.
static inline int first_lane(Mask mask) {
    return (uint64_t)mask ? __builtin_ctzll((uint64_t)mask)
                          : 64 + __builtin_ctzll((uint64_t)(mask >> 64));
}
