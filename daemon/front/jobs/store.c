#include "daemon/front/jobs/store.h"

#include <ctype.h>
#include <search.h>
#include <string.h>

#include "base/lock.h"
#include "protocol/json/json.h"

// A name that has an array, or claims on it, or both.
typedef struct Entry {
    const char *owner;
    char name[LONGEST_NAME + 1];
    Array array;
    Lease lease; // holds nothing while there is no array
    size_t claims;
} Entry;

static int compare(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    int owners = strcmp(a->owner, b->owner);
    return owners ? owners : strcmp(a->name, b->name);
}

static void free_entry(void *entry) {
    lease_release(&((Entry *)entry)->lease);
    free(entry);
}

void store_open(Store *store, size_t limit) {
    *store = (Store){PTHREAD_MUTEX_INITIALIZER, .limit = limit};
}

void store_close(Store *store) {
    tdestroy(take_pointer(&store->entries), free_entry);
}

size_t store_room(Store *store) {
    LOCK(&store->mutex);
    return store->bytes < store->limit ? store->limit - store->bytes : 0;
}

bool store_check_name(Text name, Error *error) {
    bool is_valid = name.size && name.size <= LONGEST_NAME && name.data[0] != '.';
    for (size_t i = 0; is_valid && i < name.size; i++)
        is_valid =
            isalnum((unsigned char)name.data[i]) || (name.data[i] && strchr("._-", name.data[i]));
    return is_valid || fail(error, ERROR_INVALID_FIELD,
                            "`%.*s` (%zu characters) cannot name an array. A name has 1 to %d of "
                            "A-Z, a-z, 0-9, dot, "
                            "underscore and hyphen, and does not start with a dot.",
                            SHOWN(name), name.size, LONGEST_NAME);
}

static Entry key_of(Shelf shelf, Text name) {
    Entry key = {shelf.owner};
    memcpy(key.name, name.data, name.size <= LONGEST_NAME ? name.size : 0);
    return key;
}

static Entry *find(Shelf shelf, Text name) {
    Entry key = key_of(shelf, name), **found = tfind(&key, &shelf.store->entries, compare);
    return found ? *found : NULL;
}

static Entry *find_or_add(Shelf shelf, Text name) {
    Entry *found = find(shelf, name);
    AUTO_FREE Entry *added = found ? NULL : malloc(sizeof *added);
    if (!added)
        return found;
    *added = key_of(shelf, name);
    return tsearch(added, &shelf.store->entries, compare) ? take_pointer(&added) : NULL;
}

static void remove_if_unused(Store *store, Entry *entry) {
    if (!entry->lease.bytes && !entry->claims) {
        tdelete(entry, &store->entries, compare);
        free(entry);
    }
}

static void release(Store *store, Lease *lease) {
    store->bytes -= lease->bytes;
    lease_release(lease);
}

static bool refuse_missing(Text name, Error *error) {
    return fail(error, ERROR_NOT_FOUND,
                "No array is kept as `%.*s`. GET /v1/arrays lists those that are.", SHOWN(name));
}

bool store_find(Shelf shelf, Text name, bool older_will_do, Lease *lease, Array *array,
                Error *error) {
    LOCK(&shelf.store->mutex);
    const Entry *entry = find(shelf, name);
    if (!entry)
        return refuse_missing(name, error);
    if (entry->claims && !(older_will_do && entry->lease.bytes))
        return fail(error, ERROR_NOT_FINISHED, "A job that will store `%s` has not finished.",
                    entry->name);
    *array = entry->array;
    return lease_share(lease, &entry->lease, array->data, error);
}

// The room of the array that it would replace counts as free.
static bool check_room(Shelf shelf, Text name, size_t needed, Error *error) {
    const Store *store = shelf.store;
    const Entry *older = find(shelf, name);
    size_t taken = store->bytes - (older ? older->lease.bytes : 0);
    size_t room = taken < store->limit ? store->limit - taken : 0;
    if (needed > store->limit)
        return fail_too_large(error, store->limit,
                              "The array needs %zu bytes, and all kept arrays may take %zu (three "
                              "quarters of --max-memory).",
                              needed, store->limit);
    if (needed <= room)
        return true;
    error_set(error, ERROR_OUT_OF_MEMORY,
              "The array needs %zu bytes, and %zu are left of the %zu that kept arrays may take "
              "(three quarters of --max-memory). Delete some.",
              needed, room, store->limit);
    error_add(error, FIGURE_BYTES_NEEDED, needed);
    return error_add(error, FIGURE_BYTES_FREE, room);
}

static bool add_claim(Shelf shelf, Text name, Array array, const Lease *lease, Claim *claim,
                      Error *error) {
    *claim = (Claim){.array = {array.dtype, array.shape, array.data, .is_kept = true},
                     .lease = {lease->arena}};
    if (!store_check_name(name, error) ||
        !check_room(shelf, name, lease_segment_size(lease, array.data), error) ||
        !lease_mark_kept(lease, array.data, error) ||
        !lease_share(&claim->lease, lease, array.data, error))
        return false;
    if (!(claim->entry = find_or_add(shelf, name))) {
        lease_release(&claim->lease);
        return fail_no_memory(error);
    }
    memcpy(claim->name, name.data, name.size);
    claim->entry->claims++;
    shelf.store->bytes += claim->lease.bytes;
    return true;
}

static void settle_claim(Store *store, Claim *claim, bool keeps) {
    Entry *entry = take_pointer(&claim->entry);
    if (!entry)
        return;
    release(store, keeps ? &entry->lease : &claim->lease);
    if (keeps) {
        entry->lease = claim->lease;
        entry->array = claim->array;
    }
    entry->claims--;
    remove_if_unused(store, entry);
}

bool store_claim(Shelf shelf, Text name, Array array, const Lease *lease, Claim *claim,
                 Error *error) {
    LOCK(&shelf.store->mutex);
    return add_claim(shelf, name, array, lease, claim, error);
}

void store_settle(Store *store, Claim *claims, size_t count, bool keeps) {
    LOCK(&store->mutex);
    for (size_t i = 0; i < count; i++)
        settle_claim(store, &claims[i], keeps);
}

bool store_put(Shelf shelf, Text name, Array array, const Lease *lease, bool *has_replaced,
               Error *error) {
    LOCK(&shelf.store->mutex);
    Claim claim;
    if (!add_claim(shelf, name, array, lease, &claim, error))
        return false;
    *has_replaced = claim.entry->lease.bytes > 0;
    settle_claim(shelf.store, &claim, true);
    return true;
}

bool store_delete(Shelf shelf, Text name, Error *error) {
    LOCK(&shelf.store->mutex);
    Entry *entry = find(shelf, name);
    if (!entry || !entry->lease.bytes)
        return refuse_missing(name, error);
    release(shelf.store, &entry->lease);
    remove_if_unused(shelf.store, entry);
    return true;
}

json_t *store_describe(const char *name, const Array *array) {
    return json_pack("{ss so ss}", "ref", name, "shape", shape_to_json(&array->shape), "dtype",
                     dtype_names[array->dtype]);
}

typedef struct {
    const char *owner;
    json_t *list;
    bool is_whole;
} Listing;

static void list_entry(const void *node, VISIT visit, void *context) {
    const Entry *entry = *(Entry *const *)node;
    Listing *listing = context;
    bool is_its_turn = visit == postorder || visit == leaf; // between a node's children
    if (!is_its_turn || !entry->lease.bytes || strcmp(entry->owner, listing->owner) != 0)
        return;
    json_auto_t *item = store_describe(entry->name, &entry->array);
    listing->is_whole &=
        json_put(item, "bytes", json_integer((json_int_t)array_bytes(&entry->array))) &&
        json_push(listing->list, json_incref(item));
}

json_t *store_list(Shelf shelf) {
    json_auto_t *list = json_array();
    Listing listing = {shelf.owner, list, true};
    LOCK(&shelf.store->mutex);
    twalk_r(shelf.store->entries, list_entry, &listing);
    return listing.is_whole ? json_incref(list) : NULL;
}
