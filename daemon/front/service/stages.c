#include "daemon/front/service/stages.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "daemon/front/jobs/encode.h"
#include "daemon/front/jobs/prepare.h"

enum { MAX_VALUES_COPIED_ON_LOOP = 1 << 14 };

// What a job's stages pass on to each other. It is freed when the job reaches a final state.
typedef struct {
    JobService *service;
    UnfinishedJob open;
    const JobHttpRequestView *request;
    // The connection that waits for the job; its `on_ready` callback is set to NULL when called.
    ConnectionAwaitingJob waiter;
    uv_work_t work;
} JobStateSharedByStages;

// Runs `stage`, on the thread pool if it is slow, and then `next` on the event loop's thread.
static void run_stage(JobStateSharedByStages *stages, bool is_slow, uv_work_cb stage,
                      uv_after_work_cb next) {
    stages->work.data = stages;
    if (is_slow && uv_queue_work(stages->service->loop, &stages->work, stage, next) == 0)
        return;
    stage(&stages->work);
    next(&stages->work, 0);
}

static void wake_waiter(JobStateSharedByStages *stages) {
    void (*on_ready)(void *) = stages->waiter.on_ready;
    stages->waiter.on_ready = NULL;
    if (on_ready)
        on_ready(stages->waiter.context);
}

static void close_job(JobStateSharedByStages *stages) {
    service_close_job(stages->service, &stages->open);
    wake_waiter(stages);
    job_release(stages->open.job);
    free(stages);
}

static void finish_job(JobStateSharedByStages *stages) {
    job_finish(stages->open.job);
    close_job(stages);
}

static void encode(uv_work_t *work) {
    job_encode(((JobStateSharedByStages *)work->data)->open.job);
}

static void on_encoded(uv_work_t *work, int status) {
    (void)status;
    finish_job(work->data);
}

static void on_run_ended(void *context) {
    JobStateSharedByStages *stages = context;
    if (job_is_final(stages->open.job))
        close_job(stages);
    else
        run_stage(stages, is_slow_to_encode(stages->open.job), encode, on_encoded);
}

static void copy_inputs(uv_work_t *work) {
    Job *job = ((JobStateSharedByStages *)work->data)->open.job;
    plan_make_copies(&job->plan, &job->error);
    job->statistics.seconds[PHASE_DECODE] = clock_seconds() - job->statistics.received_at;
}

static void on_copied(uv_work_t *work, int status) {
    (void)status;
    JobStateSharedByStages *stages = work->data;
    const ConnectionAwaitingJob *waiter = &stages->waiter;
    JobSubmitterCallbacks submitter = {on_run_ended, stages,
                                       waiter->is_async ? -1 : waiter->socket};
    if (stages->open.job->error.code ||
        !service_accept_job(stages->service, &stages->open, submitter)) {
        finish_job(stages);
        return;
    }
    if (waiter->is_async)
        wake_waiter(stages);
    scheduler_run(&stages->service->scheduler);
}

static void prepare(uv_work_t *work) {
    JobStateSharedByStages *stages = work->data;
    job_prepare(stages->open.job, stages->request, &stages->open.job->error);
}

static void on_prepared(uv_work_t *work, int status) {
    (void)status;
    JobStateSharedByStages *stages = work->data;
    Job *job = stages->open.job;
    if (job->plan.needs_thread) {
        job_discard_plan(job);
        run_stage(stages, true, prepare, on_prepared);
    } else if (job->error.code) {
        finish_job(stages);
    } else {
        run_stage(stages, plan_values_to_copy(&job->plan) > MAX_VALUES_COPIED_ON_LOOP, copy_inputs,
                  on_copied);
    }
}

void stages_begin(JobService *service, Job *job, const JobHttpRequestView *request,
                  ConnectionAwaitingJob waiter) {
    AUTO_FREE StoredJobResult *result = waiter.is_async ? malloc(sizeof *result) : NULL;
    JobStateSharedByStages *stages = result || !waiter.is_async ? malloc(sizeof *stages) : NULL;
    if (!stages) {
        (void)fail_no_memory(&job->error);
        job_finish(job);
        waiter.on_ready(waiter.context);
        return;
    }
    *stages = (JobStateSharedByStages){
        service, {.job = job_hold(job), .result = take_pointer(&result)}, request, waiter};
    job->plan.backend = service->scheduler.fleet.auto_backend;
    job->plan.max_tasks = scheduler_max_tasks(&service->scheduler);
    job->plan.is_on_event_loop = !is_slow_to_prepare(job, request);
    run_stage(stages, !job->plan.is_on_event_loop, prepare, on_prepared);
}
