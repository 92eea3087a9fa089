// The driver of a job that is one graph. It sends one task at a time, each of which goes on where
// the last one stopped, until a worker reports that the graph has finished.
#include "jobs/kind.h"

static void start_over(JobPlan *plan) {
    plan->sliced = (SlicedJobState){0};
}

static bool next_task(JobPlan *plan, WorkerTask *task) {
    if (plan->sliced.has_task_in_flight)
        return false;
    task->first = plan->sliced.cost_spent == 0;
    task->may_keep_state = true;
    task->cost_before = plan->sliced.cost_spent;
    plan->sliced.has_task_in_flight = true;
    return true;
}

static bool absorb(JobPlan *plan, const TaskReport *report, Error *error) {
    (void)error;
    plan->sliced = (SlicedJobState){.cost_spent = plan->sliced.cost_spent + report->cost_spent,
                                    .progress = report->progress,
                                    .is_finished = report->is_finished};
    return true;
}

static bool is_finished(const JobPlan *plan) {
    return plan->sliced.is_finished;
}

static double progress(const JobPlan *plan) {
    return plan->sliced.progress;
}

const JobTaskDriverCallbacks sliced_driver = {
    .start_over = start_over,
    .next = next_task,
    .absorb = absorb,
    .is_finished = is_finished,
    .progress = progress,
};
