#include "daemon/front/scheduler/dispatch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/size.h"
#include "daemon/front/scheduler/long_jobs.h"

// A job of this price, in slices, takes the CPU a millisecond or two.
#define MAX_TINY_PRICE 0.02
// After a longer task than this, the wait for the next one is too short to matter.
#define MAX_PIPELINED_SECONDS 0.05
// The least time that a task is charged, which pays for its messages.
#define MIN_TASK_SECONDS 2e-5
// Memory can also come free without a release, as when another process gives some up.
#define MAX_MEMORY_WAIT_SECONDS 0.1

// True if the worker had no GPU memory for the task, and no job there has given any back since.
static bool waits_for_memory(const SchedulerTaskRecord *pending, const WorkerProcess *worker) {
    return pending->reported_by == worker &&
           worker->memory.releases < pending->report.awaited_releases &&
           clock_seconds() < pending->sent_at + MAX_MEMORY_WAIT_SECONDS;
}

// Returns the job's next task for the worker, or NULL. A task that was postponed, lost with a
// worker, or made but not sent goes out before the driver is asked for a new one.
static SchedulerTaskRecord *next_task(ScheduledJob *scheduled, const WorkerProcess *worker) {
    Job *job = scheduled->job;
    if (tasks_on(scheduled, worker) >= MAX_JOB_TASKS_PER_WORKER)
        return NULL;
    SchedulerTaskRecord *pending;
    TAILQ_FOREACH (pending, &scheduled->tasks, link)
        if (!pending->worker && !pending->is_done)
            return waits_for_memory(pending, worker) ? NULL : pending;
    if (scheduled->task_count >= job->plan.max_tasks || !(pending = calloc(1, sizeof *pending)))
        return NULL;
    pending->task = job->plan.task;
    job->plan.slowdown = worker->greeting.slowdown;
    if (!job->kind->driver->next(&job->plan, &pending->task)) {
        free(pending);
        return NULL;
    }
    pending->is_suspect = pending->task.cost_before < scheduled->suspect_cost;
    TAILQ_INSERT_TAIL(&scheduled->tasks, pending, link);
    scheduled->task_count++;
    return pending;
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
    pending->sent_at = now;
    pending->sent_at_awake = awake_seconds(&queue->clock);
    if (!worker->tasks++)
        worker->silent_since = pending->sent_at_awake;
    worker->runs_suspect_task = pending->is_suspect;
    pending->worker = worker;
    pending->task.id = ++queue->last_task_id;
    pending->task.deadline = job->statistics.received_at + job->timeout;
    pending->task.time_limit = queue->options->hang_timeout / 2;
    share_begin_turn(&queue->shares, &scheduled->share, as_shared(queue, worker));
    TAILQ_REMOVE(&queue->jobs, scheduled, link);
    TAILQ_INSERT_TAIL(&queue->jobs, scheduled, link);
    worker_send(worker, &(WorkerCommand){.type = COMMAND_RUN, .task = pending->task});
}

static bool can_run_on(const ScheduledJob *scheduled, const WorkerProcess *worker) {
    return job_is_active(scheduled->job) && scheduled->job->plan.backend == worker->backend &&
           (!scheduled->bound_worker || scheduled->bound_worker == worker);
}

// True if a task may join those that a busy worker holds.
//
// A task suspected of killing a worker runs alone, so that a second death shows which job is at
// fault. The CPU worker runs its tasks in order, so whatever waits there is ahead of any newcomer.
// So only a tiny job waits there, or a short task behind another of the same job.
static bool may_wait_in_worker(const ScheduledJob *scheduled, const SchedulerTaskRecord *pending,
                               const WorkerProcess *worker) {
    if (pending->is_suspect)
        return false;
    if (worker->backend != BACKEND_CPU)
        return true;
    if (scheduled->last_task_seconds == 0)
        return scheduled->price <= MAX_TINY_PRICE;
    return scheduled->last_task_seconds <= MAX_PIPELINED_SECONDS &&
           tasks_on(scheduled, worker) == worker->tasks;
}

// Of the jobs that have a task ready, serves the one whose turn it is. If that task has to wait for
// the worker to empty, no other passes it.
static void dispatch_to(RunQueue *queue, WorkerProcess *worker) {
    SharedWorker shared = as_shared(queue, worker);
    LongTasksInWorker long_tasks = long_tasks_in(queue, worker);
    ScheduledJob *scheduled, *chosen = NULL;
    SchedulerTaskRecord *chosen_task = NULL;
    TAILQ_FOREACH (scheduled, &queue->jobs, link) {
        if ((chosen && !share_comes_before(&scheduled->share, &chosen->share, shared)) ||
            !can_run_on(scheduled, worker) || !has_lane_for(&long_tasks, scheduled))
            continue;
        SchedulerTaskRecord *pending = next_task(scheduled, worker);
        if (pending) {
            chosen = scheduled;
            chosen_task = pending;
        }
    }
    worker->is_awaited =
        chosen && worker->tasks && !may_wait_in_worker(chosen, chosen_task, worker);
    if (!chosen || worker->is_awaited)
        return;
    chosen_task->task.is_urgent = may_pass(&long_tasks, chosen);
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
        double start = awake_seconds(&queue->clock);
        bool has_succeeded = !error.code && driver->absorb(&job->plan, &first->report, &error);
        scheduled->driver_seconds += awake_seconds(&queue->clock) - start;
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

// Charges a job for a task. A postponed task has only held a place in the worker, and pays for
// that, or a few such tasks could keep out the job that they wait for. The driver's time counts
// too, since a GPU may have been reserved for the job meanwhile.
static void end_turn(RunQueue *queue, ScheduledJob *scheduled, const WorkerProcess *worker,
                     const TaskReport *report, double held_seconds) {
    const double *phases = report->seconds;
    double worked = phases[PHASE_UPLOAD] + phases[PHASE_COMPUTE] + phases[PHASE_DOWNLOAD];
    scheduled->last_task_seconds =
        fmax(report->postponed ? held_seconds : fmin(worked, held_seconds), MIN_TASK_SECONDS);
    share_end_turn(&queue->shares, &scheduled->share, as_shared(queue, worker),
                   scheduled->last_task_seconds + scheduled->driver_seconds);
    scheduled->driver_seconds = 0;
}

// A worker that was paused along with the front may have given up on a task at its `time_limit`,
// through no fault of the job. Such tasks, which are Monte Carlo's, can simply run again.
static bool was_spoilt_by_pause(const ScheduledJob *scheduled, const SchedulerTaskRecord *pending,
                                double held_seconds) {
    double paused_seconds = clock_seconds() - pending->sent_at - held_seconds;
    return !scheduled->job->kind->driver->start_over &&
           paused_seconds > pending->task.time_limit / 2;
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
    worker->silent_since = awake_seconds(&queue->clock);
    double held_seconds = worker->silent_since - pending->sent_at_awake;
    end_turn(queue, scheduled, worker, report, held_seconds);
    scheduled->bound_worker = report->keeps_job ? worker : NULL;
    pending->worker = NULL;
    pending->is_done = !report->postponed && !was_spoilt_by_pause(scheduled, pending, held_seconds);
    pending->report = *report;
    pending->reported_by = worker;
    if (job_is_active(scheduled->job))
        absorb_in_order(queue, scheduled);
    else
        queue_collect(queue, scheduled);
    dispatch_tasks(queue);
}
