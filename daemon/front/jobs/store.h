// The store of kept arrays, which clients save by name and use in later jobs. Each array is in a
// segment of shared memory that the jobs using it hold too, so replacing or deleting the array does
// not disturb those jobs. All functions may be called from any thread.
#pragma once

#include <pthread.h>

#include "base/text.h"
#include "protocol/arrays/array.h"

enum { MAX_ARRAY_NAME = 128 };

typedef struct {
    pthread_mutex_t mutex;
    void *entries; // the root of a tsearch tree of ArrayStoreEntry
    // The array store's size in bytes, counting both kept and reserved arrays, and its limit.
    size_t bytes, limit;
} ArrayStore;

// The kept arrays of one caller. Different callers may use the same names.
typedef struct {
    ArrayStore *store;
    // The name of the caller who owns the kept arrays; the string must outlive the array store.
    const char *owner;
} PerCallerArrayNamespace;

// A job's output that becomes a kept array if the job succeeds. The output's size already counts
// against the store's limit.
typedef struct {
    // The array store's entry for the reserved name; NULL before store_reserve and after
    // store_settle.
    struct ArrayStoreEntry *entry;
    char name[MAX_ARRAY_NAME + 1];
    Array array;
    SharedMemoryLease lease;
} ArrayStoreReservation;

void store_open(ArrayStore *store, size_t limit);
void store_close(ArrayStore *store);

// Returns how many bytes of the array store's limit are still free.
size_t store_room(ArrayStore *store);

bool store_check_name(StringView name, Error *error);

// Finds a kept array, and adds its segment to the lease. If an unfinished job has reserved the
// name, this fails with `not_finished`, unless `accepts_older` is set and the name has an array
// already.
bool store_find(PerCallerArrayNamespace arrays, StringView name, bool accepts_older,
                SharedMemoryLease *lease, Array *array, Error *error);

// store_put adds an array to the kept arrays at once, and store_reserve once store_settle commits
// it. For both, the array must be alone in one of the lease's shared memory segments.
bool store_put(PerCallerArrayNamespace arrays, StringView name, Array array,
               const SharedMemoryLease *lease, bool *has_replaced, Error *error);
bool store_reserve(PerCallerArrayNamespace arrays, StringView name, Array array,
                   const SharedMemoryLease *lease, ArrayStoreReservation *reservation,
                   Error *error);

// Atomically keeps all the arrays that a job has reserved in the array store if `commits`, and else
// drops them all.
void store_settle(ArrayStore *store, ArrayStoreReservation *reservations, size_t count,
                  bool commits);

bool store_delete(PerCallerArrayNamespace arrays, StringView name, Error *error);

// store_describe returns {"ref", "shape", "dtype"}. store_list returns such an object for each of
// the caller's arrays, with "bytes" added. Both return NULL if memory is short.
json_t *store_describe(const char *name, const Array *array);
json_t *store_list(PerCallerArrayNamespace arrays);
