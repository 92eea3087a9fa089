// Tasks on their way to workers, and reports on their way back.
#include "daemon/front/scheduler/turns.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"

void drop_assignment(Job *job, PendingTask *assignment) {
    TAILQ_REMOVE(&job->assignments, assignment, link);
    job->assignment_count--;
    free(assignment);
}

// Lets go of an ended job once no worker can touch its memory. The job may be gone afterwards.
static void sweep_job(Scheduler *scheduler, Job *job) {
    for (PendingTask *assignment = TAILQ_FIRST(&job->assignments), *next; assignment;
         assignment = next) {
        next = TAILQ_NEXT(assignment, link);
        if (!assignment->worker)
            drop_assignment(job, assignment);
    }
    if (job->assignment_count)
        return;
    if (job->home)
        worker_send(job->home, &(Order){.type = ORDER_RELEASE, .job = job->id});
    TAILQ_REMOVE(&scheduler->jobs, job, link);
    job_release(job);
    scheduler_trim_later(scheduler);
}

void end_job(Scheduler *scheduler, Job *job, const Error *error) {
    if (!job->has_ended) {
        job->has_ended = true;
        scheduler->unfinished--;
        if (error)
            job->error = *error;
        job->on_end(job);
    }
    sweep_job(scheduler, job);
}

// A task that came back undone, or was made and not sent, goes out again before any new one.
static PendingTask *next_assignment(Job *job, const Worker *worker) {
    PendingTask *assignment, *undone = NULL;
    int on_this_worker = 0;
    TAILQ_FOREACH (assignment, &job->assignments, link) {
        on_this_worker += assignment->worker == worker;
        undone = !undone && !assignment->worker && !assignment->is_done ? assignment : undone;
    }
    if (on_this_worker >= TASKS_OF_A_JOB_ON_A_WORKER)
        return NULL;
    if (undone || job->assignment_count >= job->plan.most_tasks ||
        !(assignment = calloc(1, sizeof *assignment)))
        return undone;
    assignment->task = job->plan.task;
    if (!job->kind->driver->next(&job->plan, &assignment->task)) {
        free(assignment);
        return NULL;
    }
    assignment->is_suspect = assignment->task.slice < job->suspect_slices;
    TAILQ_INSERT_TAIL(&job->assignments, assignment, link);
    job->assignment_count++;
    return assignment;
}

static uint64_t *last_turn(const Scheduler *scheduler, const Job *job, const Worker *worker) {
    return &job->caller->last_task_ids[worker - scheduler->fleet.workers];
}

static void send_assignment(Scheduler *scheduler, Job *job, PendingTask *assignment,
                            Worker *worker) {
    double now = clock_seconds();
    if (!*job->device)
        job->seconds[PHASE_QUEUE] = now - job->accepted_at;
    COPY_STRING(job->device, worker->greeting.device);
    job->home = assignment->task.last ? NULL : worker;
    if (!worker->tasks++)
        worker->silent_since = now;
    worker->runs_suspect_task = assignment->is_suspect;
    assignment->worker = worker;
    assignment->task.id = *last_turn(scheduler, job, worker) = ++scheduler->last_task;
    assignment->sent_at = now;
    assignment->task.deadline = job->received_at + job->timeout;
    assignment->task.time_limit = scheduler->options->hang_timeout / 2;
    TAILQ_REMOVE(&scheduler->jobs, job, link);
    TAILQ_INSERT_TAIL(&scheduler->jobs, job, link);
    worker_send(worker, &(Order){.type = ORDER_RUN, .task = assignment->task});
}

// The caller who has waited longest goes first, with its first job that has a task to give. A
// suspect runs alone, so that a second death leaves no doubt, and the worker empties for it.
static void give_task(Scheduler *scheduler, Worker *worker) {
    Job *job, *chosen = NULL;
    PendingTask *its_task = NULL;
    TAILQ_FOREACH (job, &scheduler->jobs, link) {
        if ((chosen &&
             *last_turn(scheduler, job, worker) >= *last_turn(scheduler, chosen, worker)) ||
            job->has_ended || job->plan.backend != worker->backend ||
            (job->home && job->home != worker))
            continue;
        PendingTask *assignment = next_assignment(job, worker);
        chosen = assignment ? job : chosen;
        its_task = assignment ? assignment : its_task;
    }
    if (chosen && !(its_task->is_suspect && worker->tasks))
        send_assignment(scheduler, chosen, its_task, worker);
}

// The least busy workers come first.
void give_out_tasks(Scheduler *scheduler) {
    for (int load = 0; load < WORKER_TASKS; load++)
        FOR_EACH_WORKER (worker, &scheduler->fleet)
            if (worker->state == WORKER_READY && worker->tasks == load &&
                !worker->runs_suspect_task)
                give_task(scheduler, worker);
}

static PendingTask *find_assignment(const Scheduler *scheduler, const Worker *worker, uint64_t task,
                                    Job **owner) {
    PendingTask *assignment;
    TAILQ_FOREACH_REVERSE (*owner, &scheduler->jobs, Jobs, link)
        TAILQ_FOREACH (assignment, &(*owner)->assignments, link)
            if (assignment->worker == worker && assignment->task.id == task)
                return assignment;
    return NULL;
}

static void absorb_in_order(Scheduler *scheduler, Job *job) {
    const Driver *driver = job->kind->driver;
    if (end_if_overdue(scheduler, job)) // and then the task may have given up
        return;
    for (PendingTask *first; (first = TAILQ_FIRST(&job->assignments)) && first->is_done;) {
        Error error = first->report.error;
        const double *seconds = first->report.seconds;
        job->seconds[PHASE_COMPILE] =
            MAX(job->seconds[PHASE_COMPILE], seconds[PHASE_COMPILE]); // they overlap
        for (Phase phase = PHASE_UPLOAD; phase < PHASE_COUNT; phase++)
            job->seconds[phase] += seconds[phase];
        bool is_sound =
            !error.code && driver->absorb(&job->plan, &first->task, &first->report, &error);
        drop_assignment(job, first);
        if (!is_sound || driver->is_finished(&job->plan)) {
            end_job(scheduler, job, is_sound ? NULL : &error);
            return;
        }
    }
}

// Where the job's own kernel lost the context, running it again would only cost another restart.
// Any other task stays out, to be dealt with when the worker has gone.
static void take_sticky_error(Scheduler *scheduler, Worker *worker, Job *job,
                              const Report *report) {
    Error error = report->error;
    worker_replace(worker, &error);
    worker->has_blamed_a_job = error.cuda.kernel_fault;
    error_append(&error, REPLACED_NOTE);
    if (worker->has_blamed_a_job)
        end_job(scheduler, job, &error);
}

void take_report(Worker *worker, const Report *report) {
    Scheduler *scheduler = worker->owner;
    Job *job;
    PendingTask *assignment = find_assignment(scheduler, worker, report->task, &job);
    if (!assignment)
        return;
    record_cuda_error(&scheduler->telemetry, &report->error);
    for (Cache cache = 0; cache < CACHE_COUNT; cache++)
        job->lookups[cache] = MAX(job->lookups[cache], report->lookups[cache]);
    if (report->error.cuda.sticky) {
        take_sticky_error(scheduler, worker, job, report);
        return;
    }
    worker->tasks--;
    worker->runs_suspect_task = false;
    worker->silent_since = clock_seconds();
    assignment->worker = NULL;
    assignment->is_done = !report->postponed;
    assignment->report = *report;
    if (job->has_ended)
        sweep_job(scheduler, job);
    else
        absorb_in_order(scheduler, job);
    give_out_tasks(scheduler);
}
