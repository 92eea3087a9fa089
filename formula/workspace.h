// The memory pool and error handling of one run of the formula compiler.
//
// The compiler is deeply recursive and stops at its first error, so `refuse_at` fills in the Error
// and uses longjmp to return to formula_compile. Nothing leaks, because the workspace owns all
// memory.
#pragma once

#include <setjmp.h>
#include <stdnoreturn.h>

#include "base/error.h"

typedef struct {
    int line, column; // lines and columns are both counted from 1
} SourceLocation;

typedef struct CompilerMemoryBlock CompilerMemoryBlock;

typedef struct {
    jmp_buf abort_target;
    Error *error;
    SourceLocation location; // the part of the formula being compiled, for error messages
    CompilerMemoryBlock *blocks;
    size_t bytes, work;
    const char
        *size_advice; // what to do about a formula that is too large, or NULL for the default
    // While `is_hurried`, the limits on memory and work allow only a fraction of a millisecond.
    // Passing them then sets `needs_more_time`, and aborts with an error that is not the formula's.
    bool is_hurried, needs_more_time;
} CompilerMemory;

// Allocates zeroed memory that lasts until the workspace is released.
void *allocate(CompilerMemory *workspace, size_t count, size_t size);
#define NEW(workspace, type, count) ((type *)allocate(workspace, (size_t)(count), sizeof(type)))

// Returns the array `items`, or a larger copy of it, with space for `count` + 1 elements.
void *grow_for_append(CompilerMemory *workspace, void *items, size_t count, size_t size);
#define APPEND(workspace, items, count)                                                            \
    ((items) = grow_for_append(workspace, items, (size_t)(count), sizeof(__typeof__(*(items)))),   \
     &(items)[(count)++])

// Charges units of work to the compilation, and aborts it past a limit, so that no formula can keep
// the compiler busy for long.
void charge_work(CompilerMemory *workspace, size_t work);

PRINTF_LIKE(3)
noreturn void refuse_at(CompilerMemory *workspace, SourceLocation location, const char *format,
                        ...);
noreturn void refuse_as_too_large(CompilerMemory *workspace);

// Jumps out of the compiler, leaving the workspace's Error as it is.
noreturn void abort_compilation(CompilerMemory *workspace);
noreturn void abort_out_of_memory(CompilerMemory *workspace);

void workspace_release(CompilerMemory *workspace);
