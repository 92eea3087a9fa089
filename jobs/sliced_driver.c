// The driver of a job that is one graph, whose slices run one after the other.
#include "jobs/kind.h"

static void start_slices_over(JobPlan *plan) {
    plan->slices_sent = plan->slices_done = 0;
}

static bool next_slice(JobPlan *plan, WorkerTask *task) {
    if (plan->slices_sent > plan->slices_done)
        return false;
    task->slice = plan->slices_sent++;
    task->first = task->slice == 0;
    task->last = plan->slices_sent >= plan->graph.slices[plan->backend];
    return true;
}

static bool absorb_slice(JobPlan *plan, const TaskReport *report, Error *error) {
    (void)report, (void)error;
    plan->slices_done++;
    return true;
}

static bool has_run_all_slices(const JobPlan *plan) {
    return plan->slices_done && plan->slices_done >= plan->graph.slices[plan->backend];
}

static double share_of_slices(const JobPlan *plan) {
    size_t slices = plan->graph.slices[plan->backend];
    return slices ? (double)plan->slices_done / (double)slices : 0;
}

const JobTaskDriverCallbacks sliced_driver = {
    .start_over = start_slices_over,
    .next = next_slice,
    .absorb = absorb_slice,
    .is_finished = has_run_all_slices,
    .progress = share_of_slices,
};
