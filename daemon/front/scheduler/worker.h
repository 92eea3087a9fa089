// One worker process, as the front supervises it: started, watched, and replaced when it ends.
// Nothing here ever blocks on it.
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "protocol/ipc/message.h"

typedef enum {
    WORKER_STARTING, // or being replaced: its jobs wait
    WORKER_READY,
    WORKER_DOWN, // it could not start, and is tried again with back-off
} WorkerState;

typedef struct Worker Worker;

typedef struct {
    void (*changed)(Worker *worker); // it is now ready, or down
    void (*reported)(Worker *worker, const Report *report);
    void (*ended)(Worker *worker); // it was ready, and has been reaped; `error` says why it ended
} WorkerEvents;

struct Worker {
    // The owner sets these.
    uv_loop_t *loop;
    int arena;
    Backend backend;
    int ordinal;
    size_t device_memory; // 0 for the worker's own default
    const WorkerEvents *events;
    void *owner;

    WorkerState state;
    Greeting greeting;
    Error error; // why it is down, or being replaced
    int pid;     // 0 while it has no process
    unsigned restarts;
    DeviceMemory memory; // as last reported

    // The scheduler's.
    int tasks;
    bool runs_suspect_task, has_blamed_a_job;
    double silent_since;

    int socket;
    STAILQ_HEAD(, QueuedMessage) backlog; // orders that the socket has had no room for
    unsigned failures;                    // in a row: processes that ended before they had any work
    bool has_greeted, is_retired;
    uv_process_t process;
    uv_poll_t poll;
    uv_timer_t timer;
};

void worker_start(Worker *worker);

void worker_send(Worker *worker, const Order *order);
// Takes the reports that have come, without waiting for the loop to notice them.
void worker_receive(Worker *worker);
void worker_replace(Worker *worker, const Error *cause);

// Ends it for good. Its handles close once its process has been reaped.
void worker_retire(Worker *worker);
