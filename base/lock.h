// `LOCK(&mutex);` holds the mutex to the end of the scope.
#pragma once

#include <pthread.h>

#include "base/cleanup.h"

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

#define LOCK(mutex)                                                                                \
    __attribute__((unused)) CLEANUP(lock_release) pthread_mutex_t *held = lock_acquire(mutex)
