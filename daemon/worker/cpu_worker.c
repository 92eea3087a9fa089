// kiln-cpu: runs one task at a time, on all cores.
#include <cblas.h>
#include <omp.h>
#include <stdio.h>

#include "base/clock.h"
#include "daemon/worker/serve.h"

#define RUNNER(name) name##_on_cpu,

static bool open_cpu(Device device, Greeting *greeting, Error *error) {
    (void)device;
    snprintf(greeting->device, sizeof greeting->device, "CPU (%s, %d threads)",
             openblas_get_corename(), omp_get_max_threads());
    double product = 0;
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, &(double){6}, 1,
                &(double){7}, 1, 0, &product, 1);
    return product == 42 ||
           fail(error, ERROR_BACKEND_UNAVAILABLE, "OpenBLAS makes 6 times 7 %g.", product);
}

static void run_on_cpu(int lane, const Work *work, Report *report) {
    static CpuRunner *const runners[] = {JOB_KINDS(RUNNER)};
    (void)lane;
    double start = clock_seconds();
    runners[work->task->kind](work, &report->error);
    report->seconds[PHASE_COMPUTE] = clock_seconds() - start;
}

int main(int argc, char **argv) {
    static const Engine engine = {.threads = 1, .open = open_cpu, .run = run_on_cpu};
    return serve(&engine, argc, argv);
}
