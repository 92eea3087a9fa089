// POST /v1/montecarlo. The front steers the job, and workers only evaluate slices of samples. So
// any worker can take any slice, several can share a job, and a dead one loses only what it held.
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "kernels/job.h"
#include "kernels/montecarlo/answer.h"
#include "kernels/montecarlo/vegas.h"
#include "kernels/work.h"
#include "protocol/defaults.h"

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
    Course course;
    char *tallies; // room for each task that may be out, used in turn
    size_t tally_bytes;
    uint64_t tasks_made, tasks_absorbed;
    double samples_per_second; // 0 until measured
} State;

static bool read_settings(Course *course, Fields *given, Error *error) {
    const FieldValue *samples = fields_use(given, "samples"), *seed = fields_use(given, "seed");
    const FieldValue *relative = fields_use(given, "rel_error"),
                     *absolute = fields_use(given, "abs_error");
    course->method = (Method)fields_use(given, "method")->choice;
    course->has_tolerance = relative->given || absolute->given;
    course->rel_error = relative->number;
    course->abs_error = absolute->number;
    bool is_unbounded = course->has_tolerance && !samples->given;
    course->samples = (uint64_t)(is_unbounded ? 0x1p53 : fmin(samples->number, 0x1p53));
    uint64_t fresh = 0;
    if (!seed->given && getrandom(&fresh, sizeof fresh, 0) != sizeof fresh)
        return fail(error, ERROR_OVERLOADED, "The system has no random seed to give. Send one.");
    course->slice.seed = seed->given ? (uint64_t)seed->number : fresh % FRESH_SEEDS;
    return true;
}

static bool share_program(Plan *plan, Course *course, Error *error) {
    size_t bytes = program_bytes(course->formula.program);
    Program *program = plan_share(plan, bytes, error);
    if (!program)
        return false;
    memcpy(program, course->formula.program, bytes);
    plan->task.inputs[0] = lease_region(plan->lease, program_table(program),
                                        (size_t)program->table_size * sizeof(double));
    course->slice.outputs = (uint32_t)program->outputs;
    if (course->method < METHOD_VEGAS)
        return true;
    course->slice.dimensions = (uint32_t)fmin(program->draws, VEGAS_DIMENSIONS);
    course->grid = lease_take(plan->lease, grid_bytes(&course->slice), error);
    if (course->grid)
        grid_make_uniform(course->grid, &course->slice);
    return course->grid != NULL;
}

static size_t tally_bytes(const Slice *slice) {
    return sizeof(Tally) + columns_of(slice) * sizeof(Moments);
}

static bool reserve_tallies(Plan *plan, State *state, Error *error) {
    Slice widest = state->course.slice;
    widest.replicas = state->course.method == METHOD_SOBOL || state->course.method == METHOD_AUTO
                          ? 2 * REPLICAS
                          : 1;
    widest.learning = 1;
    state->tally_bytes = tally_bytes(&widest);
    state->tallies = lease_take(plan->lease, state->tally_bytes * (size_t)plan->most_tasks, error);
    return state->tallies != NULL;
}

static bool plan_estimate(Plan *plan, Fields *given, Error *error) {
    State *state = plan->state = calloc(1, sizeof *state);
    if (!state)
        return fail_no_memory(error);
    Course *course = &state->course;
    return read_settings(course, given, error) &&
           formula_compile(fields_use(given, "formula")->text,
                           fields_use(given, "constants")->object,
                           fields_use(given, "dtype")->choice == 1, &course->formula, error) &&
           share_program(plan, course, error) && reserve_tallies(plan, state, error) &&
           course_start(course, error);
}

static Tally *tally_of(const Plan *plan, uint64_t task) {
    const State *state = plan->state;
    return (Tally *)(state->tallies + task % (uint64_t)plan->most_tasks * state->tally_bytes);
}

// The guess is on the slow side. It is also a floor, since a small slice measures mostly overhead.
// Nothing is known of a formula whose loops depend on draws, so its first slice is the least.
static double samples_for_a_slice(const State *state, Backend backend) {
    const Program *program = state->course.formula.program;
    double guess =
        program->cost_is_bounded ? paces[backend].additions_per_second / program->cost : 0;
    return paces[backend].slice_seconds * fmax(state->samples_per_second, guess);
}

static bool next_task(Plan *plan, Task *task) {
    Backend backend = plan->backend;
    State *state = plan->state;
    Course *course = &state->course;
    Slice slice;
    if (!run_next(&course->run, course->formula.program, backend,
                  samples_for_a_slice(state, backend), &slice))
        return false;
    SET_ARGUMENTS(task, slice);
    task->first = task->last = true;
    task->scratch = blocks_of(&slice) * columns_of(&slice) * sizeof(Moments);
    task->outputs[0] =
        lease_region(plan->lease, tally_of(plan, state->tasks_made++), tally_bytes(&slice));
    if (slice.method == METHOD_VEGAS)
        task->inputs[1] = lease_region(plan->lease, course->grid, grid_bytes(&slice));
    return true;
}

static bool refuse_sample(const Course *course, const Slice *slice, uint64_t failure,
                          Error *error) {
    static const char *const reasons[] = {
        [FAILED_NOT_FINITE] = "ended in NaN or infinity. Look for a division by 0, a log or sqrt "
                              "of a negative number, or an overflow. An infinite `over` reaches "
                              "huge values, so write exp(-x) rather than dividing by exp(x)",
        [FAILED_INDEX] = "indexed outside a list, or by a fraction",
        [FAILED_RANGE] = "gave range a fraction, or a step of 0",
        [FAILED_EMPTY] = "took the min or max of nothing. Give it a default=0",
        [FAILED_DRAW] =
            "gave a draw impossible arguments, such as a negative scale or low above high",
        [FAILED_STEPS] = "took over a million steps (loop turns and calls)",
        [FAILED_TOO_SLOW] =
            "ran for over half of the daemon's --hang-timeout. Give a sample less to do",
    };
    uint64_t sample = course->spent + slice->first * slice->replicas + FAILURE_SAMPLE(failure);
    error_set(error, ERROR_SAMPLE, "With seed %" PRIu64 ", sample %" PRIu64, slice->seed, sample);
    if (FAILURE_LINE(failure)) {
        error_append(error, ", on line %" PRIu64 ",", FAILURE_LINE(failure));
        error_add(error, FIGURE_LINE, FAILURE_LINE(failure));
    }
    error_append(error, " %s.", reasons[FAILURE_REASON(failure)]);
    return error_add(error, FIGURE_SAMPLE, sample);
}

static bool absorb_task(Plan *plan, const Task *task, const Report *report, Error *error) {
    State *state = plan->state;
    Slice slice;
    GET_ARGUMENTS(task, slice);
    const Tally *tally = tally_of(plan, state->tasks_absorbed++);
    if (tally->failure != NO_FAILURE)
        return refuse_sample(&state->course, &slice, tally->failure, error);
    state->samples_per_second =
        (double)slice.points * slice.replicas / fmax(report->seconds[PHASE_COMPUTE], 1e-6);
    bool ended_round;
    return run_absorb(&state->course.run, &slice, (const Moments *)(tally + 1), &ended_round,
                      error) &&
           (!ended_round || course_advance(&state->course, error));
}

static const Course *course_of(const Plan *plan) {
    return &((const State *)plan->state)->course;
}

static bool is_finished(const Plan *plan) {
    return course_of(plan)->stage == STAGE_DONE;
}

static bool has_answer(const Plan *plan) {
    return has_estimate(course_of(plan));
}

static double progress(const Plan *plan) {
    return course_progress(course_of(plan));
}

static json_t *estimate(const Plan *plan) {
    return history_entry(course_of(plan));
}

static json_t *answer(const Plan *plan) {
    return course_answer(course_of(plan));
}

static void release(Plan *plan) {
    State *state = plan->state;
    if (state)
        course_release(&state->course);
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
