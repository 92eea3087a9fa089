#include "daemon/front/http/exchange.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/front/http/http.h"
#include "daemon/front/http/origins.h"
#include "daemon/front/http/respond.h"
#include "daemon/front/http/upload.h"
#include "daemon/front/jobs/stages.h"
#include "daemon/front/routes/control.h"
#include "daemon/front/routes/routes.h"

enum { SMALL_BODY = 16 << 10 };

typedef struct {
    Listener *listener;
    Link *link;
    Client client;
    Call call;
    Route route;
    bool is_preflight;
    Upload upload;
    Request request;
    Job *job;
    Error refusal;       // of the request, before its job could be prepared
    bool owes_an_answer; // which a daemon that is stopping waits for
} Exchange;

static void resume(void *waiter) {
    Exchange *exchange = waiter;
    exchange->listener->server->suspended--;
    MHD_resume_connection(exchange->client.connection);
    listener_wake(exchange->listener);
}

static void owe_an_answer(Exchange *exchange) {
    exchange->owes_an_answer = true;
    exchange->listener->server->unanswered++;
}

static void begin_job(Exchange *exchange) {
    Server *server = exchange->listener->server;
    Job *job = exchange->job;
    job->is_async = job->kind && prefers_async(exchange->client.connection);
    job->socket = job->is_async ? -1 : exchange->link->socket;
    exchange->request.backend = server->scheduler->fleet.chosen;
    exchange->request.name = exchange->route.name;
    owe_an_answer(exchange);
    server->suspended++;
    link_enter(exchange->link, LINK_WAITING);
    MHD_suspend_connection(exchange->client.connection);
    stages_begin(server->scheduler, job, &exchange->request, exchange->route.errand, resume,
                 exchange);
}

// Who may not call learns nothing else, not even whether the path exists.
static bool admit(Exchange *exchange, const char *method, const char *path, Error *error) {
    Server *server = exchange->listener->server;
    const Options *options = server->scheduler->options;
    struct MHD_Connection *connection = exchange->client.connection;
    Text origin = request_header(connection, MHD_HTTP_HEADER_ORIGIN),
         host = request_header(connection, MHD_HTTP_HEADER_HOST);
    bool is_found = route_find(method, path, options->allow_faults, &exchange->route, error);
    Audience audience = exchange->route.audience;
    exchange->client.origin = origin_is_listed(options, origin) ? origin.data : NULL;
    exchange->is_preflight = exchange->client.origin && !strcmp(method, MHD_HTTP_METHOD_OPTIONS);
    if (!check_origin(options, origin, host, error) ||
        (exchange->listener->socket.is_loopback && !server->tokens->count &&
         audience != FOR_PROBES && !check_host(options, host, error)))
        return false;
    if (exchange->is_preflight || audience != FOR_CALLERS) {
        *error = (Error){0}; // no route takes OPTIONS
        return true;
    }
    exchange->call.caller = tokens_identify(
        server->tokens, request_header(connection, MHD_HTTP_HEADER_AUTHORIZATION), error);
    return exchange->call.caller && is_found;
}

static void give_up_body(Exchange *exchange) {
    lease_release(&exchange->job->lease);
    exchange->link->drop_body = NULL;
}

static void drop_stalled_body(void *stalled) {
    Exchange *exchange = stalled;
    error_set(&exchange->refusal, ERROR_OVERLOADED,
              "The body stalled while other requests needed its memory. Try again.");
    give_up_body(exchange);
}

// The last sixteenth is for small requests.
static bool would_be_short(const Exchange *exchange, size_t wanted) {
    const Scheduler *scheduler = exchange->call.scheduler;
    return size_add(arena_used(scheduler->arena), wanted) >
           scheduler->options->max_memory / 16 * 15;
}

// Stalled transfers make way before any result has to.
static void shed_if_short(const Exchange *exchange, size_t wanted) {
    if (would_be_short(exchange, wanted))
        pace_shed(exchange->link->pace);
}

static bool leaves_room(const Exchange *exchange, Error *error) {
    return exchange->upload.room <= SMALL_BODY || !would_be_short(exchange, 0) ||
           !pace_has_other_uploads(exchange->link) ||
           fail(error, ERROR_OVERLOADED,
                "Other uploads hold the daemon's memory (--max-memory). Try again.");
}

static bool open_job(Exchange *exchange, Error *error) {
    Scheduler *scheduler = exchange->call.scheduler;
    if (!(exchange->route.job ? scheduler_admits : scheduler_admits_errand)(scheduler, error))
        return false;
    if (!(exchange->job = job_create(exchange->route.job, scheduler->arena, &scheduler->store,
                                     exchange->call.caller)))
        return fail_no_memory(error);
    shed_if_short(exchange, exchange->upload.announced);
    if (!upload_reserve(&exchange->upload, &exchange->job->lease, error) ||
        !leaves_room(exchange, error)) {
        give_up_body(exchange);
        return false;
    }
    exchange->link->drop_body = drop_stalled_body;
    exchange->link->exchange = exchange;
    return true;
}

static bool open_exchange(Exchange *exchange, const char *method, const char *path, Error *error) {
    return upload_start(&exchange->upload, exchange->client.connection,
                        exchange->call.scheduler->options->max_body, error) &&
           admit(exchange, method, path, error) &&
           upload_check(&exchange->upload, exchange->client.connection, error) &&
           (!(exchange->route.job || exchange->route.errand) || open_job(exchange, error));
}

static enum MHD_Result refuse(const Exchange *exchange) {
    if (exchange->route.job)
        record_refusal(&exchange->call.scheduler->records, exchange->route.job,
                       exchange->call.caller, &exchange->refusal);
    return respond_with_problem(exchange->client, &exchange->refusal, NULL,
                                exchange->route.methods);
}

static enum MHD_Result on_headers(Listener *listener, struct MHD_Connection *connection,
                                  const char *method, const char *path, void **state) {
    Link *link = link_of(connection);
    Exchange *exchange = *state = link ? calloc(1, sizeof *exchange) : NULL;
    if (!exchange)
        return respond_with_json((Client){connection}, NULL);
    exchange->listener = listener;
    exchange->link = link;
    exchange->client.connection = connection;
    exchange->call = (Call){listener->server->scheduler, .name = exchange->route.name};
    link_enter(link, LINK_RECEIVING);
    if (open_exchange(exchange, method, path, &exchange->refusal) ||
        upload_is_worth_draining(&exchange->upload, connection))
        return MHD_YES;
    return refuse(exchange);
}

// No response can be queued in the middle of a body, so the rest of a refused one is dropped.
static enum MHD_Result on_body(Exchange *exchange, Text part) {
    exchange->link->received += part.size;
    if (!exchange->job || exchange->refusal.code)
        return upload_drop(&exchange->upload, part.size) ? MHD_YES : MHD_NO;
    Upload *upload = &exchange->upload;
    bool grows = upload->size + part.size > upload->room;
    if (grows) {
        exchange->link->is_stalled = false;
        shed_if_short(exchange, 2 * (upload->size + part.size));
    }
    if (!upload_append(upload, &exchange->job->lease, part, &exchange->refusal) ||
        (grows && !leaves_room(exchange, &exchange->refusal)))
        give_up_body(exchange);
    return MHD_YES;
}

static enum MHD_Result respond_with_result(Exchange *exchange) {
    exchange->job = find_result(&exchange->call, &exchange->refusal);
    owe_an_answer(exchange);
    return exchange->job ? respond_with_outcome(exchange->client, exchange->job) : refuse(exchange);
}

static enum MHD_Result respond(Exchange *exchange) {
    Job *job = exchange->job;
    link_enter(exchange->link, LINK_SENDING);
    if (exchange->refusal.code)
        return refuse(exchange);
    if (exchange->is_preflight)
        return respond_to_preflight(exchange->client);
    if (exchange->route.gives_a_result)
        return respond_with_result(exchange);
    if (exchange->route.document)
        return respond_with_document(exchange->client, exchange->route.document,
                                     exchange->call.scheduler);
    if (!job) { // then the route is a page
        json_auto_t *page = exchange->route.page(&exchange->call, &exchange->refusal);
        return page ? respond_with_json(exchange->client, page) : refuse(exchange);
    }
    if (job->is_async && job->accepted_at)
        return respond_as_accepted(exchange->client, job);
    if (job->error.code == ERROR_OVERLOADED)
        pace_shed(exchange->link->pace);
    return respond_with_outcome(exchange->client, job);
}

static enum MHD_Result on_complete(Exchange *exchange) {
    exchange->link->drop_body = NULL;
    if (!exchange->job || exchange->owes_an_answer || exchange->refusal.code ||
        !upload_finish(&exchange->upload, exchange->client.connection, &exchange->request,
                       &exchange->refusal))
        return respond(exchange);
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
    exchange->link->drop_body = NULL;
    link_enter(exchange->link, LINK_IDLE);
    server->unanswered -= exchange->owes_an_answer;
    job_release(exchange->job);
    scheduler_trim_later(server->scheduler);
    scheduler_take_reports(server->scheduler);
}
