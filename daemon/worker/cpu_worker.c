// kiln-cpu, the CPU worker, which runs one task at a time on all cores.
#include <cblas.h>
#include <omp.h>
#include <stdio.h>

#include "base/clock.h"
#include "daemon/worker/serve.h"
#include "kernels/cpu_ops.h"

static bool open_cpu(WorkerOptions options, WorkerStartupReport *greeting, Error *error) {
    (void)options;
    snprintf(greeting->device, sizeof greeting->device, "CPU (%s, %d threads)",
             openblas_get_corename(), omp_get_max_threads());
    double product = 0;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, &(double){6}, 1,
                &(double){7}, 1, 0, &product, 1);
    return product == 42 ||
           fail(error, ERROR_BACKEND_UNAVAILABLE, "OpenBLAS makes 6 times 7 %g.", product);
}

static void run_on_cpu(int lane, const GraphWithBufferAddresses *bound, TaskReport *report) {
    (void)lane;
    double start = clock_seconds();
    cpu_run_task(bound, report, &report->error);
    report->seconds[PHASE_COMPUTE] = clock_seconds() - start;
}

int main(int argc, char **argv) {
    static const WorkerBackendCallbacks backend = {.lanes = 1, .open = open_cpu, .run = run_on_cpu};
    return serve(&backend, argc, argv);
}
