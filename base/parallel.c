#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/process.h"
#include "base/size.h"

enum { MAX_THREADS = 16 }; // more would only wait for memory

typedef struct {
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
    atomic_size_t next;
} Loop;

static void *take_turns(void *shared) {
    Loop *loop = shared;
    for (size_t index; (index = loop->next++) < loop->count;)
        loop->run(loop->context, index);
    return NULL;
}

// If no thread can be started, the caller does it all.
void parallel_for(size_t count, void (*run)(void *context, size_t index), void *context) {
    Loop loop = {count, run, context};
    pthread_t threads[MAX_THREADS];
    size_t wanted = count > 1 ? MIN(MIN(count, MAX_THREADS), (size_t)process_cores()) - 1 : 0,
           started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, take_turns, &loop) == 0)
        started++;
    take_turns(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
}
