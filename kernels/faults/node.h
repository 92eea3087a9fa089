// The op behind /v1/faults, which makes its worker fail on purpose.
#pragma once

#include "graph/builder.h"
#include "kernels/faults/drill.h"

void faults_add_node(GraphBuilder *builder, InjectedFaultKind drill);
