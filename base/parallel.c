#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/process.h"
#include "base/size.h"

// A parallel loop with more threads would be limited by memory bandwidth.
enum { MAX_THREADS = 16 };

typedef struct {
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
    atomic_size_t next;
} ParallelLoop;

static void *run_iterations(void *shared) {
    ParallelLoop *loop = shared;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->run(loop->context, index);
    return NULL;
}

// The calling thread runs iterations too, so a parallel loop completes even if no thread can be
// started.
void parallel_for(size_t count, void (*run)(void *context, size_t index), void *context) {
    ParallelLoop loop = {count, run, context};
    pthread_t threads[MAX_THREADS];
    size_t wanted = count > 1 ? MIN(MIN(count, MAX_THREADS), (size_t)process_cores()) - 1 : 0,
           started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, run_iterations, &loop) == 0)
        started++;
    run_iterations(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
}
