// Buffers are placed from the largest to the smallest, each at the lowest offset that is free for
// its whole live range. Pisarchyk and Lee ("Efficient memory management for deep neural net
// inference", 2020) call this greedy by size.
//
// A placed buffer is in the way if its live range starts within the new buffer's, or covers the new
// buffer's first use. Two segment trees over the graph's nodes answer those two questions. Each
// tree node holds the addresses that its buffers take, as a short sorted list of spans. So placing
// a buffer takes logarithmic time, however many others are live with it.
#include "graph/placement.h"

#include "base/cleanup.h"
#include "base/size.h"

// A list that outgrows MAX_SPANS gives up its smallest gap, which can waste memory but is safe.
enum { MAX_SPANS = 16, MAX_TREE_DEPTH = 33, MIN_SPAN_CAPACITY = 256 };

// The index of the span that ends every list. It starts after any address.
enum { END_OF_LIST = 0 };

// Addresses from `start` up to `end` that are taken, as a member of a linked list.
typedef struct {
    size_t start, end;
    size_t next;
} OccupiedSpanListNode;

// The memory that the placed buffers take, indexed by when they are live. In both trees, tree node
// i has the children 2i and 2i + 1, and graph node n is the leaf `leaves` + n.
typedef struct {
    size_t leaves;
    size_t *starting; // lists the buffers whose first use is any of the tree node's leaves
    size_t *covering; // lists buffers that are live at all of the tree node's leaves
    OccupiedSpanListNode *spans;
    size_t span_count, span_capacity;
} OccupiedMemory;

// Some lists of an OccupiedMemory, by the address of each list's head.
typedef struct {
    size_t *heads[3 * MAX_TREE_DEPTH];
    size_t count;
} OccupiedSpanListHeads;

static void release_occupied(OccupiedMemory *occupied) {
    free(occupied->starting);
    free(occupied->covering);
    free(occupied->spans);
}

static size_t end_of(const BufferLiveRange *range) {
    return round_up(size_add(range->offset, range->size), DEVICE_ALIGNMENT);
}

// Selects the tree nodes from the leaf of the range's first use up to the root.
static void select_path(OccupiedSpanListHeads *lists, size_t *tree, size_t leaves,
                        const BufferLiveRange *range) {
    for (size_t at = leaves + range->first_use; at; at /= 2)
        lists->heads[lists->count++] = &tree[at];
}

// Selects the fewest tree nodes whose leaves are exactly the live range.
static void select_range(OccupiedSpanListHeads *lists, size_t *tree, size_t leaves,
                         const BufferLiveRange *range) {
    size_t low = leaves + range->first_use, high = leaves + range->last_use + 1;
    for (; low < high; low /= 2, high /= 2) {
        if (low % 2)
            lists->heads[lists->count++] = &tree[low++];
        if (high % 2)
            lists->heads[lists->count++] = &tree[--high];
    }
}

static size_t lowest_free_offset(const OccupiedMemory *occupied, BufferLiveRange range) {
    OccupiedSpanListHeads lists = {0};
    select_range(&lists, occupied->starting, occupied->leaves, &range);
    select_path(&lists, occupied->covering, occupied->leaves, &range);
    const OccupiedSpanListNode *spans = occupied->spans, *unread[LENGTH(lists.heads)];
    for (size_t i = 0; i < lists.count; i++)
        unread[i] = &spans[*lists.heads[i]];
    range.offset = 0;
    size_t end = end_of(&range);
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < lists.count; i++) {
            for (; unread[i]->start < end; unread[i] = &spans[unread[i]->next]) {
                has_moved |= unread[i]->end > range.offset;
                range.offset = MAX(range.offset, unread[i]->end);
                end = end_of(&range);
            }
        }
    }
    return range.offset;
}

static void join_with_next(OccupiedSpanListNode *spans, OccupiedSpanListNode *span) {
    span->end = MAX(span->end, spans[span->next].end);
    span->next = spans[span->next].next;
}

static void limit_length(OccupiedSpanListNode *spans, size_t head) {
    OccupiedSpanListNode *tightest = &spans[head];
    size_t length = 1;
    for (OccupiedSpanListNode *span = tightest; span->next != END_OF_LIST;
         span = &spans[span->next]) {
        if (spans[span->next].start - span->end < spans[tightest->next].start - tightest->end)
            tightest = span;
        length++;
    }
    if (length > MAX_SPANS)
        join_with_next(spans, tightest);
}

// Adds addresses to a list, and joins the spans that then touch. `spans` must have room for one
// more.
static void add_span(OccupiedMemory *occupied, size_t *head, size_t start, size_t end) {
    OccupiedSpanListNode *spans = occupied->spans;
    size_t *link = head;
    while (spans[*link].end < start)
        link = &spans[*link].next;
    OccupiedSpanListNode *span = &spans[*link];
    if (*link == END_OF_LIST || span->start > end) {
        spans[occupied->span_count] = (OccupiedSpanListNode){start, end, *link};
        *link = occupied->span_count++;
        limit_length(spans, *head);
        return;
    }
    *span = (OccupiedSpanListNode){MIN(span->start, start), MAX(span->end, end), span->next};
    while (span->next != END_OF_LIST && spans[span->next].start <= span->end)
        join_with_next(spans, span);
}

// Makes room for the spans that one more buffer may add.
static bool reserve_spans(OccupiedMemory *occupied) {
    if (occupied->span_count + 3 * (size_t)MAX_TREE_DEPTH <= occupied->span_capacity)
        return true;
    size_t capacity = MAX(2 * occupied->span_capacity, MIN_SPAN_CAPACITY);
    OccupiedSpanListNode *spans = reallocarray(occupied->spans, capacity, sizeof *spans);
    if (!spans)
        return false;
    spans[END_OF_LIST] = (OccupiedSpanListNode){SIZE_MAX, SIZE_MAX};
    occupied->spans = spans;
    occupied->span_capacity = capacity;
    return true;
}

static void occupy(OccupiedMemory *occupied, const BufferLiveRange *range) {
    OccupiedSpanListHeads lists = {0};
    select_path(&lists, occupied->starting, occupied->leaves, range);
    select_range(&lists, occupied->covering, occupied->leaves, range);
    for (size_t i = 0; i < lists.count; i++)
        add_span(occupied, lists.heads[i], range->offset, end_of(range));
}

// Orders buffers by falling size, and those of one size as they are first used.
static int compare_sizes(const void *left, const void *right) {
    const BufferLiveRange *a = *(BufferLiveRange *const *)left,
                          *b = *(BufferLiveRange *const *)right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a->first_use != b->first_use ? a->first_use - b->first_use : (a > b) - (a < b);
}

static bool place_several(BufferLiveRange **ranges, size_t count) {
    CLEANUP(release_occupied) OccupiedMemory occupied = {.span_count = END_OF_LIST + 1};
    for (size_t i = 0; i < count; i++)
        occupied.leaves = MAX(occupied.leaves, (size_t)ranges[i]->last_use + 1);
    occupied.starting = calloc(occupied.leaves + 1, 2 * sizeof(size_t));
    occupied.covering = calloc(occupied.leaves + 1, 2 * sizeof(size_t));
    if (!occupied.starting || !occupied.covering)
        return false;
    qsort((void *)ranges, count, sizeof(BufferLiveRange *), compare_sizes);
    for (size_t i = 0; i < count && ranges[i]->size; i++) {
        if (!reserve_spans(&occupied))
            return false;
        ranges[i]->offset = lowest_free_offset(&occupied, *ranges[i]);
        occupy(&occupied, ranges[i]);
    }
    return true;
}

bool place_by_liveness(BufferLiveRange **ranges, size_t count, size_t *total, Error *error) {
    for (size_t i = 0; i < count; i++)
        ranges[i]->offset = 0;
    if (count > 1 && !place_several(ranges, count))
        return fail_no_memory(error);
    *total = 0;
    for (size_t i = 0; i < count; i++)
        *total = MAX(*total, end_of(ranges[i]));
    return true;
}
