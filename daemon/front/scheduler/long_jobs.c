#include "daemon/front/scheduler/long_jobs.h"

// A job of more than this price, in slices, may take a GPU some milliseconds.
#define MAX_SHORT_PRICE 0.25

// Long jobs can fill a GPU with this many tasks: one uploading, one computing and one downloading.
enum { MAX_LONG_TASKS = WORKER_TASKS - 1 };

// False for a job that has no price.
static bool is_costly(const ScheduledJob *scheduled) {
    return scheduled->price > MAX_SHORT_PRICE;
}

static bool is_long(const ScheduledJob *scheduled) {
    return is_costly(scheduled) || share_is_past_head_start(&scheduled->share, BACKEND_CUDA);
}

static bool comes_before_them(const LongTasksInWorker *held, const ScheduledJob *scheduled) {
    return share_comes_before(&scheduled->share, held->first_in_turn, held->worker);
}

LongTasksInWorker long_tasks_in(const RunQueue *queue, const WorkerProcess *worker) {
    LongTasksInWorker held = {as_shared(queue, worker)};
    if (worker->backend != BACKEND_CUDA || !worker->tasks)
        return held;
    const ScheduledJob *scheduled;
    TAILQ_FOREACH (scheduled, &queue->jobs, link) {
        int count = is_long(scheduled) ? tasks_on(scheduled, worker) : 0;
        if (count && (!held.count || comes_before_them(&held, scheduled)))
            held.first_in_turn = &scheduled->share;
        held.count += count;
    }
    return held;
}

bool has_lane_for(const LongTasksInWorker *held, const ScheduledJob *scheduled) {
    return held->count < MAX_LONG_TASKS || !is_long(scheduled);
}

bool may_pass(const LongTasksInWorker *held, const ScheduledJob *scheduled) {
    return held->count && !is_costly(scheduled) && comes_before_them(held, scheduled);
}
