#include "kernels/faults/node.h"

#include "kernels/ops.h"

void faults_add_node(GraphBuilder *builder, InjectedFaultKind drill) {
    builder_add_node(builder, &(GraphNodeSpec){OP_ID_faults, .attributes = &drill,
                                               .attribute_bytes = sizeof drill});
}
