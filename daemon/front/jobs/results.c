#include "daemon/front/jobs/results.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/size.h"

enum { KEPT_SECONDS = 3600, MAX_RESULTS = 16384, LEAST_ROOM_FOR_ONE = 48 << 10 };

static void drop(ResultStore *results, Job *job) {
    TAILQ_REMOVE(&results->jobs, job, result_link);
    job->is_a_result = false;
    results->count--;
    results->bytes -= job->lease.bytes;
    job_release(job);
}

// None goes unless all of them together would be enough.
static bool make_room(void *context, size_t shortage) {
    ResultStore *results = context;
    LOCK(&results->mutex);
    bool would_help = results->count && results->bytes >= shortage;
    if (would_help)
        drop(results, TAILQ_FIRST(&results->jobs));
    return would_help;
}

static void on_expiry(uv_timer_t *timer) {
    ResultStore *results = timer->data;
    LOCK(&results->mutex);
    double left = 0;
    while (results->count &&
           (left = TAILQ_FIRST(&results->jobs)->ended_at + KEPT_SECONDS - clock_seconds()) <= 0)
        drop(results, TAILQ_FIRST(&results->jobs));
    if (results->count)
        uv_timer_start(timer, on_expiry, (uint64_t)(left * 1e3) + 1, 0);
}

void results_start(ResultStore *results, uv_loop_t *loop, Arena *arena, ArrayStore *store) {
    *results = (ResultStore){PTHREAD_MUTEX_INITIALIZER,
                             .most = MIN(store->limit / LEAST_ROOM_FOR_ONE + 1, MAX_RESULTS),
                             .store = store};
    TAILQ_INIT(&results->jobs);
    uv_timer_init(loop, &results->expiry);
    results->expiry.data = results;
    arena_when_short(arena, make_room, results);
}

void results_stop(ResultStore *results) {
    uv_close((uv_handle_t *)&results->expiry, NULL);
    LOCK(&results->mutex);
    while (results->count)
        drop(results, TAILQ_FIRST(&results->jobs));
}

void results_add(ResultStore *results, Job *job) {
    Job *remains = job_remains(job);
    remains->ended_at = clock_seconds();
    if (!uv_is_active((uv_handle_t *)&results->expiry))
        uv_timer_start(&results->expiry, on_expiry, KEPT_SECONDS * 1000UL, 0);
    LOCK(&results->mutex);
    TAILQ_INSERT_TAIL(&results->jobs, remains, result_link);
    remains->is_a_result = true;
    results->count++;
    results->bytes += remains->lease.bytes;
}

// The newest stays, so that its caller can have it.
void results_trim(ResultStore *results) {
    size_t room = store_room(results->store);
    LOCK(&results->mutex);
    while (results->count > 1 && (results->count > results->most || results->bytes > room))
        drop(results, TAILQ_FIRST(&results->jobs));
}

Job *results_find(ResultStore *results, const Caller *caller, const char *name) {
    LOCK(&results->mutex);
    Job *job;
    TAILQ_FOREACH_REVERSE (job, &results->jobs, Finished, result_link)
        if (job_is(job, caller, name))
            return job_hold(job);
    return NULL;
}

void results_forget(ResultStore *results, Job *job) {
    LOCK(&results->mutex);
    if (job->is_a_result)
        drop(results, job);
}

bool results_visit(ResultStore *results, bool (*visit)(Job *job, void *context), void *context) {
    LOCK(&results->mutex);
    Job *job;
    TAILQ_FOREACH (job, &results->jobs, result_link)
        if (!visit(job, context))
            return false;
    return true;
}
