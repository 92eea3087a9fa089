#include "daemon/front/scheduler/dispatch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"

// Returns the job's next task for the worker, or NULL. A task that was postponed, lost with a
// worker, or made but not sent goes out before the driver is asked for a new one.
static SchedulerTaskRecord *next_task(ScheduledJob *scheduled, const WorkerProcess *worker) {
    Job *job = scheduled->job;
    SchedulerTaskRecord *pending, *unsent = NULL;
    int on_this_worker = 0;
    TAILQ_FOREACH (pending, &scheduled->tasks, link) {
        on_this_worker += pending->worker == worker;
        unsent = !unsent && !pending->worker && !pending->is_done ? pending : unsent;
    }
    if (on_this_worker >= MAX_JOB_TASKS_PER_WORKER)
        return NULL;
    if (unsent || scheduled->task_count >= job->plan.max_tasks ||
        !(pending = calloc(1, sizeof *pending)))
        return unsent;
    pending->task = job->plan.task;
    if (!job->kind->driver->next(&job->plan, &pending->task)) {
        free(pending);
        return NULL;
    }
    pending->is_suspect = pending->task.cost_before < scheduled->suspect_cost;
    TAILQ_INSERT_TAIL(&scheduled->tasks, pending, link);
    scheduled->task_count++;
    return pending;
}

// Points to the id of the last task that the worker got from the job's caller. Task ids only rise,
// so the caller with the lowest id has waited longest for this worker.
static uint64_t *last_task_id(const RunQueue *queue, const ScheduledJob *scheduled,
                              const WorkerProcess *worker) {
    return &scheduled->job->caller->last_task_ids[worker - queue->fleet->workers];
}

static void send_task(RunQueue *queue, ScheduledJob *scheduled, SchedulerTaskRecord *pending,
                      WorkerProcess *worker) {
    Job *job = scheduled->job;
    double now = clock_seconds();
    if (job->state == JOB_QUEUED) {
        job_move(job, JOB_RUNNING);
        job->statistics.seconds[PHASE_QUEUE] = now - scheduled->queued_at;
    }
    COPY_STRING(job->device, worker->greeting.device);
    if (!worker->tasks++)
        worker->silent_since = now;
    worker->runs_suspect_task = pending->is_suspect;
    pending->worker = worker;
    pending->task.id = *last_task_id(queue, scheduled, worker) = ++queue->last_task_id;
    pending->sent_at = now;
    pending->task.deadline = job->statistics.received_at + job->timeout;
    pending->task.time_limit = queue->options->hang_timeout / 2;
    TAILQ_REMOVE(&queue->jobs, scheduled, link);
    TAILQ_INSERT_TAIL(&queue->jobs, scheduled, link);
    worker_send(worker, &(WorkerCommand){.type = COMMAND_RUN, .task = pending->task});
}

static bool can_run_on(const ScheduledJob *scheduled, const WorkerProcess *worker) {
    return job_is_active(scheduled->job) && scheduled->job->plan.backend == worker->backend &&
           (!scheduled->bound_worker || scheduled->bound_worker == worker);
}

// Fair share: the worker gets a task of the caller that has waited longest, from the first of that
// caller's jobs that has a task ready. A task suspected of killing a worker waits until the
// worker is empty and then runs alone, so that a second death shows which job is at fault.
static void dispatch_to(RunQueue *queue, WorkerProcess *worker) {
    ScheduledJob *scheduled, *chosen = NULL;
    SchedulerTaskRecord *chosen_task = NULL;
    TAILQ_FOREACH (scheduled, &queue->jobs, link) {
        if ((chosen &&
             *last_task_id(queue, scheduled, worker) >= *last_task_id(queue, chosen, worker)) ||
            !can_run_on(scheduled, worker))
            continue;
        SchedulerTaskRecord *pending = next_task(scheduled, worker);
        if (pending) {
            chosen = scheduled;
            chosen_task = pending;
        }
    }
    if (chosen && !(chosen_task->is_suspect && worker->tasks))
        send_task(queue, chosen, chosen_task, worker);
}

// The workers that hold the fewest tasks are served first.
void dispatch_tasks(RunQueue *queue) {
    for (int load = 0; load < WORKER_TASKS; load++)
        FOR_EACH_WORKER (worker, queue->fleet)
            if (worker->state == WORKER_READY && worker->tasks == load &&
                !worker->runs_suspect_task)
                dispatch_to(queue, worker);
}

static SchedulerTaskRecord *find_task(const RunQueue *queue, const WorkerProcess *worker,
                                      uint64_t id, ScheduledJob **owner) {
    SchedulerTaskRecord *pending;
    TAILQ_FOREACH_REVERSE (*owner, &queue->jobs, ScheduledJobs, link)
        TAILQ_FOREACH (pending, &(*owner)->tasks, link)
            if (pending->worker == worker && pending->task.id == id)
                return pending;
    return NULL;
}

// A job's tasks all wait for the same compilation, so compile times are not added up.
static void add_task_seconds(PerJobMeasurements *statistics, const TaskReport *report) {
    statistics->seconds[PHASE_COMPILE] =
        MAX(statistics->seconds[PHASE_COMPILE], report->seconds[PHASE_COMPILE]);
    for (JobTimingPhase phase = PHASE_UPLOAD; phase < PHASE_COUNT; phase++)
        statistics->seconds[phase] += report->seconds[phase];
}

// Passes finished tasks to the job's driver in the order in which the driver made them. The
// deadline is checked first, because a worker may have abandoned a task that ran past the deadline.
static void absorb_in_order(RunQueue *queue, ScheduledJob *scheduled) {
    Job *job = scheduled->job;
    const JobTaskDriverCallbacks *driver = job->kind->driver;
    if (queue_end_if_overdue(queue, scheduled))
        return;
    for (SchedulerTaskRecord *first; (first = TAILQ_FIRST(&scheduled->tasks)) && first->is_done;) {
        Error error = first->report.error;
        add_task_seconds(&job->statistics, &first->report);
        bool has_succeeded = !error.code && driver->absorb(&job->plan, &first->report, &error);
        drop_pending_task(scheduled, first);
        if (!has_succeeded || driver->is_finished(&job->plan)) {
            queue_end_job(queue, scheduled, has_succeeded ? NULL : &error);
            return;
        }
    }
}

// A sticky CUDA error ruins the worker's context, so the worker is replaced. If the job's own
// kernel faulted, the job fails now, since a retry would only cost another restart. Either way the
// worker's tasks stay assigned to it until recover_from_death takes them back.
static void handle_sticky_error(RunQueue *queue, WorkerProcess *worker, ScheduledJob *scheduled,
                                const TaskReport *report) {
    Error error = report->error;
    worker_replace(worker, &error);
    worker->has_blamed_a_job = error.cuda.kernel_fault;
    error_append(&error, WORKER_REPLACED_NOTE);
    if (worker->has_blamed_a_job)
        queue_end_job(queue, scheduled, &error);
}

void dispatch_report(RunQueue *queue, WorkerProcess *worker, const TaskReport *report) {
    ScheduledJob *scheduled;
    SchedulerTaskRecord *pending = find_task(queue, worker, report->task, &scheduled);
    if (!pending)
        return;
    record_cuda_error(queue->telemetry, &report->error);
    CacheLookupResult *lookups = scheduled->job->statistics.lookups;
    for (WorkerCacheKind cache = 0; cache < CACHE_COUNT; cache++)
        lookups[cache] = MAX(lookups[cache], report->lookups[cache]);
    if (report->error.cuda.sticky) {
        handle_sticky_error(queue, worker, scheduled, report);
        return;
    }
    worker->tasks--;
    worker->runs_suspect_task = false;
    worker->silent_since = clock_seconds();
    scheduled->bound_worker = report->keeps_job ? worker : NULL;
    pending->worker = NULL;
    pending->is_done = !report->postponed;
    pending->report = *report;
    if (job_is_active(scheduled->job))
        absorb_in_order(queue, scheduled);
    else
        queue_collect(queue, scheduled);
    dispatch_tasks(queue);
}
