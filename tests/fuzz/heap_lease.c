// A lease on the heap, in place of the arena's, so that AddressSanitizer sees the end of every
// block.
#include <stdlib.h>

#include "base/size.h"
#include "protocol/ipc/arena.h"

enum { LIMIT = 4 << 20 };

typedef struct Hold {
    SLIST_ENTRY(Hold) next;
    void *block;
} Hold;

void *lease_take(Lease *lease, size_t size, Error *error) {
    if (size > lease_room(lease))
        return (void)fail_too_large(error, LIMIT, "Too large."), NULL;
    Hold *hold = malloc(sizeof *hold);
    hold->block = malloc(MAX(size, 1));
    SLIST_INSERT_HEAD(&lease->holds, hold, next);
    lease->bytes += size;
    return hold->block;
}

size_t lease_room(const Lease *lease) {
    return LIMIT - lease->bytes;
}

void lease_return(Lease *lease, const void *data) {
    (void)lease, (void)data;
}

void lease_release(Lease *lease) {
    for (Hold *hold = SLIST_FIRST(&lease->holds), *next; hold; hold = next) {
        next = SLIST_NEXT(hold, next);
        free(hold->block);
        free(hold);
    }
}

Region lease_region(const Lease *lease, const void *data, size_t size) {
    (void)lease, (void)data;
    return (Region){.size = size};
}
