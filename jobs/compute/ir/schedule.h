// What the files of the IR share: its statements, and what ir_emit decides about each expression.
#pragma once

#include "jobs/compute/ir/ir.h"
#include "kernels/fused/node.h"

typedef enum {
    STATEMENT_NOTHING,
    STATEMENT_EXPR, // `expr` is computed here, if it gets memory of its own
    STATEMENT_MOVES,
    STATEMENT_LABEL,
    STATEMENT_JUMP,
    STATEMENT_JUMP_UNLESS,
    STATEMENT_BEGIN_LOOP,
    STATEMENT_END_LOOP,
    STATEMENT_CHECK,
} ArrayIrStatementKind;

// The places of an EXPR_UPDATE's operands.
enum { UPDATED_ARRAY, UPDATE_VALUES, FIRST_UPDATE_INDEX };
enum { MAX_UPDATE_OPERANDS = FIRST_UPDATE_INDEX + MAX_RANK };

// An assignment to an EXPR_VARIABLE.
typedef struct ArrayIrAssignment {
    ArrayExpr *variable, *value;
    const struct ArrayIrAssignment *next_source; // the next move to the same variable
} ArrayIrAssignment;

// One step of an array program, in a doubly linked list.
struct ArrayIrStatement {
    ArrayIrStatementKind kind;
    ArrayIrStatement *previous, *next;
    const ArrayIrLoop
        *loop;    // the innermost loop that holds the statement; a loop holds its own ends
    int position; // the statement's number in the finished program, from 1
    int line;
    ArrayExpr *expr; // the array that the statement computes or tests
    ArrayIrLabel *label;
    const char *message;
    ArrayIrAssignment *moves;
    int move_count;
};

// A loop in an array program.
struct ArrayIrLoop {
    ArrayIrLoop *parent;
    int depth; // 1 for a loop that no other holds
    size_t count;
    ArrayIrStatement *begin, *end;
    const ArrayIrStatement *last_moves; // the moves that end an iteration
    const ArrayIrLabel *done;           // where the loop's test jumps to
};

// A dense buffer of the graph, in which one array after another may lie.
typedef struct {
    Tensor tensor;
    const ArrayExpr *occupants; // a list of the arrays that lie there or have reserved the buffer
} PlannedBufferWithOccupants;

// A stretch of positions in an array program, somewhere in which an array is read.
typedef struct ArrayLiveRange {
    int from, to;
    const struct ArrayLiveRange *next; // the array's next span, which starts no earlier
} ArrayLiveRange;

// The form in which a reader needs an array. Each form serves the readers of the earlier ones.
typedef enum {
    NEED_NOTHING,
    NEED_VALUES, // a fused kernel reads the array, and may compute its values on the way
    NEED_TENSOR, // the array's values must lie in memory, with any strides
    NEED_DENSE_TENSOR,
} NeededArrayForm;

// What ir_emit finds out and decides about one ArrayExpr.
struct ArrayNodeSchedulingInfo {
    bool is_live;
    // The position at which the array gets its values: that of its own statement, or of the moves
    // that enter the loop that carries it.
    int set_at;
    const ArrayIrAssignment *sources; // a list of the moves to a variable, in the program's order
    // What it takes to compute one value from arrays in memory: fused instructions, and additions.
    int tree_size, tree_cost;
    double bytes_read; // the bytes in memory that computing the whole array would read

    NeededArrayForm need;
    const void *reader; // stands for the kernel, and the view within it, that reads the array
    bool is_shared;     // fusing the array into its readers would compute some values twice
    int *kernel_size;   // the instructions so far of the fused kernel that reads the array
    size_t first_needed, end_needed; // the part of the last axis that is read
    // The positions of the last statements that read the array. The second is for a variable inside
    // the loop that carries it.
    int last_use, last_use_in_loop;
    const ArrayLiveRange *reads;
    int updated_at;         // the position of the next EXPR_UPDATE of the array, or 0
    ArrayExpr *destination; // a variable that the array is moved to, and might be computed in
    int moved_at;           // the position of the move to `destination`

    bool is_stored; // the array's own statement puts its values in memory
    Tensor tensor;  // where the array lies, once it has been stored
    PlannedBufferWithOccupants *buffer;
    const ArrayExpr *next_occupant; // the next array in the buffer's list
};

// Copies an expression into the workspace, with its operands, and adds it to the program.
ArrayExpr *ir_add(ArrayIrBuilder *ir, ArrayExpr expr);

// The expression itself, or an EXPR_NUMBER if it has no axes and its value can be worked out now.
ArrayExpr *ir_folded(ArrayIrBuilder *ir, ArrayExpr *expr);

// Sets an expression's `fold_cost`, and its `bounds`, from those of its operands.
void set_fold_cost(ArrayExpr *expr);
void set_bounds(ArrayExpr *expr);

// Gives the mapping of a source array's axes to an outer selection's, where `inner` selects from
// the source, and `outer` maps the axes of `inner`.
void compose_mappings(const SourceAxisMapping *inner, int source_rank,
                      const SourceAxisMapping *outer, SourceAxisMapping *composed);

// Whether a fused kernel can compute the expression's values one at a time.
static inline bool is_fusable(const ArrayExpr *expr) {
    return expr->kind == EXPR_NUMBER || expr->kind == EXPR_EMPTY || expr->kind == EXPR_ARANGE ||
           (expr->kind >= EXPR_CAST && expr->kind <= EXPR_GATHER);
}

// Whether the array is a variable that a loop carries, and the position is inside that loop.
static inline bool is_carried_at(const ArrayExpr *array, int position) {
    const ArrayIrLoop *loop = array->kind == EXPR_VARIABLE ? array->carried_by : NULL;
    return loop && position > loop->begin->position && position <= loop->end->position;
}

// Decides which expressions are stored, and finds the last use of each (uses.c).
void decide_storage(ArrayIrBuilder *ir);

// Sharing buffers (buffers.c)

// Whether `statement` may write `array` into the buffer. `may_read_buffer` says that the caller
// deals with the statement's own reads of the buffer.
bool buffer_can_take(PlannedBufferWithOccupants *buffer, const ArrayExpr *array,
                     const ArrayIrStatement *statement, bool may_read_buffer);
// Puts an array in the buffer, or in a new buffer if that is NULL, and returns its tensor.
Tensor buffer_occupy(ArrayIrBuilder *ir, PlannedBufferWithOccupants *buffer,
                     const ArrayExpr *array);
// Chooses a variable's buffer when the statement `now` is the first to need it.
PlannedBufferWithOccupants *buffer_of_variable(ArrayIrBuilder *ir, const ArrayExpr *variable,
                                               const ArrayIrStatement *now);

// Fusing (fuse.c)

// A fused kernel under construction, with the arrays that it has computed so far.
typedef struct {
    ArrayIrBuilder *ir;
    const ArrayExpr *root; // the stored array that the kernel is to compute, or NULL
    FusedNodeSpec spec;
    FusedInstruction instructions[MAX_FUSED_INSTRUCTIONS];
    Tensor inputs[MAX_FUSED_INSTRUCTIONS];
    struct {
        const ArrayExpr *array; // the array whose value the instruction gives, or NULL
        SourceAxisMapping map[MAX_RANK];
    } origins[MAX_FUSED_INSTRUCTIONS];
} FusedKernelBuilder;

// Each of these three starts a new kernel. The first computes a stored array, and the second gives
// an array's values as any reader gets them.
void fuse_computing(FusedKernelBuilder *kernel, const ArrayExpr *array);
void fuse_reading(FusedKernelBuilder *kernel, const ArrayExpr *array);
// The third gives the new values of an EXPR_UPDATE, and returns the part of `target` to write them
// to. `put_aside` has for each operand a tensor to read in its place, or NO_BUFFER.
Tensor fuse_update(FusedKernelBuilder *kernel, const ArrayExpr *update, Tensor target,
                   const Tensor *put_aside);

// Whether the kernel only reads this very view, so that writing its result there does nothing.
bool fuse_is_copy_of(const FusedKernelBuilder *kernel, const Tensor *tensor);

// Whether the kernel reads the target's buffer at other places than the one that it is writing.
bool fuse_would_overwrite_input(const FusedKernelBuilder *kernel, const Tensor *target);
bool fuse_reads_buffer(const FusedKernelBuilder *kernel, int buffer);

// Adds the kernel to the graph.
void fuse_finish(FusedKernelBuilder *kernel, Tensor target);

// Adds a kernel that writes an array's values into a new temporary.
Tensor fuse_into_temporary(FusedKernelBuilder *kernel, const ArrayExpr *array);

// Adds the nodes for a STATEMENT_MOVES (moves.c).
void emit_moves(FusedKernelBuilder *kernel, const ArrayIrStatement *statement);

// Tensors of arrays (tensors.c)

// The tensor of an array that lies in memory, or that is a view of one.
Tensor tensor_of(const ArrayExpr *array);

// The view of a tensor that has `shape`, and whose axes map to the tensor's as `map` says.
Tensor tensor_select(Tensor tensor, const SourceAxisMapping *map, Shape shape);

// Gives a tensor another shape without moving its values, if strides can express that.
bool tensor_try_reshape(Tensor *tensor, Shape shape);
