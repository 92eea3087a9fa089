// A message that cannot be sent is not reported: systemd's own timeouts deal with that.
#include "daemon/front/notify.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

enum { BEATS_FOR_A_TIMEOUT = 4 };

static void describe(const Scheduler *scheduler, char *text, size_t room) {
    const Fleet *fleet = &scheduler->fleet;
    Error why;
    if (!scheduler_is_ready(scheduler, &why)) {
        snprintf(text, room, "%s Unfinished jobs: %zu.", why.detail, scheduler->unfinished);
        return;
    }
    unsigned ready = 0, all = 0, restarts = 0;
    const char *device = "";
    FOR_EACH_WORKER (worker, fleet) {
        bool counts = worker->backend == fleet->chosen;
        all += counts;
        restarts += worker->restarts;
        if (counts && worker->state == WORKER_READY)
            ready++, device = worker->greeting.device;
    }
    snprintf(text, room, "Serving on %s, %u of %u ready. Unfinished jobs: %zu. Restarts: %u.",
             device, ready, all, scheduler->unfinished, restarts);
}

// A worker greets the front only once it has run a kernel.
static void tell(Notifier *notifier, const char *more) {
    const Scheduler *scheduler = notifier->scheduler;
    char status[1024];
    describe(scheduler, status, sizeof status);
    bool is_newly_ready = !notifier->has_been_ready && scheduler_is_ready(scheduler, &(Error){0});
    notifier->has_been_ready |= is_newly_ready;
    (void)sd_notifyf(false, "STATUS=%.*s%s%s%s", (int)strcspn(status, "\n"), status, more,
                     is_newly_ready ? "\nREADY=1" : "",
                     scheduler->is_stopping ? "\nSTOPPING=1" : "");
}

// Changes when the workers do, but not with each job.
static uint64_t condition_of(const Scheduler *scheduler) {
    uint64_t condition = 1 + 2 * scheduler->fleet.chosen + scheduler->is_stopping;
    FOR_EACH_WORKER (worker, &scheduler->fleet)
        condition = 3 * condition + worker->state;
    return condition;
}

static void on_turn(uv_prepare_t *handle) {
    Notifier *notifier = handle->data;
    uint64_t condition = condition_of(notifier->scheduler);
    if (condition != notifier->told)
        tell(notifier, "");
    notifier->told = condition;
}

// The scheduler runs on this loop, so whatever blocks it stops the beat.
static void on_heartbeat(uv_timer_t *timer) {
    tell(timer->data, "\nWATCHDOG=1");
}

void notifier_start(Notifier *notifier, uv_loop_t *loop, const Scheduler *scheduler) {
    *notifier = (Notifier){scheduler};
    uv_prepare_init(loop, &notifier->before_waiting);
    uv_timer_init(loop, &notifier->heartbeat);
    notifier->before_waiting.data = notifier->heartbeat.data = notifier;
    if (getenv("NOTIFY_SOCKET"))
        uv_prepare_start(&notifier->before_waiting, on_turn);
    uint64_t microseconds;
    if (sd_watchdog_enabled(true, &microseconds) > 0)
        uv_timer_start(&notifier->heartbeat, on_heartbeat, 0,
                       microseconds / 1000 / BEATS_FOR_A_TIMEOUT + 1);
}

void notifier_stop(Notifier *notifier) {
    on_turn(&notifier->before_waiting); // an idle daemon stops within one turn
    uv_close((uv_handle_t *)&notifier->before_waiting, NULL);
    uv_close((uv_handle_t *)&notifier->heartbeat, NULL);
}

void notify_of_failure(const Error *error) {
    (void)sd_notifyf(false, "STATUS=%.*s", (int)strcspn(error->detail, "\n"), error->detail);
}
