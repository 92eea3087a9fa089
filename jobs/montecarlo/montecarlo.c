// POST /v1/montecarlo. The front process makes every decision, and workers only evaluate slices
// (ranges of samples). So any worker can take any slice, several workers can share a job, and a
// dead worker loses only the slices that it held.
#include <inttypes.h>
#include <stdlib.h>

#include "base/size.h"
#include "jobs/kind.h"
#include "jobs/montecarlo/answer.h"
#include "jobs/montecarlo/inputs.h"
#include "jobs/montecarlo/replay.h"
#include "jobs/montecarlo/stages.h"
#include "jobs/montecarlo/warnings.h"
#include "kernels/montecarlo/node.h"
#include "kernels/montecarlo/workload.h"
#include "protocol/api/defaults.h"

static const char *const dtype_choices[] = {"float64", "float32", NULL};

static const RequestFieldSpec fields[] = {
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
    {"seed", "the same seed gives the same answer", FIELD_NUMBER, .max = MAX_SEED, .whole = true,
     .has_no_default = true},
    {"dtype", "the type of the formula's arithmetic", FIELD_CHOICE, .choices = dtype_choices},
    {0},
};

// For each back end, how long a slice should run, and a cautious guess at its speed. A slice is
// short enough not to hold up other jobs, and long enough that the gaps between slices cost little.
static const struct {
    double slice_seconds, additions_per_second;
} paces[BACKEND_COUNT] = {[BACKEND_CUDA] = {0.003, 2e11}, [BACKEND_CPU] = {0.02, 1e9}};

// The slice and the memory of one Monte Carlo task, kept while the task is in flight.
typedef struct {
    MonteCarloSlice slice;
    SamplingResultsHeader *tally; // the task's results, in shared memory
    void *graph;                  // the task's graph, in shared memory
} InFlightMonteCarloTask;

// The job driver's state for a Monte Carlo job: the estimator, and the tasks in flight.
typedef struct {
    MonteCarloEstimationState estimator;
    const FormulaProgram *program; // the copy of the compiled formula in shared memory
    GraphBuilder builder;          // builds a separate graph for each task
    InFlightMonteCarloTask *slots; // a ring buffer, with a slot for each task that may be in flight
    uint64_t tasks_made, tasks_absorbed;
    uint64_t stale_tasks; // tasks below this number belong to abandoned sampling runs
    double samples_per_second[METHOD_AUTO]; // each sampling method's speed; 0 until measured
} MonteCarloJob;

static bool read_settings(MonteCarloEstimationState *estimator, RequestFieldValues *given,
                          Error *error) {
    const RequestFieldValue *samples = fields_use(given, "samples");
    const RequestFieldValue *relative = fields_use(given, "rel_error"),
                            *absolute = fields_use(given, "abs_error");
    estimator->method = (SamplingMethod)fields_use(given, "method")->choice;
    estimator->budget.has_tolerance = relative->given || absolute->given;
    estimator->budget.rel_error = relative->number;
    estimator->budget.abs_error = absolute->number;
    bool is_unbounded = estimator->budget.has_tolerance && !samples->given;
    estimator->budget.samples = (uint64_t)(is_unbounded ? 0x1p53 : fmin(samples->number, 0x1p53));
    return job_choose_seed(given, &estimator->slice.seed, error);
}

static bool share_program(JobPlan *plan, MonteCarloJob *job, Error *error) {
    const FormulaProgram *program = job->estimator.formula.program;
    void *shared = lease_take(plan->lease, program_bytes(program), error);
    if (!shared)
        return false;
    job->program = memcpy(shared, program, program_bytes(program));
    job->estimator.table = (double *)program_table(job->program);
    return true;
}

// Reserves the task slots, each with room for the largest results that any run of the job can have.
// Building a graph here to measure it also grows the builder, so that building a later graph cannot
// run out of memory.
static bool reserve_slots(JobPlan *plan, MonteCarloJob *job, Error *error) {
    const MonteCarloEstimationState *estimator = &job->estimator;
    MonteCarloSlice widest = estimator->slice;
    bool may_be_sobol = estimator->method == METHOD_SOBOL || estimator->method == METHOD_AUTO;
    widest.replicas = may_be_sobol || job->program->is_replicated ? MAX_REPLICAS : 1;
    widest.dimensions = estimator->vegas.slice.dimensions;
    widest.extra = EXTRA_HISTOGRAM;
    widest.block_points = 1;
    widest.near_capacity = max_near_capacity(job->program);
    montecarlo_add_node(&job->builder, &widest, (MonteCarloHostBuffers){job->program});
    if (!builder_place(&job->builder, error))
        return false;
    size_t count = (size_t)plan->max_tasks, tally = round_up(totals_bytes(&widest), sizeof(double));
    size_t each = tally + builder_graph_bytes(&job->builder);
    char *room = lease_take(plan->lease, size_multiply(each, count), error);
    if (!room)
        return false;
    if (!(job->slots = calloc(count, sizeof *job->slots)))
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++, room += each)
        job->slots[i] =
            (InFlightMonteCarloTask){.tally = (SamplingResultsHeader *)room, .graph = room + tally};
    return true;
}

static bool plan_estimate(JobPlan *plan, RequestFieldValues *given, Error *error) {
    MonteCarloJob *job = plan->state = calloc(1, sizeof *job);
    if (!job)
        return fail_no_memory(error);
    MonteCarloEstimationState *estimator = &job->estimator;
    return read_settings(estimator, given, error) &&
           compile_request(plan, given, &estimator->formula, error) &&
           share_program(plan, job, error) && estimator_start(estimator, plan->lease, error) &&
           reserve_slots(plan, job, error);
}

static InFlightMonteCarloTask *slot_of(const JobPlan *plan, uint64_t task) {
    const MonteCarloJob *job = plan->state;
    return &job->slots[task % (uint64_t)plan->max_tasks];
}

// How many samples fill a slice's target time. The speed guessed from the formula's cost is on the
// slow side, and also serves as a floor, since timing a small slice measures mostly overhead. There
// is no guess if the formula's loops depend on draws, so its first slice is the smallest possible.
static double samples_for_a_slice(const JobPlan *plan) {
    const MonteCarloJob *job = plan->state;
    const FormulaProgram *program = job->estimator.formula.program;
    SamplingMethod method = job->estimator.run.slice.method;
    double cost =
        sample_cost(program, method) + (method == METHOD_RARE ? program->quantile_cost : 0);
    double speed = paces[plan->backend].additions_per_second / MAX(plan->slowdown.float64, 1);
    double guess = program->cost_is_bounded ? speed / cost : 0;
    double measured = job->samples_per_second[method];
    return paces[plan->backend].slice_seconds * fmax(measured, guess);
}

// The shared memory that a task works on. An adaptive sampler also reads its proposal distribution,
// and a pilot run also writes a record of each sample.
static MonteCarloHostBuffers memory_of(const MonteCarloJob *job,
                                       const InFlightMonteCarloTask *slot) {
    const MonteCarloSlice *slice = &slot->slice;
    const RareEventSearch *search = &job->estimator.search;
    const VegasLearner *vegas = &job->estimator.vegas;
    MonteCarloHostBuffers memory = {job->program, slot->tally};
    memory.data = job->estimator.formula.data;
    memory.data_bytes = job->estimator.formula.data_bytes;
    if (!is_adaptive(slice->method))
        return memory;
    bool is_rare = slice->method == METHOD_RARE;
    memory.proposal = is_rare ? search->proposal : vegas->proposal;
    memory.proposal_bytes = is_rare ? search_proposal_bytes(slice, search_mixture(search)->count)
                                    : vegas_proposal_bytes(slice);
    const PilotRunSampleRecords *pilot = is_rare ? &search->pilot : &vegas->pilot;
    if (slice->extra == EXTRA_RECORDS)
        memory.records = pilot->records + slice->first * record_bytes(slice);
    return memory;
}

// A new run waits for the tasks of an abandoned run to come back, since they may still write to the
// same sample records.
static bool next_task(JobPlan *plan, WorkerTask *task) {
    MonteCarloJob *job = plan->state;
    MonteCarloSlice slice;
    if (job->tasks_absorbed < job->stale_tasks ||
        !run_next(&job->estimator.run, plan->backend, plan->slowdown, samples_for_a_slice(plan),
                  &slice))
        return false;
    InFlightMonteCarloTask *slot = slot_of(plan, job->tasks_made++);
    slot->slice = slice;
    builder_clear(&job->builder);
    montecarlo_add_node(&job->builder, &slice, memory_of(job, slot));
    // Placing the graph cannot fail, because reserve_slots has already grown the builder.
    builder_place(&job->builder, &(Error){0});
    task->graph = builder_write(&job->builder, plan->lease, slot->graph, NULL);
    task->first = true;
    const SamplingRunProgress *run = &job->estimator.run;
    task->has_sequel = job->estimator.stage != STAGE_ESTIMATE || run->sent < run->points;
    return true;
}

static bool take_failure(MonteCarloJob *job, const MonteCarloSlice *slice, uint64_t failure,
                         Error *error) {
    MonteCarloEstimationState *estimator = &job->estimator;
    uint64_t in_run = slice->first * slice->replicas + FAILURE_SAMPLE(failure);
    uint32_t cause = (uint32_t)(failure - FAILURE(FAILURE_SAMPLE(failure), 0));
    if (estimator_can_recover(estimator, in_run)) {
        job->stale_tasks = job->tasks_made;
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

static bool absorb_task(JobPlan *plan, const TaskReport *report, Error *error) {
    MonteCarloJob *job = plan->state;
    const InFlightMonteCarloTask *slot = slot_of(plan, job->tasks_absorbed++);
    MonteCarloSlice slice = slot->slice;
    SamplingResultsHeader *tally = slot->tally;
    if (job->tasks_absorbed <= job->stale_tasks)
        return true;
    if (tally->failure != NO_FAILURE)
        return take_failure(job, &slice, tally->failure, error);
    job->samples_per_second[slice.method] =
        (double)slice.points * slice.replicas / fmax(report->seconds[PHASE_COMPUTE], 1e-6);
    bool ended_round;
    MonteCarloEstimationState *estimator = &job->estimator;
    if (!run_absorb(&estimator->run, &slice, tally, &ended_round, error))
        return false;
    // A slow formula may time out within its first round, so until then every slice gives results.
    if (!ended_round)
        return estimator->run.total->count > 0 || update_results(estimator, error);
    if (!estimator_advance(estimator, error))
        return false;
    if (is_replaying(estimator) && !estimator->run.done)
        job->stale_tasks = job->tasks_made;
    return true;
}

static const MonteCarloEstimationState *estimator_of(const JobPlan *plan) {
    return &((const MonteCarloJob *)plan->state)->estimator;
}

static bool is_finished(const JobPlan *plan) {
    return estimator_of(plan)->stage == STAGE_DONE;
}

static bool has_answer(const JobPlan *plan) {
    return has_estimate(estimator_of(plan));
}

static double progress(const JobPlan *plan) {
    return estimator_progress(estimator_of(plan));
}

static json_t *estimate(const JobPlan *plan) {
    return history_entry(estimator_of(plan));
}

static json_t *answer(const JobPlan *plan) {
    return estimator_answer(estimator_of(plan));
}

static void release(JobPlan *plan) {
    MonteCarloJob *job = plan->state;
    if (!job)
        return;
    estimator_release(&job->estimator);
    builder_release(&job->builder);
    free(job->slots);
    free(job);
}

static const JobTaskDriverCallbacks driver = {
    .next = next_task,
    .absorb = absorb_task,
    .is_finished = is_finished,
    .has_answer = has_answer,
    .answer = answer,
    .progress = progress,
    .estimate = estimate,
    .release = release,
};

const JobKindDescriptor montecarlo_job = {
    .name = "montecarlo",
    .help = "Estimate the expected value of a formula that draws random numbers",
    .example = "{\"formula\": \"max(normal() - K, 0)\", \"constants\": {\"K\": 1}}",
    .fields = (const RequestFieldSpec *const[]){fields, NULL},
    .main_field = "formula",
    .takes_inputs = true,
    .slow_to_plan = true,
    .plan = plan_estimate,
    .driver = &driver,
};
