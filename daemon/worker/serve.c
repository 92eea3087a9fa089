#include "daemon/worker/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"

typedef struct {
    const Engine *engine;
    int index;
} Lane;

static char *arena;

char *shared_memory(void) {
    return arena;
}

static bool map_arena(void) {
    struct stat status;
    if (fstat(WORKER_ARENA, &status) < 0)
        return false;
    arena = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_ARENA, 0);
    return arena != MAP_FAILED && madvise(arena, (size_t)status.st_size, MADV_DONTDUMP) == 0 &&
           close(WORKER_ARENA) == 0;
}

static void *address_of(Region region) {
    return region.size ? arena + region.offset : NULL;
}

static void send_report(const Engine *engine, Report *report) {
    if (engine->measure)
        report->memory = engine->measure();
    if (!message_send(WORKER_SOCKET, report, sizeof *report))
        _exit(EXIT_SUCCESS);
}

static void run_task(const Lane *lane, const Task *task, Report *report) {
    Work work = {
        .task = task, .plan = address_of(task->plan), .scratch = address_of(task->host_scratch)};
    for (int i = 0; i < MAX_INPUTS; i++)
        work.inputs[i] = address_of(task->inputs[i]);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        work.outputs[i] = address_of(task->outputs[i]);
    report->task = task->id;
    lane->engine->run(lane->index, &work, report);
}

static bool obey(const Lane *lane, const Order *order, Report *report, Error *error) {
    const Engine *engine = lane->engine;
    if (order->type == ORDER_RELEASE)
        return !engine->release || engine->release(lane->index, order->job, error);
    if (order->type == ORDER_FORGET)
        return !engine->forget || engine->forget(lane->index, order->serials, error);
    run_task(lane, &order->task, report);
    return true;
}

static bool receive_order(Order *order) {
    for (double until = clock_seconds() + process_alert_seconds(); clock_seconds() < until;)
        if (message_receive(WORKER_SOCKET, order, sizeof *order, false))
            return true;
    return message_receive(WORKER_SOCKET, order, sizeof *order, true);
}

// All lanes read the one socket, and the kernel hands each order to one of them. Other lanes may be
// at work when the end comes, so no exit handler runs.
static void *take_orders(void *data) {
    const Lane *lane = data;
    Order order;
    Error error;
    while (receive_order(&order)) {
        Report report = {0};
        if (!obey(lane, &order, &report, &error)) {
            log_line(LOG_ERR, "%s", error.detail);
            _exit(EXIT_FAILURE);
        }
        if (order.type == ORDER_RUN || lane->engine->measure)
            send_report(lane->engine, &report);
    }
    _exit(EXIT_SUCCESS);
}

int serve(const Engine *engine, int argc, char **argv) {
    if (argc != 3 || !process_die_with_parent() || !map_arena() ||
        fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC) < 0) {
        log_line(LOG_ERR, "only kilnd can start this program (%s)",
                 strerror(argc == 3 ? errno : EINVAL));
        return EXIT_FAILURE;
    }
    Greeting greeting = {0};
    bool is_open =
        engine->open((Device){(int)strtol(argv[1], NULL, 10), strtoull(argv[2], NULL, 10)},
                     &greeting, &greeting.error);
    static Lane lanes[WORKER_TASKS];
    for (int i = 0; i < engine->threads && is_open; i++) {
        pthread_t thread;
        lanes[i] = (Lane){engine, i};
        if (i && pthread_create(&thread, NULL, take_orders, &lanes[i]) != 0)
            is_open = fail(&greeting.error, ERROR_BACKEND_UNAVAILABLE,
                           "The worker cannot start a thread.");
    }
    if (message_send(WORKER_SOCKET, &greeting, sizeof greeting) && is_open) {
        send_report(engine, &(Report){0});
        take_orders(&lanes[0]);
    }
    _exit(EXIT_FAILURE);
}
