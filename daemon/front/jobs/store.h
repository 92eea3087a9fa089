// The kept arrays. Each lies in a segment of the arena that it shares with the jobs that use it, so
// replacing or deleting it disturbs none of them. All functions may be called from any thread.
#pragma once

#include <pthread.h>

#include "base/text.h"
#include "protocol/arrays/array.h"

enum { MAX_ARRAY_NAME = 128 };

typedef struct {
    pthread_mutex_t mutex;
    void *entries;       // a tree for tsearch
    size_t bytes, limit; // of arrays kept and claimed
} ArrayStore;

// The part of a store that one caller sees.
typedef struct {
    ArrayStore *store;
    const char *owner; // must outlast the store
} Namespace;

// An array that will be kept if its job succeeds. Its room is already taken.
typedef struct {
    struct StoreEntry *entry; // NULL unless the claim stands
    char name[MAX_ARRAY_NAME + 1];
    Array array;
    Lease lease;
} StoreReservation;

void store_open(ArrayStore *store, size_t limit);
void store_close(ArrayStore *store);

// What the kept arrays leave of its limit.
size_t store_room(ArrayStore *store);

bool store_check_name(Text name, Error *error);

// Has the lease hold the array. One that a job will store is `not_finished`, unless there is an
// older one and `accepts_older`.
bool store_find(Namespace arrays, Text name, bool accepts_older, Lease *lease, Array *array,
                Error *error);

// The array must have a segment of the lease to itself.
bool store_put(Namespace arrays, Text name, Array array, const Lease *lease, bool *has_replaced,
               Error *error);
bool store_reserve(Namespace arrays, Text name, Array array, const Lease *lease,
                   StoreReservation *reservation, Error *error);

// Keeps all the claimed arrays at once, or none.
void store_settle(ArrayStore *store, StoreReservation *reservations, size_t count, bool commits);

bool store_delete(Namespace arrays, Text name, Error *error);

// {"ref", "shape", "dtype"}, and a list of those with "bytes" too. NULL if memory is short.
json_t *store_describe(const char *name, const Array *array);
json_t *store_list(Namespace arrays);
