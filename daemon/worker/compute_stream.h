// A ticket lock on the GPU's compute stream. Lanes get it in the order in which they asked, which a
// plain mutex does not promise, except that urgent tasks go ahead of the others for a while.
//
// Only one job's kernels are ever queued, so a fault is always that job's. But the job's next slice
// may be queued behind its running one, so that the GPU does not wait for a thread to wake.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Blocks until the calling thread may launch kernels on the compute stream. Once the CUDA context
// is lost it never returns, since the front is about to replace this process.
void compute_stream_acquire(uint64_t job, bool is_urgent);

// Signals that the calling thread has queued all its kernels on the compute stream, so that a
// thread with the same job may queue more.
void compute_stream_launched(void);

// Signals that the calling thread's kernels have finished, so that any job may use the compute
// stream.
void compute_stream_release(bool context_is_lost);

// Between these two calls only urgent tasks get the compute stream. Without that, a job of many
// short steps would wait for a long job's slice before each of them. If the job's next task is
// expected, the reservation lasts a moment longer.
void compute_stream_reserve(void);
void compute_stream_unreserve(bool expects_next_task);

// Blocks until no urgent task waits for the compute stream or has reserved it. Copies in one
// direction run one after the other, so a large one must not start meanwhile.
void compute_stream_let_urgent_pass(void);
