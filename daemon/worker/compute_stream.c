#include "daemon/worker/compute_stream.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/size.h"

// Long enough for the front to read a short job's report and send the job's next task.
#define RESERVED_SECONDS 0.002
// A task lets urgent ones pass for at most this long at a time, however many of them come.
#define MAX_PASSED_SECONDS 0.03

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

// If urgent tasks have a claim on the stream and the caller's patience has not ended, waits for
// something to change and returns true. The caller must hold the mutex.
static bool wait_for_urgent_tasks(double patient_until) {
    bool is_claimed = stream.reservations || stream.urgent.served < stream.urgent.asked;
    double until = is_claimed ? patient_until : MIN(stream.reserved_until, patient_until);
    if (clock_seconds() >= until)
        return false;
    struct timespec end = {(time_t)until, (long)((until - (double)(time_t)until) * 1e9)};
    (void)pthread_cond_clockwait(&stream.changed, &stream.mutex, CLOCK_MONOTONIC, &end);
    return true;
}

// The caller must hold the mutex.
static void wait_until_next(const TicketLine *line, uint64_t ticket, uint64_t job) {
    while (!is_next(line, ticket, job))
        pthread_cond_wait(&stream.changed, &stream.mutex);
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
    wait_until_next(line, ticket, job);
    double patient_until = clock_seconds() + MAX_PASSED_SECONDS;
    while (!is_urgent && wait_for_urgent_tasks(patient_until))
        wait_until_next(line, ticket, job);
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
    stream.reserved_until = expects_next_task ? clock_seconds() + RESERVED_SECONDS : 0;
    pthread_cond_broadcast(&stream.changed);
}

void compute_stream_let_urgent_pass(void) {
    LOCK(&stream.mutex);
    double patient_until = clock_seconds() + MAX_PASSED_SECONDS;
    while (wait_for_urgent_tasks(patient_until))
        continue;
}
