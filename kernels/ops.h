// The ops that a graph's nodes can run. An op is a row of OPS and a folder of that name, with:
//
//   node.h, node.c   for the front: functions that check shapes, price a node and add it to a graph
//   NAME_on_cpu      a CpuOp (cpu_ops.h), which runs one slice of a node
//   NAME_on_cuda     a GraphOpCudaCallbacks (cuda_ops.h), which does the same on a GPU
//   meson.build      its sources
//
// An op does not know which route asked for it, and never writes to its inputs. Its result does not
// depend on the clock, or on what else runs.
#pragma once

// kernels/meson.build also reads the rows of OPS, as plain text, so a row cannot be commented out.
// clang-format off
#define OPS(ROW) \
    ROW(matmul) \
    ROW(filter) \
    ROW(montecarlo) \
    ROW(fused) \
    ROW(faults) \
    ROW(sort) \
    ROW(scan) \
    ROW(count) \
    ROW(random) \
    ROW(fft)
// clang-format on

#define OP_ID(name) OP_ID_##name,
typedef enum { OPS(OP_ID) } GraphOpId;
