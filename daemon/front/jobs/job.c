#include "daemon/front/jobs/job.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"

Job *job_create(const JobKind *kind, Arena *arena, ArrayStore *store, Caller *caller) {
    AUTO_FREE Job *job = calloc(1, sizeof *job);
    if (!job || getrandom(&job->id, sizeof job->id, 0) != sizeof job->id)
        return NULL;
    snprintf(job->name, sizeof job->name, "%016" PRIx64, job->id);
    job->references = 1;
    job->kind = kind;
    job->caller = caller;
    job->arrays = (Namespace){store, caller->name};
    job->lease.arena = arena;
    job->plan = (Plan){.lease = &job->lease,
                       .task = {.job = job->id, .kind = kind ? job_kind_index(kind) : 0}};
    TAILQ_INIT(&job->assignments);
    return take_pointer(&job);
}

Job *job_remains(Job *job) {
    Job *remains = malloc(sizeof *remains);
    if (!remains)
        return job_hold(job);
    *remains = (Job){.references = 1,
                     .kind = job->kind,
                     .caller = job->caller,
                     .lease = {job->lease.arena},
                     .error = job->error,
                     .plan = {.backend = job->plan.backend, .format = job->plan.format},
                     .accepted_at = job->accepted_at,
                     .has_ended = true,
                     .is_over = true,
                     .progress = job->progress};
    memcpy(remains->name, job->name, sizeof job->name);
    memcpy(remains->seconds, job->seconds, sizeof job->seconds);
    if (job->error.code ||
        answer_share(&remains->answer, &remains->lease, &job->answer, &job->lease))
        return remains;
    job_release(remains);
    return job_hold(job);
}

bool job_is(const Job *job, const Caller *caller, const char *name) {
    return job->caller == caller && !strcmp(job->name, name);
}

void job_settle_reservations(Job *job) {
    if (job->reservations)
        store_settle(job->arrays.store, job->reservations, job->reservation_count,
                     !job->error.code);
}

Job *job_hold(Job *job) {
    job->references++;
    return job;
}

void job_release(Job *job) {
    if (!job || --job->references)
        return;
    if (job->kind && job->kind->driver->release)
        job->kind->driver->release(&job->plan);
    lease_release(&job->lease);
    answer_release(&job->answer);
    free(job->reservations);
    free(job);
}
