#include "kernels/filter/cpu_correlate.h"
#include "kernels/filter/passes.h"
#include "kernels/filter/slices.h"

#define RUN_AT(name)                                                                               \
    case PASS_##name: name##_at(stencil, spot); break;

enum { LEAST_VALUES_FOR_THREADS = 4096 };

static void run_by_values(const Stencil *stencil) {
    Share share = share_of(stencil, output_values(&stencil->pass));
#pragma omp parallel for if (share.end - share.first > LEAST_VALUES_FOR_THREADS)
    for (size_t index = share.first; index < share.end; index++) {
        Spot spot = spot_of(&stencil->pass, index);
        switch (stencil->pass.kind) { PASSES(RUN_AT) }
    }
}

bool filter_on_cpu(const Work *work, Error *error) {
    for (int index = 0; index < ((const Pipeline *)work->plan)->count; index++) {
        Stencil stencil;
        if (!stencil_for(work, BACKEND_CPU, index, &stencil))
            continue;
        if (stencil.pass.kind != PASS_correlate)
            run_by_values(&stencil);
        else if (!correlate_by_rows(&stencil))
            return fail_no_memory(error);
    }
    return true;
}
