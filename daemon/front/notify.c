// Failures of sd_notify are ignored, because systemd's own timeouts deal with a lost message.
#include "daemon/front/notify.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

enum { HEARTBEATS_PER_TIMEOUT = 4 };

static void describe(const JobService *service, char *text, size_t room) {
    const WorkerFleet *fleet = &service->scheduler.fleet;
    Error why;
    if (!service_is_ready(service, &why)) {
        snprintf(text, room, "%s Unfinished jobs: %zu.", why.detail,
                 scheduler_active_jobs(&service->scheduler));
        return;
    }
    unsigned ready = 0, all = 0, restarts = 0;
    const char *device = "";
    FOR_EACH_WORKER (worker, fleet) {
        bool counts = worker->backend == fleet->auto_backend;
        all += counts;
        restarts += worker->restarts;
        if (counts && worker->state == WORKER_READY)
            ready++, device = worker->greeting.device;
    }
    snprintf(text, room, "Serving on %s, %u of %u ready. Unfinished jobs: %zu. Restarts: %u.",
             device, ready, all, scheduler_active_jobs(&service->scheduler), restarts);
}

// READY=1 is sent when the first worker of the default back end is ready. By then that worker has
// run a real kernel.
static void send_status(SystemdNotifier *notifier, const char *more) {
    const JobService *service = notifier->service;
    char status[1024];
    describe(service, status, sizeof status);
    bool is_newly_ready = !notifier->has_been_ready && service_is_ready(service, &(Error){0});
    notifier->has_been_ready |= is_newly_ready;
    (void)sd_notifyf(false, "STATUS=%.*s%s%s%s", (int)strcspn(status, "\n"), status, more,
                     is_newly_ready ? "\nREADY=1" : "", service->is_stopping ? "\nSTOPPING=1" : "");
}

// Returns a number that changes when a worker's state, the default back end or `is_stopping`
// changes. The number ignores jobs, so that jobs cause no messages to systemd.
static uint64_t fingerprint_of(const JobService *service) {
    uint64_t fingerprint = 1 + 2 * service->scheduler.fleet.auto_backend + service->is_stopping;
    FOR_EACH_WORKER (worker, &service->scheduler.fleet)
        fingerprint = 3 * fingerprint + worker->state;
    return fingerprint;
}

static void on_loop_iteration(uv_prepare_t *handle) {
    SystemdNotifier *notifier = handle->data;
    uint64_t fingerprint = fingerprint_of(notifier->service);
    if (fingerprint != notifier->last_fingerprint)
        send_status(notifier, "");
    notifier->last_fingerprint = fingerprint;
}

// The heartbeat runs on the same event loop as the scheduler, so systemd's watchdog notices
// anything that blocks the scheduler.
static void on_heartbeat(uv_timer_t *timer) {
    send_status(timer->data, "\nWATCHDOG=1");
}

void notifier_start(SystemdNotifier *notifier, uv_loop_t *loop, const JobService *service) {
    *notifier = (SystemdNotifier){service};
    uv_prepare_init(loop, &notifier->before_waiting);
    uv_timer_init(loop, &notifier->heartbeat);
    notifier->before_waiting.data = notifier->heartbeat.data = notifier;
    if (getenv("NOTIFY_SOCKET"))
        uv_prepare_start(&notifier->before_waiting, on_loop_iteration);
    uint64_t microseconds;
    if (sd_watchdog_enabled(true, &microseconds) > 0)
        uv_timer_start(&notifier->heartbeat, on_heartbeat, 0,
                       microseconds / 1000 / HEARTBEATS_PER_TIMEOUT + 1);
}

void notifier_stop(SystemdNotifier *notifier) {
    // An idle daemon stops before the event loop's next iteration, so STOPPING=1 is sent from here.
    on_loop_iteration(&notifier->before_waiting);
    uv_close((uv_handle_t *)&notifier->before_waiting, NULL);
    uv_close((uv_handle_t *)&notifier->heartbeat, NULL);
}

void notify_of_failure(const Error *error) {
    (void)sd_notifyf(false, "STATUS=%.*s", (int)strcspn(error->detail, "\n"), error->detail);
}
