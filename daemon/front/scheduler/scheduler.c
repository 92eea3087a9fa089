#include "daemon/front/scheduler/scheduler.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/size.h"
#include "daemon/front/scheduler/turns.h"

enum { WATCHDOG_MS = 25, IDLE_MEMORY_MS = 10000, MAX_SHARING_WORKERS = 8 };

static void tell_of_dropped_segments(Scheduler *scheduler) {
    for (;;) {
        Order order = {.type = ORDER_FORGET, .serials = {0}};
        if (!arena_take_dropped(scheduler->arena, order.serials, MAX_FORGOTTEN))
            return;
        FOR_EACH_WORKER (worker, &scheduler->fleet)
            if (worker->backend == BACKEND_CUDA)
                worker_send(worker, &order);
    }
}

static void on_trimmer(uv_timer_t *timer) {
    Scheduler *scheduler = timer->data;
    if (arena_trim(scheduler->arena, IDLE_MEMORY_MS / 1e3))
        scheduler_trim_later(scheduler);
    tell_of_dropped_segments(scheduler);
}

void scheduler_trim_later(Scheduler *scheduler) {
    uv_handle_t *handle = (uv_handle_t *)&scheduler->trimmer;
    tell_of_dropped_segments(scheduler);
    if (!uv_is_active(handle) && !uv_is_closing(handle))
        uv_timer_start(&scheduler->trimmer, on_trimmer, IDLE_MEMORY_MS / 2, 0);
}

static void on_watchdog(uv_timer_t *timer) {
    Scheduler *scheduler = timer->data;
    check_the_clock(scheduler);
    tell_of_dropped_segments(scheduler);
    give_out_tasks(scheduler);
    if (TAILQ_EMPTY(&scheduler->jobs))
        uv_timer_stop(timer);
}

static void on_alert(uv_idle_t *idle) {
    if (clock_seconds() > ((Scheduler *)idle->data)->alert_until)
        uv_idle_stop(idle);
}

static void on_worker_changed(Worker *worker) {
    Scheduler *scheduler = worker->owner;
    fleet_note_change(&scheduler->fleet, worker);
    if (worker->state == WORKER_DOWN && !worker->is_retired)
        record_cuda_error(&scheduler->telemetry, &worker->error);
    review_backends(scheduler);
    give_out_tasks(scheduler);
}

void scheduler_start(Scheduler *scheduler, uv_loop_t *loop, const Options *options, Arena *arena) {
    static const WorkerEvents events = {on_worker_changed, take_report, recover_from_death};
    *scheduler = (Scheduler){.options = options, .arena = arena};
    telemetry_open(&scheduler->telemetry);
    TAILQ_INIT(&scheduler->jobs);
    store_open(&scheduler->store, options->max_memory / 4 * 3);
    results_start(&scheduler->results, loop, arena, &scheduler->store);
    TAILQ_INIT(&scheduler->open_jobs);
    uv_timer_init(loop, &scheduler->watchdog);
    uv_timer_init(loop, &scheduler->trimmer);
    uv_idle_init(loop, &scheduler->alert);
    scheduler->alert.data = scheduler->watchdog.data = scheduler->trimmer.data = scheduler;
    fleet_start(
        &scheduler->fleet, options,
        (Worker){
            .loop = loop, .arena = arena_descriptor(arena), .events = &events, .owner = scheduler});
}

static bool refuse_as_stopping(Error *error) {
    return fail(error, ERROR_SHUTTING_DOWN,
                "The daemon is stopping. Send the job again later, or elsewhere.");
}

void scheduler_abandon_jobs(Scheduler *scheduler) {
    Error error;
    refuse_as_stopping(&error);
    scheduler->has_given_up = true;
    FOR_EACH_JOB (job, scheduler)
        end_job(scheduler, job, &error);
}

void scheduler_stop(Scheduler *scheduler) {
    fleet_stop(&scheduler->fleet);
    results_stop(&scheduler->results);
    uv_close((uv_handle_t *)&scheduler->watchdog, NULL);
    uv_close((uv_handle_t *)&scheduler->trimmer, NULL);
    uv_close((uv_handle_t *)&scheduler->alert, NULL);
    telemetry_close(&scheduler->telemetry);
}

bool scheduler_is_ready(const Scheduler *scheduler, Error *error) {
    const WorkerFleet *fleet = &scheduler->fleet;
    if (scheduler->is_stopping)
        return fail(error, ERROR_SHUTTING_DOWN, "The daemon is stopping.");
    return fleet_has_ready(fleet, fleet->auto_backend) ||
           (fleet_can_serve(fleet, fleet->auto_backend, error) &&
            fail(error, ERROR_BACKEND_UNAVAILABLE, "A worker is starting."));
}

size_t scheduler_running(const Scheduler *scheduler) {
    size_t running = 0;
    const Job *job;
    TAILQ_FOREACH (job, &scheduler->jobs, link)
        running += !job->has_ended && *job->device;
    return running;
}

bool scheduler_admits(const Scheduler *scheduler, Error *error) {
    if (scheduler->is_stopping)
        return refuse_as_stopping(error);
    return scheduler->unfinished < scheduler->options->max_queue ||
           fail(error, ERROR_OVERLOADED, "The queue is full (--max-queue %zu). Try again.",
                scheduler->unfinished);
}

bool scheduler_admits_errand(const Scheduler *scheduler, Error *error) {
    return !scheduler->has_given_up || refuse_as_stopping(error);
}

int scheduler_width(const Scheduler *scheduler) {
    return TASKS_OF_A_JOB_ON_A_WORKER *
           (int)MIN(MAX(scheduler->fleet.count - 1, 1), MAX_SHARING_WORKERS);
}

void scheduler_take_reports(Scheduler *scheduler) {
    FOR_EACH_WORKER (worker, &scheduler->fleet)
        if (worker->state == WORKER_READY && worker->tasks == WORKER_TASKS)
            worker_receive(worker);
}

bool scheduler_accept(Scheduler *scheduler, Job *job) {
    if (job->plan.backend == BACKEND_AUTO)
        job->plan.backend = scheduler->fleet.auto_backend;
    if (!scheduler_admits(scheduler, &job->error) ||
        !fleet_can_serve(&scheduler->fleet, job->plan.backend, &job->error))
        return false;
    job->accepted_at = clock_seconds();
    scheduler->unfinished++;
    job_hold(job);
    TAILQ_INSERT_TAIL(&scheduler->jobs, job, link);
    TAILQ_INSERT_TAIL(&scheduler->open_jobs, job, open_link);
    return true;
}

void scheduler_run(Scheduler *scheduler) {
    give_out_tasks(scheduler);
    scheduler->alert_until = clock_seconds() + process_alert_seconds();
    uv_idle_start(&scheduler->alert, on_alert);
    if (!uv_is_active((uv_handle_t *)&scheduler->watchdog))
        uv_timer_start(&scheduler->watchdog, on_watchdog, WATCHDOG_MS, WATCHDOG_MS);
    scheduler_take_reports(scheduler);
}

static void set_cancelled(Error *error) {
    error_set(error, ERROR_CANCELLED, "The job was cancelled by a DELETE.");
}

// One that has ended is being encoded. That thread may write its error, so closing it sets this
// one.
void scheduler_cancel(Scheduler *scheduler, Job *job) {
    Error error;
    set_cancelled(&error);
    job->is_cancelled = true;
    if (!job->has_ended)
        end_job(scheduler, job, &error);
}

void scheduler_close_job(Scheduler *scheduler, Job *job) {
    if (job->is_cancelled)
        set_cancelled(&job->error);
    job_settle_reservations(job);
    job->is_over = true;
    if (job->kind)
        record_job(&scheduler->telemetry, job);
    if (job->accepted_at)
        TAILQ_REMOVE(&scheduler->open_jobs, job, open_link);
    if (job->accepted_at && job->is_async) {
        results_add(&scheduler->results, job);
        if (job->error.code != ERROR_CANCELLED)
            scheduler->last_result_at = clock_seconds();
    }
    results_trim(&scheduler->results);
    scheduler_trim_later(scheduler);
}
