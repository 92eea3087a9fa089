#include "daemon/front/job.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/cleanup.h"

Job *job_create(const JobKind *kind, Arena *arena, Shelf shelf) {
    AUTO_FREE Job *job = calloc(1, sizeof *job);
    if (!job || getrandom(&job->id, sizeof job->id, 0) != sizeof job->id)
        return NULL;
    snprintf(job->name, sizeof job->name, "%016" PRIx64, job->id);
    job->references = 1;
    job->kind = kind;
    job->shelf = shelf;
    job->lease.arena = arena;
    job->plan = (Plan){.lease = &job->lease, .task = {.job = job->id}};
    while (kind && job_kinds[job->plan.task.kind] != kind)
        job->plan.task.kind++;
    TAILQ_INIT(&job->assignments);
    return take_pointer(&job);
}

void job_settle_claims(Job *job) {
    if (job->stores)
        store_settle(job->shelf.store, job->claims, job->plan.output_count, !job->error.code);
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
    free(job->text);
    free(job);
}
