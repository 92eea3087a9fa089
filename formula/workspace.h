// Memory and errors for one run of the compiler.
//
// The compiler is deeply recursive and stops at its first error, so `refuse` fills in the Error and
// jumps straight back to formula_compile. Nothing leaks, because the workspace owns all memory.
#pragma once

#include <setjmp.h>
#include <stdnoreturn.h>

#include "base/error.h"

typedef struct {
    int line, column; // from 1
} Place;

typedef struct Chunk Chunk;

typedef struct {
    jmp_buf escape;
    Error *error;
    Place place; // being compiled
    Chunk *chunks;
    size_t bytes, effort;
} Workspace;

// Zeroed memory that lasts as long as the workspace.
void *allocate(Workspace *workspace, size_t count, size_t size);
#define NEW(workspace, type, count) ((type *)allocate(workspace, (size_t)(count), sizeof(type)))

// Returns `items`, or a copy of it, with room for one more than `count`.
void *with_room(Workspace *workspace, void *items, size_t count, size_t size);
#define APPEND(workspace, items, count)                                                            \
    ((items) = with_room(workspace, items, (size_t)(count), sizeof(__typeof__(*(items)))),         \
     &(items)[(count)++])

// Counts work, so that no formula keeps the compiler busy for long.
void spend(Workspace *workspace, size_t effort);

PRINTF_LIKE(3) noreturn void refuse_at(Workspace *workspace, Place place, const char *format, ...);
noreturn void refuse_as_too_large(Workspace *workspace);

// Leaves with the Error as it stands.
noreturn void escape(Workspace *workspace);
noreturn void refuse_for_want_of_memory(Workspace *workspace);

void workspace_release(Workspace *workspace);
