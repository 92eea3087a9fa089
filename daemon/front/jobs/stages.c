#include "daemon/front/jobs/stages.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "daemon/front/jobs/encode.h"
#include "daemon/front/jobs/prepare.h"

enum { MAX_VALUES_COPIED_ON_LOOP = 1 << 14 };

typedef struct Passage {
    Scheduler *scheduler;
    Job *job;
    const Request *request;
    Errand *errand;
    void (*on_ready)(void *waiter); // NULL once it has been called
    void *waiter;
    uv_work_t work;
} Passage;

static void run_stage(Passage *passage, bool is_slow, uv_work_cb stage, uv_after_work_cb next) {
    passage->work.data = passage;
    if (is_slow &&
        uv_queue_work(passage->scheduler->watchdog.loop, &passage->work, stage, next) == 0)
        return;
    stage(&passage->work);
    next(&passage->work, 0);
}

static void tell_waiter(Passage *passage) {
    void (*on_ready)(void *) = passage->on_ready;
    passage->on_ready = NULL;
    if (on_ready)
        on_ready(passage->waiter);
}

static void finish(Passage *passage) {
    AUTO_FREE Passage *done = passage;
    scheduler_close_job(done->scheduler, done->job);
    tell_waiter(done);
    job_release(done->job);
}

static void encode(uv_work_t *work) {
    job_encode(((Passage *)work->data)->job);
}

static void on_encoded(uv_work_t *work, int status) {
    (void)status;
    finish(work->data);
}

static void on_job_end(Job *job) {
    if (job->error.code)
        finish(job->owner);
    else
        run_stage(job->owner, is_slow_to_encode(job), encode, on_encoded);
}

static void copy_inputs(uv_work_t *work) {
    Job *job = ((Passage *)work->data)->job;
    plan_make_copies(&job->plan, &job->error);
    job->seconds[PHASE_DECODE] = clock_seconds() - job->received_at;
}

static void on_copied(uv_work_t *work, int status) {
    (void)status;
    Passage *passage = work->data;
    Job *job = passage->job;
    if (job->error.code || !scheduler_accept(passage->scheduler, job)) {
        finish(passage);
        return;
    }
    if (job->is_async)
        tell_waiter(passage);
    scheduler_run(passage->scheduler);
}

static void prepare(uv_work_t *work) {
    Passage *passage = work->data;
    (passage->errand ? passage->errand : job_prepare)(passage->job, passage->request,
                                                      &passage->job->error);
}

static void on_prepared(uv_work_t *work, int status) {
    (void)status;
    Passage *passage = work->data;
    if (passage->errand || passage->job->error.code)
        finish(passage);
    else
        run_stage(passage, plan_values_to_copy(&passage->job->plan) > MAX_VALUES_COPIED_ON_LOOP,
                  copy_inputs, on_copied);
}

void stages_begin(Scheduler *scheduler, Job *job, const Request *request, Errand *errand,
                  void (*on_ready)(void *waiter), void *waiter) {
    Passage *passage = malloc(sizeof *passage);
    if (!passage) {
        (void)fail_no_memory(&job->error);
        on_ready(waiter);
        return;
    }
    *passage = (Passage){scheduler, job_hold(job), request, errand, on_ready, waiter};
    job->received_at = clock_seconds();
    job->on_end = on_job_end;
    job->owner = passage;
    job->plan.most_tasks = scheduler_width(scheduler);
    run_stage(passage, is_slow_to_prepare(job, request), prepare, on_prepared);
}
