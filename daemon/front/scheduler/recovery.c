// What happens to jobs when a worker dies or hangs, their time runs out, or their caller leaves.
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/front/scheduler/turns.h"

static void start_over(Job *job) {
    while (job->assignment_count)
        drop_assignment(job, TAILQ_FIRST(&job->assignments));
    job->kind->driver->start_over(&job->plan);
}

// Returns whether the worker died under a task that had already seen one die.
static bool take_back_tasks(Job *job, Worker *worker) {
    bool is_guilty = false, was_there = job->home == worker;
    PendingTask *assignment;
    TAILQ_FOREACH (assignment, &job->assignments, link) {
        if (assignment->worker != worker)
            continue;
        was_there = true;
        is_guilty |= assignment->is_suspect;
        assignment->worker = NULL;
        assignment->is_suspect |= !worker->has_blamed_a_job;
        if (assignment->is_suspect && job->kind->driver->start_over)
            job->suspect_slices = assignment->task.slice + 1;
    }
    if (was_there)
        job->home = NULL;
    if (was_there && job->kind->driver->start_over && !job->has_ended)
        start_over(job);
    return is_guilty;
}

static bool has_a_task_on(const Job *job, const Worker *worker) {
    const PendingTask *assignment;
    TAILQ_FOREACH (assignment, &job->assignments, link)
        if (assignment->worker == worker)
            return true;
    return false;
}

static void record_death(Scheduler *scheduler, const Worker *worker) {
    char jobs[WORKER_TASKS * sizeof((Job *)0)->name] = "";
    FOR_EACH_JOB (job, scheduler) {
        size_t used = strlen(jobs);
        if (has_a_task_on(job, worker))
            snprintf(jobs + used, sizeof jobs - used, "%s%s", used ? "," : "", job->name);
    }
    record_fault(&scheduler->telemetry, worker, jobs);
}

void recover_from_death(Worker *worker) {
    Scheduler *scheduler = worker->owner;
    if (!worker->is_retired)
        record_death(scheduler, worker);
    Error error = worker->error;
    error_append(
        &error, " That happened twice with this job, the second time running alone." REPLACED_NOTE);
    FOR_EACH_JOB (job, scheduler)
        if (take_back_tasks(job, worker) || job->has_ended)
            end_job(scheduler, job, &error);
    worker->tasks = 0;
    worker->runs_suspect_task = worker->has_blamed_a_job = false;
    give_out_tasks(scheduler);
}

void review_backends(Scheduler *scheduler) {
    Error error;
    FOR_EACH_JOB (job, scheduler) {
        if (job->plan.backend == BACKEND_AUTO)
            job->plan.backend = scheduler->fleet.auto_backend;
        if (!fleet_can_serve(&scheduler->fleet, job->plan.backend, &error))
            end_job(scheduler, job, &error);
    }
}

bool end_if_overdue(Scheduler *scheduler, Job *job) {
    const Driver *driver = job->kind->driver;
    if (clock_seconds() < job->received_at + job->timeout)
        return false;
    Error error;
    error_set(&error, ERROR_TIMEOUT, "The job did not %s within its `timeout` of %g s.",
              *job->device ? "finish" : "start", job->timeout);
    end_job(scheduler, job, driver->has_answer && driver->has_answer(&job->plan) ? NULL : &error);
    return true;
}

// libmicrohttpd does not watch a suspended connection.
static bool caller_has_left(const Job *job) {
    return poll(&(struct pollfd){.fd = job->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

// A task may wait behind the others that its worker holds, but not for ever while they answer.
static bool is_hung(const Scheduler *scheduler, const Worker *worker, double limit) {
    double now = clock_seconds();
    const Job *job;
    const PendingTask *assignment;
    TAILQ_FOREACH (job, &scheduler->jobs, link)
        TAILQ_FOREACH (assignment, &job->assignments, link)
            if (assignment->worker == worker && (now > worker->silent_since + limit ||
                                                 now > assignment->sent_at + WORKER_TASKS * limit))
                return true;
    return false;
}

void check_the_clock(Scheduler *scheduler) {
    Error error;
    error_set(&error, ERROR_CANCELLED, "The caller closed its side of the connection.");
    FOR_EACH_JOB (job, scheduler)
        if (!job->has_ended && !end_if_overdue(scheduler, job) && caller_has_left(job))
            end_job(scheduler, job, &error);

    double limit = scheduler->options->hang_timeout;
    error_set(&error, ERROR_WORKER_HUNG, "The worker was silent for %g s (--hang-timeout).", limit);
    FOR_EACH_WORKER (worker, &scheduler->fleet)
        if (worker->state == WORKER_READY && is_hung(scheduler, worker, limit))
            worker_replace(worker, &error);
}
