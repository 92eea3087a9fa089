// The runs that a Monte Carlo job goes through: for `auto` a Sobol trial, for it and for `vegas`
// the iterations that shape the grid, and then the run that makes the estimate. Every decision is
// taken at a fixed count of samples, from the samples alone.
#pragma once

#include "formula/formula.h"
#include "kernels/montecarlo/estimate.h"

enum { REPLICAS = 64 }; // of Sobol points; up to twice as many, to use up the samples

typedef enum { STAGE_TRIAL, STAGE_LEARNING, STAGE_ESTIMATE, STAGE_DONE } Stage;

// How well a method did in its trial.
typedef struct {
    double deviations[MAX_FORMULA_OUTPUTS]; // its errors, as if from one sample
    bool is_doubtful;                       // it may not have found what matters
} Score;

typedef struct {
    Formula formula;
    Method method; // that was asked for
    Slice slice;   // what all its runs have in common
    uint64_t samples;
    bool has_tolerance;
    double rel_error, abs_error;
    Bin *grid;

    Stage stage;
    Run run, previous;
    uint64_t spent; // on runs before the present one
    int iterations, stalls;
    Score plain, sobol, vegas;
    bool met_tolerance;
    json_t *history;
    uint64_t points_in_history;
} Course;

// The fields down to `grid` must be set.
bool course_start(Course *course, Error *error);
void course_release(Course *course);

// To be called whenever the present run ends a round. It may start the next run.
bool course_advance(Course *course, Error *error);

static inline uint64_t course_samples(const Course *course) {
    return course->spent + course->run.done * course->run.slice.replicas;
}
