// Which passes a task runs, on either back end.
#pragma once

#include "kernels/filter/pass.h"
#include "kernels/work.h"

static inline void *buffer_of(const Work *work, int buffer) {
    if (buffer >= 0 || buffer == BUFFER_NONE)
        return buffer >= 0 ? work->outputs[buffer] : NULL;
    return (char *)work->scratch +
           ((const Pipeline *)work->plan)->scratch_offsets[buffer - BUFFER_SCRATCH];
}

// False if the task's slice has no part in pass `index`.
static inline bool stencil_for(const Work *work, Backend backend, int index, Stencil *stencil) {
    const Pipeline *pipeline = (const Pipeline *)work->plan;
    const Pass *pass = &pipeline->passes[index];
    stencil->pass = *pass;
    stencil->exact_weights = (const double *)work->inputs[1];
    stencil->weights = stencil->exact_weights + (pass->in_double ? 0 : pipeline->weight_count);
    stencil->summary = buffer_of(work, BUFFER_SUMMARY);
    stencil->source =
        pass->source == BUFFER_INPUT ? work->inputs[0] : buffer_of(work, pass->source);
    for (int i = 0; i < MAX_OUTPUTS; i++)
        stencil->targets[i] = buffer_of(work, pass->targets[i]);
    stencil->pieces = pass->pieces[backend];
    stencil->piece = work->task->slice;
    for (int i = 0; i < index && !pipeline->in_one_slice[backend]; i++)
        stencil->piece -= pipeline->passes[i].pieces[backend]; // wraps around for a later pass
    return stencil->piece < stencil->pieces;
}
