#include "daemon/worker/gpu_turns.h"

#include "base/lock.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t asked, launched, ended; // turns, counted
    uint64_t job;                    // of the last one begun
    bool context_is_lost;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

void turn_await(uint64_t job) {
    LOCK(&turns.mutex);
    uint64_t ticket = turns.asked++;
    while (turns.context_is_lost || ticket != turns.launched ||
           (ticket != turns.ended && job != turns.job))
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
    turns.ended++;
    turns.context_is_lost |= context_is_lost;
    pthread_cond_broadcast(&turns.changed);
}
