#include <sys/mman.h>

#include "kernels/cpu_ops.h"
#include "kernels/faults/drill.h"

#define MORE_THAN_ANY_MEMORY ((size_t)1 << 62)

bool faults_on_cpu(const GraphOpInvocation *call, Error *error) {
    InjectedFaultKind drill = *(const InjectedFaultKind *)node_attributes(call->node);
    crash_or_hang(drill);
    size_t bytes = drill == DRILL_OUT_OF_MEMORY ? MORE_THAN_ANY_MEMORY : 1;
    volatile char *forbidden = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (forbidden == MAP_FAILED) {
        error_set(error, ERROR_OUT_OF_MEMORY, "The worker could not get %zu bytes of memory.",
                  bytes);
        error_add(error, FIGURE_BYTES_FREE,
                  (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)getpagesize());
        return error_add(error, FIGURE_BYTES_NEEDED, bytes);
    }
    *forbidden = 1;
    return true;
}
