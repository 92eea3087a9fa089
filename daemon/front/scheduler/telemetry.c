// Log lines are in logfmt: name=value pairs, with free text quoted as a JSON string.
#include "daemon/front/scheduler/telemetry.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "protocol/api/problem.h"
#include "protocol/json/json.h"

enum { MAX_RECENT_FAULTS = 16 };

const double duration_bounds[DURATION_BUCKETS] = {0.0003, 0.001, 0.003, 0.01, 0.03, 0.1,     0.3,
                                                  1,      3,     10,    60,   600,  INFINITY};

typedef struct {
    char text[1536];
} LogLine;

PRINTF_LIKE(2) static void add(LogLine *line, const char *format, ...) {
    size_t used = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + used, sizeof line->text - used, format, arguments);
    va_end(arguments);
}

static void add_word(LogLine *line, const char *name, const char *word) {
    if (*word)
        add(line, " %s=%s", name, word);
}

static void add_quoted(LogLine *line, const char *name, const char *text) {
    json_auto_t *string = *text ? json_from_any_text(text) : NULL;
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    add_word(line, name, quoted ? quoted : "");
}

static void add_outcome(LogLine *line, const Error *error) {
    add_word(line, "outcome", outcome_name(error->code));
    if (!error->code)
        return;
    add_word(line, "cuda", error->cuda.name);
    add_word(line, "signal", error->signal);
    add_quoted(line, "detail", error->detail);
}

// Returns the syslog priority for a job's outcome. A client's mistake (4xx) is only a notice, since
// the daemon is not at fault.
static int priority_of(const Error *error) {
    unsigned status = problem_status(error);
    return !error->code   ? LOG_INFO
           : status < 500 ? LOG_NOTICE
           : status > 500 ? LOG_WARNING
                          : LOG_ERR;
}

void telemetry_open(DaemonMetrics *telemetry) {
    *telemetry = (DaemonMetrics){.cuda_errors = json_object(), .faults = json_array()};
}

void telemetry_close(DaemonMetrics *telemetry) {
    json_decref(telemetry->cuda_errors);
    json_decref(telemetry->faults);
}

void record_refusal(DaemonMetrics *telemetry, const JobKindDescriptor *kind,
                    const ClientIdentity *caller, const Error *error) {
    telemetry->kinds[job_kind_index(kind)].outcomes[error->code]++;
    LogLine line = {"event=refusal"};
    add_word(&line, "kind", kind->name);
    add_quoted(&line, "caller", caller ? caller->name : "");
    add_outcome(&line, error);
    log_line(priority_of(error), "%s", line.text);
}

static void log_job(const Job *job, double seconds) {
    LogLine line = {"event=job"};
    add(&line, " job=%s kind=%s backend=%s", job->name, job->kind->name,
        backend_names[job->plan.backend]);
    add_quoted(&line, "caller", job->caller->name);
    add(&line, " us=%lld queue_us=%lld compute_us=%lld", llround(seconds * 1e6),
        llround(job->statistics.seconds[PHASE_QUEUE] * 1e6),
        llround(job->statistics.seconds[PHASE_COMPUTE] * 1e6));
    add_outcome(&line, &job->error);
    log_line(priority_of(&job->error), "%s", line.text);
}

void record_job(DaemonMetrics *telemetry, const Job *job) {
    if (job->state == JOB_REFUSED) {
        record_refusal(telemetry, job->kind, job->caller, &job->error);
        return;
    }
    JobKindMetrics *record = &telemetry->kinds[job_kind_index(job->kind)];
    double seconds = clock_seconds() - job->statistics.received_at;
    int bucket = 0;
    while (seconds > duration_bounds[bucket])
        bucket++;
    record->outcomes[job->error.code]++;
    record->durations[bucket]++;
    record->seconds += seconds;
    for (JobTimingPhase phase = 0; phase < PHASE_COUNT; phase++)
        record->phase_seconds[phase] += job->statistics.seconds[phase];
    for (WorkerCacheKind cache = 0; cache < CACHE_COUNT; cache++)
        telemetry->lookups[cache][job->statistics.lookups[cache]]++;
    if (log_wants(priority_of(&job->error)))
        log_job(job, seconds);
}

// If host memory is short, the CUDA error is left out of the metrics.
void record_cuda_error(DaemonMetrics *telemetry, const Error *error) {
    const char *name = error->cuda.name;
    if (error->cuda.code)
        json_put(
            telemetry->cuda_errors, name,
            json_integer(json_integer_value(json_object_get(telemetry->cuda_errors, name)) + 1));
}

static void remember_fault(json_t *faults, const WorkerProcess *worker) {
    char when[32];
    struct tm parts;
    strftime(when, sizeof when, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &parts));
    json_auto_t *fault = problem_report(&worker->error, NULL);
    if (json_put(fault, "time", json_string(when)) &&
        json_put(fault, "backend", json_string(backend_names[worker->backend])))
        json_push(faults, json_incref(fault));
    if (json_array_size(faults) > MAX_RECENT_FAULTS)
        json_array_remove(faults, 0);
}

void record_fault(DaemonMetrics *telemetry, const WorkerProcess *worker, const char *jobs) {
    LogLine line = {"event=fault"};
    add_word(&line, "job", jobs);
    add(&line, " backend=%s device=%d", backend_names[worker->backend], worker->ordinal);
    add_outcome(&line, &worker->error);
    log_line(LOG_ERR, "%s", line.text);
    remember_fault(telemetry->faults, worker);
}
