#include "daemon/front/exchange.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "daemon/front/answer.h"
#include "daemon/front/http.h"
#include "daemon/front/prepare.h"
#include "daemon/front/respond.h"
#include "daemon/front/routes.h"
#include "daemon/front/upload.h"

enum { MOST_VALUES_COPIED_QUICKLY = 1 << 14 };

typedef struct {
    Listener *listener;
    struct MHD_Connection *connection;
    Route route;
    Shelf shelf;
    Upload upload;
    Request request;
    Job *job;
    Error refusal; // of the request, before its job could be prepared
    bool has_begun_job;
    uv_work_t work;
} Exchange;

static Scheduler *scheduler_of(const Exchange *exchange) {
    return exchange->listener->server->scheduler;
}

// Large texts and formulas go to libuv's threads, so that they hold up no other connection.
static void run_step(Exchange *exchange, bool is_slow, uv_work_cb step, uv_after_work_cb next) {
    exchange->work.data = exchange;
    if (is_slow &&
        uv_queue_work(exchange->listener->server->loop, &exchange->work, step, next) == 0)
        return;
    step(&exchange->work);
    next(&exchange->work, 0);
}

static void resume(Exchange *exchange) {
    exchange->listener->server->suspended--;
    MHD_resume_connection(exchange->connection);
    listener_wake(exchange->listener);
}

static void encode(uv_work_t *work) {
    answer_encode(((Exchange *)work->data)->job);
}

static void on_encoded(uv_work_t *work, int status) {
    (void)status;
    resume(work->data);
}

static void on_job_end(Job *job) {
    job_settle_claims(job);
    if (job->error.code)
        resume(job->owner);
    else
        run_step(job->owner, is_slow_to_encode(job), encode, on_encoded);
}

static void prepare(uv_work_t *work) {
    Exchange *exchange = work->data;
    Errand *errand = exchange->route.errand ? exchange->route.errand : job_prepare;
    errand(exchange->job, &exchange->request, &exchange->job->error);
}

static void copy_inputs(uv_work_t *work) {
    Job *job = ((Exchange *)work->data)->job;
    plan_make_copies(&job->plan, &job->error);
    job->seconds[PHASE_DECODE] = clock_seconds() - job->received_at;
}

static void on_copied(uv_work_t *work, int status) {
    (void)status;
    Exchange *exchange = work->data;
    if (exchange->job->error.code)
        on_job_end(exchange->job);
    else
        scheduler_submit(scheduler_of(exchange), exchange->job);
}

static void on_prepared(uv_work_t *work, int status) {
    (void)status;
    Exchange *exchange = work->data;
    if (exchange->route.errand)
        resume(exchange);
    else if (exchange->job->error.code)
        on_job_end(exchange->job);
    else
        run_step(exchange, plan_values_to_copy(&exchange->job->plan) > MOST_VALUES_COPIED_QUICKLY,
                 copy_inputs, on_copied);
}

static void begin_job(Exchange *exchange) {
    Server *server = exchange->listener->server;
    Job *job = exchange->job;
    job->received_at = clock_seconds();
    job->socket = MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                      ->connect_fd;
    job->on_end = on_job_end;
    job->owner = exchange;
    job->plan.most_tasks = scheduler_width(server->scheduler);
    exchange->request.backend = server->scheduler->fleet.chosen;
    exchange->request.name = exchange->route.name;
    exchange->has_begun_job = true;
    server->unanswered++;
    server->suspended++;
    MHD_suspend_connection(exchange->connection);
    run_step(exchange, is_slow_to_prepare(job, &exchange->request), prepare, on_prepared);
}

static bool open_exchange(Exchange *exchange, const char *method, const char *path, Error *error) {
    Scheduler *scheduler = scheduler_of(exchange);
    exchange->shelf = (Shelf){&scheduler->store, ""};
    if (!upload_start(&exchange->upload, exchange->connection, scheduler->options->max_body,
                      error) ||
        !route_find(method, path, scheduler->options->allow_faults, &exchange->route, error))
        return false;
    if (exchange->route.page)
        return true;
    if (exchange->route.job && !scheduler_admits(scheduler, error))
        return false;
    if (!(exchange->job = job_create(exchange->route.job, scheduler->arena, exchange->shelf)))
        return fail_no_memory(error);
    return upload_reserve(&exchange->upload, &exchange->job->lease, error);
}

static enum MHD_Result refuse(const Exchange *exchange, const Error *error) {
    return respond_with_problem(exchange->connection, error, exchange->job,
                                exchange->route.methods);
}

static enum MHD_Result on_headers(Listener *listener, struct MHD_Connection *connection,
                                  const char *method, const char *path, void **state) {
    Exchange *exchange = *state = calloc(1, sizeof *exchange);
    if (!exchange)
        return MHD_NO;
    exchange->listener = listener;
    exchange->connection = connection;
    if (open_exchange(exchange, method, path, &exchange->refusal) ||
        upload_is_worth_draining(&exchange->upload, connection))
        return MHD_YES;
    return refuse(exchange, &exchange->refusal);
}

// No response can be queued in the middle of a body, so the rest of a refused one is dropped.
static enum MHD_Result on_body(Exchange *exchange, Text part) {
    if (!exchange->job || exchange->refusal.code)
        return upload_drop(&exchange->upload, part.size) ? MHD_YES : MHD_NO;
    if (!upload_append(&exchange->upload, &exchange->job->lease, part, &exchange->refusal))
        lease_release(&exchange->job->lease);
    return MHD_YES;
}

static enum MHD_Result on_complete(Exchange *exchange) {
    Job *job = exchange->job;
    Error *refusal = &exchange->refusal;
    if (refusal->code)
        return refuse(exchange, refusal);
    if (exchange->route.page) {
        Call call = {scheduler_of(exchange), exchange->shelf, exchange->route.name};
        json_auto_t *page = exchange->route.page(&call, refusal);
        return page ? respond_with_json(exchange->connection, page) : refuse(exchange, refusal);
    }
    if (exchange->has_begun_job)
        return job->error.code ? refuse(exchange, &job->error)
                               : respond_with_answer(exchange->connection, job);
    if (!upload_finish(&exchange->upload, exchange->connection, &exchange->request, refusal))
        return refuse(exchange, refusal);
    begin_job(exchange);
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *listener, struct MHD_Connection *connection,
                                 const char *path, const char *method, const char *version,
                                 const char *data, size_t *size, void **state) {
    (void)version;
    if (!*state)
        return on_headers(listener, connection, method, path, state);
    if (!*size)
        return on_complete(*state);
    Text part = {data, *size};
    *size = 0;
    return on_body(*state, part);
}

void exchange_end(void *listener, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode reason) {
    (void)connection, (void)reason;
    Server *server = ((Listener *)listener)->server;
    AUTO_FREE Exchange *exchange = take_pointer(state);
    if (!exchange)
        return;
    server->unanswered -= exchange->has_begun_job;
    job_release(exchange->job);
    scheduler_trim_later(server->scheduler);
    scheduler_take_reports(server->scheduler);
}
