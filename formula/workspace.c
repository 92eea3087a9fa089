#include "formula/workspace.h"

#include <stdlib.h>
#include <string.h>

#include "base/size.h"

enum { BLOCK_BYTES = 32 << 10, MAX_BYTES = 128 << 20, MAX_WORK = 100000000, MIN_CAPACITY = 8 };

enum { MAX_HURRIED_BYTES = 512 << 10, MAX_HURRIED_WORK = 30000 };

struct CompilerMemoryBlock {
    CompilerMemoryBlock *next;
    size_t free;
    _Alignas(max_align_t) char memory[];
};

static void check_limits(CompilerMemory *workspace) {
    if (workspace->is_hurried &&
        (workspace->bytes > MAX_HURRIED_BYTES || workspace->work > MAX_HURRIED_WORK)) {
        workspace->needs_more_time = true;
        error_set(workspace->error, ERROR_OVERLOADED, "The formula needs more time to compile.");
        abort_compilation(workspace);
    }
    if (workspace->bytes > MAX_BYTES || workspace->work > MAX_WORK)
        refuse_as_too_large(workspace);
}

void *allocate(CompilerMemory *workspace, size_t count, size_t size) {
    size = round_up(size_multiply(count, size), _Alignof(max_align_t));
    if (!workspace->blocks || workspace->blocks->free < size) {
        size_t capacity = MAX(size, BLOCK_BYTES);
        workspace->bytes = size_add(workspace->bytes, capacity);
        check_limits(workspace);
        CompilerMemoryBlock *block = calloc(1, sizeof *block + capacity);
        if (!block)
            abort_out_of_memory(workspace);
        *block = (CompilerMemoryBlock){workspace->blocks, capacity};
        workspace->blocks = block;
    }
    workspace->blocks->free -= size;
    return workspace->blocks->memory + workspace->blocks->free;
}

// An array's capacity doubles whenever its count reaches a power of two, so the capacity need not
// be stored.
void *grow_for_append(CompilerMemory *workspace, void *items, size_t count, size_t size) {
    if (count && (count < MIN_CAPACITY || count != floor_power_of_two(count)))
        return items;
    void *larger = allocate(workspace, MAX(2 * count, MIN_CAPACITY), size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void charge_work(CompilerMemory *workspace, size_t work) {
    workspace->work += work;
    check_limits(workspace);
}

void refuse_at(CompilerMemory *workspace, SourceLocation location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_va(workspace->error, ERROR_FORMULA, format, arguments);
    va_end(arguments);
    error_set_field(workspace->error, "formula");
    error_add(workspace->error, FIGURE_LINE, (uint64_t)location.line);
    error_add(workspace->error, FIGURE_COLUMN, (uint64_t)location.column);
    abort_compilation(workspace);
}

void refuse_as_too_large(CompilerMemory *workspace) {
    refuse_at(workspace, workspace->location, "The formula grows too large to compile. %s",
              workspace->size_advice
                  ? workspace->size_advice
                  : "Each call is replaced by its function's "
                    "body, so call a function in a loop rather than many times over.");
}

void abort_compilation(CompilerMemory *workspace) {
    longjmp(workspace->abort_target, 1);
}

void abort_out_of_memory(CompilerMemory *workspace) {
    (void)fail_no_memory(workspace->error);
    abort_compilation(workspace);
}

void workspace_release(CompilerMemory *workspace) {
    for (CompilerMemoryBlock *block = workspace->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    workspace->blocks = NULL;
    workspace->bytes = 0;
}
