#include "daemon/worker/gpu_turns.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/process.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    _Atomic uint64_t asked, launched, ended; // turns, counted
    _Atomic uint64_t job;                    // of the last one begun
    _Atomic bool context_is_lost;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool is_turn_of(uint64_t ticket, uint64_t job) {
    return !turns.context_is_lost && ticket == turns.launched &&
           (ticket == turns.ended || job == turns.job);
}

// The lane before it is often done in less time than waking takes.
void turn_await(uint64_t job) {
    uint64_t ticket = turns.asked++;
    for (double until = clock_seconds() + process_alert_seconds();
         !is_turn_of(ticket, job) && clock_seconds() < until;)
        continue;
    LOCK(&turns.mutex);
    while (!is_turn_of(ticket, job))
        pthread_cond_wait(&turns.changed, &turns.mutex);
    turns.job = job;
}

void turn_finish_launching(void) {
    LOCK(&turns.mutex);
    turns.launched++;
    pthread_cond_broadcast(&turns.changed);
}

void turn_end(bool context_is_lost) {
    LOCK(&turns.mutex);
    turns.context_is_lost = turns.context_is_lost || context_is_lost;
    turns.ended++;
    pthread_cond_broadcast(&turns.changed);
}
