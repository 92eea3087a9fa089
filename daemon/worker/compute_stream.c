#include "daemon/worker/compute_stream.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/process.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    // How many tickets for the compute stream have been taken, have launched their kernels, and
    // have ended.
    _Atomic uint64_t asked, launched, ended;
    _Atomic uint64_t job; // the id of the job that last acquired the compute stream
    _Atomic bool context_is_lost;
} tickets = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool may_launch(uint64_t ticket, uint64_t job) {
    return !tickets.context_is_lost && ticket == tickets.launched &&
           (ticket == tickets.ended || job == tickets.job);
}

// Spins for a moment before sleeping, since the thread ahead in line for the compute stream often
// finishes in less time than a thread takes to wake.
void compute_stream_acquire(uint64_t job) {
    uint64_t ticket = tickets.asked++;
    for (double until = clock_seconds() + process_spin_seconds();
         !may_launch(ticket, job) && clock_seconds() < until;)
        continue;
    LOCK(&tickets.mutex);
    while (!may_launch(ticket, job))
        pthread_cond_wait(&tickets.changed, &tickets.mutex);
    tickets.job = job;
}

void compute_stream_launched(void) {
    LOCK(&tickets.mutex);
    tickets.launched++;
    pthread_cond_broadcast(&tickets.changed);
}

void compute_stream_release(bool context_is_lost) {
    LOCK(&tickets.mutex);
    tickets.context_is_lost = tickets.context_is_lost || context_is_lost;
    tickets.ended++;
    pthread_cond_broadcast(&tickets.changed);
}
