// Runs a graph's nodes on the CPU.
#pragma once

#include "kernels/call.h"

// Runs one slice of a node, on all cores.
typedef bool CpuOp(const GraphOpInvocation *call, Error *error);

#define DECLARE_CPU_OP(name) CpuOp name##_on_cpu;
OPS(DECLARE_CPU_OP)

// Runs one task, the next few steps of a graph, on the CPU (graph/executor.h).
bool cpu_run_task(const GraphWithBufferAddresses *bound, TaskReport *report, Error *error);
