#include "daemon/front/scheduler/fair_share.h"

#include <math.h>
#include <stdlib.h>

// In seconds, for each back end: about as long as its longest slices take, which are a product's.
static const double head_starts[BACKEND_COUNT] = {[BACKEND_CUDA] = 0.025, [BACKEND_CPU] = 0.1};

static CallerShare *find_or_add_caller(FairShare *shares, const ClientIdentity *caller) {
    CallerShare *share;
    SLIST_FOREACH (share, &shares->callers, next)
        if (share->caller == caller)
            return share;
    if (!(share = calloc(1, sizeof *share)))
        return NULL;
    share->caller = caller;
    for (size_t i = 0; i < MAX_WORKERS; i++)
        share->virtual_times[i] = -INFINITY;
    SLIST_INSERT_HEAD(&shares->callers, share, next);
    return share;
}

bool share_join(FairShare *shares, JobShare *share, const Job *job, bool is_long) {
    CallerShare *caller = find_or_add_caller(shares, job->caller);
    if (!caller)
        return false;
    ComputeBackend backend = job->plan.backend;
    *share = (JobShare){caller, caller->job_clocks[backend] - (is_long ? 0 : head_starts[backend])};
    caller->jobs++;
    return true;
}

void share_leave(JobShare *share) {
    share->caller->jobs--;
}

bool share_comes_before(const JobShare *one, const JobShare *other, SharedWorker worker) {
    if (one->caller == other->caller)
        return one->virtual_time < other->virtual_time;
    return one->caller->virtual_times[worker.index] < other->caller->virtual_times[worker.index];
}

bool share_is_past_head_start(const JobShare *share, ComputeBackend backend) {
    return share->seconds >= head_starts[backend];
}

void share_begin_turn(FairShare *shares, const JobShare *share, SharedWorker worker) {
    double *caller_clock = &shares->caller_clocks[worker.index];
    double *job_clock = &share->caller->job_clocks[worker.backend];
    *caller_clock = fmax(*caller_clock, share->caller->virtual_times[worker.index]);
    *job_clock = fmax(*job_clock, share->virtual_time);
}

// Jobs that end within their head start never reach the clock. So their time moves it too, or an
// endless stream of them would keep an older job waiting for ever.
void share_end_turn(const FairShare *shares, JobShare *share, SharedWorker worker, double seconds) {
    double head_start = head_starts[worker.backend];
    double *caller_time = &share->caller->virtual_times[worker.index];
    double *job_clock = &share->caller->job_clocks[worker.backend];
    *caller_time = fmax(*caller_time, shares->caller_clocks[worker.index] - head_start) + seconds;
    share->virtual_time = fmax(share->virtual_time, *job_clock - head_start) + seconds;
    if (!share_is_past_head_start(share, worker.backend))
        *job_clock += seconds / (double)share->caller->jobs;
    share->seconds += seconds;
}
