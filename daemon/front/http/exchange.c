#include "daemon/front/http/exchange.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/front/http/origins.h"
#include "daemon/front/http/respond.h"
#include "daemon/front/http/server.h"
#include "daemon/front/http/upload.h"
#include "daemon/front/jobs/stages.h"
#include "daemon/front/routes/job_control.h"
#include "daemon/front/routes/routes.h"

enum { SMALL_BODY = 16 << 10 };

typedef struct {
    HttpListener *listener;
    Connection *connection;
    ResponseTarget target;
    RouteContext context;
    Route route;
    bool is_preflight;
    BodyUpload upload;
    Request request;
    Job *job;
    Error refusal;       // of the request, before its job could be prepared
    bool owes_an_answer; // which a daemon that is stopping waits for
} HttpExchange;

static void resume(void *waiter) {
    HttpExchange *exchange = waiter;
    exchange->listener->server->suspended--;
    MHD_resume_connection(exchange->target.mhd);
    listener_wake(exchange->listener);
}

static void owe_an_answer(HttpExchange *exchange) {
    exchange->owes_an_answer = true;
    exchange->listener->server->unanswered++;
}

static void begin_job(HttpExchange *exchange) {
    HttpServer *server = exchange->listener->server;
    Job *job = exchange->job;
    job->is_async = job->kind && prefers_async(exchange->target.mhd);
    job->socket = job->is_async ? -1 : exchange->connection->socket;
    exchange->request.backend = server->scheduler->fleet.auto_backend;
    exchange->request.name = exchange->route.name;
    owe_an_answer(exchange);
    server->suspended++;
    connection_set_state(exchange->connection, CONNECTION_WAITING);
    MHD_suspend_connection(exchange->target.mhd);
    stages_begin(server->scheduler, job, &exchange->request, exchange->route.errand, resume,
                 exchange);
}

// Who may not call learns nothing else, not even whether the path exists.
static bool admit(HttpExchange *exchange, const char *method, const char *path, Error *error) {
    HttpServer *server = exchange->listener->server;
    const Options *options = server->scheduler->options;
    struct MHD_Connection *mhd = exchange->target.mhd;
    Text origin = request_header(mhd, MHD_HTTP_HEADER_ORIGIN),
         host = request_header(mhd, MHD_HTTP_HEADER_HOST);
    bool is_found = route_find(method, path, options->allow_faults, &exchange->route, error);
    RouteAccess access = exchange->route.access;
    exchange->target.origin = origin_is_listed(options, origin) ? origin.data : NULL;
    exchange->is_preflight = exchange->target.origin && !strcmp(method, MHD_HTTP_METHOD_OPTIONS);
    if (!check_origin(options, origin, host, error) ||
        (exchange->listener->socket.is_loopback && !server->tokens->count &&
         access != ACCESS_PROBE && !check_host(options, host, error)))
        return false;
    if (exchange->is_preflight || access != ACCESS_BY_TOKEN) {
        *error = (Error){0}; // no route takes OPTIONS
        return true;
    }
    exchange->context.caller =
        tokens_identify(server->tokens, request_header(mhd, MHD_HTTP_HEADER_AUTHORIZATION), error);
    return exchange->context.caller && is_found;
}

static void give_up_body(HttpExchange *exchange) {
    lease_release(&exchange->job->lease);
    exchange->connection->drop_body = NULL;
}

static void drop_stalled_body(void *stalled) {
    HttpExchange *exchange = stalled;
    error_set(&exchange->refusal, ERROR_OVERLOADED,
              "The body stalled while other requests needed its memory. Try again.");
    give_up_body(exchange);
}

// The last sixteenth is for small requests.
static bool would_be_short(const HttpExchange *exchange, size_t wanted) {
    const Scheduler *scheduler = exchange->context.scheduler;
    return size_add(arena_used(scheduler->arena), wanted) >
           scheduler->options->max_memory / 16 * 15;
}

// Stalled transfers make way before any result has to.
static void shed_if_short(const HttpExchange *exchange, size_t wanted) {
    if (would_be_short(exchange, wanted))
        connections_drop_stalled(exchange->connection->table);
}

static bool leaves_room(const HttpExchange *exchange, Error *error) {
    return exchange->upload.capacity <= SMALL_BODY || !would_be_short(exchange, 0) ||
           !connections_have_other_uploads(exchange->connection) ||
           fail(error, ERROR_OVERLOADED,
                "Other uploads hold the daemon's memory (--max-memory). Try again.");
}

static bool open_job(HttpExchange *exchange, Error *error) {
    Scheduler *scheduler = exchange->context.scheduler;
    if (!(exchange->route.job ? scheduler_admits : scheduler_admits_errand)(scheduler, error))
        return false;
    if (!(exchange->job = job_create(exchange->route.job, scheduler->arena, &scheduler->store,
                                     exchange->context.caller)))
        return fail_no_memory(error);
    shed_if_short(exchange, exchange->upload.announced);
    if (!upload_reserve(&exchange->upload, &exchange->job->lease, error) ||
        !leaves_room(exchange, error)) {
        give_up_body(exchange);
        return false;
    }
    exchange->connection->drop_body = drop_stalled_body;
    exchange->connection->exchange = exchange;
    return true;
}

static bool open_exchange(HttpExchange *exchange, const char *method, const char *path,
                          Error *error) {
    return upload_start(&exchange->upload, exchange->target.mhd,
                        exchange->context.scheduler->options->max_body, error) &&
           admit(exchange, method, path, error) &&
           upload_check(&exchange->upload, exchange->target.mhd, error) &&
           (!(exchange->route.job || exchange->route.errand) || open_job(exchange, error));
}

static enum MHD_Result refuse(const HttpExchange *exchange) {
    if (exchange->route.job)
        record_refusal(&exchange->context.scheduler->telemetry, exchange->route.job,
                       exchange->context.caller, &exchange->refusal);
    return respond_with_problem(exchange->target, &exchange->refusal, NULL,
                                exchange->route.methods);
}

static enum MHD_Result on_headers(HttpListener *listener, struct MHD_Connection *mhd,
                                  const char *method, const char *path, void **state) {
    Connection *connection = connection_of(mhd);
    HttpExchange *exchange = *state = connection ? calloc(1, sizeof *exchange) : NULL;
    if (!exchange)
        return respond_with_json((ResponseTarget){mhd}, NULL);
    exchange->listener = listener;
    exchange->connection = connection;
    exchange->target.mhd = mhd;
    exchange->context = (RouteContext){listener->server->scheduler, .name = exchange->route.name};
    connection_set_state(connection, CONNECTION_READING_BODY);
    if (open_exchange(exchange, method, path, &exchange->refusal) ||
        upload_is_worth_discarding(&exchange->upload, mhd))
        return MHD_YES;
    return refuse(exchange);
}

// No response can be queued in the middle of a body, so the rest of a refused one is dropped.
static enum MHD_Result on_body(HttpExchange *exchange, Text part) {
    exchange->connection->received += part.size;
    if (!exchange->job || exchange->refusal.code)
        return upload_discard(&exchange->upload, part.size) ? MHD_YES : MHD_NO;
    BodyUpload *upload = &exchange->upload;
    bool grows = upload->size + part.size > upload->capacity;
    if (grows) {
        exchange->connection->is_stalled = false;
        shed_if_short(exchange, 2 * (upload->size + part.size));
    }
    if (!upload_append(upload, &exchange->job->lease, part, &exchange->refusal) ||
        (grows && !leaves_room(exchange, &exchange->refusal)))
        give_up_body(exchange);
    return MHD_YES;
}

static enum MHD_Result respond_with_result(HttpExchange *exchange) {
    exchange->job = find_result(&exchange->context, &exchange->refusal);
    owe_an_answer(exchange);
    return exchange->job ? respond_with_outcome(exchange->target, exchange->job) : refuse(exchange);
}

static enum MHD_Result respond(HttpExchange *exchange) {
    Job *job = exchange->job;
    connection_set_state(exchange->connection, CONNECTION_SENDING);
    if (exchange->refusal.code)
        return refuse(exchange);
    if (exchange->is_preflight)
        return respond_to_preflight(exchange->target);
    if (exchange->route.sends_job_result)
        return respond_with_result(exchange);
    if (exchange->route.text_handler)
        return respond_with_text(exchange->target, exchange->route.text_handler,
                                 exchange->context.scheduler);
    if (!job) { // then the route is a page
        json_auto_t *page = exchange->route.json_handler(&exchange->context, &exchange->refusal);
        return page ? respond_with_json(exchange->target, page) : refuse(exchange);
    }
    if (job->is_async && job->accepted_at)
        return respond_as_accepted(exchange->target, job);
    if (job->error.code == ERROR_OVERLOADED)
        connections_drop_stalled(exchange->connection->table);
    return respond_with_outcome(exchange->target, job);
}

static enum MHD_Result on_complete(HttpExchange *exchange) {
    exchange->connection->drop_body = NULL;
    if (!exchange->job || exchange->owes_an_answer || exchange->refusal.code ||
        !upload_finish(&exchange->upload, exchange->target.mhd, &exchange->request,
                       &exchange->refusal))
        return respond(exchange);
    begin_job(exchange);
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *listener, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **state) {
    (void)version;
    if (!*state)
        return on_headers(listener, mhd, method, path, state);
    if (!*size)
        return on_complete(*state);
    Text part = {data, *size};
    *size = 0;
    return on_body(*state, part);
}

void exchange_end(void *listener, struct MHD_Connection *mhd, void **state,
                  enum MHD_RequestTerminationCode reason) {
    (void)mhd, (void)reason;
    HttpServer *server = ((HttpListener *)listener)->server;
    AUTO_FREE HttpExchange *exchange = take_pointer(state);
    if (!exchange)
        return;
    exchange->connection->drop_body = NULL;
    connection_set_state(exchange->connection, CONNECTION_IDLE);
    server->unanswered -= exchange->owes_an_answer;
    job_release(exchange->job);
    scheduler_trim_later(server->scheduler);
    scheduler_take_reports(server->scheduler);
}
