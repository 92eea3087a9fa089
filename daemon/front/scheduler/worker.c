#include "daemon/front/scheduler/worker.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/process.h"
#include "base/size.h"
#include "generate/build_id.h"
#include "protocol/ipc/helper.h"

enum {
    MAX_FAILURES_WITHOUT_BACK_OFF = 2,
    FIRST_BACK_OFF_MS = 250,
    MAX_BACK_OFF_MS = 30000,
    // A worker gets long to start, since loading CUDA's libraries from a cold disk is slow.
    START_TIMEOUT_MS = 120000,
    EXIT_TIMEOUT_MS = 2000,
    TICK_MS = 100,
    // A worker with this many stuck processes starts no more, since they would only pile up.
    MAX_STUCK_PROCESSES = 2,
};

typedef struct QueuedWorkerCommand {
    STAILQ_ENTRY(QueuedWorkerCommand) link;
    WorkerCommand command;
} QueuedWorkerCommand;

static void spawn(WorkerProcess *worker);
static void give_up_on_process(WorkerProcess *worker);

static const char *program_of(const WorkerProcess *worker) {
    return worker->backend == BACKEND_CUDA ? "kiln-cuda" : "kiln-cpu";
}

static void on_tick(uv_timer_t *timer) {
    WorkerProcess *worker = timer->data;
    if (--worker->ticks_left)
        return;
    uv_timer_stop(timer);
    worker->on_timeout(worker);
}

// The time is counted in ticks, so that a pause of the front, however long, counts as one.
static void set_timeout(WorkerProcess *worker, uint64_t milliseconds,
                        void (*on_timeout)(WorkerProcess *)) {
    worker->ticks_left = milliseconds / TICK_MS;
    worker->on_timeout = on_timeout;
    uv_timer_start(&worker->timer, on_tick, TICK_MS, TICK_MS);
}

static void drop_first_message(WorkerProcess *worker) {
    AUTO_FREE QueuedWorkerCommand *first = STAILQ_FIRST(&worker->backlog);
    STAILQ_REMOVE_HEAD(&worker->backlog, link);
}

static void on_back_off_over(uv_timer_t *timer) {
    spawn(timer->data);
}

static void schedule_restart(WorkerProcess *worker) {
    uint64_t delay = 0;
    if (worker->failures > MAX_FAILURES_WITHOUT_BACK_OFF)
        delay = FIRST_BACK_OFF_MS << MIN(worker->failures - MAX_FAILURES_WITHOUT_BACK_OFF - 1, 10);
    uv_timer_start(&worker->timer, on_back_off_over, MIN(delay, MAX_BACK_OFF_MS), 0);
}

static void go_down(WorkerProcess *worker) {
    worker->failures = MAX(worker->failures, MAX_FAILURES_WITHOUT_BACK_OFF + 1);
    worker->state = WORKER_DOWN;
    worker->error.code = ERROR_BACKEND_UNAVAILABLE;
    schedule_restart(worker);
    worker->events->changed(worker);
}

static void close_socket(WorkerProcess *worker) {
    if (worker->socket >= 0)
        uv_close((uv_handle_t *)&worker->poll, NULL);
    close_descriptor(&worker->socket);
    while (!STAILQ_EMPTY(&worker->backlog))
        drop_first_message(worker);
    if (worker->state == WORKER_READY)
        worker->state = WORKER_STARTING;
}

static void kill_process(WorkerProcess *worker) {
    close_socket(worker);
    if (!worker->process)
        return;
    uv_process_kill(worker->process, SIGKILL);
    set_timeout(worker, (uint64_t)(worker->reap_timeout * 1e3), give_up_on_process);
}

// A worker of another build would misread the front's messages and graphs. It is treated as one
// that has said that it cannot start.
static bool receive_build(WorkerProcess *worker) {
    WorkerBuild build;
    if (!message_receive(worker->socket, &build, sizeof build, false)) {
        if (errno != EPROTO)
            return false;
        build = (WorkerBuild){"unknown"};
    }
    worker->has_named_its_build = true;
    build.id[sizeof build.id - 1] = '\0';
    if (!strcmp(build.id, KILN_BUILD_ID))
        return true;
    error_set(&worker->error, ERROR_BACKEND_UNAVAILABLE, OTHER_BUILD_FORMAT, program_of(worker),
              build.id, KILN_BUILD_ID);
    worker->greeting.error = worker->error;
    worker->has_greeted = true;
    kill_process(worker);
    return false;
}

static bool receive_greeting(WorkerProcess *worker) {
    if (!message_receive(worker->socket, &worker->greeting, sizeof worker->greeting, false))
        return false;
    worker->has_greeted = true;
    worker->error = worker->greeting.error;
    if (!worker->error.code) {
        uv_timer_stop(&worker->timer);
        worker->state = WORKER_READY;
        worker->events->changed(worker);
    }
    return true;
}

static bool receive_report(WorkerProcess *worker) {
    TaskReport report;
    if (!message_receive(worker->socket, &report, sizeof report, false))
        return false;
    worker->memory = report.memory;
    worker->events->reported(worker, &report);
    return true;
}

static bool receive_message(WorkerProcess *worker) {
    if (!worker->has_named_its_build)
        return receive_build(worker);
    return worker->has_greeted ? receive_report(worker) : receive_greeting(worker);
}

// A worker that has closed its socket is about to exit. The process gets a moment to do so before
// it is killed, because its exit status says what went wrong.
static void receive_at_most(WorkerProcess *worker, int count) {
    while (count && worker->socket >= 0 && receive_message(worker))
        count--;
    if (count && worker->socket >= 0 && errno != EAGAIN) {
        close_socket(worker);
        set_timeout(worker, EXIT_TIMEOUT_MS, kill_process);
    }
}

// Each report leads to a new task, whose own report may come before the front has read the others.
// So reading until the socket is empty could hold the event loop for as long as there are jobs.
void worker_receive(WorkerProcess *worker) {
    receive_at_most(worker, WORKER_TASKS);
}

static void on_socket(uv_poll_t *poll, int status, int events) {
    (void)status;
    WorkerProcess *worker = poll->data;
    while (!STAILQ_EMPTY(&worker->backlog) &&
           message_send(worker->socket, &STAILQ_FIRST(&worker->backlog)->command,
                        sizeof(WorkerCommand)))
        drop_first_message(worker);
    if (events & UV_WRITABLE && STAILQ_EMPTY(&worker->backlog))
        uv_poll_start(poll, UV_READABLE, on_socket);
    worker_receive(worker);
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

static bool has_been_ready(const WorkerProcess *worker) {
    return worker->has_greeted && !worker->greeting.error.code;
}

static void forget_process(WorkerProcess *worker) {
    worker->process = NULL;
    worker->pid = 0;
    receive_at_most(worker, INT_MAX);
    close_socket(worker);
    worker->memory = (GpuMemoryUsage){0};
}

static void plan_successor(WorkerProcess *worker) {
    bool was_ready = has_been_ready(worker);
    if (worker->is_retired) {
        uv_close((uv_handle_t *)&worker->timer, NULL);
    } else if (!was_ready &&
               (worker->has_greeted || worker->failures > MAX_FAILURES_WITHOUT_BACK_OFF)) {
        go_down(worker);
    } else {
        worker->restarts += was_ready;
        schedule_restart(worker);
    }
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal) {
    WorkerProcess *worker = process->data;
    uv_close((uv_handle_t *)process, free_handle);
    if (process != worker->process) {
        log_line(LOG_NOTICE, "the stuck process %d has ended", process->pid);
        worker->stuck_processes--;
        worker->events->stuck_process_reaped(worker, process->pid);
        return;
    }
    forget_process(worker);
    if (!worker->has_greeted || !worker->error.code)
        set_death_error(&worker->error, "The worker", (int)status, signal);
    plan_successor(worker);
    if (has_been_ready(worker))
        worker->events->ended(worker);
}

// libuv still reaps the process if it ever ends, but the daemon does not wait for that to stop.
static void give_up_on_process(WorkerProcess *worker) {
    int pid = worker->pid;
    log_line(LOG_ERR, "%s, process %d, is stuck: it is still there %g s after SIGKILL",
             program_of(worker), pid, worker->reap_timeout);
    uv_unref((uv_handle_t *)worker->process);
    worker->stuck_processes++;
    forget_process(worker);
    if (!worker->has_greeted || !worker->error.code)
        error_set(&worker->error, ERROR_WORKER_HUNG, "The worker is stuck, and cannot be killed.");
    plan_successor(worker);
    if (has_been_ready(worker))
        worker->events->stuck(worker, pid);
}

// The worker gets a session of its own, so that Ctrl-C reaches only the front and running jobs can
// finish.
static int spawn_process(WorkerProcess *worker, char *path, int socket) {
    char ordinal[16], memory[32];
    snprintf(memory, sizeof memory, "%zu", worker->device_memory);
    snprintf(ordinal, sizeof ordinal, "%d", worker->ordinal);
    uv_stdio_container_t descriptors[] = {
        [STDOUT_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [STDERR_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [WORKER_SOCKET] = {UV_INHERIT_FD, {.fd = socket}},
        [WORKER_ARENA] = {UV_INHERIT_FD, {.fd = worker->arena}},
    };
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = path,
                                    .args = (char *[]){path, ordinal, memory, NULL},
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio_count = LENGTH(descriptors),
                                    .stdio = descriptors};
    uv_process_t *process = malloc(sizeof *process);
    if (!process)
        return UV_ENOMEM;
    int failure = uv_spawn(worker->loop, process, &options);
    if (failure) {
        uv_close((uv_handle_t *)process, free_handle);
        return failure;
    }
    process->data = worker;
    worker->process = process;
    worker->pid = process->pid;
    return 0;
}

// Creates the worker's socket and starts its process. Returns 0 or a libuv error code.
static int connect_process(WorkerProcess *worker, char *path) {
    int ends[2];
    int failure = uv_socketpair(SOCK_SEQPACKET, 0, ends, UV_NONBLOCK_PIPE, 0);
    if (failure)
        return failure;
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    if ((failure = uv_poll_init(worker->loop, &worker->poll, ours)))
        return failure;
    worker->poll.data = worker;
    worker->socket = take_descriptor(&ours);
    failure = uv_poll_start(&worker->poll, UV_READABLE, on_socket);
    return failure ? failure : spawn_process(worker, path, theirs);
}

static void spawn(WorkerProcess *worker) {
    const char *program = program_of(worker);
    char path[PATH_MAX];
    worker->has_named_its_build = worker->has_greeted = false;
    worker->failures++;
    if (worker->stuck_processes >= MAX_STUCK_PROCESSES) {
        error_set(&worker->error, ERROR_BACKEND_UNAVAILABLE,
                  "%u processes of %s are stuck in the kernel or a driver, and cannot be killed.",
                  worker->stuck_processes, program);
        go_down(worker);
        return;
    }
    int failure = process_find(program, path) ? connect_process(worker, path) : UV_ENOENT;
    if (!failure) {
        set_timeout(worker, START_TIMEOUT_MS, kill_process);
        return;
    }
    close_socket(worker);
    error_set(&worker->error, ERROR_BACKEND_UNAVAILABLE, "Cannot start %s: %s.%s", program,
              uv_strerror(failure),
              failure == UV_ENOENT && worker->backend == BACKEND_CUDA
                  ? " Kiln was built without CUDA; install the toolkit and build again."
                  : "");
    go_down(worker);
}

void worker_start(WorkerProcess *worker) {
    worker->socket = -1;
    STAILQ_INIT(&worker->backlog);
    uv_timer_init(worker->loop, &worker->timer);
    worker->timer.data = worker;
    uv_timer_start(&worker->timer, on_back_off_over, 0, 0);
}

// A failed send needs no handling here: if the worker has died, the next read of its socket shows
// that.
void worker_send(WorkerProcess *worker, const WorkerCommand *command) {
    if (command->type == COMMAND_RUN)
        worker->failures = 0;
    if (worker->state != WORKER_READY ||
        (STAILQ_EMPTY(&worker->backlog) && message_send(worker->socket, command, sizeof *command)))
        return;
    QueuedWorkerCommand *message = malloc(sizeof *message);
    if (!message) {
        kill_process(worker);
        return;
    }
    message->command = *command;
    STAILQ_INSERT_TAIL(&worker->backlog, message, link);
    uv_poll_start(&worker->poll, UV_READABLE | UV_WRITABLE, on_socket);
}

void worker_replace(WorkerProcess *worker, const Error *cause) {
    worker->error = *cause;
    kill_process(worker);
}

// An idle worker exits by itself when its socket closes, and is given time to. A busy worker is
// killed at once.
void worker_retire(WorkerProcess *worker) {
    if (worker->is_retired)
        return;
    worker->is_retired = true;
    bool is_idle = worker->state == WORKER_READY && !worker->tasks;
    close_socket(worker);
    if (!worker->process)
        uv_close((uv_handle_t *)&worker->timer, NULL);
    else if (is_idle)
        set_timeout(worker, EXIT_TIMEOUT_MS, kill_process);
    else
        kill_process(worker);
}
