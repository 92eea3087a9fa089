#include "daemon/worker/compute_stream.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/process.h"

// Long enough for the front to read a short job's report and send the job's next task.
#define RESERVED_SECONDS 0.002

// A line of waiting threads: how many tickets have been taken, and how many have been served.
typedef struct {
    _Atomic uint64_t asked, served;
} TicketLine;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    TicketLine urgent, ordinary;
    _Atomic bool is_launching, context_is_lost;
    _Atomic int holders;  // the threads that have acquired the stream and not yet released it
    _Atomic uint64_t job; // the id of their job
    int reservations;
    double reserved_until; // by clock_seconds
} stream = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool is_next(const TicketLine *line, uint64_t ticket, uint64_t job) {
    return ticket == line->served && !stream.is_launching && !stream.context_is_lost &&
           (!stream.holders || job == stream.job);
}

// If urgent tasks have a claim on the stream, waits for something to change and returns true. The
// caller must hold the mutex.
static bool wait_for_urgent_tasks(void) {
    double until = stream.reserved_until;
    struct timespec end = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
    if (stream.reservations || stream.urgent.served < stream.urgent.asked)
        pthread_cond_wait(&stream.changed, &stream.mutex);
    else if (clock_seconds() < until)
        (void)pthread_cond_clockwait(&stream.changed, &stream.mutex, CLOCK_MONOTONIC, &end);
    else
        return false;
    return true;
}

// Spins for a moment before sleeping, since the thread ahead in line for the compute stream often
// finishes in less time than a thread takes to wake.
void compute_stream_acquire(uint64_t job, bool is_urgent) {
    TicketLine *line = is_urgent ? &stream.urgent : &stream.ordinary;
    uint64_t ticket = line->asked++;
    for (double until = clock_seconds() + process_spin_seconds();
         !is_next(line, ticket, job) && clock_seconds() < until;)
        continue;
    LOCK(&stream.mutex);
    do {
        while (!is_next(line, ticket, job))
            pthread_cond_wait(&stream.changed, &stream.mutex);
    } while (!is_urgent && wait_for_urgent_tasks());
    stream.is_launching = true;
    stream.holders++;
    stream.job = job;
    line->served++;
}

void compute_stream_launched(void) {
    LOCK(&stream.mutex);
    stream.is_launching = false;
    pthread_cond_broadcast(&stream.changed);
}

void compute_stream_release(bool context_is_lost) {
    LOCK(&stream.mutex);
    stream.context_is_lost = stream.context_is_lost || context_is_lost;
    stream.holders--;
    pthread_cond_broadcast(&stream.changed);
}

void compute_stream_reserve(void) {
    LOCK(&stream.mutex);
    stream.reservations++;
}

void compute_stream_unreserve(bool expects_next_task) {
    LOCK(&stream.mutex);
    stream.reservations--;
    if (expects_next_task)
        stream.reserved_until = clock_seconds() + RESERVED_SECONDS;
    pthread_cond_broadcast(&stream.changed);
}

void compute_stream_let_urgent_pass(void) {
    LOCK(&stream.mutex);
    while (wait_for_urgent_tasks())
        continue;
}
