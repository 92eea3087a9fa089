#include "daemon/front/job.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/cleanup.h"

Job *job_create(int kind, Arena *arena) {
    AUTO_FREE Job *job = calloc(1, sizeof *job);
    if (!job || getrandom(&job->id, sizeof job->id, 0) != sizeof job->id)
        return NULL;
    snprintf(job->name, sizeof job->name, "%016" PRIx64, job->id);
    job->references = 1;
    job->kind = job_kinds[kind];
    job->lease.arena = arena;
    job->plan = (Plan){.lease = &job->lease, .task = {.job = job->id, .kind = kind}};
    TAILQ_INIT(&job->assignments);
    return take_pointer(&job);
}

Job *job_hold(Job *job) {
    job->references++;
    return job;
}

void job_release(Job *job) {
    if (!job || --job->references)
        return;
    if (job->kind->driver->release)
        job->kind->driver->release(&job->plan);
    lease_release(&job->lease);
    free(job->text);
    free(job);
}
