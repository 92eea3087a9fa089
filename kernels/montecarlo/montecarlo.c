// POST /v1/montecarlo. The front steers the job, and workers only evaluate slices of samples. So
// any worker can take any slice, several can share a job, and a dead one loses only what it held.
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "kernels/job.h"
#include "kernels/montecarlo/answer.h"
#include "kernels/montecarlo/warnings.h"
#include "kernels/work.h"
#include "protocol/api/defaults.h"

static const char *const dtype_choices[] = {"float64", "float32", NULL};

static const Field fields[] = {
    {"formula", "Python that draws random numbers, and ends in the value to estimate", FIELD_TEXT,
     .required = true},
    {"constants", "numbers or lists of them, by name", FIELD_OBJECT},
    {"samples", "the most evaluations to make: 1e6, or no bound with a tolerance", FIELD_NUMBER,
     .fallback = DEFAULT_SAMPLES, .min = 2, .max = INFINITY, .whole = true, .has_no_default = true},
    {"rel_error", "stop at this standard error, over the mean", FIELD_NUMBER, .max = INFINITY,
     .has_no_default = true},
    {"abs_error", "stop at this standard error", FIELD_NUMBER, .max = INFINITY,
     .has_no_default = true},
    {"method", "how to place the samples", FIELD_CHOICE, .choices = method_names,
     .fallback = METHOD_AUTO},
    {"seed", "the same seed gives the same answer", FIELD_NUMBER, .max = LARGEST_SEED,
     .whole = true, .has_no_default = true},
    {"dtype", "the type of the formula's arithmetic", FIELD_CHOICE, .choices = dtype_choices},
    {0},
};

// Slices are short enough for other jobs to pass, and long enough that the gaps cost little.
static const struct {
    double slice_seconds, additions_per_second;
} paces[BACKEND_COUNT] = {[BACKEND_CUDA] = {0.003, 2e11}, [BACKEND_CPU] = {0.02, 1e9}};

typedef struct {
    Estimator estimator;
    char *tallies; // room for each task that may be out, used in turn
    size_t tally_bytes;
    uint64_t tasks_made, tasks_absorbed;
    uint64_t stale_tasks;                   // so many first ones belong to runs that were given up
    double samples_per_second[METHOD_AUTO]; // 0 until measured
} State;

static bool read_settings(Estimator *estimator, Fields *given, Error *error) {
    const FieldValue *samples = fields_use(given, "samples"), *seed = fields_use(given, "seed");
    const FieldValue *relative = fields_use(given, "rel_error"),
                     *absolute = fields_use(given, "abs_error");
    estimator->method = (Method)fields_use(given, "method")->choice;
    estimator->budget.has_tolerance = relative->given || absolute->given;
    estimator->budget.rel_error = relative->number;
    estimator->budget.abs_error = absolute->number;
    bool is_unbounded = estimator->budget.has_tolerance && !samples->given;
    estimator->budget.samples = (uint64_t)(is_unbounded ? 0x1p53 : fmin(samples->number, 0x1p53));
    uint64_t fresh = 0;
    if (!seed->given && getrandom(&fresh, sizeof fresh, 0) != sizeof fresh)
        return fail(error, ERROR_OVERLOADED, "The system has no random seed to give. Send one.");
    estimator->slice.seed = seed->given ? (uint64_t)seed->number : fresh % FRESH_SEEDS;
    return true;
}

static bool share_program(Plan *plan, Estimator *estimator, Error *error) {
    size_t bytes = program_bytes(estimator->formula.program);
    Program *program = plan_share(plan, bytes, error);
    if (!program)
        return false;
    memcpy(program, estimator->formula.program, bytes);
    plan->task.inputs[0] = lease_region(plan->lease, program_table(program),
                                        (size_t)program->table_size * sizeof(double));
    return true;
}

// Each has room for the widest slice of any run that the job may come to.
static bool reserve_tallies(Plan *plan, State *state, Error *error) {
    const Estimator *estimator = &state->estimator;
    Slice widest = estimator->slice;
    bool may_be_sobol = estimator->method == METHOD_SOBOL || estimator->method == METHOD_AUTO;
    widest.replicas = may_be_sobol ? 2 * REPLICAS : 1;
    widest.dimensions = estimator->vegas.slice.dimensions;
    widest.extra = EXTRA_HISTOGRAM;
    state->tally_bytes = tally_bytes(&widest);
    state->tallies = lease_take(plan->lease, state->tally_bytes * (size_t)plan->most_tasks, error);
    return state->tallies != NULL;
}

static bool plan_estimate(Plan *plan, Fields *given, Error *error) {
    State *state = plan->state = calloc(1, sizeof *state);
    if (!state)
        return fail_no_memory(error);
    Estimator *estimator = &state->estimator;
    return read_settings(estimator, given, error) &&
           formula_compile(fields_use(given, "formula")->text,
                           fields_use(given, "constants")->object,
                           fields_use(given, "dtype")->choice == 1, &estimator->formula, error) &&
           share_program(plan, estimator, error) &&
           estimator_start(estimator, plan->lease, error) && reserve_tallies(plan, state, error);
}

static Tally *tally_of(const Plan *plan, uint64_t task) {
    const State *state = plan->state;
    return (Tally *)(state->tallies + task % (uint64_t)plan->most_tasks * state->tally_bytes);
}

// The guess is on the slow side. It is also a floor, since a small slice measures mostly overhead.
// Nothing is known of a formula whose loops depend on draws, so its first slice is the least.
static double samples_for_a_slice(const State *state, Backend backend) {
    const Program *program = state->estimator.formula.program;
    Method method = state->estimator.run.slice.method;
    double cost = program->cost + (method == METHOD_RARE ? program->quantile_cost : 0);
    double guess = program->cost_is_bounded ? paces[backend].additions_per_second / cost : 0;
    double measured = state->samples_per_second[method];
    return paces[backend].slice_seconds * fmax(measured, guess);
}

// An adaptive sampler reads its proposal, and a pilot writes its records.
static void add_sampler_regions(const Plan *plan, const Slice *slice, Task *task) {
    const Estimator *estimator = &((const State *)plan->state)->estimator;
    const Search *search = &estimator->search;
    const Vegas *vegas = &estimator->vegas;
    bool is_rare = slice->method == METHOD_RARE;
    task->inputs[1] =
        is_rare ? lease_region(plan->lease, search->proposal,
                               search_proposal_bytes(slice, search_mixture(search)->count))
                : lease_region(plan->lease, vegas->proposal, vegas_proposal_bytes(slice));
    if (slice->extra != EXTRA_RECORDS)
        return;
    const Pilot *pilot = is_rare ? &search->pilot : &vegas->pilot;
    task->outputs[1] =
        lease_region(plan->lease, pilot->records + slice->first * record_bytes(slice),
                     slice->points * record_bytes(slice));
}

// A run waits for the tasks of one that was given up, which may still write to the same records.
static bool next_task(Plan *plan, Task *task) {
    State *state = plan->state;
    Slice slice;
    if (state->tasks_absorbed < state->stale_tasks ||
        !run_next(&state->estimator.run, plan->backend, samples_for_a_slice(state, plan->backend),
                  &slice))
        return false;
    SET_ARGUMENTS(task, slice);
    task->first = task->last = true;
    task->scratch = blocks_of(&slice) * columns_of(&slice) * sizeof(Moments);
    task->outputs[0] =
        lease_region(plan->lease, tally_of(plan, state->tasks_made++), tally_bytes(&slice));
    if (is_adaptive(slice.method))
        add_sampler_regions(plan, &slice, task);
    return true;
}

static bool take_failure(State *state, const Slice *slice, uint64_t failure, Error *error) {
    Estimator *estimator = &state->estimator;
    uint64_t in_run = slice->first * slice->replicas + FAILURE_SAMPLE(failure);
    uint32_t cause = (uint32_t)(failure - FAILURE(FAILURE_SAMPLE(failure), 0));
    if (estimator_can_recover(estimator, in_run)) {
        state->stale_tasks = state->tasks_made;
        return estimator_recover(estimator, in_run, cause, error);
    }
    uint64_t sample = estimator->spent + in_run;
    error_set(error, ERROR_SAMPLE, "With seed %" PRIu64 ", sample %" PRIu64, slice->seed, sample);
    if (FAILURE_LINE(failure)) {
        error_append(error, ", on line %" PRIu64 ",", FAILURE_LINE(failure));
        error_add(error, FIGURE_LINE, FAILURE_LINE(failure));
    }
    error_append(error, " %s.", failure_text(FAILURE_REASON(failure)));
    return error_add(error, FIGURE_SAMPLE, sample);
}

static bool absorb_task(Plan *plan, const Task *task, const Report *report, Error *error) {
    State *state = plan->state;
    Slice slice;
    GET_ARGUMENTS(task, slice);
    Tally *tally = tally_of(plan, state->tasks_absorbed++);
    if (state->tasks_absorbed <= state->stale_tasks)
        return true;
    if (tally->failure != NO_FAILURE)
        return take_failure(state, &slice, tally->failure, error);
    state->samples_per_second[slice.method] =
        (double)slice.points * slice.replicas / fmax(report->seconds[PHASE_COMPUTE], 1e-6);
    bool ended_round;
    return run_absorb(&state->estimator.run, &slice, tally, &ended_round, error) &&
           (!ended_round || estimator_advance(&state->estimator, error));
}

static const Estimator *estimator_of(const Plan *plan) {
    return &((const State *)plan->state)->estimator;
}

static bool is_finished(const Plan *plan) {
    return estimator_of(plan)->stage == STAGE_DONE;
}

static bool has_answer(const Plan *plan) {
    return has_estimate(estimator_of(plan));
}

static double progress(const Plan *plan) {
    return estimator_progress(estimator_of(plan));
}

static json_t *estimate(const Plan *plan) {
    return history_entry(estimator_of(plan));
}

static json_t *answer(const Plan *plan) {
    return estimator_answer(estimator_of(plan));
}

static void release(Plan *plan) {
    State *state = plan->state;
    if (state)
        estimator_release(&state->estimator);
    free(state);
}

static const Driver driver = {
    .next = next_task,
    .absorb = absorb_task,
    .is_finished = is_finished,
    .has_answer = has_answer,
    .answer = answer,
    .progress = progress,
    .estimate = estimate,
    .release = release,
};

const JobKind montecarlo_job = {
    .name = "montecarlo",
    .help = "Estimate the expected value of a formula that draws random numbers",
    .example = "{\"formula\": \"max(normal() - K, 0)\", \"constants\": {\"K\": 1}}",
    .fields = (const Field *const[]){fields, NULL},
    .main_field = "formula",
    .slow_to_plan = true,
    .plan = plan_estimate,
    .driver = &driver,
};
