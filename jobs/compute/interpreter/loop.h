// What the two halves of compiling a loop share: loops.c unrolls iterations, and rolled_loops.c
// makes a loop in the IR of the rest.
#pragma once

#include "jobs/compute/interpreter/interpreter.h"

// A `for` or `while` statement that is being interpreted.
typedef struct {
    const AstNode *node;
    PyValue sequence, length; // what a `for` loop goes through; PY_UNBOUND for a `while` loop
    // Each iteration evaluates the sequence anew, so the body may change the sequence's items.
    bool rereads_sequence;
    ControlFlowJoin exit;
    size_t iteration; // how many iterations have been unrolled
    int failed_rolls; // how many attempts to roll the loop have failed
} PyLoopTracingState;

// All that is needed to take back part of the interpreting of a loop.
typedef struct {
    ArrayIrBuilder ir;
    PyScopeAndJumpTargets at;
    ChangeLogMark mark;
    struct {
        ControlFlowJoin *join;
        IncomingControlPath *paths;
        int jumps;
    } exits[2]; // the state of the joins that `break` and `return` go to
} InterpreterCheckpoint;

InterpreterCheckpoint loop_checkpoint(PyInterpreter *py, PyLoopTracingState *loop);
void loop_roll_back(PyInterpreter *py, const InterpreterCheckpoint *checkpoint);

// Jumps to the label if whether the loop has an iteration at `position` is `when`.
void loop_branch(PyInterpreter *py, const PyLoopTracingState *loop, PyValue position, bool when,
                 ArrayIrLabel *label);
void loop_run_body(PyInterpreter *py, PyLoopTracingState *loop, PyValue position);

// Adds a loop to the IR for the remaining iterations, and returns true; or else changes nothing,
// and leaves the reason in the workspace's Error. `changes` are those that the next iteration
// makes, and `is_entered` says whether that iteration is certain to run.
bool loop_try_rolling(PyInterpreter *py, PyLoopTracingState *loop, ChangedVariables changes,
                      bool is_entered);
