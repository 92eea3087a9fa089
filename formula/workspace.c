#include "formula/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "base/size.h"

enum { CHUNK_BYTES = 32 << 10, MAX_BYTES = 128 << 20, MAX_EFFORT = 100000000, FIRST_ROOM = 8 };

struct Chunk {
    Chunk *next;
    size_t free;
    _Alignas(max_align_t) char memory[];
};

void *allocate(Workspace *workspace, size_t count, size_t size) {
    size = round_up(size_multiply(count, size), _Alignof(max_align_t));
    if (!workspace->chunks || workspace->chunks->free < size) {
        size_t room = MAX(size, CHUNK_BYTES);
        workspace->bytes = size_add(workspace->bytes, room);
        if (workspace->bytes > MAX_BYTES)
            refuse_as_too_large(workspace);
        Chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk)
            refuse_for_want_of_memory(workspace);
        *chunk = (Chunk){workspace->chunks, room};
        workspace->chunks = chunk;
    }
    workspace->chunks->free -= size;
    return workspace->chunks->memory + workspace->chunks->free;
}

// The room doubles whenever the count reaches a power of two, so nothing need remember it.
void *with_room(Workspace *workspace, void *items, size_t count, size_t size) {
    if (count && (count < FIRST_ROOM || count != floor_power_of_two(count)))
        return items;
    void *larger = allocate(workspace, MAX(2 * count, FIRST_ROOM), size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void spend(Workspace *workspace, size_t effort) {
    workspace->effort += effort;
    if (workspace->effort > MAX_EFFORT)
        refuse_as_too_large(workspace);
}

void refuse_at(Workspace *workspace, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_va(workspace->error, ERROR_FORMULA, format, arguments);
    va_end(arguments);
    error_set_field(workspace->error, "formula");
    error_add(workspace->error, FIGURE_LINE, (uint64_t)place.line);
    error_add(workspace->error, FIGURE_COLUMN, (uint64_t)place.column);
    escape(workspace);
}

void refuse_as_too_large(Workspace *workspace) {
    refuse_at(workspace, workspace->place,
              "The formula grows too large to compile. Each call is replaced by its function's "
              "body, so call a function in a loop rather than many times over.");
}

void escape(Workspace *workspace) {
    longjmp(workspace->escape, 1);
}

void refuse_for_want_of_memory(Workspace *workspace) {
    (void)fail_no_memory(workspace->error);
    escape(workspace);
}

void workspace_release(Workspace *workspace) {
    for (Chunk *chunk = workspace->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    workspace->chunks = NULL;
    workspace->bytes = 0;
}
