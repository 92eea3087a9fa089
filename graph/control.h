// Adds control flow to a graph: forward jumps, loops, and checks of computed values.
//
// Loops nest. A jump goes to a label that is placed later, and may leave loops but not enter one.
// A temporary that is used both inside and outside a loop stays live for the whole loop.
#pragma once

#include "graph/builder.h"

// Returns a new label, which builder_place_label must later put before the next node.
int builder_new_label(GraphBuilder *builder);
void builder_place_label(GraphBuilder *builder, int label);

void builder_add_jump(GraphBuilder *builder, int label);

// Jumps to the label if `condition`, a single bool, is false.
void builder_add_jump_unless(GraphBuilder *builder, Tensor condition, int label);

// The nodes between these two calls run `count` times, which is at least once, and then the graph
// goes on after the loop. `line` is the loop's line in the formula, for the error of a job that
// passes MAX_LOOP_ITERATIONS.
void builder_begin_loop(GraphBuilder *builder, size_t count, int line);
void builder_end_loop(GraphBuilder *builder);

// Fails the job with a `value_error`, the message and the line if `has_failed`, a single bool, is
// true. The message is copied.
void builder_add_check(GraphBuilder *builder, Tensor has_failed, int line, const char *message);
