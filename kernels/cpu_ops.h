// Runs a graph's nodes on the CPU.
#pragma once

#include "kernels/call.h"

// Runs one slice of a node, on all cores.
typedef bool CpuOp(const GraphOpInvocation *call, Error *error);

#define DECLARE_CPU_OP(name) CpuOp name##_on_cpu;
OPS(DECLARE_CPU_OP)

// Runs every node that has work in the task's slice.
bool cpu_run_slice(const GraphWithBufferAddresses *bound, Error *error);
